"""Finds the text that a tokenizer loses, by encoding and decoding the characters of Unicode."""

import unicodedata
from collections.abc import Callable, Collection, Sequence
from functools import cache
from itertools import chain

from ...core.vocabulary import Losses, TextChange

# Gives each text as it is after encoding and decoding.
RoundTrip = Callable[[Sequence[str]], list[str]]

SPACE_SYMBOL = "\N{LOWER ONE EIGHTH BLOCK}"  # what SentencePiece writes for a space

# Tokenizers add or strip a space at the ends of a text, which loses nothing inside a file. So each sample stands
# between two digits. A letter would not do, since it joins with an accent after it.
_FRAME = "0"
_IN_NO_VOCABULARY = "\U0010fffd"
_BLOCK_SIZE = 128
# The first two planes, the ideographs that normalization replaces, and the tags and variation selectors.
_CODE_POINTS = (range(0x20000), range(0x2F800, 0x2FA20), range(0xE0000, 0xE01F0))
_UNASSIGNED, _SURROGATE = "Cn", "Cs"
# Text that can be lost although each of its characters survives alone.
_SEQUENCES = (
    "e\N{COMBINING ACUTE ACCENT}",
    "\N{BENGALI LETTER KA}\N{BENGALI VOWEL SIGN E}\N{BENGALI VOWEL SIGN AA}",
    "\N{HANGUL CHOSEONG KIYEOK}\N{HANGUL JUNGSEONG A}",
    "    ",
    "\n    ",
    " \n",
    "\n\n",
    "\r\n",
    "<0x41>",  # how a vocabulary spells a single byte
)

_SEPARATOR = " 77 "  # every tokenizer keeps digits, and one space between words
_JOINED_BYTES = 100_000  # a server takes 131,072 tokens at the least, and a token is a byte or more


class SeparatorLostError(Exception):
    """Texts that travelled joined cannot be told apart again."""


def measure(
    round_trip: RoundTrip, origin: str, own_symbols: Collection[str] = (SPACE_SYMBOL,), limit: int | None = None
) -> Losses:
    """What a tokenizer loses. `own_symbols` are the characters that it may be using for itself.

    At most `limit` other characters are tried one by one.

    >>> def round_trip(texts):
    ...     return [text.replace(SPACE_SYMBOL, " ").replace("Q", "q") for text in texts]
    >>> losses = measure(round_trip, "tokenizer.json")
    >>> [change.returned for change in losses.symbols], losses.by_rule
    ([' '], (TextChange(text='Q', returned='q'),))
    """
    # Most blocks come back whole. Only the others are tried a character at a time.
    suspects = "".join(change.text for change in _changes(round_trip, _blocks()))
    tried = suspects[:limit]
    changes = _changes(round_trip, list(dict.fromkeys([*_SEQUENCES, *sorted(own_symbols), *tried, _IN_NO_VOCABULARY])))
    unknown = {change.returned for change in changes if change.text == _IN_NO_VOCABULARY}
    symbols = []
    by_rule = []
    for change in changes:
        # A tokenizer that merely lacks a symbol drops it, or gives back its unknown token.
        if change.text in own_symbols and len(change.returned) == 1 and change.returned not in unknown:
            symbols.append(change)
        elif change.text != _IN_NO_VOCABULARY:
            by_rule.append(change)
    return Losses(origin, tuple(symbols), tuple(by_rule), complete=tried == suspects)


def joined(round_trip_of_one: Callable[[str], str]) -> RoundTrip:
    """A round trip for a server that takes one text a request. The texts travel joined, in as few as will do.

    >>> joined(str.lower)(["A", "B"])
    ['a', 'b']
    """

    def round_trip(texts: Sequence[str]) -> list[str]:
        if not texts:
            return []
        longest = max(len((text + _SEPARATOR).encode()) for text in texts)
        count = _JOINED_BYTES // longest
        returned: list[str] = []
        for start in range(0, len(texts), count):
            returned += round_trip_of_one(_SEPARATOR.join(texts[start : start + count])).split(_SEPARATOR)
        if len(returned) != len(texts):
            raise SeparatorLostError
        return returned

    return round_trip


@cache
def _blocks() -> tuple[str, ...]:
    characters = map(chr, chain.from_iterable(_CODE_POINTS))
    text = "".join(char for char in characters if unicodedata.category(char) not in (_UNASSIGNED, _SURROGATE))
    return tuple(text[start : start + _BLOCK_SIZE] for start in range(0, len(text), _BLOCK_SIZE))


def _changes(round_trip: RoundTrip, samples: Sequence[str]) -> list[TextChange]:
    changes = []
    framed = [_FRAME + sample + _FRAME for sample in samples]
    for sample, decoded in zip(samples, round_trip(framed), strict=True):
        returned = decoded.strip(" ").removeprefix(_FRAME).removesuffix(_FRAME)
        if returned != sample:
            changes.append(TextChange(sample, returned))
    return changes
