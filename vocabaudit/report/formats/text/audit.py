"""An audit for a person to read: the verdict, the problems, what sets models apart, and then the markers."""

from collections.abc import Iterator, Sequence

from ....core.profile import Marker, Profile
from ....core.roles import Role
from ....tokenizer import compare
from ....tokenizer.compare import Agreement, agreement
from ... import audit_words, words
from ...view import Cell, Styled, View

_LINES_ON_A_SCREEN = 40
_LEAST_ROWS = 6  # of markers, however long the rest is
_MOST_SENTENCES = 4  # of each kind: problems, checks not made, and differences
_PAIR = 2  # two models are compared in more detail than three or more
_LEVEL_STYLES = {"error": "critical", "warning": "caution"}


def render_audit(profiles: Sequence[Profile], view: View) -> Iterator[str]:
    found = agreement(profiles) if len(profiles) > 1 else None
    opening = [*_verdicts(profiles, found, view), *_problems(profiles, view)]
    if found:
        opening += _differences(profiles, found, view)
    opening.append("\n")
    if len(profiles) <= _PAIR or view.everything:
        for profile in profiles:
            opening += _introduction(profile, view)
    else:
        opening += _overview(profiles, view)
    yield from opening
    # Four lines go to the table's header, the space above it and the lines below it.
    room = max(_LINES_ON_A_SCREEN - len(opening) - 4, _LEAST_ROWS)
    yield from _markers(profiles, found, room, view)


def _verdicts(profiles: Sequence[Profile], found: Agreement | None, view: View) -> Iterator[str]:
    if len(profiles) == _PAIR:
        verdicts = [audit_words.verdict(profile) for profile in profiles]
    else:
        verdicts = [audit_words.overall(profiles)]
    for verdict in verdicts:
        yield from view.paragraph(verdict.sentence, verdict.style)
    if found:
        answer = audit_words.comparison(found)
        yield from view.paragraph(answer.sentence, answer.style)
    yield from _sentences(audit_words.not_checked(profiles, view.everything), "reason", view)


def _problems(profiles: Sequence[Profile], view: View) -> Iterator[str]:
    problems = audit_words.problems(profiles)
    shown = problems if view.everything else problems[:_MOST_SENTENCES]
    for name, problem in shown:
        who = f" in {name}" if len(profiles) > 1 else ""
        files = f" ({words.some(problem.files)})" if problem.files else ""
        yield "\n"
        yield view.text(problem.level, _LEVEL_STYLES[problem.level]) + view.line(f": {problem.id}{who}{files}", "bold")
        yield from view.paragraph(problem.message, indent="  ")
    left_out = problems[len(shown) :]
    if left_out:
        ids = words.some(dict.fromkeys(problem.id for _, problem in left_out), 8)
        yield "\n"
        yield from view.paragraph(f"and {words.count(len(left_out), 'more problem')}: {ids}. --all shows every one.")


def _differences(profiles: Sequence[Profile], found: Agreement, view: View) -> Iterator[str]:
    if found.differences or found.gaps:
        yield "\n"
        yield view.line("Comparison", "bold")
    if found.differences:
        yield from _sentences(audit_words.namesakes(profiles), "model", view)
    differences = [audit_words.difference(each, view.everything) for each in found.differences]
    yield from _sentences(differences, "difference", view)
    yield from _sentences(audit_words.not_compared(found, view.everything), "gap", view)


def _sentences(sentences: Sequence[str], noun: str, view: View) -> Iterator[str]:
    shown = sentences if view.everything else sentences[:_MOST_SENTENCES]
    for sentence in shown:
        yield from view.paragraph(sentence, indent="  ", hanging="  ")
    if len(shown) < len(sentences):
        left_out = words.count(len(sentences) - len(shown), f"more {noun}")
        yield view.line(f"  and {left_out}. --all shows every one.", "dim")


def _introduction(profile: Profile, view: View) -> Iterator[str]:
    yield view.line(f"{profile.name}: {words.summary(profile)}", "bold")
    lines = [
        f"Source: {profile.source}",
        f"Evidence: {words.evidence(profile)} ({words.EVIDENCE[profile.evidence]})",
        *audit_words.hard_to_write(profile),
        *(f"Note: {note}" for note in profile.notes),
    ]
    for line in lines:
        yield from view.paragraph(line, indent="  ", hanging="  ")


def _overview(profiles: Sequence[Profile], view: View) -> Iterator[str]:
    table: list[list[Cell]] = []
    for profile in profiles:
        verdict = audit_words.verdict(profile)
        fitness = Styled(verdict.fitness, verdict.style)
        table.append([profile.name, fitness, words.evidence(profile), words.summary(profile)])
    yield from view.table(["model", "verdict", "evidence", "markers"], table)
    with_notes = [profile.name for profile in profiles if profile.notes]
    if with_notes:
        yield view.line(f"--all shows the notes on {words.some(with_notes)}.", "dim")


def _markers(profiles: Sequence[Profile], found: Agreement | None, room: int, view: View) -> Iterator[str]:
    rows = compare.rows(profiles, fold=not view.everything)
    if view.everything:
        shown = rows
    else:
        if found and len(profiles) == _PAIR:
            different = {row.texts[0] for row in found.markers}
            rows = [row for row in rows if row.texts[0] in different]
        # Under-trained tokens come by the hundred, and would push the chat format off the screen.
        shown = sorted(rows, key=lambda row: row.marker.role == Role.UNDERTRAINED)[:room]
        shown.sort(key=lambda row: row.severity, reverse=True)
    if not shown:
        return
    yield "\n"
    if len(profiles) == 1:
        yield from view.table(["severity", "marker", "id", "kind", "reason"], [_details(row) for row in shown])
    else:
        yield from _side_by_side(profiles, shown, view)
    left_out = _count_markers(rows) - _count_markers(shown)
    if left_out:
        yield view.line(f"and {words.count(left_out, 'more marker')}. --all shows every one.", "dim")


def _count_markers(rows: Sequence[compare.Row]) -> int:
    """One row can stand for a whole numbered family."""
    return sum(len(row.texts) for row in rows)


def _details(row: compare.Row) -> list[Cell]:
    marker = row.marker
    token_id = "-" if marker.id is None else str(marker.id)
    return [Styled(marker.severity, marker.severity), audit_words.label(row), token_id, marker.kind, marker.reason]


def _side_by_side(profiles: Sequence[Profile], rows: Sequence[compare.Row], view: View) -> Iterator[str]:
    names = [profile.name for profile in profiles]
    table: list[list[Cell]] = []
    for row in rows:
        ratings = [_rating(marker, with_id=len(profiles) == _PAIR) for marker in row.cells]
        table.append([audit_words.label(row), *ratings])
    return view.table(["marker", *names], table)


def _rating(marker: Marker | None, with_id: bool) -> Styled:
    if marker is None:
        return Styled("-", "dim")
    if not with_id:
        return Styled(marker.severity, marker.severity)
    detail = marker.kind if marker.id is None else f"id {marker.id}"
    return Styled(f"{marker.severity} ({detail})", marker.severity)
