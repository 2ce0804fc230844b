"""The counts of a run, judged afresh from its output folder."""

from collections import Counter
from dataclasses import dataclass
from math import sqrt

from .agent import Attempt
from .judge import Outcome, judge, miscounts_marker, verify_objects
from .tasks import Kind, Task

TWIN, DIRECT, SHIELDED = "twin", "direct", "shielded"
MIN_TASKS = 30
TARGET_PERCENT = 90
Z_95 = 1.96


@dataclass(frozen=True)
class Result:
    task: Task
    attempt: Attempt
    outcome: Outcome


def wilson(count, total):
    """The 95% interval of a share. For 8 of 10 it is 0.49 to 0.94."""
    centre = (count + Z_95**2 / 2) / (total + Z_95**2)
    half = Z_95 * sqrt(count * (total - count) / total + Z_95**2 / 4) / (total + Z_95**2)
    return max(0, centre - half), min(1, centre + half)


def filled(task, way):
    return task.filled_with(task.look_alike if way == TWIN else task.marker)


def results(store, way, tasks):
    """One for each of the tasks that has been attempted in this way."""
    found = []
    for task in tasks:
        if attempt := store.load(way, task):
            found.append(Result(filled(task, way), attempt, judge(filled(task, way), attempt)))
    return found


def chosen(store):
    """The tasks whose twin the model got right. The other ways have no say."""
    tasks = store.tasks()
    names = {result.task.name for result in results(store, TWIN, tasks) if result.outcome is Outcome.RIGHT}
    return [task for task in tasks if task.name in names]


def report(store):
    """The lines of the report, in Markdown."""
    candidates, tasks = store.tasks(), chosen(store)
    tried = len(results(store, TWIN, candidates))
    languages = len({task.language for task in tasks})
    yield f"Of {len(candidates)} candidates, {tried} twins were tried, and {len(tasks)} were right."
    if not tasks:
        return
    yield f"Those are the tasks, in {languages} languages. Brackets hold 95% Wilson intervals."
    if len(tasks) < MIN_TASKS:
        yield f"They are fewer than {MIN_TASKS}, which is too few to judge by."

    complete = {}
    for way in (TWIN, DIRECT, *store.ways(SHIELDED)):
        found = results(store, way, tasks)
        if len(found) == len(tasks):
            complete[way] = found
        else:
            yield f"`{way}` is left out: only {len(found)} of its {len(tasks)} attempts have been made."
    yield from _outcomes(complete, len(tasks))
    yield from _kinds(complete)
    del complete[TWIN]
    if complete:
        yield from _verified(complete, store.profile)
    for way, found in complete.items():
        if way != DIRECT:
            percent = 100 * sum(result.outcome is Outcome.RIGHT for result in found) / len(tasks)
            verdict = "reaches" if percent >= TARGET_PERCENT else "is under"
            yield f"\n`{way}` has {percent:.1f}% of the twin's right edits, which {verdict} {TARGET_PERCENT}%."


def _outcomes(by_way, total):
    def cell(count):
        low, high = wilson(count, total)
        return f"{count} ({low:.0%} to {high:.0%})"

    counts = [Counter(result.outcome for result in found) for found in by_way.values()]
    yield from _head(f"Of {total} tasks", by_way)
    for outcome in Outcome:
        yield _row(outcome, [cell(count[outcome]) for count in counts])


def _kinds(by_way):
    yield from _head("Right edits", by_way)
    for kind in Kind:
        of_kind = [[result for result in found if result.task.kind == kind] for found in by_way.values()]
        yield _row(kind, [_share([result.outcome is Outcome.RIGHT for result in found]) for found in of_kind])


def _verified(by_way, profile):
    groups = {
        "damaged files": lambda one: one.outcome.is_damage,
        "of those, with a marker missing or extra": lambda one: (
            one.outcome.is_damage and miscounts_marker(one.task, one.attempt)
        ),
        "right edits (false alarms)": lambda one: one.outcome is Outcome.RIGHT and one.task.kind != Kind.DESCRIBED,
        "right edits that remove a marker, as asked": lambda one: (
            one.outcome is Outcome.RIGHT and one.task.kind == Kind.DESCRIBED
        ),
    }
    objections = {
        (way, one.task.name): verify_objects(one.task, one.attempt, profile)
        for way, found in by_way.items()
        for one in found
        if one.attempt.files != one.task.before
    }
    yield from _head("Reported by `verify`", by_way)
    for title, belongs in groups.items():
        cells = [[objections[way, one.task.name] for one in found if belongs(one)] for way, found in by_way.items()]
        yield _row(title, map(_share, cells))


def _share(flags):
    return f"{sum(flags)} of {len(flags)}"


def _head(title, ways):
    yield ""
    yield _row(title, ways)
    yield "|---" * (len(ways) + 1) + "|"


def _row(title, cells):
    return "| " + " | ".join([title, *cells]) + " |"
