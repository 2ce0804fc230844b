"""Tells which agents have deny rules of ours in a project."""

from pathlib import Path

from ...core.errors import VocabauditError
from ...project.patterns import repository_root
from ...support.harmless import Harmless
from ..registry import PROTECTABLE
from .project import Project


def rules_in_place(folder: Path) -> dict[Path, list[str]]:
    """The names of the agents that have rules of ours, by the folder in which `protect --remove` would find them.

    This looks in the folder and in those above it, up to the repository's root. It writes nothing. Settings that cannot
    be read are passed over.
    """
    folder = folder.resolve()
    root = repository_root(folder) or folder
    found = {}
    for above in (folder, *folder.parents):
        if above.is_relative_to(root) and (names := [name for name in PROTECTABLE if _has_rules(above, name)]):
            found[above] = names
    return found


def _has_rules(folder: Path, name: str) -> bool:
    try:
        return any(change.held_rules for change in PROTECTABLE[name].remove_rules(Project(folder, Harmless())))
    except VocabauditError:
        return False
