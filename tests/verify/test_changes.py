import os

import pytest
from builders import git, write

from vocabaudit.core.findings import Skipped
from vocabaudit.project.patterns import Patterns
from vocabaudit.support.files import MB
from vocabaudit.verify import changes
from vocabaudit.verify.changes import changes_since
from vocabaudit.verify.diff import added_lines, removed_lines


@pytest.fixture
def repository(here):
    write({"a": "one\n", "b": "second\n", "c": "third"})
    git("init")
    git("add", ".")
    git("commit", "-m", "base")
    return here


def test_an_excluded_file_is_listed_and_the_files_after_it_are_read(repository):
    write({"a": "x\n", "b": "y\n", "c": "z"})
    found = changes_since("HEAD", [Patterns(repository, ["a"])])
    assert (found.file_count, found.skipped) == (3, [Skipped("a", "excluded")])
    assert [line.text for line in removed_lines(found.hunks)] == ["second", "third"]


def test_a_file_whose_contents_are_the_same_has_not_changed(repository):
    os.chmod("a", 0o755)
    write({"b": "y\n"})
    found = changes_since("HEAD", [])
    assert (found.file_count, [line.text for line in added_lines(found.hunks)]) == (1, ["y"])


def test_a_deleted_file_has_only_removed_lines(repository):
    os.remove("c")
    found = changes_since("HEAD", [])
    assert ([line.text for line in removed_lines(found.hunks)], added_lines(found.hunks)) == (["third"], [])


def test_a_file_over_the_limit_is_skipped(repository):
    with open("big", "wb") as sparse:
        sparse.truncate(64 * MB + 1)
    assert changes_since("HEAD", []).skipped == [Skipped("big", "over the limit of 64 MB")]


def test_the_limit_holds_for_the_old_and_the_new_version(repository, monkeypatch):
    monkeypatch.setattr(changes, "MAX_FILE", len("third"))
    write({"a": "longer", "b": "short", "c": "equal"})
    assert [skip.path for skip in changes_since("HEAD", []).skipped] == ["a", "b"]


def test_only_a_nul_near_the_start_or_broken_utf_16_makes_a_file_binary(repository):
    write({"early": b"x" * 7999 + b"\0", "late": b"x" * 8000 + b"\0", "odd": "x".encode("utf-16") + b"x"})
    assert [skip.path for skip in changes_since("HEAD", []).skipped] == ["early", "odd"]
