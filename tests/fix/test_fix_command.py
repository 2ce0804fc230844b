import json
import os
import stat
from pathlib import Path

import pytest
from builders import cli, cli_json, git, refusal, write

pytestmark = pytest.mark.usefixtures("here")

SOURCE = 'END = "</think>"\n'
FIXED = 'END = "\\x3c/think>"\n'


def fix(*arguments):
    return cli("fix", "-m", "qwen3", *arguments)


def reasons(*arguments):
    """Fixes, and gives the reasons for what stays in each file."""
    report = cli_json("fix", "-m", "qwen3", *arguments)
    return {file["path"]: [left["reason"] for left in file["left"]] for file in report["files"]}


def read(name):
    return Path(name).read_bytes().decode()


def test_check_and_diff_write_nothing_and_a_second_run_changes_nothing():
    write({"a.py": SOURCE})
    assert (fix("--check").exit_code, fix("--diff").exit_code, fix("--diff", "--check").exit_code) == (1, 0, 1)
    assert read("a.py") == SOURCE
    first = fix()
    assert (first.exit_code, read("a.py")) == (0, FIXED)
    assert "the shield is better" in first.stdout
    inode = os.stat("a.py").st_ino
    assert (fix().exit_code, fix("--check").exit_code, os.stat("a.py").st_ino) == (0, 0, inode)


def test_bad_input_is_refused():
    write({"a.py": SOURCE})
    assert "Name a model" in refusal(cli("fix"))
    assert "stdin" in refusal(fix("-"))
    assert "no file or folder" in refusal(fix("missing"))
    assert "overwrite" in refusal(fix("-o", "a.py"))
    assert read("a.py") == SOURCE


def test_what_is_left_alone_is_listed_with_its_reason():
    config = 'models = ["qwen3"]\nexclude = ["vendor/"]\n[[accept]]\npath = "kept.py"\nreason = "a parser"\n'
    left = {
        "kept.py": (SOURCE, "accepts"),
        "m/tokenizer_config.json": ('{"eos_token": "</think>"}', "data file"),
        "m/other.json": ('{"pre_tokenizer": null, "a": "</think>"}', "data file"),
        "m/chat.jinja": ("</think>", "data file"),
        "book.ipynb": ('{"cells": ["</think>"]}', "no cure"),
        "run.sh": ("echo '</think>'", "language"),
        "broken.py": (SOURCE + "def (:\n", "does not parse"),
        "old.py": (SOURCE + "print 'a'\n", "does not parse"),
        "code.cpp": ("list<think> a;\n", "code"),
        "data.csv": ("a,</think>\n", "language"),
    }
    programs = ["m/tokenizer_config.py", "m/tokenizer.model.v3.py", ".claude/rules/a.py"]
    write({name: text for name, (text, _) in left.items()})
    write({"vocabaudit.toml": config, "vendor/a.py": SOURCE, "skip.py": SOURCE, **dict.fromkeys(programs, SOURCE)})
    found = reasons("--unsafe", "--exclude", "skip.py")
    for name, (text, reason) in left.items():
        assert read(name) == text
        assert reason in found[name][0]
    assert read("vendor/a.py") == read("skip.py") == SOURCE
    assert [read(name) for name in programs] == [FIXED] * 3


def test_a_literal_with_no_fix_does_not_stop_the_others():
    tagged = "tag`</think>`;\n"
    write({"a.js": tagged + 'a = "<think>"; // </think>\n'})
    assert len(reasons()["a.js"]) == 2
    assert read("a.js").startswith(tagged)
    assert "<think>" not in read("a.js")
    assert read("a.js").endswith("// </think>\n")


def test_unsafe_rewrites_comments_and_prose_but_nothing_that_a_tool_reads():
    kept = {
        "b.py": "a = 1  # type: Literal['</think>']\n",
        "b.go": "package a\n\n//go:generate echo </think>\n\nfunc Example() {\n\t// Output:\n\t// </think>\n}\n",
        "c.go": 'package a\n\n// char *a = "</think>";\nimport "C"\n',
        "b.rs": '/// ```\n/// let a = "</think>";\n/// ```\nfn a() {}\n',
        "B.java": 'class B { // \\u000a String a = "</think>";\n}\n',
        "b.md": "---\nstop: </think>\n---\n```\n</think>\n```\n",
    }
    write({"a.py": "# ends at </think>\n", "a.md": "```\n```\nIt ends at </think>.\n", **kept})
    assert "--unsafe" in reasons()["a.py"][0]
    found = reasons("--unsafe")
    assert read("a.py") == "# ends at \\u003c/think>\n"
    assert read("a.md") == "```\n```\nIt ends at \\u003c/think>.\n"
    for name, text in kept.items():
        assert read(name) == text
        assert found[name]


