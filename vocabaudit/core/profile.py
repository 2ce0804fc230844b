"""What an audit finds: a `Profile`, with its markers, its problems and its setup, and the scale of `Severity`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from .roles import Role

# Where an ordinary token forms. An added token forms wherever its letters stand, but an ordinary one does not.


MAX_NEIGHBOUR_LENGTH = 24


@dataclass(frozen=True, slots=True)
class Neighbours:
    """The texts beside which the tokenizer cuts a token's letters in another way, so that the token does not form.

    >>> neighbours = Neighbours(not_after=(")", " "), not_before=("s", "ler"))
    >>> neighbours.allow("form", "1.Text"), neighbours.allow("form()", "1.Text"), neighbours.allow("form", "ler")
    (True, False, False)
    """

    not_after: tuple[str, ...] = ()
    not_before: tuple[str, ...] = ()

    def allow(self, before: str, after: str) -> bool:
        """Whether the token forms between these two texts."""
        return not before.endswith(self.not_after) and not after.startswith(self.not_before)

    def allow_at(self, text: str, start: int, end: int) -> bool:
        """Whether the token forms where its letters are `text[start:end]`."""
        return self.allow(text[max(0, start - MAX_NEIGHBOUR_LENGTH) : start], text[end : end + MAX_NEIGHBOUR_LENGTH])


if TYPE_CHECKING:
    import pandas

MAX_MARKER_LENGTH = 256
# What a profile's JSON, CSV and data frame give of each marker.
MARKER_FIELDS = ("text", "id", "kind", "role", "severity", "reason")
# Opens the reason of a marker that the tokenizer rewrites into another, as it may <THINK> into <think>.
OTHER_SPELLING = "another spelling; "

Evidence = Literal["measured", "declared", "inferred"]
FaultIn = Literal["model", "server", "client"]
Kind = Literal["token", "delimiter", "character"]
Level = Literal["error", "warning"]
# A control token is dropped from decoded text, an added one is kept, and an ordinary one is not cut out of a text.
TokenType = Literal["control", "added", "ordinary"]

_RANK = {"none": 0, "medium": 1, "high": 2, "critical": 3}


class Severity(StrEnum):
    """How badly a marker breaks an edit. Members are strings, but compare by gravity.

    >>> Severity.CRITICAL > Severity.HIGH > "medium"
    True
    """

    NONE = "none"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"

    @property
    def rank(self) -> int:
        """0 for none, up to 3 for critical."""
        return _RANK[self]

    def __lt__(self, other: str) -> bool:
        return _RANK[self] < _RANK[other]

    def __le__(self, other: str) -> bool:
        return _RANK[self] <= _RANK[other]

    def __gt__(self, other: str) -> bool:
        return _RANK[self] > _RANK[other]

    def __ge__(self, other: str) -> bool:
        return _RANK[self] >= _RANK[other]


@dataclass(frozen=True, slots=True)
class Marker:
    """A string that a model or its server takes for structure.

    `id` is the token's id, where the string is one token and its id is known. `role` is a `Role`, or any string that
    a user chose. `reason` tells a reader what the marker does and how that is known. `effect` is only what it does,
    for use in a sentence; it is empty unless the marker's maker gave one.

    >>> from vocabaudit import load_profile
    >>> markers = {marker.text: marker for marker in load_profile("qwen3").markers}
    >>> markers["</think>"].reason
    'closes reasoning (place in the template)'
    >>> markers["</think>"].effect
    'closes reasoning'
    """

    text: str
    id: int | None
    kind: Kind
    role: Role | str
    severity: Severity
    reason: str
    # It only repeats a part of the reason, so markers are equal with it or without.
    effect: str = field(default="", compare=False, repr=False)
    # Only for an ordinary token, which does not form beside some texts. Any other marker counts wherever it stands.
    neighbours: Neighbours | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Problem:
    """A fault in a model's own files. `id` names the check that found it, and `files` are those that it quotes.

    `message` says which file says what, what the user will see, and how to mend it. An error breaks ordinary chat; a
    warning breaks only some runtimes or uses.
    """

    id: str
    level: Level
    message: str
    files: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Unchecked:
    """A check that could not be made. `reason` is a clause, such as "there is no chat template"."""

    id: str
    reason: str


@dataclass(frozen=True, slots=True)
class Setup:
    """What a faithful copy of a model keeps, beside its markers. None means that the source does not tell."""

    # The texts of the stop tokens that the model's files name, sorted.
    stop_tokens: tuple[str, ...] | None = None
    # The padding token's text, which is empty if the files name none.
    padding: str | None = None
    # The text and the type of each token of the chat format, sorted.
    token_types: tuple[tuple[str, TokenType], ...] | None = None
    # A digest of each chat template, sorted.
    templates: tuple[str, ...] | None = None
    # The tokenizer's own end token, at which servers stop whatever `stop_tokens` has.
    end_token: str | None = None


@dataclass(frozen=True, slots=True)
class Profile:
    """One model's markers, worst first. `partial` means that the model may have more; `notes` say why.

    `source` says what was read. `evidence` is "measured" if text was really encoded, "declared" if only a token list
    was read, and "inferred" if there was only a template or published facts.

    `problems` are the faults in the model's files, errors first. `checked` has the ids of the checks that were made,
    and `unchecked` those that could not be. Both are empty if the profile was saved without checks.

    `fault_in` says what breaks on the markers. A "client" is an agent or its token counter, which no proxy can help.

    >>> from vocabaudit import load_profile
    >>> profile = load_profile("qwen3")
    >>> print(profile.name, profile.partial, profile.markers[0].severity)
    qwen3 False critical
    """

    name: str
    source: str
    evidence: Evidence
    markers: tuple[Marker, ...]
    partial: bool = False
    notes: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()
    checked: tuple[str, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    setup: Setup = Setup()
    fault_in: FaultIn = "model"
    # The MODEL that loads it again, for the commands that advice suggests. It is empty if that would hold a secret.
    argument: str = field(default="", compare=False, repr=False)

    def to_frame(self) -> pandas.DataFrame:
        """A pandas table with one row for each marker."""
        import pandas

        frame = pandas.DataFrame([marker_fields(marker) for marker in self.markers], columns=list(MARKER_FIELDS))
        return frame.astype({"id": "Int64", "severity": severity_dtype()})


def severity_dtype() -> pandas.CategoricalDtype:
    """The type of a frame's severity column. It compares by gravity, where plain strings compare by the alphabet."""
    import pandas

    return pandas.CategoricalDtype([severity.value for severity in Severity], ordered=True)


