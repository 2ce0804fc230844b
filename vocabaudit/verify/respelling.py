"""Sees through escapes and splits without a parser, in any language.

It cannot know whether an escape is one where it stands. So it only picks the files to parse, and serves where no value
can be read.
"""

import html
import re
import sys
from bisect import bisect_right

from ..codec.encoder import Encoder
from ..support.text import Edit, apply

_RESPELLING = re.compile(
    r"""
      (?P<bytes>(?:\\x[89a-fA-F][0-9a-fA-F]){2,}|(?:\\[23][0-7]{2}){2,})            # UTF-8
    | (?P<pair>\\u[dD][89abAB][0-9a-fA-F]{2}\\u[0-9a-fA-F]{4})                      # UTF-16
    | \\(?P<hex>x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|u\{[0-9a-fA-F]{1,6}\})
    | \\(?P<octal>[0-3][0-7]{2}|[0-7]{2})
    | \\(?P<punctuation>[^\w\s])
    | (?P<entity>&(?:\#[0-9]{1,7}|\#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]{2,8});)
    | \{["'](?P<jsx>[^"'\n]{1,2})["']\}
    | (?:\)\w{0,16}(?="\s{1,200}\w{0,2}R"))?                                        # one literal ends,
      (?:"{3}|'{3}|["'`])\#{0,8}\s{0,200}(?:[+,\\]\s{0,200})?
      (?:\w{0,2}R"\w{0,16}\(|[a-zA-Z8@$]{0,3}\#{0,8}(?:"{3}|'{3}|["'`]))            # and the next starts
    """,
    re.VERBOSE,
)
_CAN_RESPELL = re.compile(r"""[\\&"'`]""")


def with_plain_markers(encoder: Encoder, text: str) -> str:
    r"""The text with each escaped or split marker written out. All else stays as it is.

    >>> from vocabaudit.codec.word import WordSpelling
    >>> encoder = Encoder({"</think>"}, WordSpelling({"</think>"}))
    >>> print(with_plain_markers(encoder, r'f("\x3c/think>\x21", "</" + "think>")'))
    f("</think>\x21", "</think>")
    """
    if not _CAN_RESPELL.search(text):
        return text
    respellings = [Edit(match.start(), match.end(), _meaning(match)) for match in _RESPELLING.finditer(text)]
    if not respellings:
        return text
    plain = apply(text, respellings)
    plain_starts = []
    growth = 0
    for start, end, meaning in respellings:
        plain_starts.append(start + growth)
        growth += len(meaning) - (end - start)
    inside_markers: set[int] = set()
    for marker in encoder.markers_in(plain):
        for index in range(bisect_right(plain_starts, marker.start - 1), bisect_right(plain_starts, marker.end - 1)):
            is_joint_before = plain_starts[index] == marker.start and not respellings[index].replacement
            if not is_joint_before:
                inside_markers.add(index)
    return apply(text, [respellings[index] for index in sorted(inside_markers)])


def unescaped(text: str) -> str:
    return _RESPELLING.sub(_meaning, text)


def _meaning(match: re.Match[str]) -> str:
    if match["bytes"]:
        as_latin_1 = match["bytes"].encode().decode("unicode_escape")
        return as_latin_1.encode("latin-1").decode(errors="replace")
    if match["pair"]:
        return bytes.fromhex(match["pair"].replace("\\u", "")).decode("utf-16-be", errors="replace")
    if match["hex"]:
        return chr(min(int(match["hex"].strip("xuU{}"), 16), sys.maxunicode))
    if match["octal"]:
        return chr(int(match["octal"], 8))
    if match["entity"]:
        return html.unescape(match["entity"])
    return match["punctuation"] or match["jsx"] or ""
