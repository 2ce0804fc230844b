import os
import shutil
from pathlib import Path

import pytest
from builders import git, write

from vocabaudit import Skipped, load_profile
from vocabaudit.project.config import Config
from vocabaudit.project.patterns import Patterns
from vocabaudit.verify import changes, changes_since_snapshot, project_before, snapshot, take_snapshot, verify_since

GOOD = 'end = text.find("</think>")\n'
BAD = 'end = text.find("")\n'
LEAK = 'end = text.find("</VSHIELD_think>")\n'


@pytest.fixture
def repository(here):
    write({"a.py": GOOD, "b.py": GOOD, "sub/c.py": GOOD, ".gitignore": "*.log\nbuild/\n"})
    git("init", "-b", "main")
    commit()
    return here


def commit():
    git("add", ".")
    git("commit", "-m", "work")


def after(*steps, excludes=()):
    """The verification of a command whose steps are files to write, or functions."""
    with take_snapshot(Path.cwd()) as before:
        for step in steps:
            write(step) if isinstance(step, dict) else step()
        edit = changes_since_snapshot(before, excludes)
        project = project_before(before, edit, Config(allows_inner=True), [load_profile("qwen3")])
        return verify_since(before, edit, project)


def damaged(result):
    return [damage.path for damage in result.damage]


def test_outside_a_repository_there_is_no_snapshot(here):
    with take_snapshot(here) as before:
        assert before is None


def test_earlier_work_is_not_blamed(repository):
    write({"b.py": BAD})
    git("add", "b.py")
    write({"a.py": BAD, "new.py": LEAK})
    os.remove("sub/c.py")
    result = after(commit, lambda: os.utime("a.py"))
    assert (result.changed, result.damage, result.skipped, result.notes) == (0, (), (), ())


@pytest.mark.parametrize("steps", [[], [commit]])
def test_damage_is_found_in_files_of_every_state(repository, steps):
    more = 'start = line.index("<think>")\n'
    write({"b.py": GOOD + more})
    git("add", "b.py")
    write({"a.py": GOOD + more, "new.py": more})
    less = more.replace("<think>", "")
    result = after({"a.py": GOOD + less, "b.py": GOOD + less, "new.py": less, "sub/c.py": BAD, "z.py": LEAK}, *steps)
    assert damaged(result) == ["a.py", "b.py", "new.py", "sub/c.py", "z.py"]


def test_a_write_that_keeps_the_size_and_the_time_is_seen(repository):
    status = os.stat("a.py")
    times = (status.st_atime_ns, status.st_mtime_ns)
    assert damaged(after({"a.py": GOOD.replace("think", "thank")}, lambda: os.utime("a.py", ns=times))) == ["a.py"]


def test_a_renamed_file_is_followed(repository):
    write({"long.py": "one\ntwo\n" + GOOD})
    assert damaged(after(lambda: os.remove("long.py"), {"moved.py": "one\ntwo\n" + BAD})) == ["moved.py"]


def test_a_changed_branch_is_said(repository):
    result = after(lambda: git("checkout", "-b", "other"), {"a.py": BAD}, commit)
    assert (damaged(result), "from main to other" in result.notes[0]) == (["a.py"], True)


def test_a_repository_with_no_commit(here):
    write({"a.py": GOOD, "b.py": GOOD})
    git("init")
    git("add", "a.py")
    assert damaged(after({"a.py": BAD, "b.py": BAD})) == ["a.py", "b.py"]


def test_a_start_in_a_subfolder_covers_the_repository(repository, monkeypatch):
    monkeypatch.chdir("sub")
    assert damaged(after({"../a.py": BAD, "c.py": BAD})) == ["../a.py", "c.py"]


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_a_file_that_git_overlooks_is_judged_by_its_contents(repository, flag):
    git("update-index", flag, "a.py", "b.py")
    write({"a.py": BAD})
    assert damaged(after({"a.py": BAD + "more\n", "b.py": BAD})) == ["b.py"]


