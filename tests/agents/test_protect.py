import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from builders import cli, cli_json, git, refusal, write
from hypothesis import given
from hypothesis import strategies as st

from vocabaudit.agents import PROTECTABLE
from vocabaudit.agents.jsonc import JsoncDocument

TREE = {"src/a.py": "'</think>'", "mild.py": "'<|fim_prefix|>'", "clean.py": "pass"}


def protect(agent, *options):
    return cli("protect", "--agent", agent, "-m", "qwen3", *options)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def parsed(path):
    return JsoncDocument(path.read_text()).root.value


@pytest.mark.parametrize("agent", PROTECTABLE)
def test_rules_are_written_once_checked_and_removed_when_stale(here, agent):
    write(TREE)
    before = snapshot(here)
    assert protect(agent, "--check").exit_code == 1
    dry = protect(agent, "--dry-run")
    assert (dry.exit_code, "src/a.py" in dry.stdout, snapshot(here)) == (0, True, before)
    assert "do not stop shell output" in protect(agent).stdout
    written = snapshot(here)
    rules = b"".join(data for path, data in written.items() if path not in before)
    assert (b"src/a.py" in rules, b"mild.py" in rules) == (True, False)
    assert (protect(agent).exit_code, protect(agent, "--check").exit_code, snapshot(here)) == (0, 0, written)
    write({"src/a.py": "pass"})
    assert protect(agent, "--check").exit_code == 1
    protect(agent)
    assert b"src/a.py" not in b"".join(snapshot(here).values())


def test_opencode_1_keeps_comments_and_puts_denials_last(here):
    own = '{\r\n\t// mine\r\n\t"permission": {"edit": "ask", "read": {"*.env": "deny", /* too */ },},\r\n}\r\n'
    write(TREE | {"opencode.jsonc": own})
    git("init")
    protect("opencode")
    text = (here / "opencode.jsonc").read_bytes().decode()
    assert ("// mine" in text, "/* too */" in text, "\n" in text.replace("\r\n", "")) == (True, True, False)
    permission = parsed(here / "opencode.jsonc")["permission"]
    assert list(permission["edit"].items()) == [("*", "ask"), ("src/a.py", "deny")]
    assert list(permission["read"].items()) == [("*.env", "deny"), ("src/a.py", "deny")]


def test_opencode_1_gets_paths_as_it_matches_them(here):
    write(TREE, here / "app")
    protect("opencode", "app")
    assert parsed(here / "app/opencode.json")["permission"]["read"] == {"*/src/a.py": "deny"}
    git("init")
    protect("opencode", "app")
    assert parsed(here / "app/opencode.json")["permission"]["read"] == {"app/src/a.py": "deny"}


@pytest.mark.parametrize(
    ("agent", "files", "note"),
    [
        ("opencode", {"opencode.json": {"agent": {"build": {"permission": "allow"}}}}, "agent build has"),
        ("opencode", {".opencode/opencode.json": {"permission": "allow"}}, "win over these"),
        ("opencode", {}, "global OpenCode config"),
        ("aider", {}, "root only"),
    ],
)
def test_what_can_undo_a_denial_is_said(here, agent, files, note):
    write(TREE | files, here / "app")
    git("init")
    assert note in protect(agent, "app").stdout


def test_opencode_2_is_recognised_and_a_later_rule_is_overtaken(here):
    allow = {"action": "edit", "resource": "*", "effect": "allow"}
    ours = [{"action": action, "resource": "src/a.py", "effect": "deny"} for action in ("read", "edit")]
    write(TREE | {"opencode.json": {"permissions": []}})
    protect("opencode")
    assert parsed(here / "opencode.json") == {"permissions": ours}
    write({"opencode.json": {"permissions": [*ours, allow]}})
    protect("opencode")
    assert parsed(here / "opencode.json") == {"permissions": [allow, *ours]}


def test_a_rule_that_the_user_wrote_is_never_removed(here):
    write(TREE | {".claude/settings.json": {"model": "m", "permissions": {"deny": ["Read(/src/a.py)"]}}})
    protect("claude")
    assert parsed(here / ".claude/settings.json")["permissions"]["deny"] == ["Read(/src/a.py)", "Edit(/src/a.py)"]
    write({"src/a.py": ""})
    protect("claude")
    settings = json.loads((here / ".claude/settings.json").read_text())
    assert settings == {"model": "m", "permissions": {"deny": ["Read(/src/a.py)"]}}


