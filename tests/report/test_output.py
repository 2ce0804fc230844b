import os
import pty
import subprocess
import sys

import pytest
from builders import EXAMPLE, ROOT, cli, refusal, write

from reports import formats_of
from vocabaudit import scan_paths
from vocabaudit.tokenizer import catalog


def assert_harmless(text, models=()):
    write({"output.txt": text})
    assert scan_paths("output.txt", models).files == ()


@pytest.mark.parametrize("format", formats_of("scan"))
def test_a_scan_report_holds_no_marker(here, format):
    markers = {marker.text for profile in catalog.load_all() for marker in profile.markers[:60]}
    write({"tree/a.py": "".join(f"'{text}{text}'\n" for text in sorted(markers))})
    result = cli("scan", "tree", "--all", "--format", format)
    assert "tree/a.py" in result.stdout
    assert_harmless(result.output)


@pytest.mark.parametrize("format", formats_of("audit"))
@pytest.mark.parametrize("models", [["gemma4"], ["glm-4.6", "minimax-m2"], ["laguna", "mistral", "deepseek-v4"]])
def test_an_audit_holds_no_marker(here, format, models):
    result = cli("audit", *models, "--all", "--format", format)
    assert result.exit_code == 0
    assert_harmless(result.output, models)


def test_errors_and_the_catalog_hold_no_marker(here):
    assert_harmless(refusal(cli("scan", "<think>")) + refusal(cli("scan", "--format", "[INST]")))
    assert scan_paths(list(catalog.FOLDER.glob("*.json"))).files == ()


def test_the_text_report(monkeypatch):
    monkeypatch.chdir(EXAMPLE)
    assert cli("scan", "-m", "qwen3", "--raw").stdout == (ROOT / "tests/snapshots/scan.txt").read_text()


def test_a_long_report_fits_a_screen_and_says_how_to_see_more(here):
    write({f"{n}.py": "'<think>'\n" * 60 for n in range(40)})
    text = cli("scan", "-m", "qwen3").stdout
    assert len(text.splitlines()) < 50
    assert "--all" in text
    assert cli("scan", "-m", "qwen3", "--all").stdout.count(": high: ") == 2400
    assert "and 6,241 like it" in cli("audit", "gemma3").stdout


def on_terminal(*arguments):
    ours, theirs = pty.openpty()
    subprocess.run([sys.executable, "-m", "vocabaudit", *arguments], stdout=theirs, env=os.environ | {"TERM": "xterm"})
    text = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    return text


def test_a_terminal_shows_markers_but_obeys_nothing_from_a_file(here):
    write({"a\x1b[2J\n.txt": "\x1b]0;title\x07 <think> \u202e"})
    text = on_terminal("scan", "-m", "qwen3")
    assert "<think>" in text
    assert not any(part in text for part in ("\x1b[2J", "\x1b]", "\x07", "\u202e"))
    assert "<think>" not in on_terminal("scan", "-m", "qwen3", "--escape")


def test_paths_lists_the_unsafe_files_one_a_line(here):
    write({"b <think>.py": "<think>", "a\nb": "<think>", "caution.py": "<|fim_prefix|>"})
    assert cli("scan", "-m", "qwen3", "--format", "paths").stdout == '"a\\nb"\nb <think>.py\n'
