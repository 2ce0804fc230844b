"""Which entries a baseline reads, keeps and calls stale. The reports are made up, so no file is scanned."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from builders import profile_of, write

from vocabaudit import Severity, VocabauditError
from vocabaudit.core.findings import FileReport, Finding, Report, Severities, Skipped, Stale
from vocabaudit.project import load_project
from vocabaudit.project.baseline import Baseline, read_entries
from vocabaudit.project.config import Config
from vocabaudit.project.walk import FileList

FILE = Path("base.json")
MARKER = "<a>"
PROFILE = profile_of(high=[MARKER])


def report_of(lines_by_path, skipped=()):
    """A report with one finding on each line, given the text before its marker."""
    files = []
    for path, lines in lines_by_path.items():
        findings = [
            Finding(MARKER, 1, 1, "text", Severities({PROFILE.name: Severity.HIGH}), line, "") for line in lines
        ]
        files.append(FileReport(path, Severity.HIGH, (PROFILE.name,), tuple(findings)))
    return Report((PROFILE,), tuple(files), tuple(Skipped(path, "unreadable") for path in skipped), len(files))


def project_of(path="."):
    return load_project(Config(), [PROFILE], FileList((path,), ()))


def record(lines_by_path):
    return Baseline(FILE, project_of(), may_be_new=True).update(report_of(lines_by_path))


def apply(report, scanned="."):
    return Baseline(FILE, project_of(scanned), may_be_new=False).apply(report)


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
    record({path: ["x"] for path in ["-a", "src/deep/er/b", "src2/c", "top", "../outside/d"]})
    assert [entry.path for entry in apply(report_of({}), scanned).stale] == stale


def test_entries_of_skipped_files_and_folders_do_not_go_stale(here):
    record({"a": ["x"], "locked/b": ["x"], "c": ["x"]})
    assert apply(report_of({}, skipped=["a", "locked"])).stale == (Stale("c", MARKER, 1),)


@pytest.mark.parametrize(("left", "stale"), [(1, [4]), (2, [3]), (3, [2]), (5, []), (6, []), (7, [])])
def test_a_stale_entry_counts_the_occurrences_that_are_gone(here, left, stale):
    assert record({"a": ["x"] * 5}) == 5
    assert [entry.count for entry in apply(report_of({"a": ["x"] * left})).stale] == stale


@pytest.mark.parametrize(
    ("recorded", "found", "new"),
    [("x", "yx", [0]), ("xx", "yxx", [0]), ("xy", "xxy", [1]), ("xy", "zxx", [2]), ("xxy", "zxxy", [0])],
)
def test_each_recorded_line_vouches_for_one_occurrence(here, recorded, found, new):
    record({"a": recorded})
    (file,) = apply(report_of({"a": found})).files
    assert [index for index, finding in enumerate(file.findings) if not finding.accepted] == new


def test_what_the_config_accepts_is_not_recorded(here):
    report = report_of({"a": ["x"]})
    (file,) = report.files
    accepted = replace(file, findings=(replace(file.findings[0], accepted="a fixture"),))
    assert Baseline(FILE, project_of(), may_be_new=True).update(replace(report, files=(accepted,))) == 0


def test_an_empty_file_is_a_baseline_only_to_record_in(here):
    write({"base.json": ""})
    with pytest.raises(VocabauditError, match=r"base\.json"):
        Baseline(FILE, project_of(), may_be_new=False)
    assert record({"a": ["x"]}) == 1


@pytest.mark.parametrize(
    "change",
    [{"path": ""}, {"path": "a" * 4097}, {"path": "a\0"}, {"marker": ""}, {"lines": ["0", 1]}],
    ids=["no path", "long path", "NUL", "no marker", "number"],
)
def test_a_damaged_row_is_refused(here, change):
    write_row(**change)
    with pytest.raises(VocabauditError, match="not a valid baseline"):
        read_entries(FILE)


@pytest.mark.parametrize("length", [1, 4096])
def test_the_shortest_and_the_longest_path_are_read(here, length):
    write_row(path="a" * length)
    assert read_entries(FILE) == {("a" * length, MARKER): ["0"]}