def test_git_is_untouched_and_runs_no_program_of_the_repository(repository):
    write({".gitattributes": "a.py filter=mine\nb.py filter=other\n"})
    os.utime("a.py", (1, 1))
    commit()
    program = f"touch {repository.parent}/ran; cat"
    for key in ("filter.mine.clean", "filter.mine.smudge", "filter.other.process", "core.fsmonitor"):
        git("config", key, program)
    git("config", "filter.mine.required", "true")
    write({".git/hooks/post-index-change": f"#!/bin/sh\n{program}\n"})
    os.chmod(".git/hooks/post-index-change", 0o755)
    os.utime(".git/index", (1, 1))  # git now trusts no file's time, and compares contents
    os.utime("sub/c.py")

    def state():
        paths = Path(".git").rglob("*")
        return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}

    before = state()
    result = after({"a.py": BAD, "sub/c.py": BAD})
    assert (state(), (repository.parent / "ran").exists()) == (before, False)
    assert damaged(result) == ["sub/c.py"]
    assert result.skipped == (Skipped("a.py", "git stores it through a filter, which was not run"),)


def test_only_uncommitted_files_are_copied_and_the_copies_are_removed(repository):
    write({"a.py": BAD, "new.py": GOOD})
    with take_snapshot(repository) as before:
        assert sorted(before.copies) == ["a.py", "new.py"]
    assert not before.copies["a.py"].parent.exists()


def test_ignored_files_are_skipped_and_not_blamed_when_git_starts_to_see_them(repository):
    write({"old.log": LEAK, "edited.log": GOOD, "build/x.py": LEAK, "logs/a.log": ""})
    result = after({".gitignore": "", "edited.log": BAD, "logs/new.py": LEAK})
    assert (damaged(result), result.skipped) == (["logs/new.py"], (Skipped("edited.log", "ignored by git"),))


def test_what_cannot_be_compared_is_said(repository):
    git("init", "inner")
    link = lambda: os.symlink("a.py", "link")  # noqa: E731
    result = after({"a.py": BAD, "b.py": b"\0"}, link, excludes=[Patterns(repository, ["a.py"])])
    assert ([skip.path for skip in result.skipped], result.changed) == (["a.py", "b.py", "link"], 3)
    assert result.notes == ("Submodules and nested repositories were not checked: inner.",)


def test_a_folder_may_become_a_file_and_a_file_a_folder(repository):
    result = after(lambda: shutil.rmtree("sub"), lambda: os.remove("a.py"), {"sub": "x", "a.py/b": "y"})
    assert (result.changed, result.skipped) == (4, ())


def test_a_staged_version_that_git_has_pruned_is_skipped(repository):
    write({"a.py": GOOD + "more\n"})
    git("add", "a.py")
    result = after({"a.py": BAD}, commit, lambda: git("prune"))
    assert result.skipped == (Skipped("a.py", "git no longer has its earlier version"),)


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [
        (snapshot, "MAX_COPIED", 100),
        (snapshot, "MAX_COPIES", 1),
        (snapshot, "MAX_COMPARED", 100),
        (changes, "MAX_FILE", 100),
    ],
)
def test_past_a_limit_the_largest_files_are_skipped(repository, monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    write({"large.py": GOOD * 9, "small.py": GOOD, "unchanged.py": GOOD * 10})
    result = after({"large.py": BAD * 9, "small.py": BAD})
    assert (damaged(result), [skip.path for skip in result.skipped]) == (["small.py"], ["large.py"])


def test_a_config_in_a_subfolder_adds_its_markers_as_it_was_before_the_command(repository):
    own = 'own = "@@STOP@@"\n'
    write({"sub/vocabaudit.toml": 'extra-markers = ["@@STOP@@"]\n', "a.py": own, "sub/c.py": own})
    commit()
    result = after({"sub/vocabaudit.toml": "# none\n", "a.py": 'own = ""\n', "sub/c.py": 'own = ""\n'}, commit)
    assert damaged(result) == ["sub/c.py"]
