"""CSV that a spreadsheet takes for text."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from io import StringIO

from ..core.findings import CELL_FIELDS, Report, each_finding, has_cells
from ..core.profile import MARKER_FIELDS, Profile, marker_fields
from ..tokenizer import compare
from ..tokenizer.compare import agreement
from . import audit
from .view import View

# The place before what a spreadsheet would run as a formula: at the start of a cell, or after a semicolon, where one
# with European settings starts a new cell. An apostrophe there makes it text.
_BEFORE_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])")


def render_scan(report: Report, view: View) -> Iterator[str]:
    header = ["path", "verdict", "marker", "line", "column", "context", "severity", "models", "accepted", "severities"]
    cell_fields = CELL_FIELDS if has_cells(report) else ()
    no_cell = [None] * len(cell_fields)
    lines = _RowWriter(view)
    yield lines.line([*header, *cell_fields])
    for file, finding in each_finding(report):
        cells = [
            file.path,
            file.verdict,
            finding.marker,
            finding.line,
            finding.column,
            finding.context,
            finding.severity,
            ", ".join(finding.models),
            finding.accepted,
            ", ".join(f"{name}: {severity}" for name, severity in finding.severities.items()),
            *(finding.cell or no_cell),
        ]
        yield lines.line(cells)


def render_audit(profiles: Sequence[Profile], view: View) -> Iterator[str]:
    """Programs take every row for a marker, so the verdict and the problems are further columns of the first row."""
    rows: Iterable[Iterable[object]]
    if len(profiles) == 1:
        header = list(MARKER_FIELDS)
        rows = (marker_fields(marker).values() for marker in profiles[0].markers)
    else:
        header = ["text", *(profile.name for profile in profiles)]
        rows = map(_severities, compare.rows(profiles, fold=False))
    answer = _answer(profiles)
    lines = _RowWriter(view)
    yield lines.line([*header, *answer])
    further_cells = list(answer.values())
    for row in rows:
        yield lines.line([*row, *further_cells])
        further_cells = [""] * len(answer)


def _severities(row: compare.Row) -> list[str | None]:
    return [row.label, *(marker.severity if marker else None for marker in row.cells)]


def _answer(profiles: Sequence[Profile]) -> dict[str, str]:
    problems = []
    for profile in profiles:
        who = f" in {profile.name}" if len(profiles) > 1 else ""
        problems += [f"{problem.level}: {problem.id}{who}: {problem.message}" for problem in profile.problems]
    answer = {
        "verdict": audit.overall(profiles).fitness.value,
        "problems": " | ".join(problems),
        "unchecked": " | ".join(audit.not_checked(profiles)),
    }
    if len(profiles) > 1:
        found = agreement(profiles)
        differences = map(audit.difference, found.differences)
        sentences = [audit.comparison(found).sentence, *differences, *audit.not_compared(found)]
        answer["comparison"] = " | ".join(sentences)
    return answer


class _RowWriter:
    """Writes rows whose cells hold no marker and no formula."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._safe = lru_cache(self._make_safe)  # most cells of a row are those of the row before

    def line(self, cells: Iterable[object]) -> str:
        safe_cells = [self._safe(cell) if isinstance(cell, str) else cell for cell in cells]
        line = StringIO()
        csv.writer(line, lineterminator="\n").writerow(safe_cells)
        return line.getvalue()

    def _make_safe(self, text: str) -> str:
        return _BEFORE_FORMULA.sub(r"\1'", self._view.text(text))