ENCODED = {
    "crlf.py": lambda text: ("\n" + text).replace("\n", "\r\n").encode(),
    "bom.py": lambda text: text.encode("utf-8-sig"),
    "little.py": lambda text: b"\xff\xfe" + text.encode("utf-16-le"),
    "big.py": lambda text: b"\xfe\xff" + text.encode("utf-16-be"),
    "latin.py": lambda text: b"# coding: latin-1\nA = 'caf\xe9'; " + text.encode(),
    "no end.py": lambda text: text.rstrip().encode(),
    'é"\t.py': lambda text: ("# 😀\f\n" + text + "\n" * 9 + text + text).encode(),
}


def test_every_other_byte_and_the_mode_are_kept():
    write({name: encode(SOURCE) for name, encode in ENCODED.items()})
    os.chmod("bom.py", 0o751)
    assert fix().exit_code == 0
    for name, encode in ENCODED.items():
        assert Path(name).read_bytes() == encode(FIXED), name
    assert stat.S_IMODE(os.stat("bom.py").st_mode) == 0o751


def test_the_raw_diff_is_a_patch_that_git_applies(tmp_path):
    write({name: encode(SOURCE) for name, encode in ENCODED.items()})
    git("init")
    (tmp_path / "patch").write_bytes(fix("--diff", "--raw").stdout_bytes)
    git("apply", tmp_path / "patch")
    for name, encode in ENCODED.items():
        assert Path(name).read_bytes() == encode(FIXED), name


def test_output_is_harmless_and_a_diff_still_shows_the_change():
    write({"<think>.json": '["</think>"]\n', "a.py": SOURCE + "# \x1b[2J <think>\n"})
    diff = fix("--diff")
    assert '-["{U+003C}/think>"]\n+["\\u003c/think>"]\n' in diff.stdout
    for result in diff, fix("--check"), fix("--check", "--format", "json"):
        assert b"\x1b" not in result.output_bytes
        assert not cli_json("scan", "-", "-m", "qwen3", input=result.output_bytes)["files"]


def test_links_stay_links():
    write({"a.py": SOURCE, "hard.py": SOURCE, "vendor/b.py": SOURCE})
    os.symlink("a.py", "0.py")
    os.symlink("vendor/b.py", "b.py")
    os.link("hard.py", "twin.py")
    found = reasons("--exclude", "vendor/")
    assert (read("a.py"), read("b.py"), read("hard.py")) == (FIXED, SOURCE, SOURCE)
    assert "symlink" in found["b.py"][0]
    assert "hard links" in found["hard.py"][0]
    fix("b.py")
    assert read("vendor/b.py") == FIXED
    assert os.path.islink("0.py")
    assert os.path.islink("b.py")
    assert os.path.samefile("hard.py", "twin.py")


def test_a_file_that_changed_since_it_was_read_is_not_overwritten(monkeypatch):
    write({"a.py": SOURCE, "b.py": SOURCE})
    # Someone edits the second file while the first goes to the disk.
    monkeypatch.setattr(os, "fsync", lambda file: write({"b.py": SOURCE + "B = 1\n"}))
    result = fix()
    assert result.exit_code == 2
    assert "changed since it was read" in result.stderr
    assert (read("a.py"), read("b.py")) == (FIXED, SOURCE + "B = 1\n")
    assert sorted(os.listdir()) == ["a.py", "b.py"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_is_kept():
    write({"a.py": SOURCE})
    os.chown("a.py", 1234, 4321)
    fix()
    assert (read("a.py"), os.stat("a.py").st_uid, os.stat("a.py").st_gid) == (FIXED, 1234, 4321)


def test_the_fixes_in_sarif_give_the_file_that_fix_writes():
    source = 'A = "😀<think> </think>"  # <think>\nB = r"</think>"\n'
    write({"a.py": source})
    results = json.loads(cli("scan", "-m", "qwen3", "--format", "sarif").stdout)["runs"][0]["results"]
    assert ["fixes" in result for result in results] == [True, True, False, True]
    lines = source.split("\n")
    for result in reversed(results):
        for change in result.get("fixes", []):
            for replacement in reversed(change["artifactChanges"][0]["replacements"]):
                region = replacement["deletedRegion"]
                line = lines[region["startLine"] - 1]
                before, after = line[: region["startColumn"] - 1], line[region["endColumn"] - 1 :]
                lines[region["startLine"] - 1] = before + replacement["insertedContent"]["text"] + after
    fix()
    assert "\n".join(lines) == read("a.py") != source
