"""A probe as a bug report."""

from collections.abc import Iterator
from importlib.metadata import version

from ....probe.results import CheckResult, Probe
from ....support.harmless import fence_for
from ... import probe
from ...view import View
from .markup import bullets, code, prose, table


def render_probe(found: Probe, view: View) -> Iterator[str]:
    yield f"## vocabaudit {version('vocabaudit')} probe\n\n**{probe.headline(found)}**\n"
    overview = probe.overview(found)
    yield from table([prose(title, view) for title in overview.header], overview.rows, view)
    for result in found.results:
        if view.everything or not result.is_clean:
            yield from _check(result, view)
    causes = [f"{check}: {prose(cause, view)}" for check, cause in found.causes.items()]
    yield from bullets("Model or stack", causes)
    yield from bullets("Notes", [prose(line, view) for line in probe.notes(found)])


def _check(result: CheckResult, view: View) -> Iterator[str]:
    yield f"\n### {result.id} on {code(result.url, view)}: {result.verdict}\n"
    cases = probe.cases(result)
    rows = []
    for row in cases.rows:
        rows.append([prose(cell, view) if cell else "" for cell in row])
    yield from table(cases.header, rows, view)

    fault = result.fault
    if fault:
        yield f"\n- Expected: {code(fault.expected, view)}\n- Received: {code(fault.received, view)}\n"
        fence = fence_for(fault.curl, least=3)
        yield f"- Workaround: {result.workaround}\n\n{fence}sh\n{view.text(fault.curl)}\n{fence}\n"
