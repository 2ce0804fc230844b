"""The values of Python's string literals."""

import codecs
import re
import unicodedata
from collections.abc import Sequence

from tree_sitter import Node

from ..literal import HOLE, Literal, Piece, PieceKind, cut_at_escapes
from ..source import Source

FORMAT_SPEC = "format spec"

_LINE_END = r"\r\n?"  # Python reads it as "\n", even in a raw string
_DOUBLED_BRACE = r"\{\{|\}\}"
# The last choice of each is a backslash that starts no escape, and so stands for itself.
_SHORT_ESCAPE = r"""\\(?:\r\n?|[\n\\'"abfnrtv]|)"""
_BYTE = r"\\x[0-9a-fA-F]{2}|\\[0-7]{1,3}"
_BYTES_ESCAPE = rf"(?:{_BYTE})+|{_SHORT_ESCAPE}"
_TEXT_ESCAPE = rf"{_BYTE}|\\u[0-9a-fA-F]{{4}}|\\U[0-9a-fA-F]{{8}}|\\N\{{[\w -]+\}}|{_SHORT_ESCAPE}"


def prefix_of(string: Node, source: Source) -> str:
    """The letters before the opening quote, in lower case."""
    return source.text_of(string.children[0]).rstrip("'\"").lower()


def quote_of(string: Node, source: Source) -> str:
    return source.text_of(string.children[0])[len(prefix_of(string, source)) :]


def string_around(node: Node, source: Source) -> Node:
    return source.enclosing(node, ("string",)) or node


def read_string(string: Node, source: Source) -> Literal:
    prefix = prefix_of(string, source)
    start, end = source.start(string), source.end(string)
    content_start = source.end(string.children[0])
    content_end = end - len(quote_of(string, source))
    holes = [child for child in string.children if child.type == "interpolation"]
    pieces = _pieces(source, content_start, content_end, holes, prefix)
    return Literal(string, start, end, "raw string" if "r" in prefix else "string", pieces)


def read_format_spec(spec: Node, source: Source) -> Literal:
    """What follows the colon in `f"{day:%d.%m.}"`. It has escapes if its string has."""
    start, end = source.start(spec), source.end(spec)
    prefix = "r" if "r" in prefix_of(string_around(spec, source), source) else ""
    return Literal(spec, start, end, FORMAT_SPEC, _pieces(source, start + 1, end, spec.named_children, prefix))


def _pieces(source: Source, start: int, end: int, holes: Sequence[Node], prefix: str) -> tuple[Piece, ...]:
    escape = _escape_pattern(prefix)
    meaning = _bytes_meaning if "b" in prefix else _text_meaning
    pieces = []
    for hole in holes:
        pieces += cut_at_escapes(source.text, start, source.start(hole), escape, meaning)
        start = source.end(hole)
        pieces.append(Piece(source.start(hole), start, HOLE, PieceKind.HOLE))
    pieces += cut_at_escapes(source.text, start, end, escape, meaning)
    return tuple(pieces)


def _escape_pattern(prefix: str) -> re.Pattern[str]:
    choices = [_LINE_END]
    if "f" in prefix or "t" in prefix:
        choices.append(_DOUBLED_BRACE)
    if "r" not in prefix:
        choices.append(_BYTES_ESCAPE if "b" in prefix else _TEXT_ESCAPE)
    return re.compile("|".join(choices))


def _bytes_meaning(match: re.Match[str]) -> str:
    if not re.match(_BYTE, match.group()):
        return _text_meaning(match)
    numbers = [
        int(digits[1:], 16) if digits.startswith("x") else int(digits, 8) % 256
        for digits in match.group().split("\\")[1:]
    ]
    return bytes(numbers).decode(errors="surrogateescape")


def _text_meaning(match: re.Match[str]) -> str:
    escape = match.group()
    if escape.startswith("\r"):
        return "\n"
    if escape in ("{{", "}}", "\\"):
        return escape[0]
    if escape[1] in "\r\n":
        return ""
    if escape[1].isdigit():
        return chr(int(escape[1:], 8))
    try:
        if escape[1] == "N":
            return unicodedata.lookup(escape[3:-1])
        return codecs.decode(escape, "unicode_escape")
    except (KeyError, UnicodeDecodeError):
        return escape  # It names no character, so Python refuses the file.
