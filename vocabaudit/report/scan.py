"""A scan for a person to read: is there a problem, where, what will happen, what to do."""

from collections.abc import Iterator, Mapping, Sequence

from ..core.findings import FileReport, Finding, Report, gravity
from . import advice, outline, words
from .formats.text.scan_layout import flowed, rows
from .outline import Kind, Outcome, RankedFile, Section, rank
from .view import Cell, Styled, View, width
from .words import Explainer

# The files of a scan's text report, kind by kind, in as much detail as there is room for.


_MOST_EXCERPTS = 10
_MOST_FILES = 12
_LEAST_FILES = 3
_OUTCOMES_PER_FILE = 3

_WIDEST_MARGIN = 44  # characters of an excerpt on each side of the marker
_NARROWEST_MARGIN = 10
_EXCERPT_FRAME = len("1234567 | ") + 2 * len("...")

_Chosen = Mapping[Kind, Sequence[RankedFile]]


class Files:
    """Lays out the files of a report that has some."""

    def __init__(self, report: Report, view: View) -> None:
        self._report = report
        self._view = view
        self._explainer = Explainer(report)
        ranking = rank(report)
        self._order_notes = ranking.notes
        self._sections = outline.sections(ranking)
        self._total = words.count_findings(report)
        # Several layouts are tried, and a file may have a million findings.
        self._totals = {section.kind: section.totals() for section in self._sections}
        self._summaries: dict[str, list[str]] = {}

    def in_full(self) -> Iterator[str]:
        """Every finding of every file."""
        yield from self._with_excerpts({section.kind: section.files for section in self._sections}, per_file=None)
        if self._order_notes:
            yield "\n"
        yield from self._notes()

    def within(self, room: int) -> list[str]:
        """The fullest layout that needs no more rows than this, or else the shortest."""
        for layout in self._layouts():
            lines = list(layout)
            if rows(lines, self._view) <= room:
                break
        return lines

    def _layouts(self) -> Iterator[Iterator[str]]:
        """From the fullest to the shortest: all, then some excerpts of each file that is not folded, then a list."""
        unfolded = outline.unfolded(self._sections)
        files = sum(len(section.files) for section in unfolded)
        if not self._report.survey:
            if max(self._total, len(self._report.files)) <= _MOST_EXCERPTS:
                yield self._with_excerpts({section.kind: section.files for section in self._sections}, per_file=None)
            for per_file in range(_MOST_EXCERPTS // files, 0, -1):
                yield self._with_excerpts(outline.first_files(unfolded, files), per_file)
        for most in range(_MOST_FILES, _LEAST_FILES - 1, -1):
            yield self._as_list(outline.first_files(unfolded, most))

    def _with_excerpts(self, chosen: _Chosen, per_file: int | None) -> Iterator[str]:
        shown = 0
        needs_headings = [section.kind for section in self._sections] != [Kind.SOURCE]
        for section in self._sections:
            for number, ranked in enumerate(chosen.get(section.kind, ())):
                yield "\n"
                if number == 0 and needs_headings:
                    yield self._view.line(section.kind.label, "bold")
                file = ranked.file
                findings = outline.sample(file, per_file) if per_file else sorted(file.findings, key=gravity)
                shown += len(findings)
                yield from flowed(self._file_line(ranked, with_changes=self._view.everything), self._view)
                for finding in findings:
                    yield from self._excerpt(file, finding)
        folded = list(self._folded(chosen))
        if folded or shown < self._total:
            yield "\n"
            yield from folded
            yield from self._view.paragraph(f"--all shows the rest of the {self._total:,} findings.", "dim")

    def _as_list(self, chosen: _Chosen) -> Iterator[str]:
        for section in self._sections:
            files = chosen.get(section.kind)
            if not files:
                continue
            yield "\n"
            order = ", most often changed first" if section.follows_history else ""
            yield from flowed([*self._heading(section), order], self._view)
            for ranked in files:
                if ranked.file.path not in self._summaries:
                    self._summaries[ranked.file.path] = list(self._summary(ranked))
                yield from self._summaries[ranked.file.path]
            if len(files) < len(section.files):
                yield self._view.line(f"  and {words.count(len(section.files) - len(files), 'more file')}")
        yield "\n"
        yield from self._folded(chosen)
        yield from self._view.paragraph(
            f"--all shows every file, and the {words.count(self._total, 'finding')}.", "dim"
        )
        if sum(map(len, chosen.values())) < sum(len(one.files) for one in outline.unfolded(self._sections)):
            yield from self._notes()  # the order decided which files are left out

    def _folded(self, chosen: _Chosen) -> Iterator[str]:
        """One line for each kind of which no file is shown. It names the first file, if that fits."""
        for section in self._sections:
            if chosen.get(section.kind):
                continue
            parts = self._heading(section)
            example = f", in {section.files[0].file.path}"
            if len(section.files) > 1:
                example += f" and {len(section.files) - 1:,} more"
            with_example = list(flowed([*parts, example], self._view))
            yield from with_example if rows(with_example, self._view) == 1 else flowed(parts, self._view)

    def _heading(self, section: Section) -> list[Cell]:
        return [Styled(section.kind.label, "bold"), f": {self._totals[section.kind]}"]

    def _notes(self) -> Iterator[str]:
        for note in self._order_notes:
            yield from self._view.paragraph(note, "dim")

    def _file_line(self, ranked: RankedFile, with_changes: bool) -> list[Cell]:
        """Such as "a.py: shield for tiktoken; caution for qwen3; 2 findings, 5 commits"."""
        file = ranked.file
        parts: list[Cell] = [Styled(file.path, "bold"), ": "]
        separator = ", " if len(self._report.profiles) == 1 else "; "
        for verdict, models in outline.verdicts(file).items():
            if self._report.survey and not self._view.everything and len(models) > 1:
                label = f"{verdict} for {len(models)} models"
            else:
                label = words.for_models(verdict, models, self._report, self._view.everything)
            parts += [Styled(verdict, verdict), label.removeprefix(verdict), separator]
        if file.findings:
            parts.append(words.count(len(file.findings), "finding"))
        else:  # --context has left them all out
            parts.append("for findings in other contexts")
        if with_changes and ranked.changes:
            parts.append(f", {words.count(ranked.changes, 'commit')}")
        return parts

    def _summary(self, ranked: RankedFile) -> Iterator[str]:
        """A file, and the worst that it does to each model."""
        yield from flowed(self._file_line(ranked, with_changes=True), self._view, indent=2, hanging=4)
        outcomes = outline.outcomes(ranked.file, self._explainer)
        for outcome in outcomes[: 1 if self._report.survey else _OUTCOMES_PER_FILE]:
            yield from flowed(self._outcome_line(outcome), self._view, indent=4)

    def _outcome_line(self, outcome: Outcome) -> list[Cell]:
        level = outcome.severity
        whom = words.for_models(level, outcome.models, self._report).removeprefix(level)
        finding = outcome.finding
        return [Styled(level, level), f"{whom}: {finding.marker} {outcome.effect} (line {finding.line})"]

    def _excerpt(self, file: FileReport, finding: Finding) -> Iterator[str]:
        sentence = self._explainer.sentence(finding)
        if finding.accepted:
            sentence += f" (accepted: {finding.accepted})"
        place = f"{file.path}:{finding.line}:{finding.column}: "
        yield from flowed([place, Styled(finding.severity, finding.severity), f": {sentence}"], self._view, indent=2)
        before, after = words.excerpt(finding, self._margin(finding))
        yield from self._view.excerpt(finding.line, before, finding.marker, after, finding.severity)

    def _margin(self, finding: Finding) -> int:
        """An excerpt that wrapped would have its carets under the wrong text."""
        if self._view.columns is None:
            return _WIDEST_MARGIN
        room = self._view.columns - _EXCERPT_FRAME - width(finding.marker)
        return min(max(room // 2, room - len(finding.after.rstrip()), _NARROWEST_MARGIN), _WIDEST_MARGIN)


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
