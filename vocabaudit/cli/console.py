"""Results to stdout; warnings, errors and progress to stderr; and the exit codes that all commands share."""

import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import click

from ..core.errors import VocabauditError, VocabauditWarning, brief
from ..core.profile import Profile
from ..core.progress import Progress, silent
from ..core.roles import Role
from ..support import workers
from ..support.harmless import Harmless, printable, without_commands
from ..tokenizer import catalog

_QUIET_SECONDS = 0.4  # shorter work shows no progress
_REDRAW_SECONDS = 0.1
_KNOWN_ROLES = frozenset(Role)
_MAX_UNKNOWN_ROLES = 10  # that are named, of one profile
OK = 0
FOUND_PROBLEMS = 1  # findings, faults, damage, or rules that are out of date
COULD_NOT_RUN = 2
INTERRUPTED = 130  # what a shell reports after Ctrl-C


# The models whose markers are escaped in messages.
_in_use: set[Profile] = set()


def remember(profiles: Iterable[Profile]) -> None:
    """Messages must not show these models' markers either."""
    _in_use.update(profiles)


def _say(label: str, lines: list[str], profiles: Iterable[Profile]) -> None:
    """Writes to stderr. Only a terminal is shown markers as they are: a pipe may lead to an agent."""
    make_safe = printable if sys.stderr.isatty() else Harmless(tuple(profiles)).text
    message = "\n".join(map(make_safe, lines))
    click.echo(without_commands(f"{label}: {message}"), err=True)


def note(message: str) -> None:
    _say("note", [message], _in_use)


def warn(message: str) -> None:
    _say("warning", [message], _in_use)


@contextmanager
def printing_warnings() -> Iterator[None]:
    """Within this block, each VocabauditWarning is printed once, as our other warnings are."""
    said: set[str] = set()
    show_other = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **options: Any) -> None:
        if category is not VocabauditWarning:
            show_other(message, category, *place, **options)
        elif str(message) not in said:
            said.add(str(message))
            warn(str(message))

    with warnings.catch_warnings(action="always", category=VocabauditWarning):
        warnings.showwarning = show
        yield


def warn_if_partial(profiles: Iterable[Profile]) -> None:
    """Says why a profile may lack some of its model's markers."""
    for profile in profiles:
        if profile.partial:
            for text in profile.notes:
                warn(f"{profile.name}: {text}")


def warn_of_unknown_roles(profiles: Iterable[Profile]) -> None:
    """Such a profile still loads, since users may have roles of their own. But only known roles are acted on."""
    for profile in profiles:
        unknown: dict[str, str] = {}  # the first marker of each role
        for marker in profile.markers:
            if marker.role not in _KNOWN_ROLES:
                unknown.setdefault(marker.role, marker.text)
        for role, text in list(unknown.items())[:_MAX_UNKNOWN_ROLES]:
            warn(
                f"{profile.name}: {text} has the unknown role {role!r:.80}. It stays a marker, "
                f"but what depends on its role, as in the shield, is not done.{_nearest_role_hint(role)}"
            )
        if len(unknown) > _MAX_UNKNOWN_ROLES:
            warn(f"{profile.name}: {len(unknown) - _MAX_UNKNOWN_ROLES} more roles are unknown.")


def _nearest_role_hint(role: str) -> str:
    from difflib import get_close_matches  # which a scan does not otherwise need

    near = get_close_matches(role.lower(), [known.value for known in Role], n=1)
    return f" Did you mean {near[0]!r}?" if near else ""


def error(message: str) -> None:
    """An error has one line, or two if the second is a hint. Any further line break is escaped."""
    # A model that failed to load has no profile yet, so the catalog stands in for it.
    _say("error", message.split("\n", 1), [*_in_use, *catalog.load_all()])


def write(pieces: Iterable[str]) -> None:
    write_bytes(encoded(pieces))


def encoded(pieces: Iterable[str]) -> Iterator[bytes]:
    return (piece.encode(errors="surrogateescape") for piece in pieces)


def write_bytes(chunks: Iterable[bytes]) -> None:
    """To stdout."""
    if isinstance(sys.stdout.buffer, io.RawIOBase):
        # Under PYTHONUNBUFFERED stdout is a raw stream, whose short writes would go unnoticed. A buffer finishes them.
        with open(sys.stdout.fileno(), "wb", closefd=False) as buffered:
            _write_to_stdout(buffered, chunks)
    else:
        _write_to_stdout(sys.stdout.buffer, chunks)


def _write_to_stdout(stream: BinaryIO, chunks: Iterable[bytes]) -> None:
    try:
        stream.writelines(chunks)
        stream.flush()
    except OSError as failure:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        if not isinstance(failure, BrokenPipeError):  # a reader that has seen enough is no failure
            raise VocabauditError(f"Cannot write the output: {brief(failure)}.") from failure


@contextmanager
def progress() -> Iterator[Progress]:
    """A progress bar on a terminal, once the work has taken long enough to need one."""
    if not sys.stderr.isatty():
        yield silent
        return
    bar = _ProgressBar()
    # A process with a second thread cannot fork its workers. So there, an alarm starts the thread when it is needed.
    uses_alarm = workers.can_fork()
    thread = threading.Timer(0 if uses_alarm else _QUIET_SECONDS, bar.draw_until_finished)
    thread.daemon = True
    if uses_alarm:
        signal.signal(signal.SIGALRM, lambda *_: thread.start())
        signal.setitimer(signal.ITIMER_REAL, _QUIET_SECONDS)
    else:
        thread.start()
    try:
        yield bar.update
    finally:
        if uses_alarm:
            signal.setitimer(signal.ITIMER_REAL, 0)
        thread.cancel()
        bar.finished.set()
        if thread.is_alive():
            thread.join()


class _ProgressBar:
    """The work calls `update`, which is cheap, and another thread draws the latest state."""

    def __init__(self) -> None:
        self.finished = threading.Event()
        self.update("Working", 0, None)

    def update(self, task: str, done: int, total: int | None) -> None:
        self._latest = (task, done, total)  # one assignment, so the drawing thread never sees half an update

    def draw_until_finished(self) -> None:
        import rich.console
        import rich.progress

        with rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.TimeElapsedColumn(),
            console=rich.console.Console(stderr=True),
            transient=True,
        ) as bar:
            row = bar.add_task("", total=None)
            while not self.finished.is_set():
                task, done, total = self._latest
                bar.update(row, description=f"{printable(task)} {_figures(done, total)}", completed=done, total=total)
                self.finished.wait(_REDRAW_SECONDS)


def _figures(done: int, total: int | None) -> str:
    if total:
        return f"{done:,} of {total:,}"
    if done:
        return f"{done:,}"
    return ""
