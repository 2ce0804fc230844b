"""A scan as a comment on a pull request."""

from collections.abc import Iterator, Sequence

from ....core.findings import FileReport, Finding, Report, gravity
from ....support.harmless import fence_for
from ... import advice, outline, words
from ...outline import Outcome, RankedFile, Section, rank
from ...view import View
from ...words import Explainer
from .markup import MAX_ROWS, bullets, code, prose, sentence, table

_EXCERPT_MARGIN = 30  # characters on each side of a marker
_OUTCOMES_PER_FILE = 3


def render_scan(report: Report, view: View) -> Iterator[str]:
    headline, new_and_accepted = words.opening(report, view.everything)
    summary = f"**{prose(headline, view)}** {new_and_accepted}".rstrip()
    yield f"## vocabaudit\n\n{summary}\n"
    hides_accepted = bool(words.count_accepted(report)) and not view.everything
    # The table counts accepted findings too. With nothing scanned, its column of zeros would read as clean.
    if len(report.profiles) > 1 and report.scanned and not hides_accepted:
        yield from _models(report, view)

    listed = outline.without_accepted(report) if hides_accepted else report
    limits = words.limits(report, view.everything)
    if listed.files:
        ranking = rank(listed)
        yield from _files_and_findings(listed, outline.sections(ranking), view)
        limits += ranking.notes
    if hides_accepted:
        yield "\n`--all` shows the files whose findings are all accepted. They stay unsafe to edit.\n"

    yield from bullets("What will happen", [_consequence(one, view) for one in words.consequences(listed)])
    if report.files:
        yield from bullets("What to do", [_step(step, view) for step in advice.for_scan(report, view)])
    yield from bullets("Limits", [prose(line, view) for line in limits])


def _models(report: Report, view: View) -> Iterator[str]:
    if words.folds_models(report, view.everything):
        yield f"\nUnsafe files by model (`--all` lists all {len(report.profiles)}):\n\n"
        for end, counts in words.ranking_ends(report).items():
            yield f"- {end}: {sentence(counts, view)}\n"
    else:
        ranks = ([code(rank.name, view), f"{rank.unsafe_files:,}", rank.evidence] for rank in words.ranking(report))
        yield from table(["Model", "Unsafe files", "Evidence"], ranks, view)


def _consequence(consequence: words.Consequence, view: View) -> str:
    whom = f" for {sentence(words.some(consequence.models), view)}" if consequence.models else ""
    return f"**{consequence.severity}**{whom}: {consequence.text}"


def _step(step: advice.Step, view: View) -> str:
    """An item of a list. Its command is one line, in a fence that is longer than any run of backticks in it."""
    if not step.command:
        return step.sentence
    command = view.text(step.command)
    fence = fence_for(command, least=3)
    return f"{step.sentence}\n\n  {fence}sh\n  {command}\n  {fence}"


def _files_and_findings(report: Report, sections: Sequence[Section], view: View) -> Iterator[str]:
    if view.everything or max(words.count_findings(report), len(report.files)) <= MAX_ROWS:
        chosen = {section.kind: section.files for section in sections}
    else:
        chosen = outline.first_files(outline.unfolded(sections), MAX_ROWS)
    files = [ranked for some in chosen.values() for ranked in some]
    explainer = Explainer(report)

    header = ["Verdict", "File", "Kind", "Findings", "At worst"]
    rows = (_file_row(report, ranked, explainer, view) for ranked in files)
    yield from table(header, rows, view, total=len(files))
    if len(files) < len(report.files):
        yield "\n`--all` lists every file:\n\n"
        for section in sections:
            yield _section_line(section, len(chosen.get(section.kind, ())), view)
    yield from _new_findings(report, [ranked.file for ranked in files], explainer, view)


def _section_line(section: Section, listed: int, view: View) -> str:
    line = f"- **{section.kind.label}**: {section.totals()}"
    if listed:
        return f"{line}; {listed:,} listed above\n"
    more = f" and {len(section.files) - 1:,} more" if len(section.files) > 1 else ""
    return f"{line}, in {code(section.files[0].file.path, view)}{more}\n"


def _file_row(report: Report, ranked: RankedFile, explainer: Explainer, view: View) -> list[str]:
    file = ranked.file
    verdicts = [
        words.for_models(verdict, models, report, view.everything) for verdict, models in outline.verdicts(file).items()
    ]
    kind = ranked.kind.value
    if ranked.changes:
        kind += f", {words.count(ranked.changes, 'commit')}"
    outcomes = outline.outcomes(file, explainer)
    if not view.everything:
        outcomes = outcomes[: 1 if report.survey else _OUTCOMES_PER_FILE]
    worst = "; ".join(_outcome(report, outcome, view) for outcome in outcomes)
    return [sentence("; ".join(verdicts), view), code(file.path, view), kind, f"{len(file.findings):,}", worst]


def _outcome(report: Report, outcome: Outcome, view: View) -> str:
    level = sentence(words.for_models(outcome.severity, outcome.models, report, view.everything), view)
    return f"{level}: {code(outcome.finding.marker, view)} {prose(outcome.effect, view)}"


def _new_findings(report: Report, files: Sequence[FileReport], explainer: Explainer, view: View) -> Iterator[str]:
    """In the order of the files, which share the rows, so that no one file fills the table."""
    new = words.count_findings(report) - words.count_accepted(report)
    if not new:
        return
    entries: list[tuple[FileReport, Finding]] = []
    per_file = _rows_per_file(files)
    for file in files:
        findings = sorted(file.findings, key=gravity) if view.everything else outline.sample(file, per_file)
        entries += [(file, finding) for finding in findings if not finding.accepted]
    rows = (_finding_row(file, finding, explainer, view) for file, finding in entries)
    yield from table(["Severity", "Where", "What", "Line"], rows, view, total=new)


def _rows_per_file(files: Sequence[FileReport]) -> int:
    """The most that each may have, if all are to fit."""
    for most in range(MAX_ROWS, 1, -1):
        if sum(min(len(file.findings), most) for file in files) <= MAX_ROWS:
            return most
    return 1


def _finding_row(file: FileReport, finding: Finding, explainer: Explainer, view: View) -> list[str]:
    before, after = words.excerpt(finding, _EXCERPT_MARGIN)
    return [
        finding.severity,
        code(f"{file.path}:{finding.line}:{finding.column}", view),
        f"{code(finding.marker, view)} {prose(explainer.predicate(finding), view)}",
        code(before + finding.marker + after, view),
    ]
