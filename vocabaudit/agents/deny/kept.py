"""Finds the files that our rules stand for, where the record does not list them."""

import glob
import os
import posixpath
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from .project import Project

# Stands in a path for a character that its rule gives only as a wildcard. It is no valid text, so every agent writes it
# as a wildcard again.
UNKNOWN = "\udcff"


@dataclass(frozen=True)
class Meanings:
    """Paths start at the project's folder."""

    project: Project
    places: Collection[str]  # the files and folders that are absent or were skipped

    def beyond(self, denied: Iterable[str], recorded: Collection[str]) -> set[str]:
        """The files of the rules that were written for none of the `recorded` paths."""
        spellings = {
            spelling
            for path in recorded
            for spelling in (path, self.project.harmless.text(path), path.replace("\\", "/"))
        }
        # The spellings with wildcards in given places. Each set is made once, however many rules need it.
        masked: dict[tuple[int, ...], set[str]] = {(): spellings}
        paths: set[str] = set()
        for name in denied:
            wildcards = tuple(index for index, char in enumerate(name) if char == UNKNOWN)
            if wildcards not in masked:
                masked[wildcards] = {_masked(spelling, wildcards) for spelling in spellings}
            if name not in masked[wildcards]:
                paths.update(self._meanings(name))
        return paths

    def _meanings(self, name: str) -> Iterator[str]:
        """The files that a path from a rule may stand for."""
        if UNKNOWN not in name:
            yield self._by_escaped_name.get(name) or self._unescaped_on_disk(name)
            return
        pattern = glob.escape(name).replace(UNKNOWN, "?")
        for path in glob.iglob(pattern, root_dir=self.project.folder, include_hidden=True):
            yield path.replace(os.sep, "/")
        for place in self.places:
            if _starts_like(name, place):
                yield place + name[len(place) :]

    def _unescaped_on_disk(self, name: str) -> str:
        """The file whose path is shown as `name`, or else `name` itself."""
        path = ""
        for part in name.split("/"):
            real_part = part
            if "\\" in part:
                entries = glob.iglob("*", root_dir=self.project.folder / path, include_hidden=True)
                real_part = next((entry for entry in entries if self.project.harmless.text(entry) == part), part)
            path = posixpath.join(path, real_part)
        return path

    @cached_property
    def _by_escaped_name(self) -> dict[str, str]:
        """AGENTS.md shows a path with its markers and control characters escaped."""
        return {self.project.harmless.text(place): place for place in self.places}


def _masked(path: str, wildcards: Iterable[int]) -> str:
    for index in wildcards:
        if index < len(path):
            path = path[:index] + UNKNOWN + path[index + 1 :]
    return path


def _starts_like(name: str, place: str) -> bool:
    """Whether a path with unknown characters may be the place, or lie below it.

    >>> _starts_like(f"a{UNKNOWN}/b.py", "a*"), _starts_like(f"a{UNKNOWN}c/b.py", "a*")
    (True, False)
    """
    if name[len(place) : len(place) + 1] not in ("", "/") or len(name) < len(place):
        return False
    return all(ours in (theirs, UNKNOWN) for ours, theirs in zip(name, place, strict=False))
