"""The whole lines that a scan's page holds for its search."""

import json
import re
from pathlib import Path

import pytest
from builders import cli, write

from vocabaudit import scan_paths
from vocabaudit.report.page import scan

LINE = "early " + "x " * 100 + "<think> é <think>" + " y" * 100 + " late"


def page_and_lines(*arguments):
    page = cli("scan", "-m", "qwen3", "--format", "html", *arguments).stdout
    return page, json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])["wholeLines"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_line_is_held_once_however_the_file_is_saved(here, encoding, line_end):
    Path("a.txt").write_bytes(line_end.join(["<think> short", "a\fb", LINE]).encode(encoding))
    page, lines = page_and_lines()
    assert lines == [LINE]
    assert "the search sees only" not in page


def test_a_line_whose_marker_is_escaped_is_held_decoded(here):
    write({"a.json": json.dumps(LINE).replace("<", "\\u003c")})
    assert page_and_lines("--decode-json")[1] == [f'"{LINE}"']


def test_a_huge_line_stays_out_and_the_next_is_held(here):
    write({"a.txt": "<think>" + "x" * 3_000_000 + "\n" + LINE})
    page, lines = page_and_lines()
    assert lines == [LINE]
    assert len(page) < 100_000
    assert "For 1 finding, the search sees only" in page


def test_all_lines_together_have_a_limit(here, monkeypatch):
    monkeypatch.setattr(scan, "MAX_ALL_LINES", len(LINE) + 10)
    write({"a.txt": f"{LINE}1\n{LINE}2\n"})
    page, lines = page_and_lines()
    assert lines == [f"{LINE}1"]
    assert "For 2 findings, the search sees only" in page


def test_a_file_that_changed_or_went_gives_no_line(here):
    write({"a.txt": LINE, "b.txt": LINE})
    report = scan_paths(".", "qwen3")
    write({"a.txt": "something else"})
    Path("b.txt").unlink()
    lines = scan.WholeLines(report)
    assert [lines.add(file.path, file.findings) for file in report.files] == [{}, {}]
