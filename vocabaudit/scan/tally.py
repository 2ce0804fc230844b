"""Turns the readers' raw hits into findings, and adds up a scan's result."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import repeat
from typing import NamedTuple

from ..core.findings import Context, FileReport, Finding, Severities, Skipped, worst_first
from ..core.profile import Profile, Severity
from ..support.matching import Owner
from .json_names import Gap
from .reader import Batch, FileHits, check_findings


class _Rating(NamedTuple):
    """What a marker means for the models that own it."""

    severity: Severity  # the worst among them
    models: tuple[str, ...]
    severities: Severities
    unsafe_for: frozenset[int]  # the places of those for which it is high or critical


class Tally:
    """The result so far. `unparsed` names the files whose findings have no known context."""

    def __init__(self, profiles: Sequence[Profile]) -> None:
        self.use(profiles)
        self._files: list[FileReport] = []
        self._finding_count = 0
        self.skipped: list[Skipped] = []
        self.unparsed: list[str] = []
        self.scanned = 0
        self._gaps: dict[Gap, list[str]] = {gap: [] for gap in Gap}

    def use(self, profiles: Sequence[Profile]) -> None:
        """The next batches were searched for these profiles. Several may have one name."""
        self._names = [profile.name for profile in profiles]
        self._rating = cache(self._rate)  # a great many hits have the same few owners

    def add(self, batch: Batch) -> None:
        self.scanned += batch.size - len(batch.skipped)
        self.skipped += batch.skipped
        for gap, path in batch.gaps:
            self._gaps[gap].append(path)
        for found in batch.found:
            self._finding_count += len(found.hits)
            check_findings(self._finding_count, found.path)
            self._files.append(self._file_report(found))
            if found.contexts is None:
                self.unparsed.append(found.path)

    def paths_with_gaps(self) -> frozenset[str]:
        return frozenset(path for paths in self._gaps.values() for path in paths)

    def notes_on_gaps(self) -> list[str]:
        return [gap.value.format(count=len(paths), example=min(paths)) for gap, paths in self._gaps.items() if paths]

    def files_worst_first(self) -> tuple[FileReport, ...]:
        return tuple(sorted(self._files, key=worst_first))

    def _file_report(self, found: FileHits) -> FileReport:
        contexts: Iterable[Context] = found.contexts or repeat("text")
        findings = []
        for hit, context in zip(found.hits, contexts, strict=False):
            rating = self._rating(hit.owners)
            findings.append(
                Finding(
                    hit.marker,
                    hit.line,
                    hit.column,
                    context,
                    rating.severity,
                    rating.models,
                    hit.before,
                    hit.after,
                    cell=hit.cell,
                    end=hit.end,
                    severities=rating.severities,
                )
            )
        ratings = [self._rating(owners) for owners in {hit.owners for hit in found.hits}]
        unsafe_for: set[int] = set()
        for rating in ratings:
            unsafe_for |= rating.unsafe_for
        severity = max(rating.severity for rating in ratings)
        return FileReport(found.path, severity, self._names_of(unsafe_for), tuple(findings))

    def _rate(self, owners: tuple[Owner, ...]) -> _Rating:
        severities: dict[str, Severity] = {}
        for owner in sorted(owners, key=lambda owner: owner.model):
            name = self._names[owner.model]
            severities[name] = max(owner.severity, severities.get(name, owner.severity))
        return _Rating(
            severity=max(severities.values()),
            models=tuple(severities),
            severities=Severities(severities),
            unsafe_for=frozenset(owner.model for owner in owners if owner.severity >= Severity.HIGH),
        )

    def _names_of(self, models: set[int]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._names[model] for model in sorted(models)))
