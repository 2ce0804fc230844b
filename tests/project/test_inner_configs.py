"""Configs in subfolders add models and markers, and weaken nothing."""

import os
from pathlib import Path

import pytest
from builders import cli, cli_json, git, refusal, serving, write

BOTH = "a = '</think>'\nb = '<|channel|>'\n"
QWEN, GPT_OSS = ("</think>", "qwen3"), ("<|channel|>", "gpt-oss")


@pytest.fixture
def project(here):
    git("init")
    configs = {"vocabaudit.toml": 'models = ["qwen3"]', "a/vocabaudit.toml": 'models = ["gpt-oss"]'}
    write(configs | {"a/x.py": BOTH, "b/y.py": BOTH})
    return here


def found(*arguments, name="x.py", **options):
    files = [file for file in cli_json("scan", *arguments, **options)["files"] if file["path"].endswith(name)]
    return [(one["marker"], *one["models"]) for file in files for one in file["findings"]]


@pytest.mark.parametrize(
    ("start", "paths"),
    [(".", ""), (".", "a"), (".", "a/x.py"), (".", "a/x.py b/y.py"), ("a", ""), ("a", ".."), ("b", "../a/x.py")],
)
def test_a_file_has_the_same_models_however_it_is_named(project, monkeypatch, start, paths):
    monkeypatch.chdir(start)
    assert found(*paths.split()) == [QWEN, GPT_OSS]


def test_the_models_hold_only_below_the_config(project):
    write({"a/in/pyproject.toml": '[tool.vocabaudit]\nextra-markers = ["@@@"]', "a/in/z.py": BOTH + "'@@@'"})
    assert found(name="y.py") == [QWEN]
    assert found(name="z.py") == [QWEN, GPT_OSS, ("@@@", "qwen3", "gpt-oss")]
    assert found("-", "--stdin-filename", "a/new/x.py", input=BOTH) == [QWEN, GPT_OSS]
    assert cli("scan", "a/in/pyproject.toml").exit_code == 0


def test_flags_keep_their_meaning(project):
    assert found("-m", "qwen3") == found("--config", "vocabaudit.toml") == [QWEN]
    assert found("--config", "a/vocabaudit.toml") == [GPT_OSS]
    assert found("a", "--no-config", "-m", "qwen3") == [QWEN]


@pytest.mark.parametrize("is_repository", [False, True])
@pytest.mark.parametrize(
    "setting",
    [
        'exclude = ["*"]',
        'fail-on = "never"',
        'accept = [{path = "*", reason = "ours"}]',
        'extra-markers = [{text = "\\u0040@@", severity = "medium"}, {text = "x\\u0040@@", severity = "medium"}]',
    ],
)
def test_a_vendored_project_cannot_pass_itself(project, setting, is_repository):
    top = 'models = ["qwen3"]\nextra-markers = ["@@@"]'
    write({"vocabaudit.toml": top, "v/vocabaudit.toml": setting, "v/z.py": "'x@@@'"})
    if is_repository:
        git("init", "v")
    for paths in (["v"], ["v/z.py"], ["--exclude", "/[ab]"]):
        assert cli("scan", *paths).exit_code == 1


def test_without_models_above_it_the_file_still_fails(project):
    write({"vocabaudit.toml": ""})
    assert (cli("scan").exit_code, cli("scan", "a/x.py").exit_code, cli("scan", "b").exit_code) == (1, 1, 0)
    assert found("a") == [GPT_OSS]


def test_a_broken_config_is_said(project):
    write({"a/vocabaudit.toml": "models = ["})
    assert found() == [QWEN]
    assert any("a/vocabaudit.toml was NOT used" in note for note in cli_json("scan")["notes"])
    assert "not valid TOML" in refusal(cli("scan", "a/x.py"))


def test_it_leads_to_no_server_and_no_outside_file(project, tmp_path_factory):
    saved = cli("audit", "gemma4", "--format", "json").stdout
    outside = write({"p.json": saved}, tmp_path_factory.mktemp("outside")) / "p.json"
    os.symlink(outside, "a/link.json")
    os.mkdir("a/model")
    os.symlink(outside, "a/model/tokenizer.json")
    requests = []
    with serving(lambda request: requests.append(request) or (200, {})) as url:
        models = [url, str(outside), os.path.relpath(outside, "a"), "link.json", "model", "gpt-oss"]
        write({"a/vocabaudit.toml": f"models = {models}"})
        report = cli_json("scan")
    assert (requests, report["models"]) == ([], ["qwen3", "gpt-oss"])
    assert sum("leads out of the project" in note for note in report["notes"]) == 4
    write({"p.json": saved, "a/vocabaudit.toml": 'models = ["../p.json"]'})
    assert cli_json("scan")["models"] == ["qwen3", "gemma4"]


def test_fix_sees_the_same_models(project):
    assert cli("fix").exit_code == 0
    assert "<|channel|>" not in Path("a/x.py").read_text()
    assert "<|channel|>" in Path("b/y.py").read_text()
    assert cli("scan").exit_code == 0


def test_protect_sees_the_same_models(project):
    write({"a/x.py": "'<|channel|>'", "b/y.py": "'<|channel|>'"})
    assert cli("protect", "--agent", "aider").exit_code == 0
    rules = Path(".aiderignore").read_text()
    assert ("a/x.py" in rules, "b/y.py" in rules) == (True, False)
    write({"a/vocabaudit.toml": "models = ["})
    cli("protect", "--agent", "aider")
    assert Path(".aiderignore").read_text() == rules


def test_a_broken_config_costs_no_baseline_entry(project):
    write({"b/vocabaudit.toml": 'models = ["gpt-oss"]'})
    update = "scan", "--baseline", "known.json", "--update-baseline", "--exclude", "known.json"
    cli(*update)
    before = Path("known.json").read_text()
    write({"a/vocabaudit.toml": "models = ["})
    cli(*update)
    assert Path("known.json").read_text() == before


@pytest.mark.parametrize("start", [".", "a", "b"])
def test_verify_sees_the_same_models(project, monkeypatch, start):
    git("add", ".")
    git("commit", "-m", "first")
    write({"a/x.py": "a = ''\nb = ''\n", "b/y.py": "a = ''\nb = ''\n"})
    monkeypatch.chdir(start)
    damage = {(os.path.basename(one["path"]), one["line"]) for one in cli_json("verify")["damage"]}
    assert damage == {("x.py", 1), ("x.py", 2), ("y.py", 1)}
