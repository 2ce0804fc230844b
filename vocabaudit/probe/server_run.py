"""Takes one server through the checks, and sums up each check's cases."""

from collections.abc import Sequence
from dataclasses import replace

from ..core.errors import VocabauditError
from ..core.profile import Marker, Profile, Severity
from ..core.progress import silent
from ..core.roles import Role
from ..models import BUDGET, rate
from ..servers.address import parse_address
from ..servers.interface import Server
from . import markers
from .checks.interface import Check
from .plan import Plan
from .results import WHOLE_CHECK, Case, Result, overall
from .session import Session

_MAX_RECEIVED = 500  # characters of a reply that a report shows


class ServerRun:
    """`work` runs in a thread of its own. What has finished can be read at any time, so Ctrl-C loses nothing."""

    def __init__(self, server: Server, plan: Plan, budget: int) -> None:
        self.session = Session(server, plan.options, budget, plan.profiles)
        self.notes: list[str] = []
        self.current_step = "Reading the server's markers"
        self.failure: Exception | None = None
        self._plan = plan
        self._cases: dict[str, list[Case]] = {check.id: [] for check in plan.checks}
        self._finished: set[str] = set()
        self._why_no_markers = ""

    def work(self) -> None:
        try:
            if any(check.needs_markers for check in self._plan.checks):
                self._find_markers()
            for check in self._plan.checks:
                self.current_step = check.id
                self._run(check)
                self._finished.add(check.id)
        except Exception as error:  # raised again in the main thread
            self.failure = error

    def result(self, check: Check) -> Result:
        """The check's cases so far, and its verdict."""
        # Read in this order, and from a copy, since the thread may still be adding cases.
        is_finished = check.id in self._finished
        cases = [self._fit_to_report(case) for case in self._cases[check.id].copy()]
        if not is_finished:
            cases.append(_not_run(cases, "interrupted"))
        verdict = overall(cases)
        # Not the connection's root, which may lead past a gateway to a single model.
        upstream = parse_address(self.session.server.url).root
        workaround = check.workaround_for(upstream, self._plan.profiles) if verdict == "fault" else ""
        return Result(check.id, self.session.server.url, verdict, _summary(cases), workaround, tuple(cases))

    def _run(self, check: Check) -> None:
        cases = self._cases[check.id]
        if check.needs_markers and self._why_no_markers:
            cases.append(_not_run(cases, self._why_no_markers))
            return
        try:
            with self.session.server.expecting():
                for case in check.run(self.session):
                    cases.append(case)
        except VocabauditError as error:
            cases.append(_not_run(cases, str(error)))

    def _find_markers(self) -> None:
        session, named = self.session, self._plan.named
        # Named markers can do without an audit. It would only add their token ids and the server's other markers.
        is_worth_auditing = not (named and session.server.audit_runs_model)
        if not session.profiles and is_worth_auditing:
            try:
                self._audit_server()
            except VocabauditError as error:
                if not named:
                    self._why_no_markers = f"{error} Or name them with -m or --marker."
                    return
        if named:
            self._use_named_markers()
        else:
            self._use_worst_markers()

    def _audit_server(self) -> None:
        session, server = self.session, self.session.server
        requests_before = server.connection.requests
        try:
            session.profiles = [rate(server.vocabulary(silent, min(BUDGET, session.budget // 2)))]
        finally:
            if server.audit_runs_model:  # only such requests count against the budget
                session.used += server.connection.requests - requests_before

    def _use_named_markers(self) -> None:
        session = self.session
        known = {marker.text: marker for marker in markers.all_in(session.profiles)}
        unknown = [text for text in self._plan.named if text not in known]
        for text in unknown:
            known[text] = Marker(text, None, "token", Role.OTHER, Severity.HIGH, "was named")
        if unknown:  # the shield and the report's escaping know only what is in a profile
            added = Profile("--marker", "the command line", "inferred", tuple(known[text] for text in unknown))
            session.profiles = [*session.profiles, added]
        session.markers = [known[text] for text in self._plan.named]
        session.markers_are_named = True

    def _use_worst_markers(self) -> None:
        self.session.markers = markers.choose(self.session.profiles)
        tried, total = len(self.session.markers), len(self.session.known_markers())
        if tried < total:
            self.notes.append(f"{tried} of {total:,} markers were tried, worst first. --marker names others.")

    def _fit_to_report(self, case: Case) -> Case:
        """Only a fault keeps its evidence, and no case keeps the user's key."""
        redact = self.session.server.connection.redact
        if case.verdict != "fault":
            case = replace(case, expected="", received="", curl="", damage=())
        return replace(case, detail=redact(case.detail), received=redact(case.received)[:_MAX_RECEIVED])


def _not_run(finished: Sequence[Case], why: str) -> Case:
    """Stands for the cases that did not run, so that the check cannot pass without them."""
    name = "the rest" if finished else WHOLE_CHECK
    return Case(name, "inconclusive", " ".join(why.split()))


def _summary(cases: Sequence[Case]) -> str:
    """One line about a check: the first case that decided its verdict, or the last if it passed.

    >>> _summary([Case("text", "pass", "intact"), Case("tool call", "fault", "cut")])
    'tool call: cut (1 of 2 cases)'
    """
    verdict = overall(cases)
    deciding = [case for case in cases if case.verdict == verdict]
    shown = deciding[-1] if verdict == "pass" else deciding[0]
    summary = shown.detail if shown.name == WHOLE_CHECK else f"{shown.name}: {shown.detail}"
    if len(cases) > 1:
        summary += f" ({len(deciding)} of {len(cases)} cases)"
    return summary
