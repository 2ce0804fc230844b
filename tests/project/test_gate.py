"""A baseline as a team's gate: renamed files, the config's key, and what a failure says."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from builders import ROOT, cli, cli_json, git, refusal, write

OLD = "a = '</think>'\nb = '</think>'\nc = '<think>'\n"
ADDED = "added = '</think>'\n"
CONFIG = 'models = ["qwen3"]\nbaseline = "base.json"\n'


def new(*arguments):
    report = cli_json("scan", *arguments)
    assert report["stale"] == []
    return [(file["path"], f["line"]) for file in report["files"] for f in file["findings"] if "accepted" not in f]


def recorded_paths():
    return {row["path"] for row in json.loads(Path("base.json").read_text())["baseline"]}


def commit():
    git("add", ".")
    git("commit", "-m", "next")


@pytest.fixture
def gate(here):
    git("init")
    write({"src/a.py": OLD, "src/clean.py": "x = 1\n", "vocabaudit.toml": CONFIG})
    assert cli("scan", "--update-baseline").exit_code == 0
    commit()


def test_a_renamed_file_is_known_to_every_kind_of_scan_and_an_update_records_it(gate):
    git("mv", "src/a.py", "b.py")
    assert new() == new("b.py") == new("src") == new("--since", "HEAD") == []
    cli("scan", "src", "--update-baseline")
    assert recorded_paths() == {"b.py"}


def test_a_moved_folder_with_equal_files_needs_no_git(here):
    write({"old/a.py": OLD, "old/b.py": OLD, "old/c.py": OLD + ADDED, "vocabaudit.toml": CONFIG})
    cli("scan", "--update-baseline")
    os.rename("old", "new")
    write({"new/0.py": OLD})
    assert {path for path, _ in new()} == {"new/0.py"}


def test_a_line_may_be_edited_in_the_move_but_an_added_marker_is_new(gate):
    os.remove("src/a.py")
    write({"b.py": OLD.replace("c =", "edited =") + ADDED})
    assert new() == new("b.py") == [("b.py", 4)]


def test_an_unrelated_file_does_not_inherit_from_a_deleted_one(gate):
    os.remove("src/a.py")
    write({"lib/a.py": "a = '</think>'\nother = '</think>'\n"})
    assert cli_json("scan")["summary"]["accepted"] == 0


def test_a_copy_is_new_even_if_it_alone_is_scanned_after_the_original_moved(gate):
    git("mv", "src/a.py", "moved.py")
    commit()
    shutil.copy("moved.py", "copy.py")
    assert len(new()) == len(new("copy.py")) == len(new("--since", "HEAD")) == 3


def test_a_file_outside_the_sparse_checkout_is_not_gone(gate):
    git("sparse-checkout", "set", "elsewhere")
    write({"copy.py": OLD})
    assert len(new()) == 3
    cli("scan", "--update-baseline")
    assert recorded_paths() == {"src/a.py", "copy.py"}


def test_the_entries_of_another_model_move_too(gate):
    write({"src/a.py": OLD + "d = '<start_of_turn>'\n"})
    cli("scan", "-m", "gemma3", "--update-baseline")
    git("mv", "src/a.py", "b.py")
    cli("scan", "--update-baseline")
    assert recorded_paths() == {"b.py"}
    assert new("-m", "gemma3") == []


def test_the_configs_baseline_starts_at_the_config_and_the_flag_wins(gate, monkeypatch):
    assert "would overwrite" in refusal(cli("scan", "src", "-o", "base.json"))
    monkeypatch.chdir("src")
    assert new() == []
    assert "other.json" in refusal(cli("scan", "--baseline", "other.json"))


@pytest.mark.parametrize("name", ["../out.json", "{outside}/out.json", "link/out.json", "dangling", ".git/out.json"])
def test_a_config_cannot_make_an_update_write_outside_the_project(here, monkeypatch, name):
    write({"project/a.py": OLD})
    monkeypatch.chdir("project")
    git("init")
    os.symlink(here, "link")
    os.symlink(here / "out.json", "dangling")
    write({"vocabaudit.toml": CONFIG.replace("base.json", name.format(outside=here))})
    assert "outside the project" in refusal(cli("scan", "--update-baseline"))
    assert not list(here.rglob("out.json"))
    assert cli("scan", "--baseline", "b.json", "--update-baseline").exit_code == 0


@pytest.mark.parametrize("format", ["text", "markdown", "github"])
@pytest.mark.parametrize("clean_files", [0, 20], ids=["a folder", "many names"])
def test_a_failure_speaks_of_the_new_finding_and_its_command_accepts_it(gate, format, clean_files):
    clean = {f"c{number}.py": "x = 1\n" for number in range(clean_files)}
    write({"src/a.py": OLD + ADDED} | clean)
    paths = [*clean, "src/a.py"] if clean else []
    failure = cli("scan", *paths, "--format", format)
    assert failure.exit_code == 1
    assert "vocabaudit fix" not in failure.stdout and "unsafe for" not in failure.stdout
    (command,) = re.findall(r"vocabaudit (scan[^`\n]*--update-baseline)", failure.stdout)
    assert cli(*shlex.split(command)).exit_code == 0
    assert new() == []


def test_fix_is_advised_for_a_file_that_holds_nothing_accepted(gate):
    write({"b.py": ADDED})
    assert "vocabaudit fix b.py\n" in cli("scan").stdout


def test_sarif_holds_what_is_new_under_the_fingerprint_that_it_has_among_all(gate):
    write({"src/a.py": OLD + "a = '</think>'\n"})
    (only,) = json.loads(cli("scan", "--format", "sarif").stdout)["runs"][0]["results"]
    everything = json.loads(cli("scan", "--format", "sarif", "--all").stdout)["runs"][0]["results"]
    assert (len(everything), everything[-1]) == (4, only)


def test_the_hook_needs_a_model_somewhere(here):
    hook = re.search(r"entry: vocabaudit (scan.*)", (ROOT / ".pre-commit-hooks.yaml").read_text())[1].split()
    git("init")
    write({"a.py": OLD})
    assert "--model=qwen3" in refusal(cli(*hook, "a.py"))
    assert cli(*hook, "--model=qwen3", "--", "a.py").exit_code == 1
    assert cli(*hook, "--fail-on=high", "a.py").exit_code == 1
    write({"part/vocabaudit.toml": 'models = ["qwen3"]\n'})
    git("add", ".")
    assert cli(*hook, "a.py").exit_code == 0


@pytest.mark.parametrize("format", ["text", "markdown"])
@pytest.mark.parametrize("files", [{}, {"a.png": b"\0\0"}, {"b.py": ADDED}], ids=["no change", "skipped", "new"])
def test_each_headline_is_known_as_a_report(gate, format, files):
    write(files)
    since = [] if "b.py" in files else ["--since", "HEAD"]
    for _ in range(2):
        assert cli("scan", *since, "--format", format, "-o", "report.txt").exit_code == ("b.py" in files)
