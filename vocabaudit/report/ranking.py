"""Orders a scan's files for a person, with first what an agent is likeliest to meet.

`rank(report)` gives the order. `origin(report)` is a function of its own, and names the project and the commit.
Both may run git, so only formats for people call them, and each only once.
"""

import os
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..core.errors import VocabauditError
from ..core.findings import FileReport, Report
from ..project import git
from ..project.kinds import Kind as Kind
from ..project.kinds import kinds_in, path_from
from ..project.patterns import common_folder, repository_root
from ..scan.context import is_prompt_file

_SECONDS_FOR_GIT = 2  # for all repositories together


@dataclass(frozen=True, slots=True)
class RankedFile:
    """A file and its kind. `changes` counts the latest commits that changed it, and is None if that is not known."""

    file: FileReport
    kind: Kind
    changes: int | None


@dataclass(frozen=True, slots=True)
class Ranking:
    """Every file of a report, in the order to show them. `notes` say what the order could not take into account."""

    files: tuple[RankedFile, ...]
    notes: tuple[str, ...]

    def narrowed_to(self, report: Report) -> "Ranking":
        """The order for one of the models, whose report `Report.for_model` gave. It does not run git again."""
        known = {ranked.file.path: ranked for ranked in self.files}
        files = [replace(known[file.path], file=file) for file in report.files]
        return Ranking(tuple(sorted(files, key=_display_order)), self.notes)


class Origin(NamedTuple):
    """What was scanned: a folder's name, never its path, and the short commit that is checked out there."""

    project: str
    commit: str | None


def origin(report: Report) -> Origin:
    """Names the repository that holds the scanned paths, or else their folder."""
    top = common_folder(report.paths)
    repository = repository_root(top)
    if repository is None:
        return Origin(top.name, None)
    return Origin(repository.name, git.short_commit(repository))


def rank(report: Report) -> Ranking:
    """By kind, then shield before caution, then the most often changed, and then in the report's own order.

    >>> import pathlib, tempfile
    >>> from vocabaudit import scan_paths
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("a.json", "b_test.go", "c.go", "AGENTS.md"):
    ...         _ = pathlib.Path(folder, name).write_text('"</think>"')
    ...     ranking = rank(scan_paths(folder, "qwen3"))
    >>> [ranked.kind.value for ranked in ranking.files]
    ['instructions', 'source', 'test', 'data']
    """
    top = common_folder(report.paths)
    deadline = time.monotonic() + _SECONDS_FOR_GIT
    trees = [_Tree(root, files, deadline) for root, files in _by_root(report.files, top).items()]

    paths = [file.path for file in report.files]
    kinds, errors = kinds_in(top, paths, report.read, set(filter(is_prompt_file, paths)), _SECONDS_FOR_GIT)
    changes: dict[str, int] = {}
    if _has_ties(report, kinds):
        for tree in trees:
            changes |= tree.changes()

    files = [RankedFile(file, kinds[file.path], changes.get(file.path)) for file in report.files]
    notes = [f"The order does not follow .gitattributes ({error})." for error in errors]
    notes += [note for tree in trees for note in tree.notes]
    return Ranking(tuple(sorted(files, key=_display_order)), tuple(dict.fromkeys(notes)))


def _display_order(ranked: RankedFile) -> tuple[int, bool, int]:
    return list(Kind).index(ranked.kind), ranked.file.verdict != "shield", -(ranked.changes or 0)


def _has_ties(report: Report, kinds: dict[str, Kind]) -> bool:
    """Whether history could change the order."""
    if len(report.profiles) > 1:  # two files may have the same verdict for one of the models
        return len(set(kinds.values())) < len(kinds)
    groups = Counter((kinds[file.path], file.verdict) for file in report.files)
    return any(size > 1 for size in groups.values())


def _by_root(files: Sequence[FileReport], top: Path) -> dict[Path, list[FileReport]]:
    """The files of each repository. Those that are in none go under `top`."""

    @cache
    def root_of(folder: str) -> Path:
        return repository_root(Path(os.path.abspath(folder))) or top

    groups: dict[Path, list[FileReport]] = {}
    for file in files:
        groups.setdefault(root_of(os.path.dirname(file.path)), []).append(file)
    return groups


class _Tree:
    """The files below one root, which is a repository or else `top`, the folder that holds all scanned paths."""

    def __init__(self, root: Path, files: Sequence[FileReport], deadline: float) -> None:
        self._root = root
        self._deadline = deadline
        self._files = {path_from(root, file.path): file for file in files}
        self.notes: list[str] = []

    def changes(self) -> dict[str, int]:
        """Empty if there is no history to go by."""
        if not os.path.lexists(self._root / ".git"):
            self.notes.append("Outside a git repository, the order cannot follow how often files change.")
            return {}
        try:
            counts = git.count_changes(self._root, self._seconds_left())
        except VocabauditError as error:
            self.notes.append(f"The order does not follow how often files change ({error}).")
            return {}
        if git.is_shallow(self._root):
            self.notes.append("The clone is shallow, so the order may not follow how often files change.")
        if not any(counts[path] for path in self._files):
            return {}
        return {file.path: counts[path] for path, file in self._files.items()}

    def _seconds_left(self) -> float:
        seconds = self._deadline - time.monotonic()
        if seconds <= 0:
            raise VocabauditError("git took too long")
        return seconds
