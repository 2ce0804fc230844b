import json
import os
import shutil
from pathlib import Path

import pytest
from builders import cli, cli_json, git, write

from vocabaudit import VocabauditError, scan_paths

MARKED = "end = '</think>'\n"
SCAN = ("scan", "-m", "qwen3")
SINCE = (*SCAN, "--since", "main")
BASELINE = ("--baseline", "base.json")


def commit(files=None, folder="."):
    write(files or {}, Path(folder))
    git("-C", folder, "add", "-A")
    git("-C", folder, "commit", "--allow-empty", "-m", "change")


def start_from(files):
    """Makes these files a part of main, and so of the merge base."""
    commit(files)
    git("branch", "-f", "main")


def found(*arguments):
    return sorted(file["path"] for file in cli_json(*SINCE, *arguments)["files"])


def error(revision):
    result = cli(*SCAN, f"--since={revision}")
    assert result.exit_code == 2
    return " ".join(result.stderr.split())


@pytest.fixture
def branch(here):
    git("init", "-b", "topic")
    start_from({"old.py": MARKED, "src/a.py": MARKED + "#a", "src/b.py": MARKED + "#b", ".gitignore": "out/\n"})


def test_every_kind_of_change_is_read_and_nothing_else(branch):
    git("switch", "main")
    commit({"old.py": MARKED * 2})  # main has moved on
    git("switch", "topic")
    commit({"committed.py": MARKED})
    git("mv", "src/b.py", "src/renamed.py")
    write({"staged.py": MARKED})
    git("add", "staged.py")
    write({"src/a.py": MARKED * 3, "new/deep/é \t.py": MARKED, "out/ignored.py": MARKED})
    os.utime("old.py", (1, 1))
    assert found() == ["committed.py", "new/deep/é \t.py", "src/a.py", "src/renamed.py", "staged.py"]
    assert cli(*SINCE).exit_code == 1


def test_no_change_is_a_success(branch):
    os.remove("src/a.py")
    result = cli(*SINCE)
    assert result.exit_code == 0
    assert "No file to scan has changed since main" in result.stdout


@pytest.mark.parametrize("form", ["text", "json", "sarif", "github", "csv", "markdown", "html"])
@pytest.mark.parametrize("files", [{}, {"new.py": MARKED}])
def test_every_format_says_what_was_left_out(branch, form, files):
    write(files)
    result = cli(*SINCE, "--format", form)
    assert "not changed since main" in (result.stderr if form in ("csv", "github") else result.stdout)


def test_paths_excludes_and_a_start_in_a_subfolder(branch, monkeypatch):
    write({"new.py": MARKED, "src/new.py": MARKED, "src/gen/x.py": MARKED, "out/x.py": MARKED})
    assert found("src", "old.py", "--exclude", "gen/") == ["src/new.py"]
    assert found("out") == found("out/x.py") == ["out/x.py"]
    assert found("src", ".", "src/new.py") == ["new.py", "src/gen/x.py", "src/new.py"]
    monkeypatch.chdir("src")
    assert found() == ["gen/x.py", "new.py"]
    assert found("..") == ["../new.py", "gen/x.py", "new.py"]
    monkeypatch.chdir("../..")
    assert found("work/src") == ["work/src/gen/x.py", "work/src/new.py"]


def test_a_new_link_out_of_the_tree_is_not_followed(branch, tmp_path):
    write({"secret": MARKED}, tmp_path)
    os.symlink(tmp_path / "secret", "link")
    report = cli_json(*SINCE)
    assert (report["files"], report["skipped"]) == ([], [{"path": "link", "reason": "symlink out of the tree"}])


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_edits_that_git_overlooks_are_read(branch, flag):
    git("update-index", flag, "old.py", "src/a.py")
    write({"old.py": MARKED * 2})
    assert found() == ["old.py"]


def test_a_changed_file_outside_a_sparse_checkout_is_listed(branch):
    commit({"src/a.py": MARKED * 2})
    git("sparse-checkout", "set", "elsewhere")
    assert [skip["path"] for skip in cli_json(*SINCE)["skipped"]] == ["src/a.py"]


def test_submodules_and_new_repositories(branch):
    git("init", "lib")
    commit({"same.py": MARKED, "edited.py": ""}, "lib")
    start_from({})
    assert found() == []
    commit({"committed.py": MARKED}, "lib")
    git("init", "clone")
    write({"lib/edited.py": MARKED, "lib/new.py": MARKED, "clone/x.py": MARKED})
    assert found("lib") == ["lib/committed.py", "lib/edited.py", "lib/new.py"]
    assert found() == ["clone/x.py", *found("lib")]
    git("add", "lib")
    shutil.rmtree("lib")
    os.mkdir("lib")
    assert [skip["path"] for skip in cli_json(*SINCE)["skipped"]] == ["lib"]


