import subprocess
import sys

import pytest
from builders import EXAMPLE

from vocabaudit.report import ci, registry
from vocabaudit.report.blocks import WholeLine
from vocabaudit.report.view import View
from vocabaudit.support.harmless import Harmless

TABLES = [table for table in vars(registry).values() if isinstance(table, registry.Formats)]


@pytest.mark.parametrize("table", TABLES)
def test_every_entry_loads(table):
    assert table.names()[:2] == ["text", "json"]
    assert all(callable(table.load(name)) for name in table.names())


@pytest.mark.parametrize(
    ("format", "raw", "expected"),
    [
        ("new", False, "\\u003a:\\u003cthink>\n"),
        ("text", False, "\\u003a:\\u003cthink>\n"),
        ("new", True, "\\u003a:<think>\n"),
        ("json", False, "::<think>\n"),
    ],
)
def test_parts_that_join_into_a_marker_are_escaped_unless_the_format_opts_out(monkeypatch, format, raw, expected):
    def render_joined(parts, view):
        yield WholeLine(parts) if format == "text" else "".join(map(view.text, parts)) + "\n"

    monkeypatch.setattr(ci, "render_paths", render_joined)
    formats = registry.Formats(**{format: "ci:render_paths"})
    view = View(Harmless(also=["<think>"]), raw=raw)
    assert "".join(formats.render(format, [":", ":<thi", "nk>"], view)) == expected


def test_a_run_imports_only_its_own_command_and_format():
    script = (
        "import sys\nfrom vocabaudit.cli import main\n"
        f"try: main(['scan', {str(EXAMPLE)!r}, '-m', 'qwen3', '--format', 'paths'])\n"
        "except SystemExit: print(*sys.modules, file=sys.stderr)"
    )
    modules = set(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.split())
    assert "vocabaudit.report.ci" in modules
    others = ["report.scan", "report.json", "report.page", "cli.probe", "probe", "agents", "verify"]
    assert not modules & {f"vocabaudit.{name}" for name in others}
