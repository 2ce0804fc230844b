"""Asks git which files differ from a commit, in two passes over the tree that run side by side.

Nothing here writes to the repository, fetches, or runs one of its programs.
"""

import os
import re
from bisect import bisect_left
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

from ..core.errors import VocabauditError
from ..project import walk
from ..project.git import git, without_filters

_SUBMODULE = "160000"  # git's mode for one
_REGULAR_FILE = "100"  # how git's mode of a regular file starts, as in 100644
_DEEPEN = "Run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`."


@dataclass(slots=True)
class Changes:
    """Every path is absolute."""

    present: set[str] = field(default_factory=set)  # files, and folders of which everything counts as changed
    deleted: set[str] = field(default_factory=set)
    absent: dict[str, str] = field(default_factory=dict)  # changed in git but not on disk, and why
    old_blobs: dict[str, tuple[str, str]] = field(default_factory=dict)  # a file's repository, and its old id there
    listings: list["Listing"] = field(default_factory=list)  # one for each repository that was compared

    def old_bytes(self, path: str, limit: int) -> bytes:
        """A changed file's earlier contents, which are empty if it is new. Raises VocabauditError past the limit."""
        if path not in self.old_blobs:
            return b""
        root, blob = self.old_blobs[path]
        if int(git(root, "cat-file", "-s", blob, offline=True)) > limit:
            raise VocabauditError(f"The earlier version of {path} is too large.")
        return git(root, "cat-file", "blob", blob, offline=True)


@dataclass(frozen=True, slots=True)
class _Old:
    """What the commit has at a path. The mode is all zeros if it has nothing."""

    mode: str
    blob: str
    is_deleted: bool = False


class Listing:
    """A repository's tracked and new files. They stay one string of bytes: an object for each would be too slow.

    A tracked file is "TAG MODE BLOB STAGE<tab>NAME", and a new one is "? NAME". A NUL stands before each.
    """

    def __init__(self, root: str) -> None:
        self.root = root
        self._entries = b"\0" + git(root, "ls-files", "-zv", "--stage", "--others", "--exclude-standard", offline=True)

    def unusual(self) -> Iterator[str]:
        """Every entry but those of files and links that git tracks in the ordinary way, which have the tag H."""
        return map(os.fsdecode, re.findall(rb"\0(?!H 1[02])([^\0]+)", self._entries))

    def files_named(self, name: str) -> Iterator[str]:
        """The tracked files of this name, in any folder."""
        for match in re.finditer(re.escape(os.fsencode(name)) + rb"\0", self._entries):
            start = self._entries.rfind(b"\0", 0, match.start())
            _, _, path = os.fsdecode(self._entries[start : match.end() - 1]).partition("\t")
            if os.path.basename(path) == name:
                yield _path(self.root, path)

    def tracks(self, path: str) -> bool:
        """Whether the path is a tracked file, or a folder that holds one."""
        name = os.fsencode(os.path.relpath(path, self.root).replace(os.sep, "/"))
        return self._first_from(name) == name or self._first_from(name + b"/").startswith(name + b"/")

    def _first_from(self, name: bytes) -> bytes:
        index = bisect_left(self._tracked, name)
        return self._tracked[index] if index < len(self._tracked) else b""

    @cached_property
    def _tracked(self) -> list[bytes]:
        return re.findall(rb"\0[^?][^\t]*\t([^\0]+)", self._entries)  # git keeps them sorted


def merge_base(root: str, revision: str) -> str:
    """The commit at which HEAD left the revision."""
    if not revision or revision.startswith("-") or not revision.isprintable():
        raise VocabauditError(f"{revision!r} is no revision. Give --since a branch, a tag or a commit.")
    try:
        return git(root, "merge-base", revision, "HEAD", offline=True).decode().strip()
    except VocabauditError:
        raise _no_merge_base(root, revision) from None


def _no_merge_base(root: str, revision: str) -> VocabauditError:
    # If git refuses the whole repository, this raises its own complaint.
    is_shallow = git(root, "rev-parse", "--is-shallow-repository").strip() == b"true"
    if not _is_commit(root, "HEAD"):
        return VocabauditError("This branch has no commit yet, so every file is new. Scan without --since.")
    if not _is_commit(root, revision):
        if is_shallow:
            return VocabauditError(
                f"This shallow clone lacks {revision}. Fetch the history of every branch, with "
                "`git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`, "
                "or give actions/checkout `fetch-depth: 0`. A fetched branch is named origin/BRANCH."
            )
        return VocabauditError(f"There is no commit {revision} in this repository. Check the name, or fetch it.")
    if is_shallow:
        return VocabauditError(f"This shallow clone lacks the commit at which HEAD left {revision}. {_DEEPEN}")
    return VocabauditError(f"HEAD and {revision} have no common ancestor. Name another revision.")


