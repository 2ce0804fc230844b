"""Patterns in gitignore syntax, and the folders that a project's paths start from."""

import os
from collections.abc import Sequence
from pathlib import Path


def without_detour(path: str) -> str:
    """The absolute path, spelt as the working directory is, if it leads there through a symlink.

    After `cd link`, a shell's $PWD holds the link's name, while the working directory has its real one. Links below the
    working directory keep their names.
    """
    absolute = Path(os.path.abspath(path))
    here = Path.cwd()
    if absolute.is_relative_to(here):
        return str(absolute)
    direct = absolute
    for start in [*reversed(absolute.parents), absolute]:
        real = Path(os.path.realpath(start))
        if real.is_relative_to(here) and os.path.isdir(real):
            return str(real / absolute.relative_to(start))
        if here.is_relative_to(real):
            direct = real / absolute.relative_to(start)
    return str(direct)


def common_folder(paths: Sequence[str]) -> Path:
    """The deepest folder that holds all the paths."""
    try:
        path = Path(os.path.commonpath([without_detour(path) for path in paths or ["."]]))
    except ValueError:  # on different drives
        return Path.cwd()
    return path if os.path.isdir(path) else path.parent


def repository_root(folder: Path) -> Path | None:
    """The nearest folder, from this one up, that holds a `.git`."""
    for above in (folder, *folder.parents):
        if os.path.lexists(above / ".git"):
            return above
    return None


def project_root(folder: Path) -> Path:
    """The root of the folder's repository, or else the working directory."""
    return repository_root(folder) or Path.cwd()


class Root:
    """Turns a report's paths, which start at the working directory, into paths from a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._is_here = folder == Path.cwd()

    def path_of(self, path: str) -> str:
        return path if self._is_here else os.path.relpath(path, self.folder).replace(os.sep, "/")


def checkout() -> Root:
    """For a code host, whose paths start at the root of the repository that we run in."""
    return Root(project_root(Path.cwd()))


class Patterns:
    """Lines in gitignore syntax, which start at `root`. Raises ValueError for a blank line or a control character.

    As in git, the last line that matches a path decides, and nothing comes back from a folder that is covered.

    >>> patterns = Patterns(Path.cwd(), ["*.log", "old/", "!keep.log"])
    >>> patterns.match("out/a.log"), patterns.match("out/keep.log"), patterns.match("old/keep.log")
    (True, False, True)
    """

    def __init__(self, root: Path, lines: Sequence[str]) -> None:
        from .wildmatch import Rules, parse_rule

        if not all(line.strip() and line.isprintable() for line in lines):
            raise ValueError("a pattern is not valid gitignore syntax (it is blank or holds a control character)")
        rules = [parse_rule(line) for line in lines]
        self._for_folders = Rules(rules)
        self._for_files = Rules([rule for rule in rules if not rule.is_for_folders])
        self._root = Root(root)
        self._folders: dict[str, tuple[bytes | None, bool]] = {}  # the answers of `_look_up`

    def match(self, path: str, is_folder: bool = False) -> bool:
        """Whether the patterns cover a path, given from the working directory. Nothing outside the root is covered."""
        folder, slash, name = path.rpartition("/")
        if is_folder or name in (".", ".."):
            _, is_covered = self._look_up(path)
            return is_covered
        prefix, is_covered = self._look_up(folder or slash or ".")
        if prefix is None or is_covered:
            return is_covered
        return self._for_files.cover(prefix, os.fsencode(name))

    def _look_up(self, folder: str) -> tuple[bytes | None, bool]:
        """The folder's path from the root, such as b"a/b/" or None if it is outside, and whether it is covered."""
        if folder not in self._folders:
            names = [name for name in os.fsencode(self._root.path_of(folder)).split(b"/") if name != b"."]
            if names[:1] == [b".."]:
                self._folders[folder] = None, False
            else:
                prefix, is_covered = b"", False
                for name in names:
                    is_covered = is_covered or self._for_folders.cover(prefix, name)
                    prefix += name + b"/"
                self._folders[folder] = prefix, is_covered
        return self._folders[folder]
