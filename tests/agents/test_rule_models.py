"""A rule stays until the model for which it was written finds the file safe."""

import json
import os
from pathlib import Path

import pytest
from builders import cli, cli_json, git, refusal, serving, tokenizer_json, write

from vocabaudit.agents import PROTECTABLE

RECORD = ".vocabaudit-protect.json"
QWEN, LLAMA, MILD = "'</think>'", "'<|eot_id|>'", "'<|fim_prefix|>'"
EVERY_AGENT = [f"--agent={name}" for name in PROTECTABLE]
RELEASED = json.loads((Path(__file__).parents[1] / "release/samples/c52f51e/protect-among-settings.json").read_text())


def protect(model, *options):
    return cli_json("protect", "-m", model, *(options or ["--agent=aider"]))


def denied(model, *options):
    return protect(model, *options)["denied"]


def texts():
    return {str(path): path.read_text() for path in Path().rglob("*") if path.is_file()}


def with_entries(*entries):
    write({RECORD: {"schema_version": 1, "rules": [], "denied": [{"agent": "aider", **one} for one in entries]}})


@pytest.mark.parametrize("agent", PROTECTABLE)
def test_another_model_keeps_the_rules_and_says_so(here, agent):
    option = f"--agent={agent}"
    write({"q.py": QWEN, "l.py": LLAMA, "<think>?\\x*": QWEN})
    protect("qwen3", option)
    second = protect("llama3", option)
    assert second["denied"] == ["<think>?\\x*", "l.py", "q.py"]
    assert any("written for qwen3 stay (2," in note for note in second["notes"])
    assert [name for name, text in texts().items() if "<think>" in text] == []
    for model in ("qwen3", "llama3"):
        assert cli("protect", "-m", model, option, "--check").exit_code == 0
    write({"q.py": MILD})
    os.remove("<think>?\\x*")
    assert cli("protect", "-m", "llama3", option, "--check").exit_code == 1
    assert denied("llama3", option) == ["l.py"]


def test_a_rule_for_two_models_needs_both_to_find_the_file_safe(here):
    write({"a.py": QWEN + LLAMA})
    protect("qwen3")
    protect("llama3")
    write({"a.py": QWEN})
    assert denied("llama3") == ["a.py"]
    write({"a.py": "'<|im_end|>'"})
    assert denied("llama3") == ["a.py"]
    write({"a.py": ""})
    assert denied("llama3") == []


def test_each_agent_has_its_own_models(here):
    write({"q.py": QWEN, "l.py": LLAMA})
    protect("qwen3", "--agent=cursor")
    protect("llama3", "--agent=aider", "--agent=cursor")
    assert ("q.py" in texts()[".cursorignore"], "q.py" in texts()[".aiderignore"]) == (True, False)
    cli("protect", "--remove", "--agent=cursor")
    assert (denied("llama3", "--agent=cursor"), denied("qwen3")) == (["l.py"], ["l.py", "q.py"])


def test_a_file_that_was_not_read_keeps_its_model(here):
    write({"q.py": QWEN, "other.py": ""})
    protect("qwen3")
    write({"vocabaudit.toml": 'exclude = ["q.py"]'})
    assert denied("llama3") == ["q.py"]
    write({"vocabaudit.toml": ""})
    assert "written for qwen3" in str(protect("llama3")["notes"])


def test_rules_stay_when_the_folder_becomes_a_repository(here):
    write({"q.py": QWEN})
    protect("qwen3", "--agent=opencode")
    git("init")
    protect("llama3", "--agent=opencode")
    assert json.loads(Path("opencode.json").read_text())["permission"]["read"] == {"q.py": "deny"}


def test_a_model_that_is_a_file_must_be_named_again_and_a_namesake_does_not_count(here, tmp_path):
    write({"one/qwen3/tokenizer.json": tokenizer_json(["<|own_end|>"], special=True)}, tmp_path)
    write({"two/qwen3/tokenizer.json": tokenizer_json(["<|other_end|>"], special=True)}, tmp_path)
    write({"one/qwen3/tokenizer_config.json": {"eos_token": "<|own_end|>"}}, tmp_path)
    own, namesake = (str(tmp_path / folder / "qwen3") for folder in ("one", "two"))
    write({"a.py": "'<|own_end|>'"})
    assert denied(own) == ["a.py"]
    assert (str(tmp_path) in texts()[RECORD], "own_end" in texts()[RECORD]) == (False, False)
    assert (denied(namesake), denied("qwen3")) == (["a.py"], ["a.py"])
    write({"a.py": ""})
    assert (denied("qwen3"), denied(own)) == (["a.py"], [])


def test_a_record_loads_no_model_but_a_built_in_one(here):
    requests = []
    write({"a.py": "", "model/tokenizer.json": "damaged"})
    with serving(lambda http: requests.append(http) or (404, {})) as url:
        with_entries(*({"path": "a.py", "model": name} for name in (url, "./model", "../qwen3")))
        assert (denied("qwen3"), requests) == (["a.py"], [])
    os.remove("a.py")
    assert denied("qwen3") == []


@pytest.mark.parametrize("entry", [{"path": "../a.py"}, {"path": "/a.py"}, {"model": 1}, {"markers": [[]]}])
def test_a_damaged_entry_is_refused(here, entry):
    with_entries({"path": "a.py", "model": "qwen3"} | entry)
    assert "is damaged" in refusal(cli("protect", "-m", "qwen3", "--agent=aider"))


def test_a_wildcard_gives_a_neighbour_no_rule(here):
    write({"q?.py": QWEN, "qa.py": LLAMA})
    assert denied("qwen3", *EVERY_AGENT) == denied("qwen3", *EVERY_AGENT) == ["q?.py"]


def test_a_name_that_qwen_code_cannot_be_denied_is_said(here):
    write({"a\\": QWEN})
    assert "Qwen Code can still read" in str(protect("qwen3", "--agent=qwen")["notes"])


def test_released_rules_stay_until_no_built_in_marker_is_left(here):
    write(RELEASED["after"])
    report = protect("llama3", *EVERY_AGENT)
    assert (report["denied"], "record no model" in str(report["notes"])) == (["a.py", "b\\s.py", "q?.py"], True)
    assert '"Read(/q?.py)"' in texts()[".claude/settings.json"]
    protect("qwen3", *EVERY_AGENT)
    write({"a.py": MILD, "q?.py": ""})
    os.remove("b\\s.py")
    assert denied("qwen3", *EVERY_AGENT) == ["a.py"]


@pytest.mark.parametrize("is_updated", [False, True])
def test_released_rules_are_removed_to_the_byte(here, is_updated):
    write(RELEASED["after"])
    if is_updated:
        protect("llama3", *EVERY_AGENT)
    cli("protect", "--remove", *EVERY_AGENT)
    assert texts() == RELEASED["before"]