def _is_commit(root: str, revision: str) -> bool:
    try:
        return bool(git(root, "rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}", offline=True))
    except VocabauditError:
        return False


def add_changes(changes: Changes, root: str, commit: str) -> None:
    """Add what differs between a commit and the working tree at `root`, with the submodules that are checked out."""
    with ThreadPoolExecutor(1) as thread:
        pending = thread.submit(Listing, root)
        old = _old_entries(root, commit)
        listing = pending.result()
    changes.listings.append(listing)

    not_checked_out = set()
    for entry in listing.unusual():
        if entry.startswith("? "):
            changes.present.add(_path(root, entry.removeprefix("? ")))
            continue
        summary, _, name = entry.partition("\t")
        tag, mode, blob, _stage = summary.split()
        path = _path(root, name)
        if mode == _SUBMODULE:
            _add_submodule(changes, path, old.pop(path, None), blob)
        elif tag.upper() == "S" and not os.path.lexists(path):
            not_checked_out.add(path)
        elif os.path.lexists(path):  # git was told to overlook its edits, or it is in conflict
            old.setdefault(path, _Old(mode, blob))
    _add_tracked(changes, root, old, not_checked_out)


def _add_tracked(changes: Changes, root: str, old: dict[str, _Old], not_checked_out: set[str]) -> None:
    for path, before in old.items():
        if before.mode.startswith(_REGULAR_FILE):
            changes.old_blobs[path] = (root, before.blob)
        if path in not_checked_out:
            changes.absent[path] = walk.SPARSE
        elif before.is_deleted or not os.path.lexists(path):
            changes.deleted.add(path)
        elif _holds(path, before):  # it was only touched
            changes.present.discard(path)
        else:
            changes.present.add(path)


def _old_entries(root: str, commit: str) -> dict[str, _Old]:
    """The tracked paths that may differ. Unlike `git diff`, this never refreshes the index, which has a hook."""
    flags = ["--raw", "-z", "--no-abbrev", "--no-renames", "--ignore-submodules=dirty"]
    output = git(root, *without_filters(root), "diff-index", *flags, commit, "--", offline=True)
    fields = os.fsdecode(output).split("\0")[:-1]
    entries = {}
    # Each file has two fields: a summary, and then its name.
    for summary, name in zip(fields[::2], fields[1::2], strict=True):
        old_mode, _new_mode, old_blob, _new_blob, status = summary.removeprefix(":").split()
        entries[_path(root, name)] = _Old(old_mode, old_blob, is_deleted=status == "D")
    return entries


def _add_submodule(changes: Changes, path: str, before: _Old | None, staged_commit: str) -> None:
    """Compare it with the commit that it had. If that cannot be done, all of it counts as changed."""
    if os.path.islink(path) or os.path.isfile(path):
        changes.present.add(path)
    elif not os.path.lexists(os.path.join(path, ".git")):
        if os.path.isdir(path) and os.listdir(path):  # git does not look at these files
            changes.present.add(path)
        elif before:
            changes.absent[path] = walk.SUBMODULE
    elif before and before.mode != _SUBMODULE:
        changes.present.add(path)
    else:
        try:
            require_root(path)
            add_changes(changes, path, before.blob if before else staged_commit)
        except VocabauditError:
            changes.present.add(path)


def require_root(folder: str) -> None:
    """A broken .git, or the setting core.worktree, would make git answer for another folder."""
    root = os.fsdecode(git(folder, "rev-parse", "--show-toplevel")).removesuffix("\n")
    if os.path.realpath(root) != os.path.realpath(folder):
        raise VocabauditError(f"Git takes {root} for the working tree of {folder}. Scan without --since.")


def _holds(path: str, before: _Old) -> bool:
    """Whether the file still has its old bytes. Git lists every file whose time stamp has changed."""
    import hashlib

    if not before.mode.startswith(_REGULAR_FILE) or os.path.islink(path) or not os.path.isfile(path):
        return False
    algorithm = "sha256" if len(before.blob) == 2 * hashlib.sha256().digest_size else "sha1"
    try:
        with open(path, "rb") as file:
            digest = hashlib.new(algorithm, b"blob %d\0" % os.path.getsize(path), usedforsecurity=False)
            return hashlib.file_digest(file, lambda: digest).hexdigest() == before.blob
    except OSError:  # the scan will say so
        return False


def _path(root: str, name: str) -> str:
    return os.path.normpath(os.path.join(root, name))
