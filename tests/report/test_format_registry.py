import subprocess
import sys

import pytest
from builders import EXAMPLE

from vocabaudit.report.registry import Format, Formats
from vocabaudit.report.view import View
from vocabaudit.support.harmless import Harmless


def render_joined(parts, view):
    yield "".join(view.text(part) for part in parts)


@pytest.mark.parametrize(
    ("format", "raw", "expected"),
    [
        (Format("new"), False, "\\u003a:\\u003cthink>"),
        (Format("new"), True, "\\u003a:<think>"),
        (Format("new", has_own_escapes=True), False, "::<think>"),
    ],
)
def test_a_new_format_is_guarded_unless_it_opts_out(format, raw, expected):
    formats = Formats()
    formats.register(format)(lambda: render_joined)
    view = View(Harmless(also=["<think>"]), raw=raw)
    assert "".join(formats.render("new", [":", ":<thi", "nk>"], view)) == expected


def test_a_run_imports_only_its_own_command_and_format():
    script = (
        "import sys\nfrom vocabaudit.cli import main\n"
        f"try: main(['scan', {str(EXAMPLE)!r}, '-m', 'qwen3', '--format', 'paths'])\n"
        "except SystemExit: print(*sys.modules, file=sys.stderr)"
    )
    modules = set(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.split())
    formats = {name for name in modules if name.startswith("vocabaudit.report.formats.")}
    assert formats == {"vocabaudit.report.ci"}
    assert not modules & {"vocabaudit.cli.probe", "vocabaudit.probe", "vocabaudit.agents", "vocabaudit.verify"}
