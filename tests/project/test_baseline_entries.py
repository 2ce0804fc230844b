"""Which entries a baseline reads, keeps and calls stale."""

import json
from pathlib import Path

import pytest
from builders import cli, cli_json, refusal, write

MARKER = "<think>"
FLAGS = ("-m", "qwen3", "--baseline", "base.json")


def mark(lines_by_path):
    """Writes one finding on each line, given the text before its marker."""
    write({path: "".join(f"{line} {MARKER}\n" for line in lines) for path, lines in lines_by_path.items()})


def record(lines_by_path):
    """Gives the number of findings that the baseline then holds."""
    mark(lines_by_path)
    assert cli("scan", *lines_by_path, *FLAGS, "--update-baseline").exit_code == 0
    return sum(len(row["lines"]) for row in json.loads(Path("base.json").read_text())["baseline"])


def apply(lines_by_path, scanned="."):
    mark(lines_by_path)
    return cli_json("scan", scanned, *FLAGS)


def write_row(**changes):
    row = {"path": "a", "marker": MARKER, "lines": ["0"]} | changes
    write({"base.json": json.dumps({"schema_version": 1, "baseline": [row]})})


@pytest.mark.parametrize(
    ("scanned", "stale"),
    [
        (".", ["-a", "src/deep/er/b", "src2/c", "top"]),
        ("src", ["src/deep/er/b"]),
        ("src/deep/er", ["src/deep/er/b"]),
        ("src/deep/er/b", ["src/deep/er/b"]),
        ("top", ["top"]),
        ("../outside", ["../outside/d"]),
    ],
)
def test_only_entries_in_the_scanned_paths_go_stale(here, scanned, stale):
    paths = ["./-a", "src/deep/er/b", "src2/c", "top", "../outside/d"]
    record(dict.fromkeys(paths, "x"))
    assert [entry["path"] for entry in apply(dict.fromkeys(paths, ""), scanned)["stale"]] == stale


def test_entries_of_skipped_files_and_folders_do_not_go_stale(here):
    record({"a": ["x"], "locked/b": ["x"], "c": ["x"]})
    write({"a": b"\0"})
    Path("locked").rename("../outside")
    Path("locked").symlink_to("../outside")
    report = apply({"c": []})
    assert [skip["path"] for skip in report["skipped"] if skip["path"] != "base.json"] == ["a", "locked"]
    assert report["stale"] == [{"path": "c", "marker": MARKER, "count": 1}]


@pytest.mark.parametrize(("left", "stale"), [(1, [4]), (2, [3]), (3, [2]), (5, []), (6, []), (7, [])])
def test_a_stale_entry_counts_the_occurrences_that_are_gone(here, left, stale):
    assert record({"a": ["x"] * 5}) == 5
    assert [entry["count"] for entry in apply({"a": ["x"] * left})["stale"]] == stale


@pytest.mark.parametrize(
    ("recorded", "found", "new"),
    [("x", "yx", [0]), ("xx", "yxx", [0]), ("xy", "xxy", [1]), ("xy", "zxx", [2]), ("xxy", "zxxy", [0])],
)
def test_each_recorded_line_vouches_for_one_occurrence(here, recorded, found, new):
    record({"a": recorded})
    (file,) = apply({"a": found})["files"]
    assert [index for index, finding in enumerate(file["findings"]) if "accepted" not in finding] == new


def test_what_the_config_accepts_is_not_recorded(here):
    write({"vocabaudit.toml": '[[accept]]\npath = "a"\nreason = "a fixture"\n'})
    assert record({"a": ["x"], "b": ["x", "y"]}) == 2


def test_an_empty_file_is_a_baseline_only_to_record_in(here):
    write({"base.json": "", "a": ""})
    assert "base.json" in refusal(cli("scan", *FLAGS))
    assert record({"a": ["x"]}) == 1


@pytest.mark.parametrize(
    "change",
    [{"path": ""}, {"path": "a" * 4097}, {"path": "a\0"}, {"marker": ""}, {"lines": ["0", 1]}],
    ids=["no path", "long path", "NUL", "no marker", "number"],
)
def test_a_damaged_row_is_refused(here, change):
    write_row(**change)
    write({"a": ""})
    assert "not a valid baseline" in refusal(cli("scan", *FLAGS))


@pytest.mark.parametrize("length", [1, 4096])
def test_the_shortest_and_the_longest_path_are_read(here, length):
    write_row(path="a" * length)
    record({"b": ["x"]})
    kept = json.loads(Path("base.json").read_text())["baseline"][0]
    assert (kept["path"], kept["marker"], kept["lines"]) == ("a" * length, MARKER, ["0"])
