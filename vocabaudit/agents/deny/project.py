"""The folder whose agent settings are changed."""

import codecs
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import VocabauditError, brief
from ...core.stored import Was
from ...support.files import MB, read_bytes, read_text, write_atomic
from ...support.harmless import Harmless
from .record import RECORD, Before, Reason, Record, read_record

MAX_SETTINGS = 16 * MB


@dataclass(frozen=True, slots=True)
class Change:
    """The text of a settings file as it is, and as it should be."""

    name: str  # its path from the project's folder
    old: str
    new: str
    deletes: bool = False  # the file held nothing but what we wrote
    held_rules: bool = False  # in a removal, whether there were rules of ours, and not only their empty containers

    @property
    def is_needed(self) -> bool:
        return self.deletes or self.old != self.new


class Project:
    """A project's folder, as the agents' modules see it. Nothing in it changes before `save`."""

    def __init__(self, folder: Path, harmless: Harmless, opencode_version: int | None = None) -> None:
        self.folder = folder
        self.harmless = harmless  # escapes the markers in whatever we write
        self.opencode_version = opencode_version  # None means the version that its config already has
        self.notes: list[str] = []  # warnings for the user
        self._recorded = read_record(self._path_inside(RECORD))
        self._planned = Record(dict(self._recorded.rules), dict(self._recorded.before), dict(self._recorded.reasons))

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

    def restored(self, name: str, old: str, rest: str, *, was_ours_last: bool, held_rules: bool) -> Change:
        """The change that leaves `rest`, the user's part of a file, as it was before we added to it."""
        if was_ours_last and self.before(name) == Before(Was.UNTERMINATED) and rest.endswith("\n"):
            rest = rest.removesuffix("\n").removesuffix("\r")
        path = self.folder / name
        is_ours = self.before(name) != Before(Was.EMPTY) and path.exists() and not path.is_symlink()
        return Change(name, old, rest, deletes=is_ours and not rest, held_rules=held_rules)

    def save(self, changes: Sequence[Change]) -> None:
        # Old and new rules are both on record while the files change. So after an interrupt, every rule that we
        # wrote is still known to be ours.
        rules = {place: sorted(self.owned(place).union(rules)) for place, rules in self._planned.rules.items()}
        reasons = {agent: self.reasons(agent) | reasons for agent, reasons in self._planned.reasons.items()}
        self._write_record(Record(rules, self._recorded.before | self._planned.before, reasons))
        for change in changes:
            if change.is_needed:
                self._write(change)
        self._write_record(self._planned)

    def record_change(self) -> Change | None:
        """What a removal does to the record, if it does anything."""
        path = self.folder / RECORD
        if not path.exists():
            return None
        old = read_text(path)
        if self._planned.is_empty:
            return Change(RECORD, old, "", deletes=True)
        if self._planned.document() == self._recorded.document():
            return None
        return Change(RECORD, old, "".join(self.harmless.json(self._planned.document())))

    def save_removal(self, changes: Sequence[Change]) -> None:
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

    def _write(self, change: Change) -> None:
        path = self.folder / change.name
        try:
            path.parent.mkdir(exist_ok=True)
        except OSError as error:
            raise VocabauditError(f"Cannot write {path}: {brief(error)}.") from error
        write_atomic(path, [change.new.encode(errors="surrogateescape")])

    def _write_record(self, record: Record) -> None:
        if record.document() == self._recorded.document():
            return
        chunks = self.harmless.json(record.document())
        write_atomic(self.folder / RECORD, (chunk.encode() for chunk in chunks))
        self._recorded = record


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
