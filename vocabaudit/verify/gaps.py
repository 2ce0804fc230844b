"""Compares the old and new value of one string, to see what stands where its markers stood."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate

from ..codec.encoder import Encoder
from ..support.text import Span, shared_end, shared_start
from .respelling import with_plain_markers

_TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)
_TAG = re.compile(r"<\S+>|\[/?[A-Z_]+\]")
_MAX_TOKENS = 2000  # more are not aligned, which takes quadratic time
_MIN_ANCHOR = 3  # in prose, fewer letters between two changes are equal by chance


@dataclass(frozen=True, slots=True)
class Gap:
    """A stretch of the old value that held a marker, and the part of the new value that stands for it."""

    marker: str
    lost: str
    start: int
    end: int
    replacement: str
    reaches_end: bool


def marker_spans(encoder: Encoder, value: str) -> list[Span]:
    """Where markers form in a value that stands between quotes. Of two that overlap, only the first counts."""
    quoted = f'"{value}"'
    spans: list[Span] = []
    for start, end in encoder.markers_in(value):
        if (not spans or start >= spans[-1].end) and encoder.forms_at(quoted, Span(start + 1, end + 1)):
            spans.append(Span(start, end))
    return spans


def count_markers(encoder: Encoder, value: str) -> Counter[str]:
    return Counter(value[start:end] for start, end in marker_spans(encoder, value))


def find_gaps(encoder: Encoder, old: str, new: str, is_prose: bool) -> list[Gap] | None:
    """One gap for each marker that the new value lacks in its place. None if they differ too much to be aligned.

    >>> from vocabaudit.codec.word import WordSpelling
    >>> encoder = Encoder({"</think>"}, WordSpelling({"</think>"}))
    >>> [(gap.start, gap.replacement) for gap in find_gaps(encoder, "a </think> b", "a </x> c", is_prose=False)]
    [(2, '</x>')]
    """
    missing = Counter(
        {
            marker: min(count, old.count(marker) - new.count(marker))
            for marker, count in count_markers(encoder, old).items()
        }
    )
    if not +missing:
        return traded_places(encoder, old, new)
    old_tokens, new_tokens = _tokens(encoder, old), _tokens(encoder, new)
    changes = _changes(old_tokens, new_tokens, is_prose)
    if changes is None:
        return None
    offsets = [0, *accumulate(map(len, new_tokens))]
    gaps = []
    for removed, added in changes:
        lost_tokens = old_tokens[removed.start : removed.end]
        lost, start, end = "".join(lost_tokens), offsets[added.start], offsets[added.end]
        replacement = new[start:end]
        for marker in (Counter(lost_tokens) - Counter(new_tokens[added.start : added.end])).elements():
            if missing[marker] > 0:
                missing[marker] -= 1
                gaps.append(_trimmed(Gap(marker, lost, start, end, replacement, removed.end == len(old_tokens))))
    return gaps


def traded_places(encoder: Encoder, old: str, new: str) -> list[Gap]:
    """If only the order of the markers has changed, a gap for each place that now holds another."""
    old_spans, new_spans = marker_spans(encoder, old), marker_spans(encoder, new)
    if list(_outside(old, old_spans)) != list(_outside(new, new_spans)):
        return []
    if count_markers(encoder, old) != count_markers(encoder, new):
        return []
    gaps = []
    for was, (start, end) in zip(old_spans, new_spans, strict=True):
        marker = old[was.start : was.end]
        if marker != new[start:end]:
            gaps.append(Gap(marker, marker, start, end, new[start:end], reaches_end=False))
    return gaps


def _trimmed(gap: Gap) -> Gap:
    """Without the words on each side, which run together into a new one when the marker between them is dropped."""
    before, _, after = gap.lost.partition(gap.marker)
    kept_both = gap.replacement.startswith(before) and gap.replacement[len(before) :].endswith(after)
    if not kept_both:
        return gap
    replacement = gap.replacement[len(before) : len(gap.replacement) - len(after)]
    return Gap(gap.marker, gap.marker, gap.start + len(before), gap.end - len(after), replacement, gap.reaches_end)


def _tokens(encoder: Encoder, value: str) -> list[str]:
    """Words, runs of white space and other characters. A marker is one token."""
    tokens = []
    done = 0
    for start, end in marker_spans(encoder, value):
        tokens += [*_TOKEN.findall(value, done, start), value[start:end]]
        done = end
    return tokens + _TOKEN.findall(value, done)


def _changes(old: Sequence[str], new: Sequence[str], is_prose: bool) -> list[tuple[Span, Span]] | None:
    """The runs of tokens that differ, each in the old list and in the new."""
    head = shared_start(old, new)
    tail = shared_end(old[head:], new[head:])
    old_middle, new_middle = old[head : len(old) - tail], new[head : len(new) - tail]
    if min(len(old_middle), len(new_middle)) > _MAX_TOKENS:
        return None
    changes: list[tuple[Span, Span]] = []
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old_middle, new_middle).get_opcodes():
        if tag == "equal":
            continue
        removed, added = Span(head + old_start, head + old_end), Span(head + new_start, head + new_end)
        if is_prose and changes and _is_chance(old[changes[-1][0].end : removed.start]):
            last_removed, last_added = changes.pop()
            removed, added = Span(last_removed.start, removed.end), Span(last_added.start, added.end)
        changes.append((removed, added))
    return changes


def _is_chance(equal_tokens: Sequence[str]) -> bool:
    return len("".join(equal_tokens).strip()) < _MIN_ANCHOR and not any("\n" in token for token in equal_tokens)


def is_only_markers(encoder: Encoder, gap: Gap) -> bool:
    """Whether nothing else was lost, or only what a model loses with a marker: a block between two, or all the rest."""
    lost = gap.lost.strip()
    spans = marker_spans(encoder, lost)
    if not spans:  # an ordinary token, which formed only with its neighbours
        return lost == gap.marker.strip()
    if not gap.replacement.strip() and spans[0].start == 0 and (gap.reaches_end or spans[-1].end == len(lost)):
        return True
    return not any(character.isalnum() for character in "".join(_outside(lost, spans)))


def _outside(text: str, spans: Sequence[Span]) -> Iterator[str]:
    done = 0
    for start, end in spans:
        yield text[done:start]
        done = end
    yield text[done:]


def is_typical_replacement(encoder: Encoder, gap: Gap) -> bool:
    """Whether it is what a model leaves: nothing, a part of the marker, a tag, a marker, or an escape that is none."""
    replacement = gap.replacement.strip()
    if replacement in gap.marker or _TAG.fullmatch(replacement):
        return True
    return bool(encoder.markers_in(with_plain_markers(encoder, replacement)))
