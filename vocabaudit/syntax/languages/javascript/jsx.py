"""The text and the attributes of JSX, where a backslash is only text and the escapes are entities such as `&lt;`."""

import re
import sys
from collections.abc import Sequence
from html.entities import name2codepoint

from tree_sitter import Node

from ....support.text import Edit
from ...interface import NoSafeFixError
from ...literal import Literal, cut_at_escapes
from ...source import Source

TEXT = "JSX text"
ATTRIBUTE = "JSX attribute"

# JSX knows the names of XHTML, not the longer list of HTML5.
_NAMES = {**name2codepoint, "apos": ord("'")}
_ENTITY = re.compile(r"&(?:#0*(?P<decimal>[0-9]{1,7})|#x(?P<hex>[0-9a-fA-F]+)|(?P<name>[0-9a-zA-Z]+));")
# The look-behind keeps a long run of blanks from being tried once for each of them.
_ENTITY_OR_LINE_BREAK = re.compile(rf"{_ENTITY.pattern}|(?<![ \t])[ \t]*[\r\n][ \t\r\n]*")
_TEXT_TYPES = ("jsx_text", "html_character_reference", "comment")


def attribute(string: Node, source: Source) -> Literal:
    start, end = source.start(string), source.end(string)
    pieces = cut_at_escapes(source.text, start + 1, end - 1, _ENTITY, _entity_meaning)
    return Literal(string, start, end, ATTRIBUTE, tuple(pieces))


def texts(element: Node, source: Source) -> list[Literal]:
    """The stretches of text between an element's tags, inner elements and expressions."""
    literals = []
    start = source.start(element)
    for child in element.children:
        if child.type in _TEXT_TYPES:
            continue
        end = source.start(child)
        if source.text[start:end].strip():
            pieces = cut_at_escapes(source.text, start, end, _ENTITY_OR_LINE_BREAK, _text_meaning)
            literals.append(Literal(element, start, end, TEXT, tuple(pieces)))
        start = source.end(child)
    return literals


def _text_meaning(match: re.Match[str]) -> str:
    """A line break with its indentation is one space inside a text, and nothing at either end of it."""
    if match[0].startswith("&"):
        return _entity_meaning(match)
    is_at_an_end = match.start() == match.pos or match.end() == match.endpos
    return "" if is_at_an_end else " "


def _entity_meaning(entity: re.Match[str]) -> str:
    if entity["name"]:
        code = _NAMES.get(entity["name"])
    else:
        code = int(entity["decimal"]) if entity["decimal"] else int(entity["hex"], 16)
    return entity[0] if code is None or code > sys.maxunicode else chr(code)


def respell(offsets: Sequence[int], source: Source) -> list[Edit]:
    if any(source.text[offset].isspace() for offset in offsets):
        raise NoSafeFixError("the marker starts with white space, which JSX compilers trim in different ways")
    return [Edit(offset, offset + 1, f"&#{ord(source.text[offset])};") for offset in offsets]
