import json

import pytest
from builders import cli, cli_json, git, write

from vocabaudit import Codec

VERIFY = ("verify", "-m", "gemma4")
SOUND = ["a = 1\n", "Q = '<|\"|>'"]


def notebook(source):
    return json.dumps({"cells": [{"cell_type": "code", "source": source}]}, indent=1)


@pytest.fixture(autouse=True)
def committed(here):
    write({"a.ipynb": notebook(SOUND)})
    git("init")
    git("add", ".")
    git("-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-m", "a")


def test_a_lost_marker_is_placed_in_the_file():
    write({"a.ipynb": notebook(["a = 1\n", "Q = ''"])})
    (damage,) = cli_json(*VERIFY)["damage"]
    assert (damage["path"], damage["line"], damage["kind"], damage["marker"]) == ("a.ipynb", 7, "dropped", '<|"|>')


@pytest.mark.parametrize(
    "text",
    [
        notebook(SOUND).replace("<", "\\u003c"),
        notebook("".join(SOUND)),
        notebook(["a = 1\nQ = '<|", "\"|>'"]),
        notebook(["a = 1\n", "Q = '\\x3c|\"|>'"]),
    ],
)
def test_another_spelling_is_no_damage(text):
    write({"a.ipynb": text})
    result = cli_json(*VERIFY)
    assert (result["changed"], result["damage"]) == (1, [])


def test_a_sentinel_is_restored_as_valid_json(here):
    codec = Codec("gemma4")
    write({"a.ipynb": notebook([codec.encode(line) for line in SOUND])})
    assert cli(*VERIFY).exit_code == 1
    assert cli(*VERIFY, "--fix").exit_code == 0
    assert (here / "a.ipynb").read_text() == notebook(SOUND)


def test_an_invalid_notebook_is_said():
    write({"a.ipynb": notebook(SOUND)[:-3]})
    assert "not valid JSON: a.ipynb" in " ".join(cli_json(*VERIFY)["notes"])
