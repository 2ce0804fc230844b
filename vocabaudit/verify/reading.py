"""Reads the strings that an edit touched, in both versions of each file where it may have touched a marker."""

import posixpath
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..codec.encoder import Encoder
from ..scan.context import MAX_PARSED, MAX_SECONDS
from ..support.harmless import without_surrogates
from ..support.text import Span
from ..support.workers import Worker, WorkerDiedError
from ..syntax.languages import LANGUAGES
from ..syntax.places import String, strings_in
from .diff import ChangedFile, Hunk, Line, line_starts
from .respelling import with_plain_markers

_CONTEXT = 1  # lines on each side of a hunk, into which a split marker may reach


class Version:
    """One version of a file. Its regions are its hunks with their context, merged where they meet."""

    def __init__(self, path: str, lines: Sequence[str], regions: Sequence[range]) -> None:
        self._path = path
        self._lines = lines
        self.text = "\n".join(lines)
        self._starts = line_starts(self.text)
        self.regions = [Span(self._offset(region.start), self._offset(region.stop) - 1) for region in regions]
        self._region_ends = [region.end for region in self.regions]
        self.strings: list[String] = []

    def region_of(self, string: String) -> int:
        """The index of the first region that it touches, which is the same in both versions."""
        return min(bisect_left(self._region_ends, string.start), len(self.regions) - 1)

    def line_at(self, offset: int) -> tuple[Line, int]:
        """The line that holds an offset, and the offset within it."""
        index = bisect_right(self._starts, offset) - 1
        return Line(self._path, index + 1, self._lines[index]), offset - self._starts[index]

    def _offset(self, index: int) -> int:
        return self._starts[max(index, 0)] if index < len(self._starts) else len(self.text) + 1


@dataclass(frozen=True, slots=True)
class ParsedFile:
    path: str
    old: Version
    new: Version


def suffix_of(path: str) -> str:
    return posixpath.splitext(path.lower())[1]


def parse_files(
    encoder: Encoder, files: Sequence[ChangedFile], hunks: Mapping[str, Sequence[Hunk]], unparsed: list[str]
) -> Iterator[ParsedFile]:
    """Each file that can be judged by value. One that should be, and cannot, is added to `unparsed`."""
    worker = None
    try:
        for file in files:
            if suffix_of(file.path) not in LANGUAGES or not file.old_lines or not file.new_lines:
                continue
            old_regions, new_regions = _regions(hunks.get(file.path, ()))
            if not any(_may_hold_marker(encoder, file.old_lines, region) for region in old_regions):
                continue
            old = Version(file.path, file.old_lines, old_regions)
            new = Version(file.path, file.new_lines, new_regions)
            worker = worker or Worker()
            try:
                is_read = all(_read_strings(worker, suffix_of(file.path), version) for version in (old, new))
            except WorkerDiedError:
                worker.stop()
                worker, is_read = None, False
            if is_read:
                yield ParsedFile(file.path, old, new)
            else:
                unparsed.append(file.path)
    finally:
        if worker:
            worker.stop()


def _regions(hunks: Sequence[Hunk]) -> tuple[list[range], list[range]]:
    """The indexes of the lines of each region, in the old version and in the new."""
    old: list[range] = []
    new: list[range] = []
    for hunk in hunks:
        old_start, new_start = max(hunk.old_above - _CONTEXT, 0), max(hunk.new_above - _CONTEXT, 0)
        if old and old_start <= old[-1].stop:
            old_start, new_start = old.pop().start, new.pop().start
        old.append(range(old_start, hunk.old_above + len(hunk.removed) + _CONTEXT))
        new.append(range(new_start, hunk.new_above + len(hunk.added) + _CONTEXT))
    return old, new


def _may_hold_marker(encoder: Encoder, lines: Sequence[str], region: range) -> bool:
    text = "\n".join(lines[region.start : region.stop])
    return bool(encoder.markers_in(text) or encoder.markers_in(with_plain_markers(encoder, text)))


def _read_strings(worker: Worker, suffix: str, version: Version) -> bool:
    if len(version.text) > MAX_PARSED:
        return False
    strings = worker.call_bounded(MAX_SECONDS, strings_in, suffix, without_surrogates(version.text), version.regions)
    version.strings = strings or []
    return strings is not None
