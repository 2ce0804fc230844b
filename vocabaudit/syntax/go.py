"""Go's strings, raw strings and runes."""

import re
import sys
from collections.abc import Sequence
from itertools import islice

from tree_sitter import Node

from ..support.text import Edit
from .language import Language, Literal, NoSafeFixError, code_point_escape, cut_at_escapes, hex_escape
from .source import Source

_KINDS = {"interpreted_string_literal": "string", "raw_string_literal": "raw string", "rune_literal": "rune"}
_BYTE = re.compile(r"\\x(?P<hex>[0-9a-fA-F]{2})|\\(?P<octal>[0-3][0-7]{2})")
_ESCAPE = re.compile(
    rf"""(?P<bytes>(?:{_BYTE.pattern})+) | \\(?P<letter>[abfnrtv\\'"]) | \\u[0-9a-fA-F]{{4}} | \\U[0-9a-fA-F]{{8}}""",
    re.VERBOSE,
)
_LETTERS = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_CARRIAGE_RETURN = re.compile(r"\r")
# What a raw string may hold, and how a string in double quotes spells it.
_NEEDS_ESCAPE = {"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": ""}
_OPERATOR_LEVELS = ("||", "&&", "== != < <= > >=", "+ - | ^", "* / % << >> & &^")
# The nodes whose parts gofmt counts as nested just as deeply as the node itself.
_KEEP_NESTING = frozenset(
    """argument_list expression_list selector_expression type_assertion_expression type_conversion_expression
    unary_expression variadic_argument""".split()
)


class Go(Language):
    name = "Go"
    literal_types = tuple(_KINDS)

    def literals(self, node: Node, source: Source) -> Sequence[Literal]:
        r"""
        >>> from . import parse
        >>> source = parse(".go", r'var a, b = "\x3c\342\226\201", `\x3c`')
        >>> [Go().literals(node, source)[0].value for node in source.nodes(Go.literal_types)]
        ['<▁', '\\x3c']
        """
        start, end = source.start(node), source.end(node)
        kind = _KINDS[node.type]
        if kind == "raw string":
            # The compiler drops every carriage return from a raw string.
            pieces = cut_at_escapes(source.text, start + 1, end - 1, _CARRIAGE_RETURN, lambda match: "")
        else:
            meaning = _meaning_in_rune if kind == "rune" else _meaning
            pieces = cut_at_escapes(source.text, start + 1, end - 1, _ESCAPE, meaning)
        return [Literal(node, start, end, kind, tuple(pieces))]

    def joined_parts(self, node: Node, source: Source) -> Sequence[Node]:
        if node.type != "parenthesized_expression" and _operator(node) != "+":
            return ()
        parts = [child for child in node.named_children if child.type != "comment"]
        if any(part.type == "rune_literal" for part in parts):
            return ()  # runes are added as numbers
        return parts

    def respell(self, literal: Literal, offsets: Sequence[int], source: Source) -> list[Edit]:
        parent = source.parent(literal.node) or source.root
        if parent.type == "import_spec":
            raise NoSafeFixError("it is an import path, which tools read as it is spelt")
        if literal.kind != "raw string":
            return [Edit(offset, offset + 1, _escape(source.text[offset])) for offset in offsets]
        is_struct_tag = parent.type == "field_declaration"  # which must be a single literal
        if is_struct_tag or _NEEDS_ESCAPE.keys().isdisjoint(literal.value):
            return _put_in_double_quotes(literal, offsets, source.text)
        return _split(literal, offsets, parent, source)


def _bytes(escapes: str) -> bytes:
    return bytes(int(byte["hex"], 16) if byte["hex"] else int(byte["octal"], 8) for byte in _BYTE.finditer(escapes))


def _meaning(escape: re.Match[str]) -> str:
    if escape["bytes"]:
        return _bytes(escape["bytes"]).decode(errors="surrogateescape")
    if letter := escape["letter"]:
        return _LETTERS.get(letter, letter)
    code = int(escape.group()[2:], 16)
    return chr(code) if code <= sys.maxunicode else escape.group()