def test_other_baseline_entries_are_not_stale_and_are_kept(branch):
    cli(*SCAN, *BASELINE, "--update-baseline")
    start_from({})
    write({"src/a.py": "cured"})
    assert [entry["path"] for entry in cli_json(*SINCE, *BASELINE)["stale"]] == ["src/a.py"]
    assert cli(*SINCE, *BASELINE, "--update-baseline").exit_code == 0
    assert [row["path"] for row in json.loads(Path("base.json").read_text())["baseline"]] == ["old.py", "src/b.py"]
    assert "because base.json has changed" in " ".join(cli_json(*SINCE, *BASELINE)["notes"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("vocabaudit.toml", ""),
        ("src/vocabaudit.toml", ""),
        ("src/.gitignore", "x"),
        ("src/pyproject.toml", "[tool.vocabaudit]\nfail-on = 'high'"),
    ],
)
def test_a_changed_setting_makes_it_scan_everything(branch, name, text):
    write({name: text})
    report = cli_json(*SINCE)
    assert len(report["files"]) == 3
    assert f"because {name} has changed" in " ".join(report["notes"])
    start_from({})
    assert found() == []
    os.remove(name)
    assert len(found()) == 3


def test_other_tables_of_a_pyproject_do_not_matter(branch):
    ours = "[tool.vocabaudit]\naccept = [{path = 'old.py', reason = 'a parser'}]\n"
    start_from({"pyproject.toml": ours})
    write({"pyproject.toml": "[project]\nname = 'x'\n" + ours})
    report = cli_json(*SINCE)
    assert report["summary"]["scanned"] == 1
    assert "matches no finding" not in " ".join(report["notes"])


def test_a_changed_profile_makes_it_scan_everything(branch, monkeypatch):
    profile = cli("audit", "qwen3", "--format", "json").stdout
    start_from({"p.json": profile, "q.json": profile, "src/vocabaudit.toml": "models = ['../q.json']"})
    write({"p.json": profile + "\n"})
    assert found() == []
    assert len(found("-m", "p.json")) == len(scan_paths(".", "p.json", since="main").files) == 3
    monkeypatch.setenv("HOME", os.getcwd())
    assert len(found("--model=~/p.json")) == 3
    write({"q.json": profile + "\n"})
    assert len(found()) == 3


def test_no_program_of_the_repository_runs_and_the_index_stays(branch, tmp_path):
    ran = tmp_path / "ran"
    start_from({".gitattributes": "*.py filter=spy diff=spy"})
    write({".git/hooks/post-index-change": f"#!/bin/sh\ntouch {ran}\n", "src/a.py": MARKED + "#x"})
    os.chmod(".git/hooks/post-index-change", 0o700)
    for key in ("filter.spy.clean", "diff.spy.textconv", "diff.external", "core.fsmonitor"):
        git("config", key, f"touch {ran}; cat")
    os.utime(".git/index", (1, 1))  # git then trusts no time stamp, and reads the files
    index = Path(".git/index").read_bytes()
    assert found() == ["src/a.py"]
    assert not ran.exists()
    assert Path(".git/index").read_bytes() == index
    git("-c", "core.fsmonitor=false", "status")
    assert ran.exists()


def test_bad_revisions(branch):
    assert "is no revision" in error("--all")
    assert "is no revision" in error("")
    assert "There is no commit nope" in error("nope")
    assert cli(*SINCE, "-", input="").exit_code == 2
    git("checkout", "--orphan", "alone")
    assert "no commit yet" in error("main")
    commit({"other.py": ""})
    assert "no common ancestor" in error("main")


def test_no_repository(here):
    assert "needs a git repository" in error("main")


def test_a_shallow_clone_gets_a_remedy_that_works(branch, here, monkeypatch):
    commit({"new.py": MARKED})
    git("clone", "--depth=1", here.as_uri(), "../shallow")
    monkeypatch.chdir("../shallow")
    assert "shallow clone lacks origin/main" in error("origin/main")
    git("fetch", "--depth=1", "origin", "main:main")
    assert "lacks the commit at which HEAD left main. Run `git fetch --unshallow`" in error("main")
    git("fetch", "--unshallow")
    assert found() == ["new.py"]


def test_scan_paths_takes_exclude_and_since(branch):
    write({"new.py": MARKED, "new.txt": MARKED})
    report = scan_paths(".", "qwen3", since="main", exclude="*.txt")
    assert ([file.path for file in report.files], report.since) == (["new.py"], "main")
    assert [file.path for file in scan_paths(".", iter(["qwen3"]), exclude=["src/", "new.*"]).files] == ["old.py"]
    with pytest.raises(VocabauditError, match="exclude"):
        scan_paths(".", "qwen3", exclude="a\0")


def test_entries_of_files_that_are_not_on_disk_are_kept(branch):
    cli(*SCAN, *BASELINE, "--update-baseline")
    before = Path("base.json").read_text()
    os.remove("old.py")
    start_from({})
    git("sparse-checkout", "set", "elsewhere")
    assert not cli_json(*SINCE, *BASELINE).get("stale")
    assert cli(*SINCE, *BASELINE, "--update-baseline").exit_code == 0
    assert Path("base.json").read_text() == before


def test_an_unchanged_config_in_a_subfolder_still_applies(branch):
    start_from({"vocabaudit.toml": "", "src/vocabaudit.toml": "extra-markers = ['<ours>']"})
    write({"src/new.py": "'<ours>'", "new.py": "'<ours>'"})
    assert found() == ["src/new.py"]
