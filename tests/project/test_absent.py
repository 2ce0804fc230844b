"""Content that a run does not read is listed, and what is on record about it stays."""

import json
import os
import shutil
from pathlib import Path

import pytest
from builders import cli, cli_json, git, refusal, write

from vocabaudit.agents import PROTECTABLE

MARKED = 'END = "</think>"\n'
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'ab' * 32}\nsize 17\n"
SCAN = ["scan", "-m", "qwen3"]
CHECK = [*SCAN, "--baseline", "b.json"]
UPDATE = [*CHECK, "--update-baseline"]
PROTECT = ["protect", "-m", "qwen3", *(f"--agent={name}" for name in PROTECTABLE)]
SETTINGS = [".claude/settings.json", "opencode.json", ".aiderignore", ".cursorignore", ".qwenignore", "AGENTS.md"]
ODD = "far/[id] *`?\t.py"  # each kind of rule escapes some of this, or has a wildcard for it


def commit(folder="."):
    git("-C", folder, "add", "-A")
    git("-C", folder, "commit", "-m", "Add files")


@pytest.fixture
def project(here):
    write({"a.py": MARKED, "inner.py": MARKED}, here.parent / "lib")
    git("init", "../lib")
    commit("../lib")
    write({"a.py": MARKED, "src/b.py": MARKED, "far/c.py": MARKED, ODD: MARKED})
    git("init")
    git("-c", "protocol.file.allow=always", "submodule", "add", str(here.parent / "lib"), "vendor/lib")
    commit()


def recorded():
    return [row["path"] for row in json.loads(Path("b.json").read_text())["baseline"]]


def skipped(*paths):
    return {skip["path"]: skip["reason"] for skip in cli_json(*SCAN, *paths)["skipped"]}


def cone(*flags):
    git("sparse-checkout", "set", "--cone", *flags, "src", "vendor", ".claude")


def skip_worktree():
    git("update-index", "--skip-worktree", "far/c.py")
    os.remove("far/c.py")


def deinit():
    git("submodule", "deinit", "-f", "vendor/lib")


def unlisted_submodule():
    deinit()
    os.remove(".gitmodules")


def ignore():
    git("rm", "-r", "--cached", "far")
    write({".gitignore": "far\n"})


def exclude():
    write({"vocabaudit.toml": 'exclude = ["far/"]\n'})


# Each way to leave content unread, with the path that is then listed and a part of its reason.
UNREAD = {
    "cone": (cone, "far/c.py", "absent (outside the sparse"),
    "sparse index": (lambda: cone("--sparse-index"), ODD, "absent (outside the sparse"),
    "no cone": (lambda: git("sparse-checkout", "set", "--no-cone", "/*", "!c.py"), "far/c.py", "absent (outside"),
    "skip-worktree": (skip_worktree, "far/c.py", "absent (outside the sparse"),
    "deinit": (deinit, "vendor/lib", "absent (submodule"),
    "no folder": (lambda: shutil.rmtree("vendor"), "vendor/lib", "absent (submodule"),
    "no .gitmodules": (unlisted_submodule, "vendor/lib", "absent (submodule"),
    "pointer": (lambda: write({"far/c.py": POINTER}), "far/c.py", "absent (Git LFS"),
    "binary": (lambda: write({ODD: b"\0"}), ODD, "binary"),
    "ignored": (ignore, None, None),
    "excluded": (exclude, None, None),
    "excluded and absent": (lambda: (exclude(), cone()), None, None),
}


@pytest.mark.parametrize("way", UNREAD)
def test_unread_content_is_listed_and_keeps_its_entries_and_rules(project, way):
    leave_unread, path, reason = UNREAD[way]
    assert (cli(*UPDATE).exit_code, cli(*PROTECT).exit_code) == (0, 0)
    before = {name: Path(name).read_text() for name in ["b.json", *SETTINGS]}
    leave_unread()

    report = cli_json(*CHECK)
    assert report["stale"] == []
    if path:
        assert skipped()[path].startswith(reason)
    else:
        assert report["skipped"] == []
    assert cli(*UPDATE).exit_code == 0
    result = cli(*PROTECT)
    assert "Rules stay for files that were not read" in result.stdout
    assert {name: Path(name).read_text() for name in before} == before


def test_deleted_and_cured_files_lose_their_entries_and_rules_beside_absent_ones(project):
    cli(*UPDATE)
    cli(*PROTECT, "--opencode-version=2")
    deinit()
    shutil.rmtree("far")
    write({"src/b.py": "cured\n"})
    assert {entry["path"] for entry in cli_json(*CHECK)["stale"]} == {"far/c.py", ODD, "src/b.py"}
    cli(*UPDATE)
    cli(*PROTECT)
    assert recorded() == ["a.py", "vendor/lib/a.py", "vendor/lib/inner.py"]
    for name in SETTINGS:
        text = Path(name).read_text()
        assert ("vendor/lib/inner.py" in text, "far/" in text, "src/" in text) == (True, False, False)


def test_every_format_lists_absent_content(project):
    deinit()
    for name in ["text", "json", "html", "markdown", "sarif", "github", "csv", "paths"]:
        result = cli(*SCAN, "--format", name)
        said = result.stderr if name in ("github", "csv", "paths") else result.stdout
        assert "absent (submodule not checked out)" in said
        assert "vendor/lib" in said


