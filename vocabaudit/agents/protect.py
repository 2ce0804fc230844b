"""Writes deny rules that keep agents off a project's unsafe files, and takes them out again."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..core.errors import VocabauditError
from ..core.findings import Report
from ..core.progress import Progress, silent
from ..project.config import Config
from ..project.patterns import Root
from ..project.walk import is_outside_sparse_checkout, relative
from ..scan import run_scan
from ..scan.scopes import Scopes
from ..support.harmless import Harmless
from ..tokenizer import catalog
from .deny.plan import Plan, carry_out, plan, plan_removal
from .deny.project import Project
from .deny.reasons import Denial, denials
from .deny.record import RECORD
from .interface import Protectable

_MODELS_NAMED = 5  # in notes


def protect(  # noqa: PLR0913 (all but four are optional keywords)
    folder: Path,
    agents: Sequence[Protectable],
    config: Config,
    scopes: Scopes | None,
    *,
    write: bool = True,
    opencode_version: int | None = None,
    progress: Progress = silent,
    approve: Callable[[Sequence[Path]], None] = lambda files: None,
) -> Plan:
    """Deny the agents the files that are unsafe for the models of `scopes`. With None, remove all of our rules.

    `approve` gets the files that may be written, before any is, and may raise.
    """
    # The rules may be for other models than this run's, so the built-in markers are escaped in what we write too.
    built_in = tuple(map(config.extend, catalog.load_all()))
    if scopes is None:
        project = Project(folder, Harmless(built_in))
        planned = plan_removal(project, agents)
    else:
        report = run_scan([str(folder)], scopes.profiles(), excludes=config.excludes, progress=progress, scopes=scopes)
        project = Project(folder, Harmless((*scopes.profiles(), *built_in)), opencode_version)
        planned = _plan_from_scan(project, agents, report, scopes, config)

    files = [folder / RECORD, *(folder / change.name for change in planned.changes)]
    approve(files)
    for path in files:
        # A file that we wrote in place of an absent one would replace the user's settings at the next commit.
        if is_outside_sparse_checkout(path):
            raise VocabauditError(f"{relative(str(path))} is outside the sparse checkout. Check it out first.")
    return carry_out(project, planned) if write else replace(planned, show_diff=True)


def _plan_from_scan(
    project: Project, agents: Sequence[Protectable], report: Report, scopes: Scopes, config: Config
) -> Plan:
    root = Root(project.folder)
    for file in report.files:
        if any(finding.context == "prompt" for finding in file.findings):
            project.notes.append(
                f"{root.path_of(file.path)} itself holds a marker, and enters every prompt of an agent that loads it. "
                "No deny rule keeps it from the model. Reword it."
            )
    by_agent = denials(project, {agent.name: agent.denied_paths(project) for agent in agents}, report, scopes, config)
    paths = {}
    for agent in agents:
        denial = by_agent[agent.name]
        reasons = denial.found | denial.unread | denial.standing
        project.give_reasons(agent.name, reasons)
        paths[agent] = {reason.path for reason in reasons}
    planned = plan(project, paths)
    return replace(planned, notes=(*planned.notes, *_notes_on_kept(by_agent.values())), scan=report)


def _notes_on_kept(all_denials: Collection[Denial]) -> Iterator[str]:
    """Why there are rules for files that this run did not find unsafe."""
    unread: set[str] = set()
    by_model: dict[str | None, set[str]] = defaultdict(set)
    for denial in all_denials:
        unsafe = {reason.path for reason in denial.found}
        unread.update(reason.path for reason in denial.unread if reason.path not in unsafe)
        for reason in denial.standing:
            if reason.path not in unsafe:
                by_model[reason.model].add(reason.path)
    if unread:
        yield f"Rules stay for files that were not read ({_counted(unread)})."
    if paths := by_model.pop(None, None):
        yield (
            f"Rules that record no model stay while their files hold a built-in marker ({_counted(paths)}). "
            "To drop them, run this with --remove, and then again without."
        )
    if by_model:
        models = sorted(map(str, by_model))
        named = ", ".join(models[:_MODELS_NAMED]) + (" and others" if models[_MODELS_NAMED:] else "")
        yield (
            f"Rules that were written for {named} stay ({_counted(set().union(*by_model.values()))}). "
            "Each goes once its own model finds the file safe, or with --remove."
        )


def _counted(paths: Collection[str]) -> str:
    return f"{len(paths):,}, such as {min(paths)}"
