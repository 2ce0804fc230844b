"""Patterns, compared with git's own answers."""

import os
import random
import subprocess
from pathlib import Path

import pytest
from builders import cli_json, git, write

from vocabaudit.project.patterns import Patterns

FOLDERS = ["", "a/", "b/", "a/b/", "a/a/", "a/b/a/", "é/"]
NAMES = ["ab", "ba", "c", "a.md", "B1", "é.md", "a b", "c ", "[a]", "!c", "#c", "*", "-", "]", "\\"]
FILES = [folder + name for folder in FOLDERS for name in NAMES]
COMMON = ["a", "b", "c", "*", "**", "*.md", "a*", "?", "*a*", "é"]
RARE = [
    *r"* ** *** ? ?? a b c é . [ ] - ! # \ \* \! \# \/ \\ [ab] [!a] [^b] [a-c] [c-a] []] [a-] [--b] [/] [é]".split(),
    *r"[[:alpha:]] [[:upper:][:digit:]] [![:punct:]] [[:no:]] [[:a] [\]] [a-\c] [a-b-c] [[:digit:]-b]".split(),
    *[" ", "\\ "],
]


def generated_line(rng):
    while True:
        names = [
            rng.choice(COMMON) if rng.random() < 0.7 else "".join(rng.choices(RARE, k=rng.randint(1, 3)))
            for _ in range(rng.choice([1, 1, 2, 2, 3, 4]))
        ]
        pattern = rng.choice(["", "", "/"]) + "/".join(names) + rng.choice(["", "", "/"])
        # Left out: our own reading of "./", and "a**/b", on which versions of git disagree.
        before_stars, stars, _ = pattern.partition("**")
        is_glued = stars and before_stars[-1:] not in ("", "/") and "*" not in before_stars
        if pattern.strip() and not pattern.removeprefix("!").startswith("./") and not is_glued:
            return rng.choice(["", "", "!"]) + pattern


def ignored_by_git(paths):
    given = b"".join(os.fsencode(path) + b"\0" for path in paths)
    command = ["git", "-c", "core.ignorecase=false", "-c", "core.excludesFile=", "check-ignore", "-z", "--stdin"]
    done = subprocess.run(command, input=given, capture_output=True)
    assert done.returncode in (0, 1), done.stderr
    return set(os.fsdecode(done.stdout).split("\0")[:-1])


def compare_with_git(seed, count):
    """Each list of lines gets a folder of its own, so that one run of git answers for all of them."""
    rng = random.Random(seed)
    git("init")
    cases = {f"{number}/": [generated_line(rng) for _ in range(rng.randint(1, 5))] for number in range(count)}
    paths = [*FILES, *(folder.rstrip("/") for folder in FOLDERS[1:])]
    for case, lines in cases.items():
        write({case + ".gitignore": "\n".join(lines) + "\n"})
        for folder in FOLDERS:
            os.makedirs(case + folder, exist_ok=True)
    ignored = ignored_by_git(case + path for case in cases for path in paths)
    assert 0.1 < len(ignored) / (count * len(paths)) < 0.9
    for case, lines in cases.items():
        patterns = Patterns(Path.cwd() / case, lines)
        ours = {path for path in paths if patterns.match(case + path, path + "/" in FOLDERS)}
        assert ours == {path for path in paths if case + path in ignored}, lines


def test_generated_patterns_cover_what_git_ignores(here):
    compare_with_git(seed=1, count=400)


@pytest.mark.parametrize(
    "lines",
    [["a/**", "!a/c"], ["a/**", "!*.md"], ["a/**/"], ["a/", "!a/c"], ["*", "!*/", "!*.md"], ["/*", "!/a", "a/b"]],
)
def test_walked_and_named_files_are_left_out_as_by_git(here, monkeypatch, lines):
    files = [folder + name for folder in FOLDERS for name in ("c", "a.md")]
    git("init")
    write(dict.fromkeys(files, "<think>") | {".git/info/exclude": "\n".join(lines)})
    kept = set(files) - ignored_by_git(files)
    write({".git/info/exclude": "", "vocabaudit.toml": f"models = ['qwen3']\nexclude = {lines}"})
    for named in ([], files, ["a", "b", "é", "c", "a.md"]):
        assert {file["path"] for file in cli_json("scan", *named)["files"]} == kept
    monkeypatch.chdir("a/b")
    assert {os.path.normpath("a/b/" + file["path"]) for file in cli_json("scan", "../..")["files"]} == kept


def test_a_leading_dot_stands_for_the_root():
    patterns = Patterns(Path.cwd(), ["./a/*", "!./a/keep"])
    assert [patterns.match(path) for path in ("a/x", "a/keep", "b/a/x", "../a/x")] == [True, False, False, False]


def test_two_stars_after_a_letter_are_one_star():
    patterns = Patterns(Path.cwd(), ["a**/b"])
    assert [patterns.match(path) for path in ("ax/b", "ab", "a/x/b")] == [True, False, False]


@pytest.mark.parametrize(
    ("line", "stem"),
    [("*a" * 60 + "*b", "a" * 250), ("**/*a*/" * 40 + "b", "aaa/" * 100), ("*a*a/" * 40 + "b", "aaaaaa/" * 40)],
    ids=["stars", "folders", "stars in each folder"],
)
def test_many_stars_do_not_take_for_ever(line, stem):
    patterns = Patterns(Path.cwd(), [line])
    assert (patterns.match(stem + "b"), patterns.match(stem + "c")) == (True, False)
