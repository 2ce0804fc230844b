"""Checks whether an edit damaged a marker. It judges by the diff, because an agent's own report may be wrong.

`changes` reads the changed files, and `diff` compares their lines. `missing` finds the markers that an edit lost: in
strings by their `values`, and elsewhere as `losses` from lines, as `cuts`, or in `copies`. `leaks` finds the stand-ins
that were left behind, and `restore` mends the sentinels among them.
`notebooks` decodes the cells of notebooks for all of these. `base_config` reads the settings that the base commit has.
`snapshot` notes the state of a working tree, and `since_snapshot` reads the files that have changed since then.
"""

from collections.abc import Sequence
from dataclasses import replace

from ..codec.encoder import Encoder, encoder_for
from ..core.profile import Profile
from ..project import Project, Scope
from ..project.patterns import Patterns
from .base_config import BaseCommit, find_base
from .changes import Changes, changes_since
from .damage import Damage, Verification, some_of
from .diff import ChangedFile, Hunk, bulk_hunks, hunks_without_bulk
from .leaks import find_leaks, restore_sentinels, without_own_names
from .missing import find_missing
from .notebooks import Notebooks
from .snapshot import Snapshot, changes_since_snapshot, notes_on, take_snapshot

__all__ = ["BaseCommit", "Damage", "Snapshot", "Verification", "find_base", "take_snapshot", "verify", "verify_since"]


def verify(base: str, changes: Changes, project: Project, fix: bool = False) -> Verification:
    """Judge the changes since the commit at which HEAD left the revision `base`.

    With `fix`, unambiguous sentinels are turned back into markers, and the result lists the damage that remains.
    """
    root = work_tree_root(".")
    result = _check(encoder_for(project.base.profiles), root, base, changes)
    result = _with_inner_scopes(result, project, root, changes)
    sentinels = [one for one in result.damage if one.is_fixable]
    if fix and sentinels:
        restore_sentinels(sentinels)
        return replace(verify(base, changes_since(base, project.config.excludes), project), fixed=len(sentinels))
    return result


def verify_since(snapshot: Snapshot, profiles: Sequence[Profile], excludes: Sequence[Patterns] = ()) -> Verification:
    """Check only what has changed since the snapshot was taken, whether or not it was committed meanwhile."""
    changes = changes_since_snapshot(snapshot, excludes)
    base = "the files as they were before the command"
    if not changes.files:
        return Verification(base, changes.file_count, (), tuple(changes.skipped), notes=notes_on(snapshot))
    result = _check(encoder_for(profiles), base, changes)
    return replace(result, notes=result.notes + notes_on(snapshot))


def _check(encoder: Encoder, base: str, changes: Changes) -> Verification:
    notebooks = Notebooks(changes.files)
    files, hunks = _with_decoded_cells(changes, notebooks)
    hunks += bulk_hunks(encoder, files)
    missing = find_missing(encoder, changes.repository, files, hunks)
    losses = [notebooks.in_real_file(one) for one in missing.damage]
    leaks = [notebooks.in_real_file(one) for one in without_own_names(find_leaks(encoder, hunks), files)]
    unparsed = [notebooks.real_path(path) for path in missing.unparsed]
    notes = _note("Compared by lines and not by value, for a syntax error or for size", unparsed)
    notes += _note("Compared raw and not by cell, since a version is not valid JSON", notebooks.invalid)
    return Verification(base, changes.file_count, _merged(losses, leaks), tuple(changes.skipped), notes=notes)


def _with_decoded_cells(changes: Changes, notebooks: Notebooks) -> tuple[list[ChangedFile], list[Hunk]]:
    """The files and hunks to judge. A new notebook also stays as it is, since it may be a copy of another."""
    files = [file for file in changes.files if file.path not in notebooks.decoded or not file.old_lines]
    hunks = [hunk for hunk in changes.hunks if hunk.path not in notebooks.decoded]
    return files + notebooks.parts, hunks + hunks_without_bulk(notebooks.parts)


def _with_inner_scopes(result: Verification, project: Project, changes: Changes) -> Verification:
    """Adds the damage to the markers of each config in a subfolder. What the configs above it found stays."""
    paths_below: dict[Scope, set[str]] = {}
    for file in changes.files:
        scope = project.scope_of(file.path)
        while scope.above:
            paths_below.setdefault(scope, set()).add(file.path)
            scope = scope.above
    damage = result.damage
    for scope in project.inner:  # outer ones come first
        if scope in paths_below:
            # All files are compared, since a marker may have moved to another folder.
            found = _check(encoder_for(scope.layers()), result.base, changes).damage
            damage = _merged(damage, [one for one in found if one.path in paths_below[scope]])
    return replace(result, damage=damage, notes=(*result.notes, *project.notes))


def _merged(losses: Sequence[Damage], leaks: Sequence[Damage]) -> tuple[Damage, ...]:
    """One damage for each place, in order."""
    by_place: dict[tuple[str, int, int], Damage] = {}
    # A stand-in that replaced a marker is both a loss and a leak. The leak says more, so it overwrites the loss.
    for damage in (*reversed(losses), *leaks):
        by_place[damage.path, damage.line, damage.column] = damage
    return tuple(by_place[place] for place in sorted(by_place))


def _note(words: str, paths: Sequence[str]) -> tuple[str, ...]:
    return (f"{words}: {some_of(paths)}.",) if paths else ()
