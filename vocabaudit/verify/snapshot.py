"""Notes the state of a working tree before a command runs, so that its changes can be told from earlier work.

Git already has the contents of a file that is committed or staged, so only the other files are copied. The copies go to
a private temporary folder. Nothing is written in the repository.
"""

import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..core.errors import brief
from ..project.patterns import repository_root
from ..support.files import MB
from . import changes
from .listing import current_branch, list_files, list_ignored, list_unstaged

MAX_COPIED = 256 * MB  # in all
MAX_COPIES = 20_000
IGNORED = "ignored by git"

_SECOND = 10**9  # file times are in nanoseconds
_FINE_TICK = _SECOND // 50
_COARSE_TICK = 2 * _SECOND  # on a file system that keeps only whole seconds


class Stamp(NamedTuple):
    """What the file system says of a file. Any write changes it."""

    mode: int
    size: int
    inode: int
    modified: int
    changed: int  # unlike `modified`, a program cannot set this time back


@dataclass(frozen=True, slots=True)
class Snapshot:
    """Names start at `root`. Each file in `stamps` is also in one of `blobs`, `copies` and `not_kept`."""

    root: str
    branch: str
    started: int  # in nanoseconds, like a file's times
    stamps: Mapping[str, Stamp]
    blobs: Mapping[str, str]  # git's id of the file's contents
    copies: Mapping[str, Path]
    not_kept: Mapping[str, str]  # why we do not have the file's contents
    ignored_folders: frozenset[str]
    repositories: frozenset[str]  # submodules and other repositories inside this one


@contextmanager
def take_snapshot(folder: Path) -> Iterator[Snapshot | None]:
    """A snapshot of the whole repository that holds the folder, or None if there is no repository.

    It is good until the `with` block ends. Raises VocabauditError if git is missing or refuses the repository.
    """
    if repository_root(folder.resolve()) is None:
        yield None
        return
    root = changes.work_tree_root(str(folder))
    with tempfile.TemporaryDirectory(prefix="vocabaudit-") as store:
        yield _take(root, Path(store))


def _take(root: str, store: Path) -> Snapshot:
    listing = list_files(root)
    ignored = list_ignored(root)
    ignored_folders = frozenset(name for name in ignored if name.endswith("/"))
    stamps = stamps_of(root, listing.files)
    unstaged = list_unstaged(root)
    blobs = {name: blob for name, blob in listing.blobs.items() if name in stamps and name not in unstaged}
    copies, not_kept = _copy(root, {name: stamp for name, stamp in stamps.items() if name not in blobs}, store)
    ignored_stamps = stamps_of(root, ignored - ignored_folders)
    stamps.update(ignored_stamps)
    not_kept.update(dict.fromkeys(ignored_stamps, IGNORED))
    started = time.time_ns()
    _wait_for_next_tick(stamps.values())
    return Snapshot(
        root=root,
        branch=current_branch(root),
        started=started,
        stamps=stamps,
        blobs=blobs,
        copies=copies,
        not_kept=not_kept,
        ignored_folders=ignored_folders,
        repositories=frozenset(listing.repositories),
    )


def stamps_of(root: str, names: Iterable[str]) -> dict[str, Stamp]:
    """The stamp of each name that is there, and is not a folder."""
    stamps = {}
    for name in names:
        try:
            status = os.lstat(f"{root}/{name}")
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:  # it may be there, and whoever reads it will say that it is unreadable
            stamps[name] = Stamp(stat.S_IFREG, size=0, inode=0, modified=0, changed=0)
            continue
        if not stat.S_ISDIR(status.st_mode):
            stamps[name] = Stamp(status.st_mode, status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
    return stamps


def _copy(root: str, stamps: Mapping[str, Stamp], store: Path) -> tuple[dict[str, Path], dict[str, str]]:
    """The copy of each file, and the reason for each that has none. Small files go first, as source code is small."""
    copies: dict[str, Path] = {}
    not_kept = {}
    room = MAX_COPIED
    for name in sorted(stamps, key=lambda name: (stamps[name].size, name)):
        stamp = stamps[name]
        if not stat.S_ISREG(stamp.mode):
            not_kept[name] = changes.NOT_REGULAR
        elif stamp.size > changes.MAX_FILE:
            not_kept[name] = f"over the limit of {changes.MAX_FILE // MB} MB"
        elif stamp.size > room or len(copies) >= MAX_COPIES:
            not_kept[name] = f"past the limit of {MAX_COPIED // MB} MB or {MAX_COPIES:,} files of uncommitted work"
        else:
            try:
                copies[name] = shutil.copyfile(Path(root, name), store / str(len(copies)))
                room -= stamp.size
            except OSError as error:
                not_kept[name] = f"it could not be copied beforehand ({brief(error)})"
    return copies, not_kept


def _wait_for_next_tick(stamps: Iterable[Stamp]) -> None:
    """A file system's clock moves in ticks. A second write within one tick could leave a file's stamp as it was."""
    newest = max((stamp.changed for stamp in stamps), default=0)
    tick = _FINE_TICK if newest % _SECOND else _COARSE_TICK
    remaining = min(tick, newest + tick - time.time_ns())
    if remaining > 0:
        time.sleep(remaining / _SECOND)
