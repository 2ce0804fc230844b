"""Workflow commands, which GitHub Actions shows as annotations on a pull request."""

from collections.abc import Iterator
from functools import cache

from ...core.findings import Report, end_of, most_urgent
from ...core.profile import Severity
from ...project.patterns import checkout
from ...support.harmless import printable
from .. import cures, words
from ..advice import accept_step, commands_for
from ..explain import Explainer
from ..view import View

# What GitHub wants escaped in a command's message, and in its properties.
_MESSAGE = str.maketrans({"%": "%25"})
_PROPERTY = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A", ":": "%3A", ",": "%2C"})


def render_scan(report: Report, view: View) -> Iterator[str]:
    explainer = Explainer(report)
    root = checkout()
    clients = [] if report.survey else cures.client_names(report.profiles)
    commands = commands_for(report, view)

    @cache
    def advice_for(names: tuple[str, ...]) -> list[str]:
        return cures.client_advice(names, commands)

    @cache
    def accepting(path: str) -> list[str]:
        return [accept_step(view, [path]).in_one_line()] if view.invocation.has_baseline else []

    # GitHub shows only the first few of a step, so the order matters.
    for file, finding in most_urgent(report, words.count_findings(report)):
        if finding.accepted:
            break  # accepted findings come last, and get no annotation
        level = "error" if finding.severity >= Severity.HIGH else "warning"
        path = printable(root.path_of(file.path).translate(_PROPERTY))
        end = end_of(finding)
        if end.line == finding.line:
            place = f"file={path},line={finding.line},col={finding.column},endColumn={end.column}"
        else:  # GitHub takes columns only within one line
            place = f"file={path},line={finding.line},endLine={end.line}"
        consequence = explainer.consequence(finding)
        advice = advice_for(tuple(name for name in clients if name in finding.models)) + accepting(file.path)
        text = " ".join([f"{explainer.sentence(finding)}. When an agent edits this, {consequence}.", *advice])
        yield f"::{level} {place},title=vocabaudit%3A {finding.severity}::{view.text(text).translate(_MESSAGE)}\n"
