"""Users name the pre-commit hooks by id, and add their own arguments to each hook's command."""

import re

import pytest
from builders import ROOT

WHOLE_PROJECT = {"language": "python", "pass_filenames": "false", "always_run": "true"}
RELEASED = {
    "vocabaudit": {"entry": "vocabaudit scan", "language": "python", "types": "[text]", "require_serial": "true"},
    "vocabaudit-protect": {"entry": "vocabaudit protect", **WHOLE_PROJECT},
    "vocabaudit-verify": {"entry": "vocabaudit verify", **WHOLE_PROJECT},
}


def hooks():
    """The file is a flat list of `key: value` lines, so the tests need no YAML library."""
    found = {}
    for block in re.split(r"(?m)^- ", (ROOT / ".pre-commit-hooks.yaml").read_text())[1:]:
        hook = dict(re.findall(r"(?m)^ *(\w+): (.*)$", block))
        found[hook["id"]] = hook
    return found


@pytest.mark.parametrize("name", RELEASED)
def test_a_hook_keeps_its_id_and_its_command(name):
    hook = hooks()[name]
    hook["entry"] = " ".join(hook["entry"].split()[:2])  # flags of our own may follow
    assert RELEASED[name].items() <= hook.items()
