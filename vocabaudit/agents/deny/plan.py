"""Works out every change to the agents' settings first, and then makes them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from ...core.findings import Report
from ..interface import Protectable
from .project import Change, Project


@dataclass(frozen=True, slots=True)
class Plan:
    paths: tuple[str, ...]  # the files to deny
    changes: tuple[Change, ...]  # one for each agent, even if its settings are up to date
    notes: tuple[str, ...]
    written: bool = False
    show_diff: bool = False
    is_removal: bool = False
    scan: Report | None = None  # a removal has none


def plan(project: Project, paths: Mapping[Protectable, Collection[str]]) -> Plan:
    """Reads every settings file and writes none, so one that cannot be parsed leaves them all untouched."""
    changes = tuple(agent.deny(project, sorted(its_paths)) for agent, its_paths in paths.items())
    every_path = sorted(set().union(*paths.values()))
    return Plan(tuple(every_path), changes, tuple(dict.fromkeys(project.notes)))


def plan_removal(project: Project, agents: Sequence[Protectable]) -> Plan:
    """Like `plan`, it writes nothing. The record is among the changes, since it may be deleted."""
    changes = [change for agent in dict.fromkeys(agents) for change in agent.remove_rules(project)]
    for agent in agents:
        project.give_reasons(agent.name, frozenset())
    if record := project.record_change():
        changes.append(record)
    return Plan((), tuple(changes), tuple(project.notes), is_removal=True)


def carry_out(project: Project, planned: Plan) -> Plan:
    if planned.is_removal:
        project.save_removal(planned.changes)
    else:
        project.save(planned.changes)
    return replace(planned, written=True)
