"""Replacements in a text, and where they move its other characters."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Span(NamedTuple):
    """The place of `text[start:end]`."""

    start: int
    end: int


class Edit(NamedTuple):
    """Puts `replacement` in the place of `text[start:end]`."""

    start: int
    end: int
    replacement: str


def apply(text: str, edits: Iterable[Edit]) -> str:
    """The text after some edits, which are in order and do not overlap.

    >>> apply("a cat", [Edit(2, 5, "tiger")])
    'a tiger'
    """
    pieces = []
    copied_to = 0
    for start, end, replacement in edits:
        pieces.append(text[copied_to:start])
        pieces.append(replacement)
        copied_to = end
    pieces.append(text[copied_to:])
    return "".join(pieces)


class OffsetMap:
    """Leads from offsets in an edited copy back to the text. Here "a cat!" becomes "a tiger!":

    >>> offsets = OffsetMap([Edit(2, 5, "tiger")])
    >>> offsets.old_offset(1), offsets.old_offset(8)
    (1, 6)
    """

    def __init__(self, edits: Sequence[Edit]) -> None:
        self._edits = edits
        # Where each replacement stands in the edited copy.
        self._new_starts: list[int] = []
        self._new_ends: list[int] = []
        growth = 0
        for start, end, replacement in edits:
            self._new_starts.append(start + growth)
            growth += len(replacement) - (end - start)
            self._new_ends.append(end + growth)

    def old_offset(self, new_offset: int) -> int:
        """Where an offset of the edited copy, which is not inside a replacement, came from."""
        edits_before = bisect_left(self._new_starts, new_offset)
        if edits_before == 0:
            return new_offset
        nearest = edits_before - 1
        return self._edits[nearest].end + new_offset - self._new_ends[nearest]


# How much two sequences have in common at either end.


def shared_start(one: Iterable[object], other: Iterable[object]) -> int:
    """How many items two sequences have in common at their start.

    >>> shared_start("token", "topic")
    2
    """
    count = 0
    for item, other_item in zip(one, other, strict=False):
        if item != other_item:
            break
        count += 1
    return count


def shared_end(one: Sequence[object], other: Sequence[object]) -> int:
    """How many items two sequences have in common at their end.

    >>> shared_end("token", "broken")
    4
    """
    return shared_start(reversed(one), reversed(other))
