"""Shows the faults that a server reports as success.

Each check (see `checks/`) sends a trial, which may show a fault, and a control, which any working server gets right.
A `ServerRun` takes one server through the checks, and this module runs several of those side by side.
"""

import threading
from collections.abc import Sequence
from contextlib import ExitStack

from ..core.profile import Profile
from ..core.progress import Progress, silent
from ..models import BUDGET
from ..servers import connect
from ..tokenizer import catalog
from .causes import cause
from .checks.interface import Check
from .plan import Plan
from .results import Probe, Result, Target
from .server_run import ServerRun

_PROGRESS_SECONDS = 0.2


def probe(urls: Sequence[str], plan: Plan, max_requests: int | None = None, progress: Progress = silent) -> Probe:
    """Run the checks on each server. After Ctrl-C, the result has what had finished.

    The servers share `max_requests` evenly.
    """
    most = plan.most_requests()
    with ExitStack() as stack:
        connected = [stack.enter_context(connect(url)) for url in urls]
        servers = {server.url: server for server in connected}  # two URLs may be spellings of one
        budget = max_requests // len(servers) if max_requests else most + 2 * BUDGET
        runs = [ServerRun(server, plan, budget) for server in servers.values()]
        interrupted = _run_side_by_side(runs, min(most, budget) * len(runs), progress)
        return _gather(runs, plan.checks, interrupted)


def _run_side_by_side(runs: Sequence[ServerRun], expected_requests: int, progress: Progress) -> bool:
    """Give each server a thread, and wait for all. Returns whether the user interrupted."""
    threads = [threading.Thread(target=run.work, daemon=True) for run in runs]
    try:
        for thread in threads:
            thread.start()
        for run, thread in zip(runs, threads, strict=True):
            while thread.is_alive():
                done = sum(each.session.used for each in runs)
                progress(run.current_step, done, max(done, expected_requests))
                thread.join(_PROGRESS_SECONDS)
    except KeyboardInterrupt:
        for run in runs:
            run.session.is_interrupted = True
        return True
    return False


def _gather(runs: Sequence[ServerRun], checks: Sequence[Check], interrupted: bool) -> Probe:
    targets = []
    notes: list[str] = []
    profiles: list[Profile] = []
    for run in runs:
        if run.failure:
            raise run.failure
        targets.append(Target(run.session.server.url, run.session.server.kind, run.session.used))
        notes += run.notes
        profiles += run.session.profiles

    kinds = {target.url: target.kind for target in targets}
    results: list[Result] = []
    causes = {}
    for check in checks:
        side_by_side = [run.result(check) for run in runs]
        results += side_by_side
        if len(runs) > 1 and any(result.verdict == "fault" for result in side_by_side):
            causes[check.id] = cause(check, side_by_side, kinds)
    if causes:
        notes.append("Comparisons take it that the servers run the same model.")

    return Probe(
        targets=tuple(targets),
        results=tuple(results),
        causes=causes,
        notes=tuple(dict.fromkeys(notes)),
        profiles=(*profiles, *catalog.load_all()),  # a model may answer with any family's markers
        interrupted=interrupted,
    )
