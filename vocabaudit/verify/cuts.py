"""Finds the files that were emptied, or that end where a line began with a marker, as when a model stops there."""

import os
from collections.abc import Iterator, Sequence

from ..codec.encoder import Encoder
from .alignment import find_occurrences
from .damage import Damage, damage_at
from .diff import ChangedFile, Hunk, Line, added_lines, removed_lines
from .respelling import with_plain_markers


def find_cuts(encoder: Encoder, files: Sequence[ChangedFile], hunks: Sequence[Hunk]) -> Iterator[Damage]:
    """A cut leaves no new version of the marker's line, so a comparison of lines takes it for a deletion."""
    removed = {(line.path, line.number) for line in removed_lines(hunks)}
    for file in files:
        tail = _removed_tail(file, removed)
        if not tail or not file.new_lines:
            continue
        occurrences = find_occurrences(encoder, with_plain_markers(encoder, tail[0].text))
        if not occurrences or occurrences[0].before:
            continue
        last_old = _last_filled(file.path, file.old_lines[: tail[0].number - 1])
        last_new = _last_filled(file.path, file.new_lines)
        if last_old is None or last_new is None or last_old.content != last_new.content:
            continue
        # The last entry of a list of markers may well be deleted.
        is_last_entry = len(tail) == 1 and bool(encoder.markers_in(last_old.text))
        if not is_last_entry and not _has_moved(tail, hunks):
            end = Line(file.path, len(file.new_lines), file.new_lines[-1])
            yield damage_at(end, len(end.text), len(end.text), "cut", occurrences[0].marker)


def find_emptied(encoder: Encoder, files: Sequence[ChangedFile]) -> Iterator[Damage]:
    """The first marker of each file that is still there, with nothing but white space in it."""
    for file in files:
        if any(map(str.strip, file.new_lines)) or not os.path.lexists(file.path):
            continue
        if occurrences := find_occurrences(encoder, with_plain_markers(encoder, "\n".join(file.old_lines))):
            yield damage_at(Line(file.path, 1, ""), 0, 0, "cut", occurrences[0].marker)


def _removed_tail(file: ChangedFile, removed: set[tuple[str, int]]) -> list[Line]:
    """The lines that were removed from the end of the file, without the blank ones."""
    tail = []
    for number in range(len(file.old_lines), 0, -1):
        line = Line(file.path, number, file.old_lines[number - 1])
        if not line.content:
            continue
        if (file.path, number) not in removed:
            break
        tail.append(line)
    return tail[::-1]


def _last_filled(path: str, lines: Sequence[str]) -> Line | None:
    numbers = range(len(lines), 0, -1)
    return next((Line(path, number, lines[number - 1]) for number in numbers if lines[number - 1].strip()), None)


def _has_moved(tail: Sequence[Line], hunks: Sequence[Hunk]) -> bool:
    return any(line.content == tail[0].content for line in added_lines(hunks))
