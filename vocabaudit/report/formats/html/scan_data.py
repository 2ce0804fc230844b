"""What the script of a scan's page knows: every file with its true counts, and as many lines as there is room for.

Findings that are alike share a *description*, which has their marker, their context and what they do to each model. A
file has a *group* for each description that occurs in it. The filters test descriptions and add up the groups' counts,
so their figures are right even where lines are left out.
"""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from ....core.findings import Finding, Report, gravity
from ... import words
from ...explain import PLACES, Explainer, remark
from ...ranking import Kind, RankedFile, Ranking
from .whole_lines import WholeLines, cut_ends

MAX_FINDINGS = 50_000

_Json = dict[str, Any]


def page_data(report: Report, ranking: Ranking, orders: Mapping[str, Sequence[str]]) -> _Json:
    """`orders` has the paths to list for each model, and under "" those for all models together."""
    descriptions = _Descriptions(report)
    room = _share([len(file.findings) for file in report.files], MAX_FINDINGS)
    whole_lines = WholeLines(report)
    files = [_file(ranked, descriptions, whole_lines, room) for ranked in ranking.files]
    numbers = {ranked.file.path: number for number, ranked in enumerate(ranking.files)}
    return {
        "models": [{"name": profile.name, "evidence": words.evidence(profile)} for profile in report.profiles],
        "kinds": [{"name": kind, "label": kind.label, "isFolded": kind.is_folded} for kind in Kind],
        "descriptions": descriptions.all,
        "files": files,
        "wholeLines": [_without_tabs(text) for text in whole_lines.texts],
        "orders": [{"model": model, "files": [numbers[path] for path in paths]} for model, paths in orders.items()],
        "skipped": [skip.path for skip in report.skipped],
    }


class _Descriptions:
    """Numbers the descriptions as they are met."""

    def __init__(self, report: Report) -> None:
        self.all: list[_Json] = []
        self._numbers: dict[object, int] = {}
        self._explainer = Explainer(report)

    def number_of(self, finding: Finding) -> int:
        key = (finding.marker, finding.context, finding.accepted, *finding.severities.items())
        if key not in self._numbers:
            self._numbers[key] = len(self.all)
            self.all.append(
                {
                    "marker": finding.marker,
                    "context": finding.context,
                    "place": PLACES[finding.context],
                    "accepted": finding.accepted,
                    "readings": [reading._asdict() for reading in self._explainer.readings(finding)],
                }
            )
        return self._numbers[key]


def _share(sizes: Sequence[int], room: int) -> int:
    """The most that each may keep if all are to fit, and at least one.

    >>> _share([60_000, 3], room=50_000), _share([5, 5, 5], room=2)
    (49997, 1)
    """
    shares = range(1, max(sizes, default=0) + 1)
    fitting = bisect_right(shares, room, key=lambda share: sum(min(size, share) for size in sizes))
    return max(fitting, 1)


def _file(ranked: RankedFile, descriptions: _Descriptions, whole_lines: WholeLines, room: int) -> _Json:
    file = ranked.file
    alike: dict[int, list[Finding]] = {}
    for finding in sorted(file.findings, key=gravity):
        alike.setdefault(descriptions.number_of(finding), []).append(finding)

    # The groups share the file's room, so that a rare marker is not crowded out by a frequent one.
    share = _share([len(findings) for findings in alike.values()], room)
    listed = {}
    for number, findings in alike.items():
        listed[number] = findings[: min(share, room)]
        room -= len(listed[number])

    wholes = whole_lines.add(file.path, list(chain.from_iterable(listed.values())))
    groups = []
    for number, findings in alike.items():
        lines = [_line(finding, wholes) for finding in listed[number]]
        groups.append({"description": number, "count": len(findings), "lines": lines})
    return {
        "path": file.path,
        "kind": ranked.kind,
        "commits": ranked.changes,
        "unsafeFor": file.unsafe_for,
        "groups": groups,
    }


def _line(finding: Finding, wholes: Mapping[Finding, int]) -> list[object]:
    """A list, since names of fields would be most of the page: where, the text before and after, and any remark.

    If that is not the whole line, three more follow: whether each end is cut, and the whole line's number or None.
    """
    before, after = _without_tabs(finding.before), _without_tabs(finding.after)
    line: list[object] = [f"{finding.line}:{finding.column}", before, after, remark(finding)]
    ends = cut_ends(finding)
    return [*line, *ends, wholes.get(finding)] if any(ends) else line


def _without_tabs(text: str) -> str:
    return text.replace("\t", " ")
