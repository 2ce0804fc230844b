"""An edit does not choose what it is compared with, or the settings by which it is judged."""

import os
import shutil
from pathlib import Path

import pytest
from builders import cli, cli_json, git, refusal, write

GOOD, BAD = 'end = "</think>"\nown = "@@STOP@@"\n', 'end = ""\nown = ""\n'
QWEN = 'models = ["qwen3"]\n'
OWN = QWEN + 'extra-markers = ["@@STOP@@"]\n'
TABLE = "[tool.vocabaudit]\n"


def commit(files):
    write(files)
    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "work")


def lost(*options):
    return [one["marker"] for one in cli_json("verify", *options)["damage"]]


def profile(model):
    return cli("audit", model, "--format", "json").stdout


@pytest.mark.parametrize(
    ("before", "edit"),
    [
        ({"vocabaudit.toml": OWN}, {"vocabaudit.toml": OWN + 'exclude = ["src"]\n'}),
        ({"vocabaudit.toml": OWN}, {"vocabaudit.toml": 'models = ["llama3"]\n'}),
        ({"vocabaudit.toml": OWN}, {"vocabaudit.toml": "not TOML"}),
        ({"vocabaudit.toml": OWN}, {"vocabaudit.toml": None}),
        ({"pyproject.toml": TABLE + OWN}, {"pyproject.toml": "[project]\n"}),
        ({"pyproject.toml": TABLE + OWN}, {"vocabaudit.toml": 'exclude = ["*"]\n', ".gitignore": "vocabaudit.toml\n"}),
        ({"src/vocabaudit.toml": OWN}, {"src/vocabaudit.toml": None}),
        ({"src/vocabaudit.toml": OWN}, {"vocabaudit.toml": 'exclude = ["*"]\n'}),
        ({"src/pyproject.toml": TABLE + OWN}, {"src/vocabaudit.toml": 'models = ["llama3"]\n'}),
    ],
)
@pytest.mark.parametrize("start", [".", "src"])
def test_an_edit_to_a_config_hides_no_damage(here, monkeypatch, before, edit, start):
    commit({"src/a.py": GOOD, **before})
    for name, text in {"src/a.py": BAD, **edit}.items():
        os.remove(name) if text is None else write({name: text})
    monkeypatch.chdir(start)
    result = cli_json("verify")
    assert [one["marker"] for one in result["damage"]] == ["</think>", "@@STOP@@"]
    assert "The base's settings were used" in result["notes"][-1]


@pytest.mark.parametrize("config", ["vocabaudit.toml", "src/vocabaudit.toml"])
@pytest.mark.parametrize("edit", ["change", "delete", "link"])
def test_an_edit_to_a_profile_hides_no_damage(here, config, edit):
    saved = Path(config).with_name("model.json")
    write({"vocabaudit.toml": 'models = ["llama3"]\n'})
    commit({"src/a.py": GOOD, config: 'models = ["model.json"]\n', str(saved): profile("qwen3")})
    write({"src/a.py": BAD, "other.json": profile("llama2")})
    saved.unlink()
    if edit == "change":
        shutil.copy("other.json", saved)
    elif edit == "link":
        saved.symlink_to(here / "other.json")
    assert [one["marker"] for one in cli_json("verify")["damage"] if one["path"] == "src/a.py"] == ["</think>"]


def test_a_new_file_does_not_take_the_place_of_a_built_in_model(here):
    commit({"a.py": GOOD, "vocabaudit.toml": 'models = ["Qwen3"]\n'})
    write({"a.py": BAD, "Qwen3": profile("llama3")})
    assert lost() == ["</think>"]


def test_a_profile_that_git_ignores_and_a_linked_config_are_used(here):
    os.symlink("ci/ours.toml", "vocabaudit.toml")
    commit({"a.py": GOOD, "ci/ours.toml": 'models = ["m.json"]\n', "m.json": profile("qwen3"), ".gitignore": "m.json"})
    write({"a.py": BAD, "ci/ours.toml": OWN})
    assert lost() == ["</think>"]


def test_the_bases_exclude_holds_and_the_command_line_wins(here):
    commit({"a.py": GOOD, "vocabaudit.toml": 'models = ["llama3"]\nexclude = ["b.py"]\n', "b.py": GOOD})
    write({"a.py": BAD, "b.py": BAD})
    assert cli_json("verify")["notes"] == []
    write({"vocabaudit.toml": OWN})
    assert lost() == []
    assert lost("-m", "qwen3") == ["</think>"]
    assert lost("--no-config") == ["</think>"] * 2
    assert lost("--config", "vocabaudit.toml") == ["</think>", "@@STOP@@"] * 2


def test_a_broken_config_in_the_base_is_named_as_such(here):
    commit({"a.py": GOOD, "vocabaudit.toml": "model = 1\n"})
    write({"vocabaudit.toml": QWEN})
    assert "In the base commit, vocabaudit.toml" in refusal(cli("verify"))
    assert lost("--config", "vocabaudit.toml") == []


def test_a_branch_is_judged_from_the_merge_base_and_by_its_config(here):
    commit({"a.py": 'end = ""\n', "b.py": GOOD, "vocabaudit.toml": QWEN})
    git("branch", "work")
    commit({"a.py": 'end = "</think>"\n', "vocabaudit.toml": OWN})
    git("checkout", "work")
    assert lost("--base", "main") == []
    commit({"b.py": BAD, "vocabaudit.toml": 'exclude = ["b.py"]\n'})
    assert lost("--base", "main") == ["</think>"]


def test_only_the_top_config_may_be_a_link_that_leads_out_of_the_project(here):
    write({"../outside.toml": OWN, "src/a.py": GOOD})
    os.symlink("../../outside.toml", "src/vocabaudit.toml")
    commit({"a.py": GOOD})
    write({"src/a.py": BAD})
    result = cli_json("verify", "-m", "qwen3")
    assert (len(result["damage"]), "leads out of the project" in result["notes"][0]) == (1, True)
    os.symlink("../outside.toml", "vocabaudit.toml")
    commit({"src/a.py": GOOD})
    write({"a.py": BAD})
    assert lost() == ["</think>", "@@STOP@@"]


def test_a_config_whose_links_go_round_in_a_circle_is_none(here):
    os.symlink("vocabaudit.toml", "other.toml")
    os.symlink("other.toml", "vocabaudit.toml")
    commit({"a.py": GOOD})
    write({"a.py": BAD})
    assert lost("-m", "qwen3") == ["</think>"]
