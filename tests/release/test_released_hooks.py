"""Users name the pre-commit hooks by id, and add their own arguments to each hook's command."""

import pytest
import yaml
from builders import ROOT

COMMANDS = {
    "vocabaudit": "scan",
    "vocabaudit-protect": "protect",
    "vocabaudit-verify": "verify",
    "vocabaudit-fix": "fix",
}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_hook_keeps_its_id_and_its_command(name):
    hooks = {hook["id"]: hook for hook in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())}
    assert hooks[name]["entry"].split()[:2] == ["vocabaudit", COMMANDS[name]]  # flags of our own may follow