def _meaning_in_rune(escape: re.Match[str]) -> str:
    r"""In a rune, `\xe9` is the character of that number and no byte."""
    if escape["bytes"]:
        return _bytes(escape["bytes"]).decode("latin-1")
    return _meaning(escape)


def _escape(character: str) -> str:
    r"""
    >>> print(_escape("<"), _escape("▁"), _escape("🤖"))
    \x3c \u2581 \U0001f916
    """
    return hex_escape(character) if character.isascii() else code_point_escape(character)


def _put_in_double_quotes(raw: Literal, offsets: Sequence[int], text: str) -> list[Edit]:
    marker_starts = set(offsets)
    edits = [Edit(raw.start, raw.start + 1, '"')]
    for offset in range(raw.start + 1, raw.end - 1):
        if offset in marker_starts:
            edits.append(Edit(offset, offset + 1, _escape(text[offset])))
        elif text[offset] in _NEEDS_ESCAPE:
            edits.append(Edit(offset, offset + 1, _NEEDS_ESCAPE[text[offset]]))
    return [*edits, Edit(raw.end - 1, raw.end, '"')]


def _split(raw: Literal, offsets: Sequence[int], parent: Node, source: Source) -> list[Edit]:
    """Makes a sum of a raw string. The sum is a constant too, so it may stand wherever the literal did."""
    is_indexed = parent.child_by_field_name("operand") == raw.node
    plus = " + " if is_indexed or _gofmt_spaces_a_sum(raw.node, parent, source) else "+"
    parts = []
    done = raw.start + 1
    for offset in offsets:
        character = source.text[offset]
        if character.isascii():
            parts.append(f"`{source.text[done : offset + 1]}`")
        else:
            # It may be a whole marker, which no split would hide.
            parts += [f"`{source.text[done:offset]}`", f'"{_escape(character)}"']
        done = offset + 1
    parts.append(f"`{source.text[done : raw.end - 1]}`")
    joined = plus.join(part for part in parts if part != "``")
    return [Edit(raw.start, raw.end, f"({joined})" if is_indexed else joined)]


def _operator(node: Node) -> str | None:
    if node.type != "binary_expression":
        return None
    operator = node.child_by_field_name("operator")
    return operator.type if operator else None


def _gofmt_spaces_a_sum(place: Node, parent: Node, source: Source) -> bool:
    """gofmt writes `f(a + b)` but `f(a+b, c)`: a sum has spaces only where it is not nested, by gofmt's own count."""
    operator = parent.child_by_field_name("operator")
    if operator and operator.type == "+":
        return source.text[source.start(operator) - 1].isspace()  # as the sum that it joins
    return source.inherited(place, _nesting_of, 0) == 0


def _nesting_of(inner: Node, outer: Node, outer_nesting: int, source: Source) -> int:
    match outer.type:
        case "binary_expression":
            goes_on = inner == outer.child_by_field_name("left") and _precedence(inner) == _precedence(outer)
            return outer_nesting if goes_on else outer_nesting + 1
        case "parenthesized_expression":
            return max(outer_nesting - 1, 0)
        case "call_expression":
            return outer_nesting + 1 if _has_several(outer, "arguments") else outer_nesting
        case "index_expression" | "slice_expression":
            return 0 if inner == outer.child_by_field_name("operand") else outer_nesting + 1
        case "assignment_statement" | "short_var_declaration":
            return 1 if _has_several(outer, "left") and _has_several(outer, "right") else 0
        case "inc_statement" | "dec_statement":
            return 1
    return outer_nesting if outer.type in _KEEP_NESTING else 0


def _precedence(node: Node) -> int | None:
    operator = _operator(node)
    return next((rank for rank, level in enumerate(_OPERATOR_LEVELS) if operator in level.split()), None)


def _has_several(node: Node, field: str) -> bool:
    items = node.child_by_field_name(field)
    if items is None:
        return False
    # One by one, since a list may have thousands of items and only the first two matter.
    children = (items.named_child(index) for index in range(items.named_child_count))
    code = (child for child in children if child is not None and child.type != "comment")
    return len(list(islice(code, 2))) > 1
