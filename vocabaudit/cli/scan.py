"""`vocabaudit scan`, which finds markers in files."""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import click

from ..core.findings import CONTEXTS, Report, each_finding
from ..project.baseline import Baseline
from ..project.config import FAIL_ON, Config
from ..project.gate import accept, accept_own_markers
from ..project.patterns import common_folder
from ..report import registry, words
from ..scan import STDIN, model_paths, run_scan
from ..scan.scopes import Scopes
from . import console
from .options import (
    FindConfig,
    budget_option,
    configured_from_top,
    exclude_option,
    exclude_patterns,
    model_files,
    models_option,
)
from .output import Output, reporting
from .scopes import choose_scopes, fails_survey, profiles_met, require_inner_model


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
    reads_stdin = STDIN in paths
    if since is not None and reads_stdin:
        raise click.UsageError("--since compares files in a repository, so it cannot be used with stdin.")
    names = [*on_disk, stdin_filename] if reads_stdin else on_disk
    config = find_config(common_folder(names))
    excludes = (*config.excludes, *exclude_patterns(exclude))
    baseline = baseline or config.baseline_path()
    if update_baseline and not baseline:
        raise click.UsageError('--update-baseline needs --baseline FILE, or baseline = "FILE" in the config.')
    output.refuse_to_overwrite([config.path, baseline])
    output.refuse_to_overwrite_in(on_disk, excludes)
    recorded = Baseline(baseline, names, update_baseline, excludes) if baseline else None

    scopes = choose_scopes(models, config, common_folder(names), max_requests, may_survey=True)
    survey = scopes.is_survey
    if require_model and survey and not (fail_on or config.fail_on):
        require_inner_model(config)
    with console.progress() as progress:
        report = run_scan(
            on_disk,
            scopes.base.profiles,
            survey=survey,
            excludes=excludes,
            stdin=(stdin_filename, sys.stdin.buffer) if reads_stdin else None,
            progress=progress,
            since=since,
            inputs=[] if since is None else _inputs(models, config, baseline),
            decode_json=decode_json,
            scopes=scopes,
        )
    profiles = profiles_met(scopes, output)
    report = accept_own_markers(accept(report, config, on_disk), scopes)

    def scan_folder(folder: str) -> Report:
        found = run_scan([folder], profiles, excludes=excludes, decode_json=decode_json, parse=False)
        return accept(found, config, [folder])

    if recorded:
        report = _with_baseline(report, recorded, scopes, scan_folder, update_baseline)

    listed = _only_contexts(report, contexts) if contexts else report
    if output.format == "sarif" and not survey:
        from ..fix.files import attach_fixes  # which imports every language
        from ..report.ci import MAX_RESULTS

        stdin_name = stdin_filename if reads_stdin else None
        shown = words.count_findings(listed) - (0 if output.everything else words.count_accepted(listed))
        listed = attach_fixes(listed, min(shown, MAX_RESULTS), model_files(models, config), stdin_name, decode_json)
    output.write(listed, profiles)
    if not output.is_text_on_stdout:
        warn_of_gaps(report)
    if survey and not (fail_on or config.fail_on) and fails_survey(report, scopes):
        return console.FOUND_PROBLEMS
    default_level = "never" if survey else "high"
    return _exit_code(report, fail_on or config.fail_on or default_level)


def _with_baseline(
    report: Report, baseline: Baseline, scopes: Scopes, scan_folder: Callable[[str], Report], update: bool
) -> Report:
    renamed = baseline.follow_renames(report, scopes, scan_folder)
    if update:
        total = baseline.update(report, scopes)
        console.note(f"{baseline.path} now holds {words.count(total, 'finding')}.")
    elif renamed:
        note = f"The baseline follows {words.count(renamed, 'renamed file')}. --update-baseline records the new paths."
        report = replace(report, notes=(*report.notes, note))
    return baseline.apply(report, scopes)


def _inputs(models: tuple[str, ...], config: Config, baseline: Path | None) -> list[str]:
    """The files that decide how the scanned ones are judged."""
    settings = [str(path) for path in (config.path, baseline) if path]
    return [*model_paths(models), *config.model_paths(), *settings]


def _exit_code(report: Report, fail_on: str) -> int:
    if fail_on == "never":
        return console.OK
    for _, finding in each_finding(report):
        if finding.severity >= fail_on and not finding.accepted:
            return console.FOUND_PROBLEMS
    return console.OK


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