def marker_fields(marker: Marker) -> dict[str, Any]:
    """The marker's `MARKER_FIELDS`, as plain strings and numbers."""
    return {
        "text": marker.text,
        "id": marker.id,
        "kind": marker.kind,
        "role": str(marker.role),
        "severity": marker.severity.value,
        "reason": marker.reason,
    }


def marker_texts(profiles: Iterable[Profile]) -> set[str]:
    """Every string that is a marker to at least one of the models."""
    texts: set[str] = set()
    for profile in profiles:
        texts.update(marker.text for marker in profile.markers)
    return texts


def is_marker_text(text: object) -> bool:
    """Whether a file could hold this string, and a scan could afford to look for it."""
    if not isinstance(text, str) or not 0 < len(text) <= MAX_MARKER_LENGTH:
        return False
    # JSON can spell half of a surrogate pair, but a UTF-8 file cannot hold one.
    return text.isascii() or not any("\ud800" <= char <= "\udfff" for char in text)


# Where a model's files were found, so that more of them, such as its weights, can be read later.


@dataclass(frozen=True, slots=True)
class LocalFolder:
    """A model's folder on disk. For an entry of the Hub's cache, it is the snapshot that was read."""

    path: Path


@dataclass(frozen=True, slots=True)
class HubFolder:
    """A folder of a repository on the Hugging Face Hub."""

    repo: str  # "org/name"
    revision: str  # the commit that was read, never a branch, which may move
    subfolder: str = ""  # without a slash at either end; empty for the repository's root


Location = LocalFolder | HubFolder
