"""Configs in subfolders add models and markers, and weaken nothing."""

import json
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


def test_a_config_counts_if_a_file_below_it_is_read_even_if_it_is_not_read_itself(project):
    write({".gitignore": "/a/vocabaudit.toml", "a/deep/er/z.py": BOTH})
    assert found("--exclude", "x.py", name="z.py") == [QWEN, GPT_OSS]
    assert cli_json("scan", "--exclude", "*.py")["models"] == ["qwen3"]


def test_a_config_holds_in_a_repository_far_below_it(here):
    inner = {"a/deep/er/vocabaudit.toml": 'models = ["gpt-oss"]', "a/deep/er/x.py": "'</think>'"}
    write(inner | {"a/vocabaudit.toml": 'models = ["qwen3"]'})
    git("init", "a/deep/er")
    assert cli("scan").exit_code == 1  # only the outer config makes the survey fail


def test_the_baseline_follows_a_file_out_of_a_folder_that_is_not_scanned(project):
    write({"a/x.py": "'<|channel|>'", "c/vocabaudit.toml": 'models = ["gpt-oss"]'})
    cli("scan", "--baseline", "known.json", "--update-baseline")
    os.rename("a/x.py", "c/x.py")
    assert cli("scan", "c").exit_code == 1
    assert cli("scan", "c", "--baseline", "known.json").exit_code == 0


@pytest.mark.parametrize("folder", [".", "a"])
def test_a_built_in_name_wins_over_a_file_beside_the_config(project, folder):
    saved = json.loads(cli("audit", "qwen3", "--format", "json").stdout) | {"name": "mine"}
    write({f"{folder}/gemma4": json.dumps(saved), f"{folder}/vocabaudit.toml": 'models = ["gemma4"]'})
    result = cli("scan", "a/x.py", "--format", "json")
    assert "gemma4" in json.loads(result.stdout)["models"]
    assert "./gemma4" in result.stderr
    write({f"{folder}/vocabaudit.toml": 'models = ["./gemma4"]'})
    assert "mine" in cli_json("scan", "a/x.py")["models"]


@pytest.mark.parametrize(("model", "name"), [("GPT-OSS", "gpt-oss"), ("gpt-oss:20b", "gpt-oss")])
def test_a_model_may_have_any_case_or_a_name_of_ollama(project, model, name):
    write({"a/vocabaudit.toml": f'models = ["{model}"]'})
    assert [one.partition(":")[0] for one in cli_json("scan")["models"]] == ["qwen3", name]


@pytest.mark.parametrize(
    ("model", "cause"),
    [("nothing", "no built-in model and no path"), ("store/blobs/b", "in a model store"), ("m", "link to a folder")],
)
def test_a_model_that_cannot_be_used_does_not_cost_the_others(project, model, cause):
    write({"a/vocabaudit.toml": f'models = ["{model}", "gpt-oss"]', "a/m/c.txt": ""})
    write({"a/store/blobs/b": "", "a/store/manifests/c": ""})
    os.symlink("../../b", "a/m/link")
    report = cli_json("scan")
    assert report["models"] == ["qwen3", "gpt-oss"]
    assert any("NOT checked" in note and cause in note for note in report["notes"])


def test_fix_and_protect_need_a_model(here):
    write({"x.py": BOTH})
    assert "Name a model" in refusal(cli("fix"))
    assert "Name a model" in refusal(cli("protect", "--agent", "aider"))
