"""What a probe found: frozen records."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from ..core.profile import Profile

Verdict = Literal["pass", "fault", "unsupported", "inconclusive"]

WHOLE_CHECK = "all"  # the name of the only case of a check that could not start


@dataclass(frozen=True, slots=True)
class Score:
    """Of `total` tries, how many came back `exact`, and how many at least kept the marker `intact`."""

    exact: int
    intact: int
    total: int


@dataclass(frozen=True, slots=True)
class Case:
    """One part of a check, such as one marker.

    `expected`, `received` and `curl` are the evidence of a fault. `damage` names its kinds, so that servers can be
    compared. `scores` has a column of the report under each of "control", "raw" and "shielded".
    """

    name: str
    verdict: Verdict
    detail: str
    expected: str = ""
    received: str = ""
    curl: str = ""
    damage: tuple[str, ...] = ()
    scores: Mapping[str, Score] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class CheckResult:
    """What one check, named by its `id`, found on one server."""

    id: str
    url: str
    verdict: Verdict
    detail: str
    workaround: str
    cases: tuple[Case, ...]

    @property
    def is_clean(self) -> bool:
        """A check can pass although the server refused a part of it."""
        return all(case.verdict == "pass" for case in self.cases)

    @property
    def fault(self) -> Case | None:
        """The first case at fault, whose evidence a report shows."""
        return next((case for case in self.cases if case.verdict == "fault"), None)


@dataclass(frozen=True, slots=True)
class ProbedServer:
    """A server that was probed, and how many requests ran its model."""

    url: str
    kind: str
    requests: int


@dataclass(frozen=True, slots=True)
class Probe:
    """All that one run found.

    `causes` says, for each check with a fault, what that points to. It is empty unless several servers were probed.
    `profiles` has the markers that a report must escape.
    """

    targets: tuple[ProbedServer, ...]
    results: tuple[CheckResult, ...]
    causes: Mapping[str, str]
    notes: tuple[str, ...]
    profiles: tuple[Profile, ...]
    interrupted: bool


def overall(cases: Iterable[Case]) -> Verdict:
    """The verdict of a check. One open question keeps it from passing.

    >>> overall([Case("text", "pass", ""), Case("tool call", "inconclusive", "")])
    'inconclusive'
    >>> overall([Case("text", "pass", ""), Case("tool call", "unsupported", "")])
    'pass'
    """
    verdicts = {case.verdict for case in cases}
    order: tuple[Verdict, ...] = ("fault", "inconclusive", "pass", "unsupported")
    for verdict in order:
        if verdict in verdicts:
            return verdict
    return "inconclusive"
