"""Finds losses: markers that went missing from a line that is otherwise still there.

To delete a whole line, or to move it, is no damage. So each removed line that held a marker is paired with its
successor, the added line that is a new version of it, and only then is a missing marker reported.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby

from ..codec.encoder import Encoder
from .alignment import (
    MarkedLine,
    Slot,
    align_cut,
    align_edited,
    align_in_place,
    align_moved,
    find_occurrences,
    is_typical_damage,
)
from .damage import Damage, Kind, damage_at
from .diff import Hunk, Line, added_lines, removed_lines
from .gaps import traded_places
from .respelling import with_plain_markers

_SEARCH_WIDTH = 30  # how many lines a search for a successor tries in each direction, which keeps the time linear

# The ways in which a string takes in the value of a variable.
_INTERPOLATION = re.compile(
    r"""
      [$\#]?\{[^{}]+\}                  # {name}, ${name} or #{name}
    | \$\w+                             # $name
    | %s
    | \\\(.+\)                          # Swift's \(name)
    | ["'`]\s*[+.].+[+.]\s*["'`]        # " + name + ", or with PHP's dots
    """,
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class _Removal:
    """A removed line that held a marker."""

    hunk: Hunk
    index: int  # among the hunk's removed lines
    line: MarkedLine

    @property
    def original(self) -> Line:
        return self.hunk.removed[self.index]


@dataclass(frozen=True, slots=True)
class _Successor:
    """The new version of a removed line, and the places in its content where a marker is missing."""

    removal: _Removal
    line: Line
    slots: list[Slot]
    has_moved: bool = False


@dataclass(frozen=True, slots=True)
class Loss:
    damage: Damage
    old_line: Line
    new_line: Line
    has_moved: bool  # the new line was found by its likeness, and not by its place


_Align = Callable[[Encoder, MarkedLine, str], list[Slot] | None]


def find_losses(encoder: Encoder, hunks: Sequence[Hunk]) -> Iterator[Damage]:
    """The markers that were dropped from a line, swapped for other text, or cut off with the rest of the line.

    >>> from vocabaudit.codec.word import WordSpelling
    >>> encoder = Encoder({"</think>"}, WordSpelling({"</think>"}))
    >>> hunk = Hunk(removed=[Line("a.py", 1, "find('</think>')")], added=[Line("a.py", 1, "find(' ')")])
    >>> [(loss.kind, loss.column, loss.marker) for loss in find_losses(encoder, [hunk])]
    [('dropped', 7, '</think>')]
    """
    return (loss.damage for loss in trace_losses(encoder, hunks))


def trace_losses(encoder: Encoder, hunks: Sequence[Hunk]) -> Iterator[Loss]:
    """Like `find_losses`, with the lines that were compared."""
    removed_contents = Counter(line.content for line in removed_lines(hunks))
    if not encoder.markers_in(
        with_plain_markers(encoder, "\n".join(line.text for line in removed_lines(hunks)) + "\n")
    ):
        return
    added = added_lines(hunks)
    # A line that was removed, and added again unchanged, has only moved. Both of its copies are left out.
    moved = removed_contents & Counter(line.content for line in added)
    removals = _removals(encoder, hunks, moved)
    if not removals:
        return
    added_by_path, removed_by_path = _markers_by_path(encoder, added), _markers_by_path(encoder, removed_lines(hunks))
    all_added = sum(added_by_path.values(), Counter[str]())
    for successor in _find_successors(encoder, removals, _without_moved(added, moved)):
        if successor.slots:
            path = successor.removal.original.path
            yield from _losses_in(encoder, successor, all_added, removed_by_path[path] - added_by_path[path])


def _markers_by_path(encoder: Encoder, lines: Sequence[Line]) -> defaultdict[str, Counter[str]]:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for path, its_lines in groupby(lines, key=lambda line: line.path):
        text = with_plain_markers(encoder, "".join(line.text + "\n" for line in its_lines))
        counts[path].update(text[start:end].strip() for start, end in encoder.markers_in(text))
    return counts


def _removals(encoder: Encoder, hunks: Sequence[Hunk], moved: Counter[str]) -> list[_Removal]:
    """The removed lines that held a marker, even an escaped one, and did not just move."""
    unmoved = set(_without_moved(removed_lines(hunks), moved))
    removals = []
    for hunk in hunks:
        for index, line in enumerate(hunk.removed):
            if line not in unmoved:
                continue
            occurrences = find_occurrences(encoder, with_plain_markers(encoder, line.text))
            if occurrences:
                removals.append(_Removal(hunk, index, MarkedLine(occurrences)))
    return removals


def _without_moved(lines: Sequence[Line], moved: Counter[str]) -> list[Line]:
    """Leave out the first copies of each line, as many as have moved."""
    to_leave_out = dict(moved)
    others = []
    for line in lines:
        if to_leave_out.get(line.content):
            to_leave_out[line.content] -= 1
        else:
            others.append(line)
    return others


def _find_successors(encoder: Encoder, removals: Sequence[_Removal], new_lines: Sequence[Line]) -> Iterator[_Successor]:
    """Pair removals with new lines. No line is used twice."""
    unclaimed = set(new_lines)
    lookalikes = _Lookalikes(new_lines)
    # The surest way is tried first, on all removals, so that a loose match cannot take another line's successor.
    rounds = ((_nearby, align_in_place), (lookalikes.of, align_moved), (_nearby, align_edited), (_nearby, align_cut))
    for find_candidates, align in rounds:
        unpaired = []
        for removal in removals:
            candidates = [line for line in find_candidates(removal) if line in unclaimed]
            successor = _best_fit(encoder, removal, candidates, align)
            if successor is None:
                unpaired.append(removal)
            else:
                unclaimed.remove(successor.line)
                yield replace(successor, has_moved=align is align_moved)
        removals = unpaired


def _best_fit(encoder: Encoder, old: _Removal, candidates: Sequence[Line], align: _Align) -> _Successor | None:
    """Of the candidates that fit, the first of those with the least damage."""
    fits = []
    for candidate in candidates:
        slots = align(encoder, old.line, candidate.content)
        if slots is not None:
            fits.append(_Successor(old, candidate, slots))
    return min(fits, key=lambda fit: len(fit.slots), default=None)


def _nearby(removal: _Removal) -> list[Line]:
    """The lines that were added in the same hunk, those nearest to the removed line's place first."""
    added, removed = removal.hunk.added, removal.hunk.removed
    # Lines may have come or gone both above and below, so the place is counted from both ends of the hunk.
    from_top = removal.index
    from_bottom = removal.index + len(added) - len(removed)
    indexes = []
    for distance in range(_SEARCH_WIDTH):
        indexes += [from_top + distance, from_top - distance, from_bottom + distance, from_bottom - distance]
    return [added[index] for index in dict.fromkeys(indexes) if 0 <= index < len(added)]


class _Lookalikes:
    """Finds the new lines, in any file, that start or end like a removed one."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self._by_start = _PrefixIndex(lines, lambda line: line.content)
        self._by_end = _PrefixIndex(lines, lambda line: _backwards(line.content))

    def of(self, removal: _Removal) -> list[Line]:
        return self._by_start.find(removal.line.head) + self._by_end.find(_backwards(removal.line.tail))


def _backwards(text: str) -> str:
    return text[::-1]


class _PrefixIndex:
    """Lines sorted by a key, so that those whose key has a given prefix stand together."""

    def __init__(self, lines: Sequence[Line], key: Callable[[Line], str]) -> None:
        self._lines = sorted(lines, key=key)
        self._keys = [key(line) for line in self._lines]

    def find(self, prefix: str) -> list[Line]:
        if not prefix:  # every line has it, so it tells nothing
            return []
        first = bisect_left(self._keys, prefix)
        window = slice(first, first + _SEARCH_WIDTH)
        following = zip(self._keys[window], self._lines[window], strict=True)
        return [line for key, line in following if key.startswith(prefix)]


def _losses_in(encoder: Encoder, successor: _Successor, added: Counter[str], lost: Counter[str]) -> Iterator[Loss]:
    """`added` counts the markers in all added lines, and `lost` how many fewer the successor's own file has."""
    line, old_line = successor.line, successor.removal.original
    indent = len(line.text) - len(line.text.lstrip())
    content = line.content
    old_text, new_text = with_plain_markers(encoder, old_line.text), with_plain_markers(encoder, line.text)
    traded = traded_places(encoder, old_line.text.strip(), content)
    # A quote or a comma between them makes them the items of a list, which may be sorted.
    if traded and not re.search("[\"'`,]", content[traded[0].end : traded[-1].start]):
        for gap in traded:
            damage = damage_at(line, indent + gap.start, indent + gap.end, "swapped", gap.marker)
            yield Loss(damage, old_line, line, successor.has_moved)
        return
    count = cache(str.count)  # one long line may have thousands of slots
    for slot in successor.slots:
        replacement = content[slot.start : slot.end]
        if added[slot.marker] and _INTERPOLATION.fullmatch(replacement):
            continue  # it moved to a constant
        # What was escaped before may stay so. Where the marker was written out, it must still be.
        kept = count(line.text, slot.marker) >= count(old_text, slot.marker)
        stays_escaped = count(new_text, slot.marker) >= count(old_text, slot.marker) > count(old_line.text, slot.marker)
        if kept or stays_escaped:
            continue
        has_left_the_line = count(new_text, slot.marker) < count(old_text, slot.marker)
        if has_left_the_line and not lost[slot.marker.strip()] and _may_be_reflowed(encoder, successor, slot):
            continue
        damage = damage_at(line, indent + slot.start, indent + slot.end, _kind(slot, replacement), slot.marker)
        yield Loss(damage, old_line, line, successor.has_moved)


def _may_be_reflowed(encoder: Encoder, successor: _Successor, slot: Slot) -> bool:
    """Whether the slot looks as if its marker went to another line: it is at an end, or holds ordinary words."""
    content = successor.line.content
    added = successor.removal.hunk.added
    following = successor.line.number - added[0].number + 1 if added and not successor.has_moved else len(added)
    if slot.is_cut and following < len(added) and added[following].content.lstrip("#/*-; ").startswith(slot.marker):
        return True
    is_at_an_end = slot.end >= len(content) or not any(map(str.isalnum, content[: slot.start]))
    is_between_quotes = content[: slot.start].endswith(("'", '"'))
    if is_typical_damage(encoder, slot, content):
        return is_at_an_end and not is_between_quotes
    return True


def _kind(slot: Slot, replacement: str) -> Kind:
    if slot.is_cut:
        return "cut"
    return "swapped" if replacement.strip() else "dropped"
