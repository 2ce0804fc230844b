r"""Regular expression literals.

The value is the pattern in one standard spelling, so that two patterns with one value match the same text. An escaped
character is the character itself, unless it would then be an operator: `\x3c` gives `<`, but `\x5b` gives `\[`.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from tree_sitter import Node

from ....support.text import Edit
from ...interface import NoSafeFixError
from ...literal import Literal, PieceKind, cut_at_escapes
from ...source import Source
from .escapes import UNICODE_RUN, escape_at, read_unicode_run
from .names import parent_type, uses_by_name

KIND = "regular expression"

_OPERATORS = frozenset("^$\\.*+?()[]{}|-&")
_OTHER_ESCAPES = r"\\x(?P<hex>[0-9a-fA-F]{2})|(?P<kept>\\[0-9a-zA-Z^$\\.*+?()\[\]{}|&-])|\\"
_ESCAPE = re.compile(rf"(?P<unicode>(?:\\u[0-9a-fA-F]{{4}})+)|{_OTHER_ESCAPES}")
# Only with the flag `u` or `v` is `\u{3c}` an escape.
_UNICODE_ESCAPE = re.compile(rf"(?P<unicode>{UNICODE_RUN})|{_OTHER_ESCAPES}")
_SYNTAX = re.compile(
    r"""
      \(\?(?:<[=!]|<[^>()]*>|[a-z-]*[:=!])                  # the start of a group, with its name
    | \\k<[^<>]*> | \\[pPqu]\{[^{}]*\}                      # a group's name, a property, a code point
    | \\c[a-zA-Z] | \\[0-9]+ | \\[xu][0-9a-fA-F]{2,4} | \\[a-zA-Z\\]
    | (?P<text>\\.)
    | \{[0-9,]+\} | [$^.*+?()\[\]{}|&-]
    """,
    re.VERBOSE,
)
_OWN_MEMBERS = ("test", "exec", "lastIndex")
_STRING_METHODS = ("match", "matchAll", "replace", "replaceAll", "search", "split")


def read(regex: Node, source: Source) -> Literal:
    start, end = source.start(regex), source.end(regex)
    last_slash = source.text.rindex("/", start, end)
    flags = source.text[last_slash + 1 : end]
    escape = _UNICODE_ESCAPE if "u" in flags or "v" in flags else _ESCAPE
    pieces = []
    for piece in cut_at_escapes(source.text, start + 1, last_slash, escape, _meaning):
        spelling = source.text[piece.start : piece.end]
        # `\[` is its own standard spelling, so it is plain, and a marker may start in it.
        pieces.append(replace(piece, kind=PieceKind.PLAIN) if piece.value == spelling else piece)
    return Literal(regex, start, end, KIND, tuple(pieces))


def _meaning(escape: re.Match[str]) -> str:
    if escape["unicode"]:
        characters = read_unicode_run(escape["unicode"])
    elif escape["hex"]:
        characters = chr(int(escape["hex"], 16))
    else:
        return escape["kept"] or ""
    return "".join(f"\\{character}" if character in _OPERATORS else character for character in characters)


def respell(literal: Literal, offsets: Sequence[int], source: Source) -> list[Edit]:
    syntax: set[int] = set()
    for match in _SYNTAX.finditer(source.text, literal.start, literal.end):
        syntax.update([match.start()] if match["text"] else range(*match.span()))
    if syntax.intersection(offsets):
        raise NoSafeFixError("the marker starts with an operator or a group's name in a regular expression")
    if not (_only_matches(literal.node, source) or _is_named_only_to_match(literal.node, source)):
        raise NoSafeFixError("other code may read this regular expression's spelling, through .source or toString()")
    return [escape_at(source.text, offset) for offset in offsets]


def _only_matches(expression: Node, source: Source) -> bool:
    """As in `expression.test(text)` or `text.replace(expression, "")`."""
    parent = source.parent(expression)
    if parent is None:
        return False
    if parent.type == "arguments" and parent.named_child(0) == expression and (call := source.parent(parent)):
        return _member_name(call.child_by_field_name("function"), source) in _STRING_METHODS
    return _member_name(parent, source) in _OWN_MEMBERS


def _member_name(member: Node | None, source: Source) -> str:
    name = None if member is None else member.child_by_field_name("property")
    return "" if name is None else source.text_of(name)


def _is_named_only_to_match(regex: Node, source: Source) -> bool:
    """As in `const END = /x/`, where END is not exported and every use of it only matches."""
    declarator = source.parent(regex)
    if declarator is None or declarator.type != "variable_declarator":
        return False
    declaration = source.parent(declarator) or source.root
    name = declarator.child_by_field_name("name")
    if name is None or name.type != "identifier" or parent_type(declaration, source) == "export_statement":
        return False
    return source.text_of(name) in _names_that_only_match(source)


@lru_cache(maxsize=1)
def _names_that_only_match(source: Source) -> set[str]:
    """A name with no use but its declaration is left out: it must be meant for another script."""
    names = set()
    for name, nodes in uses_by_name(source).items():
        uses = [node for node in nodes if not _is_declared(node, source)]
        if uses and all(_only_matches(use, source) for use in uses):
            names.add(name)
    return names


def _is_declared(name: Node, source: Source) -> bool:
    parent = source.parent(name)
    return parent is not None and parent.type == "variable_declarator" and parent.child_by_field_name("name") == name
