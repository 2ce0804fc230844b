"""Chooses the folder at which a baseline's paths start. It must not change with the part that is scanned."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from ..project.patterns import common_folder, project_root, repository_root


def baseline_root(baseline: Path, scanned: Sequence[str], recorded: Collection[str]) -> Path:
    """The root of the scanned repository, or of the one around it if the baseline belongs to that.

    So `scan vendor/lib --baseline b.json` records "vendor/lib/a.py", also where vendor/lib is a submodule. The file
    does not name its root, so where several are possible, the one under which most `recorded` paths exist wins.
    """
    scanned_root = project_root(common_folder(scanned))
    baseline_folder = common_folder([str(baseline.parent)])
    own_repository = repository_root(baseline_folder)
    owner = own_repository or repository_root(Path.cwd())

    candidates = [scanned_root, own_repository or baseline_folder, project_root(Path.cwd())]
    if owner is not None and scanned_root.is_relative_to(owner):
        candidates.insert(0, owner)
    if len(set(candidates)) == 1:
        return scanned_root

    def count_existing(root: Path) -> int:
        return sum(os.path.lexists(root / path) for path in recorded)

    return max(dict.fromkeys(candidates), key=count_existing)  # of equals, the first
