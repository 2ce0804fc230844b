"""Cursor, which stays off the files that .cursorignore lists."""

from collections.abc import Sequence

from . import text_rules
from .interface import Protectable
from .settings import AgentSettings, SettingsChange


class Cursor(Protectable):
    name = "cursor"

    def deny(self, settings: AgentSettings, paths: Sequence[str]) -> SettingsChange:
        return text_rules.deny(settings, ".cursorignore", paths, text_rules.lenient_pattern_for)

    def denied_paths(self, settings: AgentSettings) -> set[str]:
        return text_rules.denied_paths(settings, ".cursorignore")

    def remove_rules(self, settings: AgentSettings) -> list[SettingsChange]:
        return [text_rules.remove(settings, ".cursorignore")]
