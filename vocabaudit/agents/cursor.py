"""Cursor, which stays off the files that .cursorignore lists."""

from collections.abc import Sequence

from .deny import ignore_file
from .deny.project import Change, Project
from .interface import Protectable


class Cursor(Protectable):
    name = "cursor"

    def deny(self, project: Project, paths: Sequence[str]) -> Change:
        return ignore_file.deny(project, ".cursorignore", paths, ignore_file.lenient_pattern_for)

    def denied_paths(self, project: Project) -> set[str]:
        return ignore_file.denied_paths(project, ".cursorignore")

    def remove_rules(self, project: Project) -> list[Change]:
        return [ignore_file.remove(project, ".cursorignore")]
