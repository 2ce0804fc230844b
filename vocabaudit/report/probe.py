"""The sentences and tables that the formats of a probe share."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from ..probe.results import CheckResult, Probe, Score
from .view import Cell, Styled, View
from .words import count


@dataclass(frozen=True, slots=True)
class Table:
    header: list[str]
    rows: list[list[str]]


def headline(found: Probe) -> str:
    outcome = _outcome(found)
    return f"Interrupted. {outcome}" if found.interrupted else outcome


def _outcome(found: Probe) -> str:
    verdicts = Counter(result.verdict for result in found.results)
    if set(verdicts) == {"inconclusive"}:
        return "Nothing could be decided."
    faults = count(verdicts["fault"], "fault") if verdicts["fault"] else "No fault"
    checks = count(len(found.results), "check")
    if verdicts["inconclusive"]:
        return f"{faults} in {checks}; {verdicts['inconclusive']} inconclusive."
    return f"{faults} in {checks}."


def overview(found: Probe) -> Table:
    """A row for each check, with its verdict on each server."""
    rows = []
    for check, results in groupby(found.results, key=lambda result: result.id):
        verdicts = [result.verdict for result in results]
        rows.append([check, *verdicts])
    urls = [target.url for target in found.targets]
    return Table(["check", *urls], rows)


def cases(result: CheckResult) -> Table:
    """A row for each case of one check, with a column for each kind of score that any case has."""
    score_names: list[str] = []
    for case in result.cases:
        score_names += [name for name in case.scores if name not in score_names]
    rows = []
    for case in result.cases:
        scores = [_score(case.scores.get(name)) for name in score_names]
        rows.append([case.name, case.verdict, *scores, case.detail])
    return Table(["case", "verdict", *score_names, "detail"], rows)


def _score(score: Score | None) -> str:
    if score is None:
        return ""
    if score.intact == score.exact:
        return f"{score.exact}/{score.total}"
    return f"{score.exact}/{score.total} ({score.intact} intact)"


def has_scores(result: CheckResult) -> bool:
    return any(case.scores for case in result.cases)


def notes(found: Probe) -> list[str]:
    lines = [f"{target.url} is {target.kind}, and got {count(target.requests, 'request')}." for target in found.targets]
    if any(map(has_scores, found.results)):
        lines.append("Scores count exact results. Where more kept just the marker intact, that is given too.")
    return [*lines, *found.notes]


# A probe for a person to read: the verdicts, then each fault with its proof.


_STYLES = {"fault": "critical", "pass": "good", "inconclusive": "medium", "unsupported": "dim"}


def render_probe(found: Probe, view: View) -> Iterator[str]:
    yield view.line(headline(found), "bold") + "\n"
    yield from _overview(found, view)
    for result in found.results:
        if result.is_clean and not view.everything:
            continue
        title = f"{result.id} on {result.url}" if len(found.targets) > 1 else result.id
        yield f"\n{view.text(title, 'bold')}: {view.paint(result.verdict, _STYLES[result.verdict])}\n"
        yield from _cases(result, view)
        yield from _proof(result, view)
    if found.causes:
        yield "\n" + view.line("Model or stack", "bold")
        yield from view.table([], list(found.causes.items()), indent="  ")
    yield "\n"
    yield from view.lines(notes(found), "dim")


def _styled(verdict: str) -> Styled:
    return Styled(verdict, _STYLES[verdict])


def _overview(found: Probe, view: View) -> Iterator[str]:
    table = overview(found)
    rows: list[list[Cell]] = [[check, *map(_styled, verdicts)] for check, *verdicts in table.rows]
    return view.table(table.header, rows, indent="  ")


def _cases(result: CheckResult, view: View) -> Iterator[str]:
    table = cases(result)
    rows: list[list[Cell]] = [[name, _styled(verdict), *rest] for name, verdict, *rest in table.rows]
    # Only columns of scores need a title.
    header = table.header if has_scores(result) else []
    return view.table(header, rows, indent="  ")


def _proof(result: CheckResult, view: View) -> Iterator[str]:
    fault = result.fault
    if not fault:
        return
    rows: list[list[Cell]] = [
        [Styled("expected", "dim"), fault.expected],
        [Styled("received", "dim"), fault.received or "(nothing)"],
        [Styled("workaround", "dim"), result.workaround],
        [Styled("reproduce", "dim"), fault.curl],
    ]
    yield "\n"
    yield from view.table([], rows, indent="  ")
