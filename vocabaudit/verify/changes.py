"""Reads the files that differ between a merge base and the working tree, untracked files included."""

import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import VocabauditError
from ..core.findings import Skipped
from ..project.git import git
from ..project.patterns import Patterns, repository_root
from ..project.walk import relative
from ..scan.changed import merge_base
from ..support.files import MB, decode, read_bytes
from .bulk import is_bulk
from .diff import ChangedFile, Hunk, find_hunks, follow_renames, split_lines
from .listing import Listing, filtered_among, list_differing, list_files

MAX_FILE = 64 * MB
NOT_REGULAR = "a symlink, a submodule or a special file"

_BINARY_TEST_LENGTH = 8000  # like git, we call a file binary if there is a NUL this near to its start
_NOT_TEXT = "binary, or UTF-16 with no byte-order mark"
_FILTERED = "git stores it through a filter, which was not run, so a lost marker may not show"
_LFS = "lfs"  # this filter stores a hash of the contents, so it hides no change


@dataclass(frozen=True, slots=True)
class Changes:
    file_count: int  # the changed files that were skipped included
    hunks: list[Hunk]
    skipped: list[Skipped]
    files: list[ChangedFile]  # those that were read; `bulk_hunks` gives the hunks of the large new ones


def changes_since(base: str, excludes: Sequence[Patterns]) -> Changes:
    """The changed lines of the whole repository. Their paths start at the working directory."""
    root = work_tree_root(".")
    listing = list_files(root)
    old_blobs = _old_blobs(root, base_commit(root, base), listing)
    old_contents = read_blobs(root, {blob for blob in old_blobs.values() if blob})
    files, skipped = [], []
    for name, blob in sorted(old_blobs.items()):
        path = relative(os.path.join(root, name))
        if any(patterns.match(path) for patterns in excludes):
            skipped.append(Skipped(path, "excluded"))
            continue
        try:
            old = old_contents[blob] if blob else b""
            new = read_current(path)
            # Git also lists a file that was only touched. Of two versions that are too large, nothing is known.
            if blob and old is not None and old == new:
                continue
            files.append(ChangedFile(path, text_lines(old), text_lines(new)))
        except VocabauditError as error:
            skipped.append(Skipped(path, str(error)))
    compared = follow_renames(files)
    file_count = len(files) + len(skipped)
    skipped += _filtered(root, listing, {file.path for file in files}, skipped, excludes)
    return Changes(file_count, hunks_without_bulk(compared), skipped, compared)


def hunks_without_bulk(files: Sequence[ChangedFile]) -> list[Hunk]:
    return find_hunks([file for file in files if not is_bulk(file)])


def work_tree_root(folder: str) -> str:
    """Raises VocabauditError if the folder is in no repository."""
    try:
        root = git(folder, "rev-parse", "--show-toplevel")
    except VocabauditError as error:
        if repository_root(Path(os.path.abspath(folder))) is None:
            raise VocabauditError("This is not a git repository, so there is no commit to compare with.") from error
        raise
    return os.fsdecode(root).removesuffix("\n")


def base_commit(root: str, base: str) -> str:
    """The commit at which HEAD left the revision. What that branch has gained since is no part of the edit."""
    for revision in (base, "HEAD"):
        _commit_of(root, revision)  # for an error that speaks of --base
    return merge_base(root, base)


def _commit_of(root: str, base: str) -> str:
    try:
        return git(root, "rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}").decode().strip()
    except VocabauditError:
        raise VocabauditError(f"There is no revision {base}. Give --base a commit, or make the first one.") from None


def touched_names(root: str, commit: str) -> set[str]:
    """The paths, from the root, that may differ from the commit."""
    return set(_old_blobs(root, commit, list_files(root)))


def _old_blobs(root: str, tree: str, listing: Listing) -> dict[str, str | None]:
    """For each path that may have changed, git's id of its contents in the tree. None means no regular file."""
    blobs: dict[str, str | None] = dict.fromkeys(listing.untracked)
    for name, blob in listing.overlooked.items():
        if os.path.lexists(os.path.join(root, name)):  # a sparse checkout leaves files out
            blobs[name] = blob
    blobs.update(list_differing(root, tree))
    for name in listing.repositories.difference(blobs):
        if _is_submodule_edited(os.path.join(root, name)):
            blobs[name] = None
    return blobs


def _is_submodule_edited(folder: str) -> bool:
    """Whether it may differ from its own HEAD, whatever git was told to ignore."""
    if not os.path.lexists(os.path.join(folder, ".git")):
        return False  # it is not checked out
    try:
        # If its .git is broken, git answers for the repository around it.
        if not os.path.samefile(work_tree_root(folder), folder):
            return True
        return bool(touched_names(folder, _commit_of(folder, "HEAD")))
    except (VocabauditError, OSError):
        return True


def _filtered(
    root: str, listing: Listing, changed: set[str], skipped: Sequence[Skipped], excludes: Sequence[Patterns]
) -> list[Skipped]:
    """The files whose earlier contents only a filter could give.

    Even those that git calls unchanged are listed, since a filter may store a damaged file just like a sound one.
    """
    listed = {skip.path for skip in skipped}
    filtered = []
    for name, filter_name in sorted(filtered_among(root, listing.files - listing.untracked).items()):
        path = relative(os.path.join(root, name))
        if path in listed or any(patterns.match(path) for patterns in excludes):
            continue
        if path in changed or filter_name != _LFS:
            filtered.append(Skipped(path, _FILTERED))
    return filtered


def blob_sizes(root: str, blobs: set[str]) -> dict[str, int]:
    """The size of each blob that the repository has."""
    listing = git(root, "cat-file", "--batch-check=%(objectname) %(objectsize)", given="\n".join(blobs).encode())
    sizes = {}
    for line in listing.decode().splitlines():
        blob, size = line.split()
        if size != "missing":
            sizes[blob] = int(size)
    return sizes


def read_blobs(root: str, blobs: set[str]) -> dict[str, bytes | None]:
    """The contents of each blob, or None if it is too large. Two runs of git serve for any number of them."""
    sizes = blob_sizes(root, blobs)
    if missing := blobs.difference(sizes):
        raise VocabauditError(f"The repository lacks the object {min(missing)}. Run `git fsck`.")
    sizes = {blob: size for blob, size in sizes.items() if size <= MAX_FILE}
    output = git(root, "cat-file", "--batch=", given="\n".join(sizes).encode())
    contents: dict[str, bytes | None] = dict.fromkeys(blobs)
    position = 0
    for blob in sizes:
        # Git prints an empty header line, the contents, and a line end.
        start = position + len(b"\n")
        end = start + sizes[blob]
        contents[blob] = output[start:end]
        position = end + len(b"\n")
    return contents


def read_current(path: str) -> bytes | None:
    """The contents in the working tree: empty if the file was deleted, and None if it is too large."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return b""
    except OSError:
        raise VocabauditError("unreadable") from None
    if not stat.S_ISREG(status.st_mode):
        raise VocabauditError(NOT_REGULAR)
    if status.st_size > MAX_FILE:
        return None
    return read_bytes(Path(path))


def text_lines(data: bytes | None) -> list[str]:
    """Raises VocabauditError with the reason for which the file is skipped."""
    if data is None:
        raise VocabauditError(f"over the limit of {MAX_FILE // MB} MB")
    try:
        text = decode(data, "surrogateescape")
    except UnicodeError:
        raise VocabauditError(_NOT_TEXT) from None
    if "\0" in text[:_BINARY_TEST_LENGTH]:
        raise VocabauditError(_NOT_TEXT)
    return split_lines(text)
