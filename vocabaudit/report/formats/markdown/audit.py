"""An audit as Markdown: the verdict, the problems, what sets models apart, and then the markers."""

from collections.abc import Iterator, Sequence

from ....core.profile import Profile
from ....tokenizer import compare
from ....tokenizer.compare import agreement
from ... import audit, words
from ...view import View
from .markup import bullets, code, prose, sentence, table


def render_audit(profiles: Sequence[Profile], view: View) -> Iterator[str]:
    yield f"## {sentence(audit.overall(profiles).sentence, view)}\n"
    found = agreement(profiles) if len(profiles) > 1 else None
    if found:
        yield f"\n**{audit.comparison(found).sentence}**\n"
    yield from bullets("Problems", list(_problems(profiles, view)))
    not_checked = audit.not_checked(profiles, view.everything)
    yield from bullets("Not checked", [sentence(line, view) for line in not_checked])
    if found:
        lines = [audit.difference(each, view.everything) for each in found.differences]
        lines += audit.not_compared(found, view.everything)
        yield from bullets("Comparison", [sentence(line, view) for line in lines])
    yield from _markers(profiles, view)


def _problems(profiles: Sequence[Profile], view: View) -> Iterator[str]:
    for name, problem in audit.problems(profiles):
        who = f" in {sentence(name, view)}" if len(profiles) > 1 else ""
        yield f"**{problem.level}** {code(problem.id, view)}{who}: {sentence(problem.message, view)}"


def _overview(profile: Profile, view: View) -> list[str]:
    fitness = audit.verdict(profile).fitness
    source = code(profile.source, view)
    return [code(profile.name, view), fitness, words.summary(profile), words.evidence(profile), source]


def _markers(profiles: Sequence[Profile], view: View) -> Iterator[str]:
    yield "\n### Markers\n"
    overview = (_overview(profile, view) for profile in profiles)
    yield from table(["Model", "Verdict", "Markers", "Evidence", "Source"], overview, view)

    rows = compare.rows(profiles, fold=not view.everything)
    if len(profiles) == 1:
        yield from table(["Severity", "Marker", "Id", "Kind", "Reason"], _details(rows, view), view)
    else:
        names = [code(profile.name, view) for profile in profiles]
        yield from table(["Marker", *names], _severities(rows, view), view)

    notes = []
    for profile in profiles:
        for note in [*audit.hard_to_write(profile), *profile.notes]:
            notes.append(f"{code(profile.name, view)}: {sentence(note, view)}")
    yield from bullets("Notes", notes)


def _details(rows: Sequence[compare.Row], view: View) -> Iterator[list[str]]:
    for row in rows:
        (marker,) = row.cells
        if marker:
            token_id = "" if marker.id is None else str(marker.id)
            yield [marker.severity, _label(row, view), token_id, marker.kind, prose(marker.reason, view)]


def _severities(rows: Sequence[compare.Row], view: View) -> Iterator[list[str]]:
    for row in rows:
        severities = [marker.severity if marker else "" for marker in row.cells]
        yield [_label(row, view), *severities]


def _label(row: compare.Row, view: View) -> str:
    """The row's label, with only its marker as code."""
    first, *others = row.texts
    if others:
        return f"{code(first, view)} and {len(others):,} like it"
    return code(first, view) + audit.code_point(row)
