"""JSON, also with comments or with one document a line."""

import json
import re
from collections.abc import Sequence

from tree_sitter import Node

from ..support.text import Edit
from .language import Language, Literal, cut_at_escapes, refuse_deep_nesting, room_to_recurse, utf16_escape
from .source import Source

# A run of `\u` is read at once, since two of them may make one character.
_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\["\\/bfnrt]')
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+")|//[^\n]*|/\*.*?\*/|\A\ufeff', re.DOTALL)
_SPACE = re.compile(r"[ \t\r\n]*")


class Json(Language):
    name = "JSON"
    literal_types = ("string",)

    def literals(self, node: Node, source: Source) -> Sequence[Literal]:
        start, end = source.start(node), source.end(node)
        pieces = cut_at_escapes(source.text, start + 1, end - 1, _ESCAPE, lambda match: json.loads(f'"{match[0]}"'))
        return [Literal(node, start, end, "string", tuple(pieces))]

    def respell(self, literal: Literal, offsets: Sequence[int], source: Source) -> list[Edit]:
        return [Edit(offset, offset + 1, utf16_escape(source.text[offset])) for offset in offsets]

    def refuse_if_too_deep(self, source: Source) -> None:
        refuse_deep_nesting(source, ("array", "object"))

    def means_the_same(self, before: str, after: str) -> bool:
        try:
            with room_to_recurse():
                return _documents(before) == _documents(after)
        except (ValueError, RecursionError):
            return False


def _documents(text: str) -> list[object]:
    """Keys that are repeated all count, and numbers stay as they are written."""
    decoder = json.JSONDecoder(object_pairs_hook=tuple, parse_float=str.encode, parse_int=str.encode)
    text = _STRING_OR_COMMENT.sub(lambda match: match[1] or " ", text).strip(" \t\r\n")
    documents = []
    position = 0
    while position < len(text):
        document, position = decoder.raw_decode(text, position)
        documents.append(document)
        if space := _SPACE.match(text, position):
            position = space.end()
    return documents
