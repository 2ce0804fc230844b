"""Tells which files a scan can speak for. What is on record about any other file must stay as it is."""

import os
import stat
from collections.abc import Collection, Sequence

from ..core.findings import Report
from ..project.patterns import Patterns


class Coverage:
    """The files that a scan of `places` read, and those that it would have read had they not been deleted.

    All paths are as a report gives them.

    >>> from vocabaudit.core.findings import Skipped
    >>> report = Report((), (), (Skipped("src/lib", "absent"),), 1, read=frozenset({"src/a.py"}))
    >>> coverage = Coverage(report, ["src"])
    >>> [coverage.covers(path) for path in ("src/a.py", "src/deleted.py", "src/lib/b.py", "docs/c.md")]
    [True, True, False, False]
    """

    def __init__(self, report: Report, places: Collection[str], excludes: Sequence[Patterns] = ()) -> None:
        self._read = report.read
        self._places = set(places)
        self._excludes = excludes
        self.unread = {skip.path for skip in report.skipped}.union(report.unsure)  # files and whole folders

    def covers(self, path: str) -> bool:
        """Whether the report tells what the file holds now: either it was read, or it is gone."""
        if path in self._read:
            return True
        if not is_within(path, self._places) or is_within(path, self.unread):
            return False
        return is_deleted(path) and not any(patterns.match(path) for patterns in self._excludes)


def is_within(path: str, places: Collection[str]) -> bool:
    """Whether the path is one of the places, or lies below one.

    >>> is_within("src/a.py", {"src"}), is_within("src2/a.py", {"src"}), is_within("../a.py", {"."})
    (True, False, False)
    >>> is_within("a.py", {".."}), is_within("../../a.py", {".."})
    (True, False)
    """
    parts = path.split("/")
    steps_up = parts.count("..")
    if any("/".join(parts[:depth]) in places for depth in range(max(steps_up, 1), len(parts) + 1)):
        return True
    if steps_up == 0 and "." in places:
        return True
    folders_above = range(steps_up + 1, os.getcwd().count(os.sep) + 1)
    return any("/".join([".."] * steps) in places for steps in folders_above)


def is_deleted(path: str) -> bool:
    try:
        return stat.S_ISDIR(os.lstat(path).st_mode)  # a folder has taken the file's name
    except (FileNotFoundError, NotADirectoryError):
        return True
    except (OSError, ValueError):  # we cannot tell
        return False
