"""Asks git what is in a working tree, in ways that write nothing and run none of the repository's programs."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from ..project.git import filter_names, git, git_paths, without_filters

REGULAR_FILE = "100"  # how git's mode of a regular file starts, as in 100644

_SUBMODULE = "160000"  # git's mode for one
_ORDINARY = "H"  # the tag of a file that is not in conflict, and that git was not told to overlook
_IN_CONFLICT = "M"
_YES_OR_NO = (0, 1)  # the exit codes of a question to git that was answered


@dataclass(frozen=True, slots=True)
class Listing:
    """Every name starts at the root of the working tree."""

    files: set[str]  # tracked or not, but not ignored; a tracked one may have been deleted
    untracked: set[str]  # those of the files and repositories that the index lacks
    blobs: dict[str, str]  # git's id of the staged contents, for each ordinary file
    repositories: set[str]  # submodules and other repositories inside this one
    overlooked: dict[str, str]  # like `blobs`, for the files marked assume-unchanged or skip-worktree


def list_files(root: str) -> Listing:
    listing = Listing(files=set(), untracked=set(), blobs={}, repositories=set(), overlooked={})
    for entry in git_paths(root, "ls-files", "-z", "--stage", "-v"):
        summary, _, name = entry.partition("\t")
        tag, mode, blob, _stage = summary.split()
        if mode == _SUBMODULE:
            listing.repositories.add(name)
            continue
        listing.files.add(name)
        if tag == _ORDINARY and mode.startswith(REGULAR_FILE):
            listing.blobs[name] = blob
        elif tag != _IN_CONFLICT and mode.startswith(REGULAR_FILE):
            listing.overlooked[name] = blob
    for name in git_paths(root, "ls-files", "-z", "--others", "--exclude-standard"):
        listing.untracked.add(name.removesuffix("/"))
        if name.endswith("/"):
            listing.repositories.add(name.removesuffix("/"))
        else:
            listing.files.add(name)
    return listing


def list_ignored(root: str) -> set[str]:
    """What git ignores. An ignored folder ends in "/", and is not entered."""
    names = git_paths(root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    # Git also lists a folder that merely holds nothing but ignored files, and then it lists those too.
    entered = {folder for name in names for folder in folders_above(name)}
    return set(names) - entered


def folders_above(name: str) -> list[str]:
    """
    >>> folders_above("a/b/c.py")
    ['a/b/', 'a/']
    """
    return [f"{folder}/" for folder in PurePosixPath(name).parents[:-1]]


def list_unstaged(root: str) -> set[str]:
    """The files that may differ from their staged contents. Unlike `git diff`, this never refreshes the index."""
    return set(git_paths(root, *without_filters(root), "diff-files", "-z", "--name-only", "--ignore-submodules=all"))


def list_differing(root: str, tree: str) -> dict[str, str | None]:
    """For each tracked path that differs from the tree, git's id of its contents there. None means no regular file.

    Git does not look into submodules here, since it would run their filters. It lists one that is at another commit.
    """
    # `git diff` may refresh the index, which has a hook.
    options = [*without_filters(root), "-c", f"core.hooksPath={os.devnull}"]
    flags = ["--raw", "-z", "--no-abbrev", "--no-renames", "--no-relative", "--ignore-submodules=dirty"]
    fields = git_paths(root, *options, "diff", *flags, tree, "--")
    blobs = {}
    # Each file has two fields: a summary, and then its path.
    for summary, name in zip(fields[::2], fields[1::2], strict=True):
        old_mode, _new_mode, old_blob, _new_blob, _status = summary.removeprefix(":").split()
        blobs[name] = old_blob if old_mode.startswith(REGULAR_FILE) else None
    return blobs


def filtered_among(root: str, names: Iterable[str]) -> dict[str, str]:
    """The filter of each file that git stores through one, such as Git LFS. Their blobs are not their contents."""
    filters = filter_names(root)
    if not filters:
        return {}
    given = b"".join(os.fsencode(name) + b"\0" for name in names)
    fields = os.fsdecode(git(root, "check-attr", "-z", "--stdin", "filter", given=given)).split("\0")[:-1]
    # Each file has three fields: its name, the attribute, and the value.
    return {name: value for name, value in zip(fields[::3], fields[2::3], strict=True) if value in filters}


def current_branch(root: str) -> str:
    name = git(root, "symbolic-ref", "--quiet", "--short", "HEAD", success=_YES_OR_NO)
    return os.fsdecode(name).strip() or "a detached HEAD"
