"""AGENTS.md, the instructions that many agents put into every prompt.

It is only advice, which nothing enforces. Because it enters the prompt, we write paths in it and never a marker.
"""

import re
from collections.abc import Sequence

from ..support.harmless import code_span
from .interface import Protectable
from .settings import AgentSettings, SettingsChange
from .text_rules import read_block, remove_block, write_block

_FILE = "AGENTS.md"
_COMMENT = "<!-- {} -->"
_ITEM = re.compile(r"- (?P<fence>`++)(?P<padding> ?)(?P<path>.+)(?P=padding)(?P=fence)")
_ADVICE = [
    "## Files not to read or edit",
    "",
    "These files hold strings that you cannot copy correctly. Do not read, print, search or edit them. If a task needs",
    "a change in one, stop and tell the user.",
    "",
]


class AgentsMd(Protectable):
    name = "agents-md"

    def deny(self, settings: AgentSettings, paths: Sequence[str]) -> SettingsChange:
        items = [f"- {code_span(settings.harmless.text(path))}" for path in paths if path != _FILE]
        lines = _ADVICE + items if items else []
        return write_block(settings, _FILE, lines, _COMMENT)

    def denied_paths(self, settings: AgentSettings) -> set[str]:
        items = map(_ITEM.fullmatch, read_block(settings, _FILE, _COMMENT))
        return {item["path"] for item in items if item}

    def remove_rules(self, settings: AgentSettings) -> list[SettingsChange]:
        return [remove_block(settings, _FILE, _COMMENT)]
