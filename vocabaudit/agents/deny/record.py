"""The record of which rules are ours, of the models that they are for, and of how the settings looked before."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...core.profile import SCHEMA_VERSION
from ...core.stored import StoredProtectRecord, Was, read_stored
from ...support.files import read_object

# Strict JSON has no comments with which to mark our rules, so this file lists them.
RECORD = ".vocabaudit-protect.json"


@dataclass(frozen=True, slots=True)
class Before:
    was: Was
    # The white space just inside a container's brackets. None of the user's settings is ever copied into the record.
    opening: str = ""
    closing: str = ""


@dataclass(frozen=True, slots=True)
class Reason:
    """That a file was found unsafe for a model."""

    path: str
    model: str | None = None  # None for a rule that was written before records had models
    # None for a built-in model. For any other, the digests of the markers that it found in the file.
    markers: tuple[str, ...] | None = None


@dataclass(frozen=True, slots=True)
class Record:
    """`rules` and `before` are by place: a settings file or a part of one, such as "opencode permission.read".

    The names of places and rules are stored in users' records, so they must never change.
    """

    rules: dict[str, list[str]] = field(default_factory=dict)
    before: dict[str, Before] = field(default_factory=dict)  # an older record has none
    reasons: dict[str, frozenset[Reason]] = field(default_factory=dict)  # by agent; nor has it these

    @property
    def is_empty(self) -> bool:
        return not self.before and not any(self.rules.values()) and not any(self.reasons.values())

    def document(self) -> dict[str, Any]:
        rules = [{"in": place, "rule": rule} for place in sorted(self.rules) for rule in self.rules[place]]
        document = {"schema_version": SCHEMA_VERSION, "rules": rules}
        if self.before:
            document["before"] = list(self._before_entries())
        if denied := list(self._denied_entries()):
            document["denied"] = denied
        return document

    def _denied_entries(self) -> Iterator[dict[str, Any]]:
        for agent, reasons in sorted(self.reasons.items()):
            for reason in sorted(reasons, key=lambda one: (one.path, one.model or "", repr(one.markers))):
                entry: dict[str, Any] = {"agent": agent, "path": reason.path, "model": reason.model}
                if reason.markers is not None:
                    entry["markers"] = list(reason.markers)
                yield entry

    def _before_entries(self) -> Iterator[dict[str, str]]:
        for place, before in sorted(self.before.items()):
            entry = {"in": place, "was": before.was.value}
            if before.was is Was.CONTAINER:
                entry.update(opening=before.opening, closing=before.closing)
            yield entry


def read_record(path: Path) -> Record:
    record = Record()
    if not path.exists():
        return record
    stored = read_stored(read_object(path), StoredProtectRecord, str(path))
    for rule in stored.rules:
        record.rules.setdefault(rule.place, []).append(rule.rule)
    for before in stored.before:
        record.before[before.place] = Before(before.was, before.opening, before.closing)
    reasons: dict[str, set[Reason]] = {}
    for entry in stored.denied:
        if isinstance(entry.markers, tuple):
            reason = Reason(entry.path, entry.model, entry.markers)
        else:
            reason = Reason(entry.path, entry.model or None)
        reasons.setdefault(entry.agent, set()).add(reason)
    record.reasons.update({agent: frozenset(found) for agent, found in reasons.items()})
    return record
