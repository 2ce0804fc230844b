"""Decoders for text that comes in pieces. Wherever it is cut, they give the same as for the whole."""

import json
import re
from collections.abc import Iterator
from itertools import takewhile

from ..support.text import Edit, OffsetMap, apply
from .spelling import Spelling

_HIGH_SURROGATE = r"\\u[dD][89abAB][0-9a-fA-F]{2}"
_LOW_SURROGATE = r"\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_CUT_OFF = r"\\(?:u[0-9a-fA-F]{0,3})?"
# An escape that the end of the text cuts off, or a whole one. Two surrogates together are one character.
_JSON_ESCAPE = re.compile(
    rf"(?P<cut_off>(?:{_HIGH_SURROGATE}(?:{_CUT_OFF})?|{_CUT_OFF})\Z)"
    rf'|{_HIGH_SURROGATE}{_LOW_SURROGATE}|\\u[0-9a-fA-F]{{4}}|\\["\\/bfnrt]'
)


class TextDecoder:
    """Holds back the end of a piece for as long as it could be the start of a sentinel.

    >>> from vocabaudit.codec.word import WordSpelling
    >>> decoder = TextDecoder(WordSpelling([]))
    >>> decoder.feed("a VSHIELD_IM"), decoder.feed("_END_TAG V"), decoder.feed("", last=True)
    ('a ', '<|im_end|> ', 'V')
    """

    def __init__(self, spelling: Spelling) -> None:
        self._spelling = spelling
        self.held = ""  # the end of what was fed, which has not been given out yet

    def feed(self, piece: str, last: bool = False) -> str:
        """Takes the next piece, and returns what can be decoded so far. The last piece releases everything."""
        text = self.held + piece
        settled, edits = self._decode(text, last)
        self.held = text[settled:]
        return apply(text[:settled], edits)

    def _decode(self, unread: str, last: bool) -> tuple[int, list[Edit]]:
        """How much of a text is settled, and the edits that decode that much."""
        settled = len(unread) if last else self._spelling.settled_length(unread)
        return (settled, list(takewhile(lambda edit: edit.start < settled, self._spelling.stand_ins(unread))))


class JsonDecoder(TextDecoder):
    r"""Decodes the strings of JSON text as if their escapes were read first. Every other character stays as written.

    >>> from vocabaudit.codec.word import WordSpelling, sentinel
    >>> decoder = JsonDecoder(WordSpelling(['<a b="c">']))
    >>> print(decoder.feed(json.dumps([sentinel('<a b="c">')]), last=True))
    ["<a b=\"c\">"]
    """

    def _decode(self, unread: str, last: bool) -> tuple[int, list[Edit]]:
        unescapes = list(_unescapes(unread, last))
        settled, edits = super()._decode(apply(unread, unescapes), last)
        offsets = OffsetMap(unescapes)
        as_written = [
            Edit(offsets.old_offset(start), offsets.old_offset(end), json.dumps(meant, ensure_ascii=False)[1:-1])
            for start, end, meant in edits
        ]
        return (offsets.old_offset(settled), as_written)


def _unescapes(text: str, last: bool) -> Iterator[Edit]:
    """The edits that read the escapes. One that is cut off is hidden until its rest arrives."""
    for escape in _JSON_ESCAPE.finditer(text):
        if not escape["cut_off"]:
            yield Edit(escape.start(), escape.end(), json.loads(f'"{escape.group()}"'))
        elif not last:
            yield Edit(escape.start(), escape.end(), "")
