"""Finds the markers that went missing from the values of strings.

An escape or a concatenation leaves the value as it was, and so is never seen here.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate

from ..codec.encoder import Encoder
from ..syntax.literal import HOLE, PieceKind
from ..syntax.places import String, Use
from .damage import Damage, Kind, damage_at
from .diff import Line
from .gaps import Gap, count_markers, find_gaps, is_only_markers, is_typical_replacement, marker_spans
from .pairing import Pairing, Site
from .reading import ParsedFile, Version

_PLACEHOLDER = re.compile(rf"{HOLE}|\{{[^{{}}]*\}}|\$\w+|%(\(\w+\))?[sv]")
_PROSE_WORDS = 8  # a string with this many words is text, which people reword


@dataclass(slots=True)
class Verdicts:
    """The damage, and which markers of which old lines need no comparison of lines."""

    damage: list[Damage] = field(default_factory=list)
    judged: Counter[tuple[Line, str]] = field(default_factory=Counter)
    # These strings have no successor in their place. Their lines may have moved, or now hold no string at all.
    vanished: Counter[tuple[Line, str]] = field(default_factory=Counter)


def judge_values(
    encoder: Encoder, files: Sequence[ParsedFile], added: set[str], added_elsewhere: Counter[str]
) -> Verdicts:
    """`added` holds the contents of all added lines. `added_elsewhere` counts the markers that other files gained."""
    pairings = [Pairing(file) for file in files]
    gained = Counter(added_elsewhere)
    for pairing in pairings:
        for site in pairing.unpaired_new:
            gained += count_markers(encoder, site.value)
        for old, new in pairing.changed:
            gained += count_markers(encoder, new.value) - count_markers(encoder, old.value)
    verdicts = Verdicts()
    for file, pairing in zip(files, pairings, strict=True):
        _FileJudge(encoder, file, pairing, added, gained).add_to(verdicts)
    return verdicts


class _FileJudge:
    def __init__(
        self, encoder: Encoder, file: ParsedFile, pairing: Pairing, added: set[str], gained: Counter[str]
    ) -> None:
        self._encoder = encoder
        self._file = file
        self._pairing = pairing
        self._added = added
        self._gained = gained  # the markers that now stand where they did not, in any file
        self._claimed: set[Site] = set()
        self._gained_at: Counter[tuple[int, str, str]] = Counter()  # by region and by the name of the place
        for site in pairing.unpaired_new:
            for marker, count in count_markers(encoder, site.value).items():
                self._gained_at[site.region, site.place.name, marker] += count

    def add_to(self, verdicts: Verdicts) -> None:
        left_to_lines, vanished = set(), set()
        for old, new in self._pairing.changed:
            gaps = find_gaps(self._encoder, old.value, new.value, _is_prose(old))
            if gaps is None:
                left_to_lines.add(old.string)
            verdicts.damage += [self._damage(new, gap) for gap in gaps or () if self._is_damage(old, new, gap)]
        for old in self._pairing.unpaired_old:
            damage = self._damage_in_rewritten_code(old)
            verdicts.damage += damage
            if not damage:
                vanished.add(old.string)
        for string in self._file.old.strings:
            if string not in left_to_lines:
                counts = verdicts.vanished if string in vanished else verdicts.judged
                counts.update(_markers_by_line(self._encoder, self._file.old, string))

    def _is_damage(self, old: Site, new: Site, gap: Gap) -> bool:
        """For a string whose successor is certain."""
        if self._gained_at[new.region, new.place.name, gap.marker] and new.place.use is not Use.ASSIGNED:
            return False  # it went to another argument of the same call, or element of the same list
        if _takes_in_a_variable(old, new, gap, is_gained=self._gained[gap.marker] > 0):
            return False
        if _is_blank(new):
            return True
        is_typical = is_only_markers(self._encoder, gap) and is_typical_replacement(self._encoder, gap)
        is_in_place = old.place == new.place and not _is_prose(old) and not self._has_moved_whole(old)
        if self._gained[gap.marker] and not is_in_place:
            return is_typical and (old.place == new.place or not gap.replacement.strip())
        if _is_prose(old):
            return is_only_markers(self._encoder, gap) and (is_typical or len(gap.replacement.split()) == 1)
        return True

    def _damage_in_rewritten_code(self, old: Site) -> list[Damage]:
        """The successor is a guess, so only what models typically leave counts."""
        markers = count_markers(self._encoder, old.value)
        if not markers:
            return []
        for new in self._pairing.possible_successors(old):
            if new in self._claimed or not _is_about_as_long(old.value, new.value, markers):
                continue
            gaps = find_gaps(self._encoder, old.value, new.value, is_prose=True) or []
            if self._has_moved_whole(old) or not self._pairing.is_counterpart(old, new):
                gaps = [gap for gap in gaps if not self._gained[gap.marker]]
            typical = [gap for gap in gaps if self._is_typical(old, new, gap)]
            if typical:
                self._claimed.add(new)
                return [self._damage(new, gap) for gap in typical]
        return []

    def _has_moved_whole(self, old: Site) -> bool:
        line, _ = self._file.old.line_at(old.string.start)
        return line.content in self._added

    def _is_typical(self, old: Site, new: Site, gap: Gap) -> bool:
        if _is_blank(new) and not _is_prose(old):
            return True
        if _takes_in_a_variable(old, new, gap, is_gained=False):
            return False
        return is_only_markers(self._encoder, gap) and is_typical_replacement(self._encoder, gap)

    def _damage(self, new: Site, gap: Gap) -> Damage:
        start = _source_offset(new, gap.start)
        end = _source_offset(new, gap.end, is_end=True) if gap.replacement else start
        line, column = self._file.new.line_at(start)
        kind: Kind = "swapped" if line.text[column : column + end - start].strip() else "dropped"
        return damage_at(line, column, column + end - start, kind, gap.marker)


# A sum may have thousands of gaps, so what takes a pass over its whole value is kept for the sites at hand.
@lru_cache(maxsize=2)
def _is_prose(site: Site) -> bool:
    return site.place.use is Use.STATEMENT or len(site.value.split(maxsplit=_PROSE_WORDS)) >= _PROSE_WORDS


def _is_about_as_long(old: str, new: str, markers: Counter[str]) -> bool:
    """A quick test that spares most candidates the alignment."""
    length_of_markers = sum(len(marker) * count for marker, count in markers.items())
    return not new.strip() or abs(len(old) - len(new)) <= 2 * length_of_markers + len(old) // 4


def _takes_in_a_variable(old: Site, new: Site, gap: Gap, is_gained: bool) -> bool:
    """Whether the marker may now come from a constant, as in `f"{END}"`, `"a" + END` or `"%s" % END`."""
    if HOLE in gap.replacement:
        return _holes(new) > _holes(old) or is_gained
    has_new_placeholder = _placeholders(new) > _placeholders(old)
    is_filled_in = is_gained or new.after != old.after
    return has_new_placeholder and is_filled_in and _PLACEHOLDER.search(gap.replacement) is not None


@lru_cache(maxsize=2)
def _is_blank(site: Site) -> bool:
    return not site.value.strip()


@lru_cache(maxsize=2)
def _holes(site: Site) -> int:
    return site.value.count(HOLE)


@lru_cache(maxsize=2)
def _placeholders(site: Site) -> int:
    return len(_PLACEHOLDER.findall(site.value))


@lru_cache(maxsize=2)
def _piece_ends(site: Site) -> list[int]:
    return list(accumulate(len(piece.value) for piece in site.string.pieces))


def _source_offset(site: Site, offset: int, is_end: bool = False) -> int:
    """Where an offset in the value is in the source. Between two pieces, an end belongs to the first."""
    pieces, ends = site.string.pieces, _piece_ends(site)
    index = bisect_left(ends, offset) if is_end else bisect_right(ends, offset)
    if index == len(pieces):
        return pieces[-1].end
    piece = pieces[index]
    if piece.kind is PieceKind.PLAIN:
        return piece.start + offset - (ends[index] - len(piece.value))
    return piece.end if is_end else piece.start


def _markers_by_line(encoder: Encoder, version: Version, string: String) -> Iterator[tuple[Line, str]]:
    """Each marker of a string's value, with the line in which it starts."""
    pieces = iter(string.pieces)
    piece, piece_offset = next(pieces), 0
    for start, end in marker_spans(encoder, string.value):
        while start >= piece_offset + len(piece.value):
            piece, piece_offset = next(pieces), piece_offset + len(piece.value)
        inside = start - piece_offset if piece.kind is PieceKind.PLAIN else 0
        line, _ = version.line_at(piece.start + inside)
        yield line, string.value[start:end]
