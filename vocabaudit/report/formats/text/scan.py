"""A scan for a person to read: is there a problem, where, what will happen, what to do."""

from collections.abc import Iterator

from ....core.findings import Report
from ... import advice, outline, words
from ...view import Cell, Styled, View
from .scan_files import Files
from .scan_layout import flowed, rows

_SCREEN_ROWS = 48
_LEAST_ROWS_FOR_FILES = 18  # however long the advice and the notes are


def render_scan(report: Report, view: View) -> Iterator[str]:
    hides_accepted = bool(words.count_accepted(report)) and not view.everything
    listed = outline.without_accepted(report) if hides_accepted else report

    above = list(_summary(report, hides_accepted, view))
    below = []
    if hides_accepted:
        below += ["\n", view.line("--all shows the accepted findings. Their files stay unsafe to edit.", "dim")]
    below += _consequences(listed, view)
    below += _steps(report, view)
    below += _limits(report, view)

    yield from above
    if listed.files:
        files = Files(listed, view)
        room = max(_SCREEN_ROWS - rows([*above, *below], view), _LEAST_ROWS_FOR_FILES)
        yield from files.in_full() if view.everything else files.within(room)
    yield from below


def _summary(report: Report, hides_accepted: bool, view: View) -> Iterator[str]:
    if not report.scanned:
        style = "caution"
    elif report.files:
        style = "bold"
    else:
        style = "good"
    headline, new_and_accepted = words.opening(report, view.everything)
    yield from view.paragraph(headline, style)
    if new_and_accepted:
        yield view.line(new_and_accepted, "bold")
    if len(report.profiles) > 1 and report.files and not hides_accepted:  # the table counts accepted findings too
        yield "\n"
        yield from _models(report, view)


def _models(report: Report, view: View) -> Iterator[str]:
    if not words.folds_models(report, view.everything):
        table = [[rank.name, f"{rank.unsafe_files:,}", rank.evidence] for rank in words.ranking(report)]
        yield from view.table(["model", "unsafe files", "evidence"], table, indent="  ")
        return
    yield from flowed([Styled("Unsafe files by model", "bold"), f" (--all lists all {len(report.profiles)})"], view)
    for end, counts in words.ranking_ends(report).items():
        yield from view.paragraph(f"{end}: {counts}", indent="  ", hanging="  ")


def _consequences(report: Report, view: View) -> Iterator[str]:
    consequences = words.consequences(report)
    if not consequences:
        return
    yield "\n" + view.line("What will happen", "bold")
    column = max(len(one.severity) for one in consequences) + 2
    for one in consequences:
        text = f"for {words.some(one.models)}, {one.text}" if one.models else one.text
        parts: list[Cell] = [Styled(one.severity, one.severity), " " * (column - len(one.severity)) + text]
        yield from flowed(parts, view, indent=2, hanging=column)


def _steps(report: Report, view: View) -> Iterator[str]:
    steps = advice.for_scan(report, view) if report.files else []
    if steps:
        yield "\n" + view.line("What to do", "bold")
    yield from view.steps(steps, indent="  ")


def _limits(report: Report, view: View) -> Iterator[str]:
    """They are not wrapped either, since a note may hold a command."""
    limits = words.limits(report, view.everything)
    if limits:
        yield "\n"
        yield from view.lines(limits, "dim")
