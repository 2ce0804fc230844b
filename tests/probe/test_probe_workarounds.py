"""A fault that the proxy helps with comes with the command that starts it."""

import re
import shlex

import pytest
from builders import cli_json, serving
from scripted import Scripted

from vocabaudit.probe import CHECKS


def command_in(workaround):
    (command,) = re.findall("`(.*?)`", workaround)
    return shlex.split(command)


@pytest.mark.parametrize(
    ("id", "fault"),
    [
        ("marker-input", "collapses"),
        ("responses-truncation", "all completed"),
        ("chat-truncation", "cut call is a call"),
        ("responses-state", "drops history"),
        ("context-overflow", "cuts prompts"),
    ],
)
def test_the_command_has_the_url_and_the_model_of_the_run(id, fault):
    with serving(Scripted((fault,))) as url:
        (check,) = cli_json("probe", f"{url}/v1", "--check", id, "-m", "qwen3", "--marker", "</think>")["checks"]
    assert command_in(check["workaround"]) == ["vocabaudit", "shield", "serve", "--upstream", url, "-m", "qwen3"]


def test_a_url_stays_one_argument_in_a_shell_and_in_markdown():
    workaround = CHECKS["responses-state"].workaround_for("http://[::1]:8080/a `b`;{c}")
    assert command_in(workaround)[4:] == ["http://[::1]:8080/a%20%60b%60%3B%7Bc%7D"]
