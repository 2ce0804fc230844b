"""Lays a new line over an old one, to see what stands where the old line's markers stood.

There are four ways to do so: `align_in_place`, `align_moved`, `align_edited` and `align_cut`. Each returns the slots of
the damaged markers, or None if the new line is not a version of the old one.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from ..codec.encoder import Encoder
from ..support.text import Span
from .respelling import unescaped

_SLACK = 40  # a marker's replacement may be this many characters longer than the marker
_MIN_DISTINCTIVE = 8  # a line needs this many characters besides markers and spaces to be recognised in another place
_ANCHOR = 3  # in a line with other edits, a marker's place is found by this many characters before it
_MIN_SIMILARITY = 0.75  # how alike a line with other edits must be to the old one, from 0 to 1
_MAX_COMPARED = 400  # longer lines are not rated for similarity, which takes quadratic time
_QUOTES = "\"'`"
_TAG = re.compile(r"<\S+>")


@dataclass(frozen=True, slots=True)
class Occurrence:
    """A marker in a line, with the text on each side of it as far as the next marker."""

    before: str
    marker: str
    after: str


@dataclass(frozen=True, slots=True)
class MarkedLine:
    """A line that holds at least one marker."""

    occurrences: tuple[Occurrence, ...]

    @property
    def head(self) -> str:
        """The text before the first marker."""
        return self.occurrences[0].before

    @property
    def tail(self) -> str:
        """The text after the last marker."""
        return self.occurrences[-1].after

    @property
    def without_markers(self) -> str:
        return self.head + "".join(occurrence.after for occurrence in self.occurrences)


@dataclass(frozen=True, slots=True)
class Slot:
    """The part of a new line that stands where a marker stood."""

    marker: str
    start: int
    end: int
    is_cut: bool = False  # the new line ends here, though the old one went on after the marker


def find_occurrences(encoder: Encoder, line: str) -> tuple[Occurrence, ...]:
    """The markers of a line, without the white space around it. Of two that overlap, only the first counts.

    >>> from vocabaudit.codec.word import WordSpelling
    >>> encoder = Encoder({"</think>"}, WordSpelling({"</think>"}))
    >>> find_occurrences(encoder, "a</think>b")
    (Occurrence(before='a', marker='</think>', after='b'),)
    """
    markers, gaps = [], []
    done = 0
    text = line.strip()
    for start, end in _spans_in_content(encoder, line):
        if start >= done:
            gaps.append(text[done:start])
            markers.append(text[start:end])
            done = end
    gaps.append(text[done:])
    return tuple(Occurrence(gaps[index], marker, gaps[index + 1]) for index, marker in enumerate(markers))


def _spans_in_content(encoder: Encoder, line: str) -> Iterator[Span]:
    r"""Where markers form in the stripped line.

    An ordinary token may take in the indent or the line's end, as `\tRTLU` does. Then its visible part stands for it.
    """
    indent = len(line) - len(line.lstrip())
    length = len(line.strip())
    whole = line + "\n"
    for span in encoder.markers_in(whole):
        start, end = max(span.start - indent, 0), min(span.end - indent, length)
        is_inside = end - start == span.end - span.start
        counts = is_inside or (start < end and encoder.is_ordinary(whole[span.start : span.end]))
        if counts and encoder.forms_at(whole, span):
            yield Span(start, end)


def align_in_place(encoder: Encoder, old: MarkedLine, new: str) -> list[Slot] | None:
    """For a line in which nothing but markers changed, or which was cut off at one.

    >>> from vocabaudit.codec.word import WordSpelling
    >>> encoder = Encoder({"</think>"}, WordSpelling({"</think>"}))
    >>> old = MarkedLine(find_occurrences(encoder, "find('</think>')"))
    >>> align_in_place(encoder, old, "find(' ')")
    [Slot(marker='</think>', start=6, end=7, is_cut=False)]
    >>> align_in_place(encoder, old, "index(' ')") is None
    True
    """
    if not new.startswith(old.head.rstrip()):
        return None
    if not new and old.without_markers:
        return None
    slots: list[Slot] = []
    start = len(old.head)
    for number, occurrence in enumerate(old.occurrences, start=1):
        is_last = number == len(old.occurrences)
        if start >= len(new):
            more_was_lost = occurrence.after != "" or not is_last
            return [*slots, Slot(occurrence.marker, len(new), len(new), is_cut=more_was_lost)]
        end = _slot_end(occurrence, new, start, is_last)
        if end is None:
            return None
        if occurrence.marker not in new[start:end]:
            slots.append(Slot(occurrence.marker, start, end))
        start = end + len(occurrence.after)
    # If the old line held nothing but markers, any short line fits it. Then the replacements must speak for themselves.
    if not old.without_markers.strip() and not _are_typical_damage(encoder, slots, new):
        return None
    return slots


def _slot_end(occurrence: Occurrence, new: str, start: int, is_last: bool) -> int | None:
    """Where the text that followed the marker resumes in the new line, if it does so soon after `start`."""
    latest = start + len(occurrence.marker) + _SLACK
    if is_last:
        if not new.endswith(occurrence.after):
            return None
        end = len(new) - len(occurrence.after)
    else:
        # An intact marker is stepped over, since the text that is sought may also occur inside it.
        earliest = start + len(occurrence.marker) if new.startswith(occurrence.marker, start) else start
        end = new.find(occurrence.after, earliest, latest + len(occurrence.after))
    return end if start <= end <= latest else None


def align_moved(encoder: Encoder, old: MarkedLine, new: str) -> list[Slot] | None:
    """Like `align_in_place`, for a line in another place. A likeness may be chance there, so more proof is needed."""
    visible = "".join(old.without_markers.split())
    if len(visible) < _MIN_DISTINCTIVE:
        return None
    slots = align_in_place(encoder, old, new)
    if slots is None or any(slot.is_cut for slot in slots):
        return None
    return slots if _are_typical_damage(encoder, slots, new) else None


def align_edited(encoder: Encoder, old: MarkedLine, new: str) -> list[Slot] | None:
    """For a line that was changed in other places too, such as by a rename.

    >>> from vocabaudit.codec.word import WordSpelling
    >>> encoder = Encoder({"</think>"}, WordSpelling({"</think>"}))
    >>> old = MarkedLine(find_occurrences(encoder, "i = text.find('</think>')"))
    >>> align_edited(encoder, old, "j = text.find('')")
    [Slot(marker='</think>', start=15, end=15, is_cut=False)]
    """
    old_text = old.without_markers
    if max(len(old_text), len(new)) > _MAX_COMPARED:
        return None
    missing = Counter(occurrence.marker for occurrence in old.occurrences)
    missing -= Counter(occurrence.marker for occurrence in find_occurrences(encoder, new))
    slots: list[Slot] = []
    position = 0
    for index, occurrence in enumerate(old.occurrences):
        if not missing[occurrence.marker]:
            continue
        # A marker that directly follows another is placed by that one, unless it has just been found missing.
        is_after_marker = index > 0 and not occurrence.before
        if is_after_marker and not slots:
            occurrence = replace(occurrence, before=old.occurrences[index - 1].marker)
        slot = _find_slot(encoder, occurrence, new, position)
        # A neighbour that has moved up is no replacement, as in `f(END, "<b>")` for `f("<a>", "<b>")`.
        if slot is not None and not _is_old_neighbour(old, slot, new):
            missing[occurrence.marker] -= 1
            slots.append(slot)
            position = slot.end
    if not slots or SequenceMatcher(None, old_text, new, autojunk=False).ratio() < _MIN_SIMILARITY:
        return None
    return slots


def align_cut(encoder: Encoder, old: MarkedLine, new: str) -> list[Slot] | None:
    """For a line that was changed in other places too, and now ends inside a string, where a marker stood.

    >>> from vocabaudit.codec.word import WordSpelling
    >>> encoder = Encoder({"</think>"}, WordSpelling({"</think>"}))
    >>> align_cut(encoder, MarkedLine(find_occurrences(encoder, "end = '</think>'")), "stop = '")
    [Slot(marker='</think>', start=8, end=8, is_cut=True)]
    """
    if len(new) > _MAX_COMPARED:
        return None
    head = ""
    for occurrence in old.occurrences:
        head += occurrence.before
        if len(head) > _MAX_COMPARED:
            break
        for quote in _QUOTES:
            is_open_in_both = head.count(quote) % 2 == 1 and new.count(quote) % 2 == 1
            if is_open_in_both and new.endswith(head[head.rindex(quote) :].rstrip()) and not _closes(new, quote):
                return [Slot(occurrence.marker, len(new), len(new), is_cut=True)]
        head += occurrence.marker
    return None


def _closes(line: str, quote: str) -> bool:
    """Whether its last quote may end a string that began on an earlier line, or be one of three."""
    before = line[: line.rindex(quote)].rstrip("rbfRBF@$")
    return line.endswith(quote * 3) or (line.endswith(quote) and not before.endswith(tuple(" ([{,=:+")))


def _is_old_neighbour(old: MarkedLine, slot: Slot, new: str) -> bool:
    replacement = new[slot.start : slot.end]
    old_count = sum(occurrence.marker == replacement for occurrence in old.occurrences)
    return old_count > 0 and new.count(replacement) <= old_count


def _find_slot(encoder: Encoder, occurrence: Occurrence, new: str, position: int) -> Slot | None:
    """The first typical damage from `position` on that has the same characters around it as the marker had."""
    before = re.escape(occurrence.before[-_ANCHOR:])
    after = re.escape(occurrence.after[0]) if occurrence.after else "$"
    longest = len(occurrence.marker) + _SLACK
    pattern = re.compile(rf"{before}(?P<replacement>.{{0,{longest}}}?)(?={after})")
    for match in pattern.finditer(new, position):
        slot = Slot(occurrence.marker, match.start("replacement"), match.end("replacement"))
        if is_typical_damage(encoder, slot, new):
            return slot
    return None


def _are_typical_damage(encoder: Encoder, slots: Sequence[Slot], new: str) -> bool:
    return all(is_typical_damage(encoder, slot, new) for slot in slots)


def is_typical_damage(encoder: Encoder, slot: Slot, new: str) -> bool:
    """Whether the slot holds what a model leaves: nothing, a part of the marker, a tag, or another marker."""
    replacement = new[slot.start : slot.end].strip()
    is_a_part = unescaped(replacement) in slot.marker[1:] or unescaped(replacement) in slot.marker[:-1]
    if is_a_part or _TAG.fullmatch(replacement):
        return True
    return bool(encoder.markers_in(replacement))
