import json

import pytest
from builders import cli, cli_json, git, refusal, write

OLD = "a = '</think>'\nb = '</think>'\n"
SCAN = ("scan", "-m", "qwen3", "--baseline", "base.json")


def new_findings(*arguments):
    files = cli_json(*SCAN, *arguments)["files"]
    return [(file["path"], f["line"]) for file in files for f in file["findings"] if "accepted" not in f]


@pytest.fixture
def recorded(here):
    git("init")
    write({"src/a.py": OLD, "b.py": "'<think>'"})
    assert cli(*SCAN, "--update-baseline").exit_code == 0


def test_entries_of_excluded_paths_are_kept(recorded):
    assert not cli_json(*SCAN, "--exclude", "src/").get("stale")
    cli(*SCAN, "--exclude", "src/", "--update-baseline")
    assert new_findings() == []


def test_moved_and_edited_lines_stay_known_and_the_file_stays_unsafe(recorded):
    write({"src/a.py": "import x\r\n\r\n    b = '</think>'\r\nrenamed = '</think>'\r\n"})
    assert cli(*SCAN).exit_code == 0
    assert {file["verdict"] for file in cli_json(*SCAN)["files"]} == {"shield"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"src/a.py": "c = '</think>'\n" + OLD}, [("src/a.py", 1)]),
        ({"src/a.py": OLD + "a = '</think>'\n"}, [("src/a.py", 3)]),
        ({"b.py": "'</think>'"}, [("b.py", 1)]),
        ({"copy.py": "'<think>'"}, [("copy.py", 1)]),
    ],
)
def test_one_more_occurrence_is_new(recorded, files, expected):
    write(files)
    assert new_findings() == expected
    assert cli(*SCAN).exit_code == 1


def test_stale_entries_are_reported_then_dropped(recorded, here):
    (here / "b.py").unlink()
    assert cli_json(*SCAN)["stale"] == [{"path": "b.py", "marker": "<think>", "count": 1}]
    assert (cli(*SCAN).exit_code, "Stale" in cli(*SCAN).stdout) == (0, True)
    cli(*SCAN, "--update-baseline")
    assert cli_json(*SCAN)["stale"] == []


def test_a_narrower_scan_loses_no_entry(recorded, here, monkeypatch):
    before = (here / "base.json").read_bytes()
    assert cli_json(*SCAN, "src")["stale"] == []
    cli(*SCAN, "src", "--update-baseline")
    cli("scan", "-m", "gemma3", "--baseline", "base.json", "--update-baseline")
    assert (here / "base.json").read_bytes() == before
    monkeypatch.chdir("src")
    assert cli("scan", "-m", "qwen3", "--baseline", "../base.json").exit_code == 0


def test_the_baseline_holds_no_marker(recorded):
    assert cli_json("scan", "base.json")["files"] == []


@pytest.mark.parametrize("text", ["{", '{"name": "other"}', '{"schema_version": 1, "baseline": [{"path": 1}]}'])
def test_another_file_is_not_overwritten(here, text):
    write({"base.json": text})
    assert "base.json" in refusal(cli(*SCAN, "--update-baseline"))
    assert (here / "base.json").read_text() == text


def test_a_missing_or_newer_baseline_is_an_error(here):
    write({"a.py": OLD})
    assert "--update-baseline" in refusal(cli(*SCAN))
    write({"base.json": json.dumps({"schema_version": 2, "baseline": []})})
    assert "Upgrade" in refusal(cli(*SCAN))
