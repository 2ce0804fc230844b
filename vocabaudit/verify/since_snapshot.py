"""Reads the files that differ between a snapshot and the working tree."""

import os
from collections.abc import Mapping, Sequence

from ..core.errors import VocabauditError
from ..core.findings import Skipped
from ..project.patterns import Patterns
from ..project.walk import relative
from ..support.files import MB
from . import changes
from .changes import Changes, blob_sizes, hunks_without_bulk, read_blobs, read_current, text_lines
from .diff import ChangedFile, follow_renames
from .listing import current_branch, filtered_among, folders_above, list_files, list_ignored
from .snapshot import IGNORED, Snapshot, Stamp, stamps_of

MAX_COMPARED = 128 * MB  # the old and new versions of all files together, which are in memory at once

_REPOSITORIES_NAMED = 3


def changes_since_snapshot(snapshot: Snapshot, excludes: Sequence[Patterns]) -> Changes:
    """The changed lines of the whole repository. Their paths start at the working directory."""
    ignored = {name for name in list_ignored(snapshot.root) if not name.endswith("/")}
    stamps = stamps_of(snapshot.root, list_files(snapshot.root).files.union(snapshot.stamps, ignored))
    touched = [name for name in sorted({*stamps, *snapshot.stamps}) if _is_touched(snapshot, name, stamps.get(name))]
    paths = {name: relative(os.path.join(snapshot.root, name)) for name in touched}

    reasons = {}  # why a file is skipped
    filtered = filtered_among(snapshot.root, [name for name in touched if name in snapshot.blobs])
    for name in touched:
        if any(patterns.match(paths[name]) for patterns in excludes):
            reasons[name] = "excluded"
        elif name in snapshot.not_kept:
            reasons[name] = snapshot.not_kept[name]
        elif name in filtered:
            reasons[name] = "git stores it through a filter, which was not run"
        elif name not in snapshot.stamps and (name in ignored or _was_in_ignored_folder(snapshot, name)):
            reasons[name] = IGNORED
    reasons.update(_unaffordable(snapshot, [name for name in touched if name not in reasons], stamps))

    names = [name for name in touched if name not in reasons]
    contents = read_blobs(snapshot.root, {snapshot.blobs[name] for name in names if name in snapshot.blobs})
    files = []
    for name in names:
        try:
            old = _old_contents(snapshot, name, contents)
            new = read_current(paths[name]) if name in stamps else b""
            if name in snapshot.stamps and name in stamps and old is not None and old == new:
                continue
            files.append(ChangedFile(paths[name], text_lines(old), text_lines(new)))
        except VocabauditError as error:
            reasons[name] = str(error)
    skipped = [Skipped(paths[name], reason) for name, reason in sorted(reasons.items())]
    compared = follow_renames(files)
    return Changes(len(files) + len(skipped), hunks_without_bulk(compared), skipped, compared)


def _is_touched(snapshot: Snapshot, name: str, stamp: Stamp | None) -> bool:
    if stamp is not None and name not in snapshot.stamps and _was_in_ignored_folder(snapshot, name):
        return stamp.changed > snapshot.started  # it may have been there all along, and only git's view is new
    return stamp != snapshot.stamps.get(name)


def _was_in_ignored_folder(snapshot: Snapshot, name: str) -> bool:
    return not snapshot.ignored_folders.isdisjoint(folders_above(name))


def _unaffordable(snapshot: Snapshot, names: Sequence[str], stamps: Mapping[str, Stamp]) -> dict[str, str]:
    """The reason for each file that is too large to compare, or whose old version is gone. Small files go first."""
    stored = blob_sizes(snapshot.root, {snapshot.blobs[name] for name in names if name in snapshot.blobs})
    reasons = {}
    costs = {}
    for name in names:
        if name in snapshot.blobs and snapshot.blobs[name] not in stored:
            reasons[name] = "git no longer has its earlier version"
            continue
        sizes = [version[name].size for version in (snapshot.stamps, stamps) if name in version]
        if max(sizes) > changes.MAX_FILE:
            reasons[name] = f"over the limit of {changes.MAX_FILE // MB} MB"
        else:
            costs[name] = sum(sizes)
    total = 0
    for name in sorted(costs, key=costs.__getitem__):
        total += costs[name]
        if total > MAX_COMPARED:
            reasons[name] = f"past the limit of {MAX_COMPARED // MB} MB of changed files"
    return reasons


def _old_contents(snapshot: Snapshot, name: str, blob_contents: Mapping[str, bytes | None]) -> bytes | None:
    if name in snapshot.blobs:
        return blob_contents[snapshot.blobs[name]]
    if name not in snapshot.copies:
        return b""  # the file is new
    try:
        return snapshot.copies[name].read_bytes()
    except OSError:
        raise VocabauditError("the copy of its earlier version is gone") from None


def notes_on(snapshot: Snapshot) -> tuple[str, ...]:
    """What a reader must know to judge the comparison."""
    notes = []
    branch = current_branch(snapshot.root)
    if branch != snapshot.branch:
        notes.append(f"The command went from {snapshot.branch} to {branch}. What differs there counts as its change.")
    if snapshot.repositories:
        paths = [relative(os.path.join(snapshot.root, name)) for name in sorted(snapshot.repositories)]
        named = ", ".join(paths[:_REPOSITORIES_NAMED])
        if len(paths) > _REPOSITORIES_NAMED:
            named += f" and {len(paths) - _REPOSITORIES_NAMED} more"
        notes.append(f"Submodules and nested repositories were not checked: {named}.")
    return tuple(notes)
