"""The page of a scan. The verdicts and the advice are written here, and the page's script lists the files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ....core.findings import CONTEXTS, FileReport, Report, each_finding
from ... import advice, outline, words
from ...explain import Explainer
from ...ranking import Ranking, origin, rank
from ...view import View
from .page import as_json, render_page
from .scan_data import MAX_FINDINGS, page_data
from .whole_lines import MAX_ALL_LINES, MAX_LINE

_SCRIPTS = ["common.js", "filters.js", "scan-match.js", "scan-list.js", "scan-map.js", "scan.js"]
_MOST_FOLDERS = 2000  # in the filter's menu

# Where no script may run, as in the artefact viewers of some CI servers, the page has a short list.
_PLAIN_FILES = 100
_PLAIN_FINDINGS = 5  # of each file


@dataclass(frozen=True, slots=True)
class Lead:
    """What the page says while its filter names `model`, or none. `paths` has that report's files, in their order."""

    model: str
    style: str
    headline: str
    new_and_accepted: str
    extent: str
    is_about_clients: bool
    consequences: list[words.Consequence]
    steps: list[advice.Step]
    limits: list[str]
    paths: list[str]


def render_scan(report: Report, view: View) -> Iterator[str]:
    ranking = rank(report) if report.files else Ranking((), ())
    leads = [_lead("", report, ranking, view)]
    if len(report.profiles) > 1 and report.files:
        for profile in report.profiles:
            own = report.for_model(profile.name)
            leads.append(_lead(profile.name, own, ranking.narrowed_to(own), view))

    data = page_data(report, ranking, {lead.model: lead.paths for lead in leads})
    listed = [line for file in data["files"] for group in file["groups"] for line in group["lines"]]
    files = _in_order(ranking)
    return render_page(
        "scan.html",
        _SCRIPTS if report.files else [],
        view,
        report=report,
        origin=origin(report),
        leads=leads,
        choices=_choices(report, ranking),
        data=as_json(data, view),
        cut=words.count_findings(report) - len(listed),
        partly_quoted=sum(line[-1] is None for line in listed),
        longest_line=MAX_LINE,
        room_for_lines=MAX_ALL_LINES,
        most_findings=MAX_FINDINGS,
        plain=[(file, outline.sample(file, _PLAIN_FINDINGS)) for file in files[:_PLAIN_FILES]],
        explainer=Explainer(report),
        shared_limits=[*words.limits(replace(report, profiles=()), everything=True), *ranking.notes],
    )


def _lead(model: str, report: Report, ranking: Ranking, view: View) -> Lead:
    return Lead(
        model=model,
        style=_style(report),
        headline=words.headline(report),
        new_and_accepted=words.new_and_accepted(report),
        extent=_extent(report),
        is_about_clients=all(profile.fault_in == "client" for profile in report.profiles),
        consequences=words.consequences(report),
        steps=advice.for_scan(report, view) if report.files else [],
        limits=words.limits(replace(report, skipped=(), stale=(), notes=())),  # the rest holds for every model
        paths=[file.path for file in _in_order(ranking)],
    )


def _extent(report: Report) -> str:
    """The counts and the models, for a phone's first screen."""
    findings, files = words.count(words.count_findings(report), "finding"), words.count(report.scanned, "file")
    return f"{findings} in {files} scanned, for {words.some(profile.name for profile in report.profiles)}."


def _style(report: Report) -> str:
    if not report.scanned:
        return "caution"
    return report.files[0].verdict if report.files else "good"


def _in_order(ranking: Ranking) -> list[FileReport]:
    return [ranked.file for section in outline.sections(ranking) for ranked in section.files]


def _choices(report: Report, ranking: Ranking) -> dict[str, Sequence[str]]:
    """The values of each filter. One that has none is left off the page."""
    markers = Counter(finding.marker for _, finding in each_finding(report))
    return {
        "model": [profile.name for profile in report.profiles] if len(report.profiles) > 1 else [],
        "severity": list(words.CONSEQUENCES),
        "context": CONTEXTS,
        "folder": _folders(report.files),
        "kind": [section.kind for section in outline.sections(ranking)],
        "marker": [marker for marker, _ in markers.most_common()],
        "state": ["new", "accepted"] if words.count_accepted(report) else [],
    }


def _folders(files: Sequence[FileReport]) -> list[str]:
    """Such as ["src/", "src/api/"]. If there are too many, the deepest are left to the search box."""
    folders = set()
    for file in files:
        parts = file.path.split("/")
        for depth in range(1, len(parts)):
            folders.add("/".join(parts[:depth]) + "/")
    shallow_first = sorted(folders, key=lambda folder: (folder.count("/"), folder))
    return sorted(shallow_first[:_MOST_FOLDERS])
