"""Marks the findings that a config accepts. That quiets the gate, and changes no verdict."""

import os
from collections.abc import Sequence
from dataclasses import replace

from ..core.findings import FileReport, Finding, Report
from ..core.profile import marker_texts
from ..scan.scopes import Scopes
from .config import Acceptance, Config
from .patterns import without_detour
from .walk import relative

_NAMED_BY_CONFIG = "the config names this marker"


def accept(report: Report, config: Config, paths: Sequence[str]) -> Report:
    """The report of a scan of these paths, with the config's reason on each finding that it accepts."""
    if not config.path:
        return report
    acceptor = _Acceptor(config, relative(str(config.path)))
    files = tuple(acceptor.mark_file(file) for file in report.files)
    notes = [f"Settings are from {config.name}."]
    # After a scan of only a part of the project, an entry may just be for another part.
    is_whole = any(config.path.is_relative_to(without_detour(path)) and os.path.isdir(path) for path in paths)
    if is_whole and not report.since:
        for entry in config.accepted:
            if entry not in acceptor.used:
                notes.append(f"The accept entry for {entry.pattern} matches no finding.")
    return replace(report, files=files, notes=(*report.notes, *notes))


def accept_own_markers(report: Report, scopes: Scopes) -> Report:
    """A config in a subfolder may spell out the extra markers that it adds, but none that counted there anyway."""
    own: dict[str, set[str]] = {}
    for scope in scopes.inner:
        config = scope.configs[-1]
        if config.markers and scope.above:
            counted_anyway = set(marker_texts(scope.above.layers()))
            own[relative(str(config.path))] = {marker.text for marker in config.markers} - counted_anyway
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
