"""The record of which rules are ours, of the models that they are for, and of how the settings looked before."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from ...core.errors import VocabauditError
from ...core.stored import SCHEMA_VERSION, check_version
from ...support.files import read_object

# Strict JSON has no comments with which to mark our rules, so this file lists them.
RECORD = ".vocabaudit-protect.json"


class Was(StrEnum):
    """What stood in a place before we first wrote there."""

    MISSING = "missing"
    EMPTY = "empty"  # a file or a folder
    UNTERMINATED = "unterminated"  # a file with no line end after its last line
    WORD = "word"  # such as "ask", which we widened to {"*": "ask"}
    CONTAINER = "container"  # an object or a list of the user's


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
    document = read_object(path)
    check_version(document, str(path))
    rules, before, denied = document.get("rules"), document.get("before", []), document.get("denied", [])
    if not isinstance(rules, list) or not isinstance(before, list) or not isinstance(denied, list):
        raise _damaged(path)
    record.reasons.update(_read_reasons(denied, path))
    for entry in rules:
        match entry:
            case {"in": str(place), "rule": str(rule)}:
                record.rules.setdefault(place, []).append(rule)
            case _:
                raise _damaged(path)
    for entry in before:
        match entry:
            case {"in": str(place), "was": Was.CONTAINER, "opening": str(opening), "closing": str(closing)}:
                if (opening + closing).strip():  # this text goes into the settings, so it must mean nothing there
                    raise _damaged(path)
                record.before[place] = Before(Was.CONTAINER, opening, closing)
            case {"in": str(place), "was": str(was)} if was in list(Was):
                record.before[place] = Before(Was(was))
            case _:
                raise _damaged(path)
    return record


def _read_reasons(entries: list[Any], file: Path) -> dict[str, frozenset[Reason]]:
    by_agent: dict[str, set[Reason]] = {}
    for entry in entries:
        match entry:
            case {"agent": str(agent), "path": str(path), "model": str(model), "markers": list(markers)}:
                if not all(isinstance(marker, str) for marker in markers):
                    raise _damaged(file)
                reason = Reason(path, model, tuple(markers))
            case {"agent": str(agent), "path": str(path), "model": str() | None as name} if "markers" not in entry:
                reason = Reason(path, name or None)
            case _:
                raise _damaged(file)
        if not is_below(path):
            raise _damaged(file)
        by_agent.setdefault(agent, set()).add(reason)
    return {agent: frozenset(reasons) for agent, reasons in by_agent.items()}


def is_below(path: str) -> bool:
    """Whether a path names something inside the project, in the one way in which we would name it.

    >>> [is_below(path) for path in ("src/a.py", "../a.py", "/a.py", "")]
    [True, False, False, False]
    """
    return "\0" not in path and not {"", ".", ".."}.intersection(path.split("/"))


def _damaged(path: Path) -> VocabauditError:
    return VocabauditError(f"{path} is damaged. Restore it, or delete it and the rules that it listed.")
