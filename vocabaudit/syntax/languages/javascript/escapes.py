"""The backslash escapes of JavaScript."""

import re
import sys

from ....support.text import Edit
from ...literal import Piece, cut_at_escapes

# Escapes of this kind are read as a run, because two of them may be the halves of one character.
UNICODE_RUN = r"(?:\\u[0-9a-fA-F]{4}|\\u\{[0-9a-fA-F]+\})+"
_ESCAPE = re.compile(
    rf"""
      (?P<unicode>{UNICODE_RUN})
    | \\x(?P<hex>[0-9a-fA-F]{{2}})
    | \\(?P<octal>[0-3][0-7]{{0,2}}|[4-7][0-7]?)
    | \\(?P<letter>[bfnrtv\\])
    | (?P<line_end>\r\n?)
    | \\(?:\r\n|[\r\n\u2028\u2029])  # a continued line
    | \\                             # before any other character, which then stands for itself
    """,
    re.VERBOSE,
)
_LETTERS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "\\": "\\"}


def cooked_pieces(text: str, start: int, end: int) -> list[Piece]:
    r"""The pieces of a string's inside, or of a stretch of an ordinary template.

    >>> [piece.value for piece in cooked_pieces(r"\x3ca\/", 0, 7)]
    ['<', 'a', '', '/']
    """
    return cut_at_escapes(text, start, end, _ESCAPE, _meaning)


def _meaning(escape: re.Match[str]) -> str:
    if escape["unicode"]:
        return read_unicode_run(escape["unicode"])
    if escape["hex"]:
        return chr(int(escape["hex"], 16))
    if escape["octal"]:
        return chr(int(escape["octal"], 8))
    if escape["letter"]:
        return _LETTERS[escape["letter"]]
    return "\n" if escape["line_end"] else ""


def read_unicode_run(run: str) -> str:
    r"""A run that names a character beyond Unicode is no valid program, and stays as it is.

    >>> read_unicode_run(r"\u{3c}\ud83d\ude00")
    '<😀'
    """
    codes = [int(digits, 16) for digits in re.findall("[0-9a-fA-F]+", run)]
    if max(codes) > sys.maxunicode:
        return run
    return "".join(map(chr, codes)).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def escaped(character: str) -> str:
    r"""An escape that every edition of the language reads, in a string and in a regular expression.

    >>> print(escaped("<"), escaped("▁"), escaped("😀"))
    \x3c \u2581 \ud83d\ude00
    """
    if character.isascii():
        return f"\\x{ord(character):02x}"
    units = character.encode("utf-16-be").hex(" ", 2).split()
    return "".join(f"\\u{unit}" for unit in units)


def follows_backslash(text: str, offset: int) -> bool:
    """Whether a backslash applies to the character at an offset. Two in a row apply only to each other."""
    start = offset
    while start > 0 and text[start - 1] == "\\":
        start -= 1
    return (offset - start) % 2 == 1


def escape_at(text: str, offset: int) -> Edit:
    r"""Escapes one character. The new escape takes the place of a backslash that it had, as in `\/`."""
    start = offset - 1 if follows_backslash(text, offset) else offset
    return Edit(start, offset + 1, escaped(text[offset]))
