"""The gate, which says whether a scan fails, and the findings that a config lets through it.

To accept a finding quiets the gate, and changes no verdict.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..core.errors import VocabauditError
from ..core.findings import FileReport, Finding, Report, each_finding
from . import Project
from .config import CONFIG_NAMES, Acceptance, Config, read_config
from .patterns import repository_root, without_detour
from .walk import relative

_NAMED_BY_CONFIG = "the config names this marker"


def fails(report: Report, project: Project, fail_on: str | None = None) -> bool:
    """Whether a finding that is not accepted reaches the level `fail_on`, or else the config's, or else high."""
    level = fail_on or project.config.fail_on
    new = ((file, finding) for file, finding in each_finding(report) if not finding.accepted)
    if project.is_survey and not level:
        # A survey has no gate, but the files for which a config names a model fail as they would if they were named.
        return any(finding.marker in project.scope_of(file.path).unsafe for file, finding in new)
    if level == "never":
        return False
    return any(finding.severity >= (level or "high") for _, finding in new)


def require_gate(project: Project, fail_on: str | None = None) -> None:
    """Refuses a survey, unless a config in any subfolder names a model: a commit need not touch that folder."""
    if not project.is_survey or fail_on or project.config.fail_on:
        return
    root = repository_root(Path.cwd())
    if root and project.config.allows_inner:
        from .git import git_paths

        for name in git_paths(str(root), "ls-files", "-z", "--", *(f":(glob)**/{name}" for name in CONFIG_NAMES)):
            with suppress(VocabauditError):  # a scan that needs this config says what is wrong with it
                inner = read_config(root / name)
                if inner and inner.models:
                    return
    raise VocabauditError(
        "No model is named, so this scan could never fail. `vocabaudit models` lists the built-in ones.\n"
        'Put models = ["qwen3"] in vocabaudit.toml, or give the pre-commit hook `args: [--model=qwen3, --]`.'
    )


def accept(report: Report, project: Project) -> Report:
    """The report, with a reason on each finding that the project's configs accept."""
    return _accept_own_markers(_accept_entries(report, project.config), project)


def _accept_entries(report: Report, config: Config) -> Report:
    if not config.path:
        return report
    acceptor = _Acceptor(config, relative(str(config.path)))
    files = tuple(acceptor.mark_file(file) for file in report.files)
    notes = [f"Settings are from {config.name}."]
    # After a scan of only a part of the project, an entry may just be for another part.
    is_whole = any(config.path.is_relative_to(without_detour(path)) and os.path.isdir(path) for path in report.paths)
    if is_whole and not report.since:
        for entry in config.accepted:
            if entry not in acceptor.used:
                notes.append(f"The accept entry for {entry.pattern} matches no finding.")
    return replace(report, files=files, notes=(*report.notes, *notes))


def _accept_own_markers(report: Report, project: Project) -> Report:
    """A config in a subfolder may spell out the extra markers that it adds, but none that counted there anyway."""
    own: dict[str, set[str]] = {}
    for scope in project.inner:
        config = scope.configs[-1]
        if config.markers and scope.above:
            own[relative(str(config.path))] = {marker.text for marker in config.markers} - scope.above.searched
    if not own:
        return report
    files = []
    for file in report.files:
        findings = [
            replace(finding, accepted=_NAMED_BY_CONFIG) if finding.marker in own.get(file.path, ()) else finding
            for finding in file.findings
        ]
        files.append(replace(file, findings=tuple(findings)))
    return replace(report, files=tuple(files))


class _Acceptor:
    """Applies a config's accept entries, and remembers which of them matched a finding."""

    def __init__(self, config: Config, config_path: str) -> None:
        self._entries = config.accepted
        self._config_path = config_path
        self._named_markers = {marker.text for marker in config.markers} | {entry.marker for entry in config.accepted}
        self.used: set[Acceptance] = set()

    def mark_file(self, file: FileReport) -> FileReport:
        entries = [entry for entry in self._entries if entry.paths.match(file.path)]
        is_config = file.path == self._config_path
        if not entries and not is_config:
            return file
        return replace(file, findings=tuple(self._mark(finding, entries, is_config) for finding in file.findings))

    def _mark(self, finding: Finding, entries: Sequence[Acceptance], is_in_config: bool) -> Finding:
        matching = [entry for entry in entries if entry.marker is None or entry.marker == finding.marker]
        self.used.update(matching)
        if is_in_config and finding.marker in self._named_markers:
            return replace(finding, accepted=_NAMED_BY_CONFIG)
        if matching:
            return replace(finding, accepted=matching[0].reason)
        return finding
