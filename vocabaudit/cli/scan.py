"""`vocabaudit scan`, which finds markers in files."""

import sys
from dataclasses import replace
from pathlib import Path

import click

from ..core.findings import CONTEXTS, Report
from ..models import model_paths
from ..project import list_files
from ..project.config import FAIL_ON, Config
from ..project.gate import require_gate
from ..project.patterns import common_folder
from ..report import registry, words
from ..scan import STDIN, scan
from . import console
from .options import (
    FindConfig,
    budget_option,
    configured_from_top,
    exclude_option,
    exclude_patterns,
    model_files,
    models_option,
    open_project,
)
from .output import Output, reporting


@click.command("scan", short_help="Find the files that an agent should not edit.")
@click.argument("paths", nargs=-1, metavar="[PATH|-]...", type=click.Path(readable=False))
@models_option(
    "Scan for this model's markers. Repeat it for several. With none here or in the config, survey them all."
)
@click.option("--require-model", is_flag=True, help="With no model and no --fail-on, end with an error, not a survey.")
@click.option(
    "--fail-on",
    type=click.Choice(FAIL_ON),
    help="Exit 1 on a new finding at least this severe.  [default: high, but never for a survey]",
)
@click.option(
    "--context",
    "contexts",
    type=click.Choice(CONTEXTS),
    multiple=True,
    help="List only findings in this context. Verdicts and the exit code stay as they are.",
)
@exclude_option
@click.option("--since", metavar="REV", help="Read only the files that differ from where this branch left REV.")
@click.option(
    "--baseline",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Accept the findings in this file. The config can name it too.",
)
@click.option("--update-baseline", is_flag=True, help="Record today's findings in the baseline.")
@click.option("--decode-json", is_flag=True, help="Also find the markers that escapes hide in JSON and JSON Lines.")
@click.option("--stdin-filename", default=STDIN, metavar="NAME", help="The name, and so the language, of stdin.")
@configured_from_top
@budget_option
@reporting(registry.SCAN)
def command(
    output: Output[Report],
    paths: tuple[str, ...],
    models: tuple[str, ...],
    require_model: bool,
    fail_on: str | None,
    contexts: tuple[str, ...],
    exclude: tuple[str, ...],
    since: str | None,
    baseline: Path | None,
    update_baseline: bool,
    decode_json: bool,
    stdin_filename: str,
    find_config: FindConfig,
    max_requests: int,
) -> int:
    """Find markers in files, and say which files an agent should not edit.

    PATH is a file or a folder, or - for stdin. The default is the working directory.
    """
    on_disk = [path for path in paths or ["."] if path != STDIN]
    stdin_name = stdin_filename if STDIN in paths else None
    if since is not None and stdin_name is not None:
        raise click.UsageError("--since compares files in a repository, so it cannot be used with stdin.")
    names = [*on_disk, stdin_filename] if STDIN in paths else on_disk
    config = find_config(common_folder(names))
    excludes = (*config.excludes, *exclude_patterns(exclude))
    baseline = baseline or config.baseline_path()
    if update_baseline and not baseline:
        raise click.UsageError('--update-baseline needs --baseline FILE, or baseline = "FILE" in the config.')
    output.refuse_to_overwrite([config.path, baseline])
    output.refuse_to_overwrite_in(on_disk, excludes)

    inputs = _inputs(models, config, baseline)
    project = open_project(
        models,
        config,
        lambda progress: list_files(
            on_disk, excludes, since=since, inputs=inputs, stdin_name=stdin_name, progress=progress
        ),
        max_requests,
        may_survey=True,
    )
    output.refuse_to_overwrite(project.config_paths)
    if require_model:
        require_gate(project, fail_on)
    with console.progress() as progress:
        scanned = scan(
            project,
            fail_on=fail_on,
            baseline=baseline,
            update_baseline=update_baseline,
            stdin=sys.stdin.buffer if STDIN in paths else None,
            decode_json=decode_json,
            progress=progress,
        )
    if scanned.recorded is not None:
        console.note(f"{baseline} now holds {words.count(scanned.recorded, 'finding')}.")

    report = scanned.report
    listed = _only_contexts(report, contexts) if contexts else report
    if output.format == "sarif" and not project.is_survey:
        from ..fix.files import attach_fixes  # which other formats do not need
        from ..report.ci import MAX_RESULTS

        shown = words.count_findings(listed) - (0 if output.everything else words.count_accepted(listed))
        listed = attach_fixes(listed, min(shown, MAX_RESULTS), model_files(models, config), stdin_name, decode_json)
    output.write(listed, project.profiles)
    if not output.is_text_on_stdout:
        warn_of_gaps(report)
    return console.FOUND_PROBLEMS if scanned.fails else console.OK


def _inputs(models: tuple[str, ...], config: Config, baseline: Path | None) -> list[str]:
    """The files that decide how the scanned ones are judged."""
    settings = [str(path) for path in (config.path, baseline) if path]
    return [*model_paths(models), *config.model_paths(), *settings]


def _only_contexts(report: Report, contexts: tuple[str, ...]) -> Report:
    """The report for --context. Every file stays in it, with its verdict."""
    files = []
    for file in report.files:
        findings = tuple(finding for finding in file.findings if finding.context in contexts)
        unlisted = tuple(finding for finding in file.findings if finding.context not in contexts)
        files.append(replace(file, findings=findings, unlisted=unlisted))
    note = f"Only findings in context {' or '.join(contexts)} are listed. Verdicts count all of them."
    return replace(report, files=tuple(files), notes=(*report.notes, note))


def warn_of_gaps(report: Report) -> None:
    """Says on stderr what was skipped or is not known, which a program that reads the report would pass over."""
    for line in words.skips(report.skipped):
        console.warn(line)
    for caveat in words.caveats(report):
        console.note(caveat)
