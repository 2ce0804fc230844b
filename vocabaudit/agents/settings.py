"""The agents' settings files in one project, and our record of what we wrote there.

The record says which rules are ours, which models they are for, and how the settings looked before.
"""

import codecs
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..core.errors import VocabauditError, brief
from ..core.profile import SCHEMA_VERSION
from ..core.stored import StoredProtectRecord, Was, read_stored
from ..support.files import MB, read_bytes, read_object, read_text, write_atomic
from ..support.harmless import Harmless

# Strict JSON has no comments with which to mark our rules, so this file lists them.
RECORD = ".vocabaudit-protect.json"

MAX_SETTINGS = 16 * MB
# Stands in a path for a character that its rule gives only as a wildcard. It is no valid text, so every agent writes it
# as a wildcard again.
UNKNOWN = "\udcff"


@dataclass(frozen=True, slots=True)
class SettingsChange:
    """The text of a settings file as it is, and as it should be."""

    name: str  # its path from the project's folder
    old: str
    new: str
    deletes: bool = False  # the file held nothing but what we wrote
    held_rules: bool = False  # in a removal, whether there were rules of ours, and not only their empty containers

    @property
    def is_needed(self) -> bool:
        return self.deletes or self.old != self.new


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
class ProtectRecord:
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


class AgentSettings:
    """A project's folder, as the agents' modules see it. Nothing in it changes before `save`."""

    def __init__(self, folder: Path, harmless: Harmless, opencode_version: int | None = None) -> None:
        self.folder = folder
        self.harmless = harmless  # escapes the markers in whatever we write
        self.opencode_version = opencode_version  # None means the version that its config already has
        self.notes: list[str] = []  # warnings for the user
        self._recorded = _read_record(self._path_inside(RECORD))
        self._planned = ProtectRecord(
            dict(self._recorded.rules), dict(self._recorded.before), dict(self._recorded.reasons)
        )

    def _path_inside(self, name: str) -> Path:
        """The repository may be a stranger's, so a link must not lead us to a file outside it."""
        path = self.folder / name
        if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(self.folder)):
            raise VocabauditError(f"{path} links out of the project, so it was left untouched.")
        return path

    def read(self, name: str) -> str:
        """A file's text, from which the same bytes can be written back. It is empty if there is no such file."""
        path = self._path_inside(name)
        if not path.exists():
            return ""
        data = read_bytes(path, MAX_SETTINGS)
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data:
            raise untouched(name, "it is not UTF-8, as agents expect")
        return data.decode(errors="surrogateescape")

    def owned(self, place: str) -> set[str]:
        """The rules in a place that an earlier run wrote. Only these may be removed."""
        return set(self._recorded.rules.get(place, ()))

    def own(self, place: str, rules: Iterable[str]) -> None:
        """Say which rules in a place will be ours once the changes are saved."""
        self._planned.rules[place] = sorted(rules)

    def reasons(self, agent: str) -> frozenset[Reason]:
        """Why earlier runs kept an agent off each file."""
        return self._recorded.reasons.get(agent, frozenset())

    def give_reasons(self, agent: str, reasons: frozenset[Reason]) -> None:
        self._planned.reasons[agent] = reasons

    def before(self, place: str) -> Before | None:
        """What stood in a place before we first wrote there, if an earlier run put that on record."""
        return self._recorded.before.get(place)

    def remember(self, place: str, before: Before) -> None:
        self._planned.before[place] = before

    def forget(self, place: str) -> None:
        self._planned.before.pop(place, None)

    def remember_file(self, name: str) -> None:
        """Put on record what `restored` could not tell once we have added to the end of this file."""
        path = self.folder / name
        text = self.read(name)
        if not path.exists():
            self.forget(name)
            if path.parent != self.folder and _is_empty_folder(path.parent):
                self.remember(_folder_place(name), Before(Was.EMPTY))
        elif not text and self.before(name) != Before(Was.MISSING):
            self.remember(name, Before(Was.EMPTY))
        elif text.removeprefix("\ufeff") and not text.endswith("\n"):
            self.remember(name, Before(Was.UNTERMINATED))

    def forget_file(self, name: str) -> None:
        self.forget(name)
        self.forget(_folder_place(name))

    def restored(self, name: str, old: str, rest: str, *, was_ours_last: bool, held_rules: bool) -> SettingsChange:
        """The change that leaves `rest`, the user's part of a file, as it was before we added to it."""
        if was_ours_last and self.before(name) == Before(Was.UNTERMINATED) and rest.endswith("\n"):
            rest = rest.removesuffix("\n").removesuffix("\r")
        path = self.folder / name
        is_ours = self.before(name) != Before(Was.EMPTY) and path.exists() and not path.is_symlink()
        return SettingsChange(name, old, rest, deletes=is_ours and not rest, held_rules=held_rules)

    def save(self, changes: Sequence[SettingsChange]) -> None:
        # Old and new rules are both on record while the files change. So after an interrupt, every rule that we
        # wrote is still known to be ours.
        rules = {place: sorted(self.owned(place).union(rules)) for place, rules in self._planned.rules.items()}
        reasons = {agent: self.reasons(agent) | reasons for agent, reasons in self._planned.reasons.items()}
        self._write_record(ProtectRecord(rules, self._recorded.before | self._planned.before, reasons))
        for change in changes:
            if change.is_needed:
                self._write(change)
        self._write_record(self._planned)

    def record_change(self) -> SettingsChange | None:
        """What a removal does to the record, if it does anything."""
        path = self.folder / RECORD
        if not path.exists():
            return None
        old = read_text(path)
        if self._planned.is_empty:
            return SettingsChange(RECORD, old, "", deletes=True)
        if self._planned.document() == self._recorded.document():
            return None
        return SettingsChange(RECORD, old, "".join(self.harmless.json(self._planned.document())))

    def save_removal(self, changes: Sequence[SettingsChange]) -> None:
        """The record's own change must be the last, so that a run that was interrupted can be repeated."""
        for change in changes:
            if change.deletes:
                self._delete(change.name)
            elif change.is_needed:
                self._write(change)

    def _delete(self, name: str) -> None:
        path = self.folder / name
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise VocabauditError(f"Cannot delete {path}: {brief(error)}.") from error
        if path.parent != self.folder and self.before(_folder_place(name)) is None:
            with suppress(OSError):  # it stays if anything else is in it
                path.parent.rmdir()

    def _write(self, change: SettingsChange) -> None:
        path = self.folder / change.name
        try:
            path.parent.mkdir(exist_ok=True)
        except OSError as error:
            raise VocabauditError(f"Cannot write {path}: {brief(error)}.") from error
        write_atomic(path, [change.new.encode(errors="surrogateescape")])

    def _write_record(self, record: ProtectRecord) -> None:
        if record.document() == self._recorded.document():
            return
        chunks = self.harmless.json(record.document())
        write_atomic(self.folder / RECORD, (chunk.encode() for chunk in chunks))
        self._recorded = record


def _read_record(path: Path) -> ProtectRecord:
    record = ProtectRecord()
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


def untouched(name: str, why: str) -> VocabauditError:
    """The error for a settings file that we cannot change safely."""
    return VocabauditError(f"{name} was left untouched: {why}. Mend it and run this again.")


def _folder_place(name: str) -> str:
    return os.path.dirname(name) + "/"


def _is_empty_folder(path: Path) -> bool:
    try:
        return not os.listdir(path)
    except OSError:
        return False