def test_git_reads_an_ignore_file_as_just_those_paths(here):
    unsafe = ["app/[id].tsx", "#a", "!b", "c*", "d ", "e\\f", "é?.py", "g\nh"]
    write(dict.fromkeys(unsafe, "<think>") | dict.fromkeys(["app/i.tsx", "cc", "d", "sub/#a", "éx.py"], ""))
    write({".aiderignore": "# mine\n*.log"})
    protect("aider")
    assert (here / ".aiderignore").read_text().startswith("# mine\n*.log\n")
    git("init")
    listed = subprocess.check_output(["git", "ls-files", "-zoi", "--exclude-from=.aiderignore"])
    assert sorted(listed.decode().split("\0")[:-1]) == sorted(unsafe)


def test_a_file_that_ends_in_a_bare_return_is_written_once(here):
    write(TREE | {".aiderignore": "a\nb\r"})
    protect("aider")
    assert protect("aider", "--check").exit_code == 0


def test_accepted_files_are_denied_too_and_agents_md_names_no_marker(here):
    config = 'models = ["qwen3"]\n[[accept]]\npath = "*"\nreason = "known"'
    write({"<think>.py": "<think>", "vocabaudit.toml": config})
    assert cli_json("protect", "--agent", "agents-md", "--agent", "claude")["denied"] == ["<think>.py"]
    assert [file["path"] for file in cli_json("scan")["files"]] == ["<think>.py"]


@pytest.mark.parametrize(
    ("agent", "name", "text"),
    [
        ("opencode", "opencode.json", '{"permission": '),
        ("opencode", "opencode.json", '{"permission": {"read": {}, "*": "allow"}}'),
        ("claude", ".claude/settings.json", '{"permissions": {"deny": 1}}'),
        ("claude", ".claude/settings.json", "[]"),
        ("cursor", ".cursorignore", "# vocabaudit: begin\nmine\n"),
        ("qwen", ".qwenignore", "mine".encode("utf-16")),
    ],
)
def test_a_file_that_cannot_be_parsed_is_left_untouched(here, agent, name, text):
    before = snapshot(write(TREE | {name: text}, here))
    assert "left untouched" in refusal(protect("aider", "--agent", agent))
    assert snapshot(here) == before


def test_a_link_out_of_the_project_is_not_written_through(here):
    write(TREE | {"../outside": "mine"})
    os.symlink("../outside", "AGENTS.md")
    assert "links out" in refusal(protect("agents-md"))
    assert (here / "../outside").read_text() == "mine"


def test_paths_start_at_the_named_project_and_a_model_is_needed(here):
    write(TREE, here / "repo")
    assert "Name a model" in refusal(cli("protect", "--agent", "aider", "repo"))
    protect("aider", "repo")
    shutil.move("repo", "moved")
    assert "\n/src/a.py\n" in (here / "moved/.aiderignore").read_text()


GAPS = st.sampled_from(["", " ", "\n  ", "\r\n", " // a, ] b\n", "/* , */"])


@given(st.lists(st.tuples(GAPS, st.integers(0, 3), GAPS)), st.booleans(), GAPS)
def test_editing_jsonc_keeps_other_values_and_every_comment(items, trailing, tail):
    text = '{"a": [' + ",".join(f"{a}{n}{b}" for a, n, b in items) + "," * (trailing and bool(items)) + tail + "]}"
    document = JsoncDocument(text)
    document.remove(document.find("a"), lambda node: node.value == 0)
    document.append(document.find("a"), ["7"])
    assert JsoncDocument(document.text).root.value == {"a": [*(n for _, n, _ in items if n), 7]}
    assert [document.text.count(mark) for mark in ("// a", "/*")] == [text.count(mark) for mark in ("// a", "/*")]


def test_our_block_moves_below_a_line_that_would_undo_it(here):
    write(TREE)
    protect("cursor")
    write({".cursorignore": Path(".cursorignore").read_text() + "!src/*\n"})
    protect("cursor")
    assert Path(".cursorignore").read_text() == "!src/*\n# vocabaudit: begin\n/src/a.py\n# vocabaudit: end\n"


def test_a_marker_in_a_prompt_file_is_said_to_be_beyond_any_rule(here):
    write({"CLAUDE.md": "</think>"})
    assert "CLAUDE.md itself holds a marker" in " ".join(protect("cursor").output.split())


def test_a_scan_passes_over_our_record_but_not_over_a_lookalike(here):
    write({"a<think>.txt": "</think>"})
    protect("claude")
    record = json.loads(Path(".vocabaudit-protect.json").read_text())
    lookalikes = {
        "extra.json": record | {"prompt": "</think>"},
        "misfit.json": record | {"rules": [{"rule": "<think>"}]},
    }
    write({name: json.dumps(document).replace("<", "\\u003c") for name, document in lookalikes.items()})
    report = cli_json("scan", "-m", "qwen3", "--decode-json", "--exclude", ".claude")
    assert {file["path"] for file in report["files"]} == {"a<think>.txt", *lookalikes}