def test_only_absent_content_in_the_named_paths_is_listed(project, monkeypatch):
    deinit()
    assert skipped("src") == {}
    assert "absent" in refusal(cli(*SCAN, "vendor/lib"))
    monkeypatch.chdir("src")
    assert list(skipped("..")) == ["../vendor/lib"]


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="Git LFS is not installed")
def test_the_pointer_that_git_lfs_leaves_is_absent(here, monkeypatch):
    git("init")
    git("lfs", "install", "--local")
    git("lfs", "track", "*.jsonl", "*.ipynb")
    write({"data.jsonl": MARKED, "book.ipynb": "{}"})
    commit()
    assert "data.jsonl" not in skipped()
    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")
    git("clone", ".", "../clone")
    monkeypatch.chdir("../clone")
    assert skipped() == dict.fromkeys(["book.ipynb", "data.jsonl"], "absent (Git LFS pointer)")


def test_text_after_a_pointer_is_scanned(here):
    write({"a.txt": POINTER + MARKED})
    assert cli(*SCAN).exit_code == 1


def test_a_scan_of_a_submodule_changes_only_its_entries(project, monkeypatch):
    cli(*UPDATE)
    assert cli(*CHECK, "vendor/lib").exit_code == 0
    others = [path for path in recorded() if path != "vendor/lib/a.py"]
    os.remove("vendor/lib/a.py")
    cli(*UPDATE, "vendor/lib")
    assert recorded() == others
    monkeypatch.chdir("vendor/lib")
    assert cli(*SCAN, "--baseline", "../../b.json", "--update-baseline").exit_code == 0
    monkeypatch.chdir("../..")
    assert recorded() == others


def test_a_baseline_whose_paths_start_at_the_submodule_still_matches(project):
    cli(*SCAN, "vendor/lib", "--baseline", "vendor/lib/b.json", "--update-baseline")
    os.rename("vendor/lib/b.json", "b.json")
    assert recorded() == ["a.py", "inner.py"]
    assert cli(*CHECK, "vendor/lib").exit_code == 0


def test_a_scan_of_another_repository_loses_no_entry(project):
    cli(*UPDATE)
    before = recorded()
    cli(*UPDATE, "../lib")
    assert recorded() == ["../lib/a.py", "../lib/inner.py", *before]


@pytest.mark.parametrize("name", ["a.py", "src", "gone.py", "."])
def test_stdin_removes_no_entry(here, name):
    write({"a.py": MARKED * 2, "src/b.py": MARKED, "gone.py": MARKED})
    cli(*UPDATE)
    before = Path("b.json").read_text()
    os.remove("gone.py")
    assert cli_json(*UPDATE, "-", "--stdin-filename", name, input="clean")["stale"] == []
    assert cli(*UPDATE, "-", "--stdin-filename", "a.py", input=MARKED).exit_code == 0
    assert Path("b.json").read_text() == before


def test_a_baseline_or_settings_outside_the_sparse_checkout_are_not_replaced(project):
    cli(*UPDATE)
    cli(*PROTECT)
    commit()
    git("sparse-checkout", "set", "--no-cone", "/*", "!b.json", "!.claude")
    assert "b.json is outside the sparse checkout" in refusal(cli(*UPDATE))
    assert "settings.json is outside the sparse checkout" in cli(*PROTECT).stderr
    assert not Path("b.json").exists()
    assert not Path(".claude").exists()


def test_a_path_through_a_symlink_gets_its_short_name(here, monkeypatch):
    write({"a.py": MARKED, "src/b.py": MARKED})
    git("init")
    cli(*UPDATE)
    link = here.parent / "link"
    link.symlink_to(here)

    def paths(named):
        return [file["path"] for file in cli_json(*SCAN, named)["files"]]

    assert paths(link) == ["a.py", "src/b.py"]
    assert paths(link / "a.py") == ["a.py"]
    assert cli(*CHECK, link).exit_code == 0
    monkeypatch.chdir("src")
    assert paths(link) == ["../a.py", "b.py"]
    assert cli(*SCAN, link, "--baseline", link / "b.json").exit_code == 0


@pytest.mark.parametrize(("agent", "name"), [("claude", "Claude Code"), ("qwen", "Qwen Code")])
def test_protect_says_where_its_rules_do_not_hold(here, agent, name):
    write({"AGENTS.md": MARKED, "src/CLAUDE.md": MARKED})
    command = ["protect", "-m", "qwen3", "--agent", agent]
    said = cli(*command).stdout
    assert "AGENTS.md itself holds a marker" in said
    assert "src/CLAUDE.md itself holds a marker" in said
    assert f"{name} follows these rules only when it is started" in said
    assert cli(*command, "--check").exit_code == 0


def test_a_scan_that_does_not_decode_json_keeps_the_entries_of_one_that_did(here):
    write({"a.jsonl": '["<\\/think>", "</think>", "\\u003cthink>"]\n'})
    cli(*UPDATE, "--decode-json")
    before = Path("b.json").read_text()
    assert cli_json(*CHECK)["stale"] == []
    cli(*UPDATE)
    assert Path("b.json").read_text() == before


def test_a_model_that_a_subfolder_adds_makes_no_entry_stale_elsewhere(here):
    write({"top.py": "<|channel|>", "a/x.py": "<|channel|>"})
    cli("scan", "-m", "gpt-oss", "--baseline", "b.json", "--update-baseline")
    write({"vocabaudit.toml": 'models = ["qwen3"]', "a/vocabaudit.toml": 'models = ["gpt-oss"]', "a/x.py": "cured"})
    assert [entry["path"] for entry in cli_json("scan", "--baseline", "b.json")["stale"]] == ["a/x.py"]
    cli("scan", "--baseline", "b.json", "--update-baseline")
    assert recorded() == ["top.py"]
