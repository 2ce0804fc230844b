"""Orders a scan's files for a person, and chooses what a report with little room shows of them.

First comes what an agent is likeliest to meet. `rank` and `origin` may run git, so only formats for people call them,
and each only once.
"""

import os
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from heapq import nsmallest
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from ..core.errors import VocabauditError
from ..core.findings import FileReport, Finding, Report, gravity
from ..core.profile import Severity
from ..project.kinds import Kind, kinds_in, path_from
from ..project.patterns import common_folder, repository_root
from ..syntax import is_prompt_file
from . import words
from .words import Explainer

_SECONDS_FOR_GIT = 2  # for all repositories together


# Orders a scan's files for a person, with first what an agent is likeliest to meet.
#
# `rank(report)` gives the order. `origin(report)` is a function of its own, and names the project and the commit.
# Both may run git, so only formats for people call them, and each only once.


class RankedFile(NamedTuple):
    """A file and its kind. `changes` counts the latest commits that changed it, and is None if that is not known."""

    file: FileReport
    kind: Kind
    changes: int | None


class Ranking(NamedTuple):
    """Every file of a report, in the order to show them. `notes` say what the order could not take into account."""

    files: tuple[RankedFile, ...]
    notes: tuple[str, ...]

    def narrowed_to(self, report: Report) -> "Ranking":
        """The order for one of the models, whose report `Report.for_model` gave. It does not run git again."""
        known = {ranked.file.path: ranked for ranked in self.files}
        files = [known[file.path]._replace(file=file) for file in report.files]
        return Ranking(tuple(sorted(files, key=_display_order)), self.notes)


class ScanOrigin(NamedTuple):
    """What was scanned: a folder's name, never its path, and the short commit that is checked out there."""

    project: str
    commit: str | None


def origin(report: Report) -> ScanOrigin:
    """Names the repository that holds the scanned paths, or else their folder."""
    top = common_folder(report.paths)
    repository = repository_root(top)
    if repository is None:
        return ScanOrigin(top.name, None)
    from ..project.repository import Repository

    return ScanOrigin(repository.name, Repository(str(repository)).short_commit())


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
        from ..project.repository import Repository  # which the report of one file does not need

        try:
            counts = Repository(str(self._root)).count_changes(self._seconds_left())
        except VocabauditError as error:
            self.notes.append(f"The order does not follow how often files change ({error}).")
            return {}
        if Repository(str(self._root)).is_shallow():
            self.notes.append("The clone is shallow, so the order may not follow how often files change.")
        if not any(counts[path] for path in self._files):
            return {}
        return {file.path: counts[path] for path, file in self._files.items()}

    def _seconds_left(self) -> float:
        seconds = self._deadline - time.monotonic()
        if seconds <= 0:
            raise VocabauditError("git took too long")
        return seconds


class Section(NamedTuple):
    """The files of one kind, in the order to show them."""

    kind: Kind
    files: tuple[RankedFile, ...]

    @property
    def follows_history(self) -> bool:
        return len(self.files) > 1 and any(ranked.changes for ranked in self.files)

    def totals(self) -> str:
        """Such as "3 files (2 shield, 1 caution), 60,000 findings"."""
        verdicts = Counter(ranked.file.verdict for ranked in self.files)
        split: str = self.files[0].file.verdict
        if len(verdicts) > 1:
            split = f"{verdicts['shield']:,} shield, {verdicts['caution']:,} caution"
        findings = sum(len(ranked.file.findings) for ranked in self.files)
        return f"{words.count(len(self.files), 'file')} ({split}), {words.count(findings, 'finding')}"


def sections(ranking: Ranking) -> list[Section]:
    """One for each kind that occurs. Files whose findings --context has all left out come last in theirs."""
    result = []
    for kind, files in groupby(ranking.files, key=lambda ranked: ranked.kind):
        result.append(Section(kind, tuple(sorted(files, key=lambda ranked: not ranked.file.findings))))
    return result


def unfolded(sections: Sequence[Section]) -> list[Section]:
    """Those whose files are worth a line each. If all would be folded, nothing is more pressing than the first."""
    return [section for section in sections if not section.kind.is_folded] or list(sections[:1])


def first_files(sections: Sequence[Section], most: int) -> dict[Kind, tuple[RankedFile, ...]]:
    """The first `most` files. Instructions leave half of the room to source, if there is that much source."""
    source = sum(len(section.files) for section in sections if section.kind is Kind.SOURCE)
    chosen = {}
    room = most
    for section in sections:
        kept_for_source = min(source, most // 2) if section.kind is Kind.INSTRUCTIONS else 0
        chosen[section.kind] = section.files[: room - kept_for_source]
        room -= len(chosen[section.kind])
    return chosen


def without_accepted(report: Report) -> Report:
    """Only the new findings, and the files that have some. Verdicts stay as they are."""
    files = []
    for file in report.files:
        new = tuple(finding for finding in file.findings if not finding.accepted)
        if new:
            files.append(replace(file, findings=new))
    return replace(report, files=tuple(files))


def sample(file: FileReport, most: int) -> list[Finding]:
    """A few findings. The most severe is always among them, since it explains the verdict."""
    if len(file.findings) <= most:
        return sorted(file.findings, key=gravity)
    worst = min(file.findings, key=lambda finding: (-finding.severity.rank, gravity(finding)))
    others = (finding for finding in file.findings if finding is not worst)
    return sorted([worst, *nsmallest(most - 1, others, key=gravity)], key=gravity)


def verdicts(file: FileReport) -> dict[str, Sequence[str]]:
    """The models for which the file has each verdict. To a model that is under neither, it holds no marker."""
    groups = dict.fromkeys(finding.models for finding in file.findings + file.unlisted)
    affected = dict.fromkeys(name for models in groups for name in models)
    cautious = [name for name in affected if name not in file.unsafe_for]
    if file.verdict == "caution":
        return {"caution": cautious}
    if cautious:
        return {"shield": file.unsafe_for, "caution": cautious}
    return {"shield": file.unsafe_for}


class WorstEffect(NamedTuple):
    """The worst that a file does to some models, and the finding at which it does that."""

    finding: Finding
    severity: Severity
    effect: str
    models: tuple[str, ...]


def outcomes(file: FileReport, explainer: Explainer) -> list[WorstEffect]:
    """Worst first. Each model with a finding in the file is in just one of them."""
    distinct: dict[object, Finding] = {}
    for finding in file.findings:
        distinct.setdefault((finding.marker, finding.context, finding.models, finding.accepted), finding)
    candidates = []
    for finding in distinct.values():
        for reading in explainer.readings(finding):
            candidates.append(WorstEffect(finding, reading.severity, reading.effect, reading.models))
    # What one model's own scan would put first: the other models' severities play no part.
    candidates.sort(key=lambda outcome: (-outcome.severity.rank, gravity(outcome.finding)[:2]))

    result = []
    told: set[str] = set()
    for outcome in candidates:
        models = tuple(name for name in outcome.models if name not in told)
        if models:
            result.append(outcome._replace(models=models))
            told.update(models)
    return result
