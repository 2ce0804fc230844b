"""Finds a model's markers in files."""

import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from ..core.errors import VocabauditError
from ..core.findings import Report, Skipped
from ..core.profile import Profile
from ..core.progress import Progress, silent
from ..models import Model, is_built_in, load_models
from ..project.config import Config
from ..project.patterns import Patterns
from ..project.walk import Walk, is_within, named_path, relative
from ..support.matching import marker_table
from ..tokenizer import catalog
from .reader import STDIN as STDIN
from .reader import Tally, read_all, read_blocks, read_stream
from .scopes import Scopes

PathName = str | os.PathLike[str]


def scan_paths(
    paths: PathName | Iterable[PathName],
    models: Model | Iterable[Model] = (),
    *,
    exclude: str | Iterable[str] = (),
    since: str | None = None,
    decode_json: bool = False,
) -> Report:
    """Scan files and folders for the markers of some models, or of the whole catalog if none is given.

    `exclude` takes gitignore patterns, which start at the working directory. With `since`, only the files that differ
    from where the branch left that git revision are read. `decode_json` also finds the markers that escapes hide
    in JSON and JSON Lines.

    Raises VocabauditError if a path is missing, a model, pattern or revision is bad, or there is nothing to scan.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "chat.py").write_text("end = '</think>'")
    ...     report = scan_paths(folder, "qwen3")
    >>> [(finding.line, finding.column, finding.context) for finding in report.files[0].findings]
    [(1, 8, 'string')]
    """
    models = [models] if isinstance(models, (str, os.PathLike, Profile)) else list(models)
    profiles = load_models(models)
    if isinstance(paths, (str, os.PathLike)):
        paths = [paths]
    names = [os.fspath(path) for path in paths]
    lines = (exclude,) if isinstance(exclude, str) else tuple(exclude)
    report = run_scan(
        names,
        profiles or catalog.load_all(),
        survey=not profiles,
        excludes=_patterns(lines),
        since=since,
        inputs=model_paths(models),
        decode_json=decode_json,
    )
    return replace(report, excludes=lines, decode_json=decode_json)


def _patterns(lines: Sequence[str]) -> list[Patterns]:
    try:
        return [Patterns(Path.cwd(), lines)] if lines else []
    except ValueError as error:
        raise VocabauditError(f"exclude: {error}.") from error


def model_paths(models: Iterable[Model]) -> list[str]:
    """The models that are files or folders."""
    named = [model for model in models if not isinstance(model, Profile)]
    return [
        os.fspath(model)
        for model in named
        if os.path.exists(model) and not (isinstance(model, str) and is_built_in(model))
    ]


def run_scan(  # noqa: PLR0913 (all but two are optional keywords)
    paths: Sequence[str],
    profiles: tuple[Profile, ...],
    *,
    survey: bool = False,
    excludes: Sequence[Patterns] = (),
    stdin: tuple[str, BinaryIO] | None = None,
    progress: Progress = silent,
    parse: bool = True,
    since: str | None = None,
    inputs: Sequence[str] = (),
    decode_json: bool = False,
    scopes: Scopes | None = None,
) -> Report:
    """Scan the paths, and `stdin` if it is given, as a file name and a stream.

    `survey` says that the user named no model, so the profiles are the whole catalog. A caller that has no use for
    contexts saves time with `parse=False`, and then gets "text" for all that a file's name does not tell.
    With `scopes`, the configs in subfolders add to the profiles.

    `since` leaves out the files that have not changed since that revision, unless one of the `inputs` has.
    """
    notes: list[str] = []
    only = None
    if since is not None:
        from ..project.since import select

        only, note = select(paths, since, inputs)
        notes.append(note)
    walk = Walk(paths, excludes, only)
    scopes = scopes or Scopes(Config(), profiles)
    tally = Tally(profiles)
    if stdin:
        name, stream = stdin
        blocks = read_blocks(name, stream.read)
        first_block = next(blocks, b"")
        if not first_block:
            notes.append("Nothing came on stdin. Did the command before it fail?")
        wanted = scopes.of_file(name).layers()
        tally.use(wanted)
        tally.add(read_stream(name, chain([first_block], blocks), marker_table(wanted), decode_json))
    for wanted, group in scopes.groups(walk):
        tally.use(wanted)
        with closing(read_all(group, marker_table(wanted), parse, decode_json)) as batches:  # which ends workers
            for batch in batches:
                tally.add(batch)
                progress("Scanning files", tally.scanned, None)
    profiles = scopes.profiles()
    notes += [*walk.notes, *sorted(scopes.notes)]
    notes += tally.notes_on_gaps()
    skipped = sorted([*walk.skipped, *tally.skipped], key=lambda skip: skip.path)
    if not tally.scanned and not walk.excluded and not only:
        raise _nothing_to_scan(paths, skipped, notes)
    if parse and tally.unparsed:
        notes.append(
            f"Files too large or too hard to parse ({len(tally.unparsed):,}, such as {min(tally.unparsed)}) were "
            "scanned in full, but the context of their findings is given as text."
        )
    read = frozenset(walk.listed).difference(skip.path for skip in tally.skipped)
    unsure = (*walk.unsure, named_path(stdin[0])) if stdin else tuple(walk.unsure)
    if partly_judged := set(map(relative, scopes.unsure)):  # what is on record about their files must stay
        read = frozenset(path for path in read if not is_within(path, partly_judged))
        unsure += tuple(partly_judged)
    files = tally.files_worst_first()
    return Report(
        profiles,
        files,
        tuple(skipped),
        tally.scanned,
        survey,
        tuple(notes),
        read=read,
        unsure=unsure,
        since=since if only else None,
        partly_read=tally.paths_with_gaps(),
        paths=tuple(paths),
    )


def _nothing_to_scan(paths: Sequence[str], skipped: Sequence[Skipped], notes: Sequence[str]) -> VocabauditError:
    why = "no files"
    if skipped:
        example = skipped[0]
        why = f"{len(skipped)} skipped, such as {example.path}: {example.reason}"
    where = ", ".join(paths[:3]) or "the input"
    return VocabauditError(" ".join([f"Nothing to scan in {where} ({why}).", *notes]))
