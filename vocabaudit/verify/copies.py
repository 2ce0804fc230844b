"""Finds the file of which a new file is a copy. The original need not have changed, so no diff shows it."""

import os
import stat
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..codec.encoder import Encoder
from ..core.errors import VocabauditError
from ..project.git import git_paths
from ..project.walk import relative
from ..support.files import MB
from .changes import read_current, text_lines
from .diff import ChangedFile
from .respelling import with_plain_markers

MAX_COPY = 1 * MB
MAX_SEARCHED = 32 * MB  # all the possible originals together
_NEAREST = 16  # how many files of each group are tried, above and below the size of the new one
_MIN_SHARED = 0.7  # of the distinct lines of each file, not counting those with markers


@dataclass(frozen=True, slots=True)
class _Original:
    lines: list[str]
    plain: frozenset[str]  # its distinct lines that hold no marker
    marked: frozenset[str]


def find_copies(encoder: Encoder, root: str, files: Sequence[ChangedFile]) -> Iterator[ChangedFile]:
    """Each new file that is a copy of one with markers, with the original's lines as its old ones."""
    sizes = {file.path: sum(map(len, file.new_lines)) + len(file.new_lines) for file in files if not file.old_lines}
    new_files = [file for file in files if 0 < sizes.get(file.path, 0) <= MAX_COPY]
    if not new_files:
        return
    originals = _Originals(encoder, root, files)
    for file in new_files:
        contents = _distinct(file.new_lines)
        candidates = originals.near(file.path, sizes[file.path])
        rated = [(_likeness(original, contents), original) for original in candidates]
        likeness, best = max(rated, key=lambda pair: pair[0], default=(0.0, None))
        if best is not None and likeness >= _MIN_SHARED and not best.marked <= contents:
            yield ChangedFile(file.path, best.lines, file.new_lines)


def _distinct(lines: Sequence[str]) -> frozenset[str]:
    return frozenset(map(str.strip, lines)) - {""}


def _likeness(original: _Original, contents: frozenset[str]) -> float:
    """From 0 to 1, and 2 for an exact copy, which must win over a likeness to any other file."""
    if original.plain | original.marked == contents:
        return 2
    expected = max(len(original.plain), len(contents) - len(original.marked), 1)
    return len(original.plain & contents) / expected


def _groups(path: str) -> tuple[tuple[str, str], ...]:
    """A copy has the name of its original, or its folder, or at least its suffix."""
    folder, name = os.path.split(path)
    return ("name", name), ("folder", folder), ("suffix", os.path.splitext(name)[1])


class _Originals:
    """The files that were there before the edit. Only those near a new file in size are read."""

    def __init__(self, encoder: Encoder, root: str, files: Sequence[ChangedFile]) -> None:
        self._encoder = encoder
        self._old_lines = {file.path: file.old_lines for file in files}
        self._read: dict[str, _Original | None] = {}
        self._budget = MAX_SEARCHED
        self._by_group: dict[tuple[str, str], list[tuple[int, str]]] = defaultdict(list)
        for name in git_paths(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard"):
            path = relative(os.path.join(root, name))
            is_new = self._old_lines.get(path) == []
            size = 0 if is_new else _size_of(path)
            if 0 < size <= MAX_COPY:
                for group in _groups(path):
                    self._by_group[group].append((size, path))
        for members in self._by_group.values():
            members.sort()

    def near(self, path: str, size: int) -> list[_Original]:
        """Those with markers."""
        nearest: dict[str, int] = {}
        for group in _groups(path):
            members = self._by_group.get(group, [])
            middle = bisect_left(members, (size, ""))
            nearest.update(
                (other, its_size) for its_size, other in members[max(middle - _NEAREST, 0) : middle + _NEAREST]
            )
        for other, its_size in nearest.items():
            if other not in self._read and size // 2 <= its_size <= self._budget:
                self._budget -= its_size
                self._read[other] = self._original_at(other)
        return [original for other in nearest if (original := self._read.get(other))]

    def _original_at(self, path: str) -> _Original | None:
        try:
            lines = self._old_lines.get(path) or text_lines(read_current(path))
        except VocabauditError:
            return None
        contents = list(_distinct(lines))
        revealed = with_plain_markers(self._encoder, "\0\n".join(contents))  # a NUL keeps two lines from being joined
        if not self._encoder.markers_in(revealed):
            return None
        revealed_lines = zip(contents, revealed.split("\0\n"), strict=False)
        marked = frozenset(content for content, plain in revealed_lines if self._encoder.markers_in(plain))
        return _Original(lines, frozenset(contents) - marked, marked)


def _size_of(path: str) -> int:
    """0 for what is not a regular file."""
    try:
        status = os.lstat(path)
    except OSError:
        return 0
    return status.st_size if stat.S_ISREG(status.st_mode) else 0
