"""Every format of every command.

Each entry imports its renderer only when it is used, and mypy checks that the renderer takes the command's result.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .interface import Format, Formats, Renderer

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..agents.deny.plan import Plan
    from ..core.findings import Report
    from ..core.profile import Profile
    from ..fix.results import Fixes
    from ..probe.results import Probe
    from ..query import Answers
    from ..verify import Verification

TEXT = Format("text")
MARKDOWN = Format("markdown")
CSV = Format("csv")
JSON = Format("json", has_own_escapes=True)
PATHS = Format("paths", has_own_escapes=True)
SARIF = Format("sarif", has_own_escapes=True)
GITHUB = Format("github", has_own_escapes=True)
HTML = Format("html", has_own_escapes=True)

SCAN: Formats[Report] = Formats()
FIX: Formats[Fixes] = Formats()
AUDIT: Formats[Sequence[Profile]] = Formats()
PROTECT: Formats[Plan] = Formats()
VERIFY: Formats[Verification] = Formats()
PROBE: Formats[Probe] = Formats()
QUERY: Formats[Answers] = Formats()
MODELS: Formats[Sequence[Profile]] = Formats()


@SCAN.register(TEXT)
def _scan_as_text() -> Renderer[Report]:
    from .formats.text.scan import render_scan

    return render_scan


@SCAN.register(JSON)
def _scan_as_json() -> Renderer[Report]:
    from .formats.json import render_scan

    return render_scan


@SCAN.register(PATHS)
def _scan_as_paths() -> Renderer[Report]:
    from .formats.paths import render_scan

    return render_scan


@SCAN.register(SARIF)
def _scan_as_sarif() -> Renderer[Report]:
    from .formats.sarif import render_scan

    return render_scan


@SCAN.register(GITHUB)
def _scan_as_github() -> Renderer[Report]:
    from .formats.github import render_scan

    return render_scan


@SCAN.register(MARKDOWN)
def _scan_as_markdown() -> Renderer[Report]:
    from .formats.markdown.scan import render_scan

    return render_scan


@SCAN.register(CSV)
def _scan_as_csv() -> Renderer[Report]:
    from .formats.csv import render_scan

    return render_scan


@SCAN.register(HTML)
def _scan_as_html() -> Renderer[Report]:
    from .formats.html.scan import render_scan

    return render_scan


@FIX.register(TEXT)
def _fix_as_text() -> Renderer[Fixes]:
    from .formats.text.fix import render_fix

    return render_fix


@FIX.register(JSON)
def _fix_as_json() -> Renderer[Fixes]:
    from .formats.json import render_fix

    return render_fix


@AUDIT.register(TEXT)
def _audit_as_text() -> Renderer[Sequence[Profile]]:
    from .formats.text.audit import render_audit

    return render_audit


@AUDIT.register(JSON)
def _audit_as_json() -> Renderer[Sequence[Profile]]:
    from .formats.json import render_audit

    return render_audit


@AUDIT.register(MARKDOWN)
def _audit_as_markdown() -> Renderer[Sequence[Profile]]:
    from .formats.markdown.audit import render_audit

    return render_audit


@AUDIT.register(CSV)
def _audit_as_csv() -> Renderer[Sequence[Profile]]:
    from .formats.csv import render_audit

    return render_audit


@AUDIT.register(HTML)
def _audit_as_html() -> Renderer[Sequence[Profile]]:
    from .formats.html.audit import render_audit

    return render_audit


@PROTECT.register(TEXT)
def _protect_as_text() -> Renderer[Plan]:
    from .formats.text.protect import render_protect

    return render_protect


@PROTECT.register(JSON)
def _protect_as_json() -> Renderer[Plan]:
    from .formats.json import render_protect

    return render_protect


@VERIFY.register(TEXT)
def _verify_as_text() -> Renderer[Verification]:
    from .formats.text.verify import render_verify

    return render_verify


@VERIFY.register(JSON)
def _verify_as_json() -> Renderer[Verification]:
    from .formats.json import render_verify

    return render_verify


@PROBE.register(TEXT)
def _probe_as_text() -> Renderer[Probe]:
    from .formats.text.probe import render_probe

    return render_probe


@PROBE.register(JSON)
def _probe_as_json() -> Renderer[Probe]:
    from .formats.json import render_probe

    return render_probe


@PROBE.register(MARKDOWN)
def _probe_as_markdown() -> Renderer[Probe]:
    from .formats.markdown.probe import render_probe

    return render_probe


@QUERY.register(TEXT)
def _query_as_text() -> Renderer[Answers]:
    from .formats.text.query import render_query

    return render_query


@QUERY.register(JSON)
def _query_as_json() -> Renderer[Answers]:
    from .formats.json import render_query

    return render_query


@MODELS.register(TEXT)
def _models_as_text() -> Renderer[Sequence[Profile]]:
    from .formats.text.profiles import render_models

    return render_models


@MODELS.register(JSON)
def _models_as_json() -> Renderer[Sequence[Profile]]:
    from .formats.json import render_models

    return render_models
