"""Template literals, with a tag or without, and TypeScript's template types."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache

from tree_sitter import Node

from ....support.text import Edit
from ...interface import NoSafeFixError
from ...literal import HOLE, Literal, Piece, PieceKind, cut_at_escapes
from ...source import Source
from .escapes import cooked_pieces, escape_at, escaped, follows_backslash
from .names import parent_type, uses_by_name

ORDINARY = "template"
RAW = "String.raw template"
TAGGED = "tagged template"
TYPE = "template type"
KINDS = (ORDINARY, RAW, TAGGED, TYPE)

_SUBSTITUTIONS = ("template_substitution", "template_type")
_LINE_END = re.compile(r"\r\n?")
# Where a name is only read. Anywhere else it may be declared.
_READING_PLACES = ("member_expression", "call_expression", "new_expression", "arguments", "binary_expression", "pair")


def read(template: Node, source: Source) -> Literal:
    """A tag may read either the spelling or the value. We take the spelling, so that no change to it goes unseen."""
    kind = _kind(template, source)
    start, end = source.start(template), source.end(template)
    pieces = []
    done = start + 1
    for child in template.children:
        if child.type in _SUBSTITUTIONS:
            pieces += _text_pieces(kind, source.text, done, source.start(child))
            pieces += _substitution_pieces(kind, child, source)
            done = source.end(child)
    pieces += _text_pieces(kind, source.text, done, end - 1)
    return Literal(template, start, end, kind, tuple(pieces))


def takes_in(string: Node, source: Source) -> bool:
    """Whether a string is read as a part of the template around it, as that of `${"<"}/think>` is."""
    substitution = source.parent(string)
    if substitution is not None and substitution.type == "literal_type":
        substitution = source.parent(substitution)
    if substitution is None or substitution.type not in _SUBSTITUTIONS:
        return False
    template = source.parent(substitution) or source.root
    return _lone_string(substitution) == string and _kind(template, source) != TAGGED


def _kind(template: Node, source: Source) -> str:
    if template.type == "template_literal_type":
        return TYPE
    call = source.parent(template)
    if call is not None and call.type == "call_expression" and call.child_by_field_name("arguments") == template:
        tag = call.child_by_field_name("function")
        is_raw = tag is not None and tag.text == b"String.raw" and not _declares_string(source)
        return RAW if is_raw else TAGGED
    return TAGGED if _follows_type_arguments(template, source) else ORDINARY


def _follows_type_arguments(template: Node, source: Source) -> bool:
    """The grammar misreads sql<Row>`...` as two comparisons, with the template first on the right of the `>`."""
    node = template
    while (parent := source.parent(node)) is not None and parent.start_byte == node.start_byte:
        node = parent
    if parent is None or parent.type != "binary_expression":
        return False
    operator = parent.child_by_field_name("operator")
    return operator is not None and operator.type in (">", ">>", ">>>")


@lru_cache(maxsize=1)
def _declares_string(source: Source) -> bool:
    """Whether the file may have a `String` of its own, whose `raw` could do anything."""
    return any(parent_type(use, source) not in _READING_PLACES for use in uses_by_name(source).get("String", []))


def _text_pieces(kind: str, text: str, start: int, end: int) -> list[Piece]:
    if kind in (RAW, TAGGED):
        return cut_at_escapes(text, start, end, _LINE_END, lambda line_end: "\n")
    return cooked_pieces(text, start, end)


def _substitution_pieces(kind: str, substitution: Node, source: Source) -> list[Piece]:
    start, end = source.start(substitution), source.end(substitution)
    string = _lone_string(substitution)
    if string is None or kind == TAGGED:
        return [Piece(start, end, HOLE, PieceKind.HOLE)]
    inside_start, inside_end = source.start(string) + 1, source.end(string) - 1
    return [
        Piece(start, inside_start, "", PieceKind.ESCAPE),
        *cooked_pieces(source.text, inside_start, inside_end),
        Piece(inside_end, end, "", PieceKind.ESCAPE),
    ]


def _lone_string(substitution: Node) -> Node | None:
    inner = substitution.named_children
    if len(inner) == 1 and inner[0].type == "literal_type":
        inner = inner[0].named_children
    return inner[0] if len(inner) == 1 and inner[0].type == "string" else None


def respell(literal: Literal, offsets: Sequence[int], source: Source) -> list[Edit]:
    r"""`String.raw` has no escapes, and the grammar reads none in a type. There, `<` becomes `${"\x3c"}`."""
    if literal.kind == TAGGED:
        raise NoSafeFixError("the template has a tag, a function that can see how the text is spelt")
    substitutions = [child for child in literal.node.children if child.type in _SUBSTITUTIONS]
    edits = []
    for offset in offsets:
        started = bisect_right(substitutions, offset, key=source.start)
        is_in_a_string = started > 0 and offset < source.end(substitutions[started - 1])
        if literal.kind == ORDINARY or is_in_a_string:
            edits.append(escape_at(source.text, offset))
        else:
            edits.append(_substitute_at(source.text, offset))
    return edits


def _substitute_at(text: str, offset: int) -> Edit:
    # Even in a raw template a backslash guards the next character, so one must not be left before the `${`.
    start = offset - 1 if follows_backslash(text, offset) else offset
    if text[start : offset + 2] in ("\\\\", "\\`", "\\$"):
        raise NoSafeFixError("the marker starts with a backslash that guards the next character of a raw template")
    escapes = "".join(escaped(character) for character in text[start : offset + 1])
    return Edit(start, offset + 1, f'${{"{escapes}"}}')
