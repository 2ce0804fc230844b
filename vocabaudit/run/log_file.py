"""The proxy's log as a file, since the terminal is the command's."""

import os
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from ..core.errors import VocabauditError, brief
from ..core.profile import Profile
from ..project.patterns import repository_root
from ..support.harmless import Harmless

FIRST_WARNINGS = 3  # that are kept for the summary


@contextmanager
def log_of_a_run(profiles: Iterable[Profile]) -> Iterator["LogFile"]:
    """A log outside the repository. It is removed again if the command never starts."""
    _keep_temporary_files_outside(Path.cwd())
    with closing(LogFile(profiles)) as log:
        try:
            yield log
        except (VocabauditError, KeyboardInterrupt, SystemExit):
            log.discard()
            raise


def _keep_temporary_files_outside(folder: Path) -> None:
    """If TMPDIR is inside the folder's repository, moves this process's own temporary files elsewhere."""
    root = repository_root(folder.resolve())
    if root is None:
        return
    for place in (tempfile.gettempdir(), "/tmp", "/var/tmp"):
        if os.access(place, os.W_OK) and not Path(place).resolve().is_relative_to(root):
            tempfile.tempdir = place
            return


class LogFile:
    """A new temporary file that only its owner can read. Markers are escaped, since an agent may be shown it."""

    def __init__(self, profiles: Iterable[Profile] = ()) -> None:
        try:
            descriptor, name = tempfile.mkstemp(prefix="vocabaudit-run-", suffix=".log")
        except OSError as error:
            raise VocabauditError(f"Cannot make a log file: {brief(error)}. Set TMPDIR.") from error
        self.path = Path(name)
        self.stream = open(descriptor, "w", buffering=1, encoding="utf-8", errors="backslashreplace")  # noqa: SIM115
        self.profiles = set(profiles)  # all that were given or named so far
        self.warning_count = 0
        self.first_warnings: list[str] = []
        self.failure = ""  # why a line could not be written, if one could not
        self._harmless = Harmless(self.profiles)
        self._lock = threading.RLock()  # audits log from threads of their own

    def note(self, message: str, profiles: Sequence[Profile] = ()) -> None:
        with self._lock:
            self._write("note", message, profiles)

    def warn(self, message: str, profiles: Sequence[Profile] = ()) -> None:
        with self._lock:
            self.warning_count += 1
            if len(self.first_warnings) < FIRST_WARNINGS and message not in self.first_warnings:
                self.first_warnings.append(message)
            self._write("warning", message, profiles)

    def append(self, text: str) -> None:
        """Adds lines that are harmless already."""
        with self._lock:
            if self.stream.closed:
                return  # an audit may outlast the command
            try:
                self.stream.write(text)
            except OSError as error:  # a full disk must not fail the agent's request
                self.failure = brief(error)

    def close(self) -> None:
        with self._lock, suppress(OSError):  # a write has failed before, and `failure` says why
            self.stream.close()

    def discard(self) -> None:
        self.close()
        self.path.unlink(missing_ok=True)

    def _write(self, label: str, message: str, profiles: Sequence[Profile]) -> None:
        if not self.profiles.issuperset(profiles):
            self.profiles.update(profiles)
            self._harmless = Harmless(self.profiles)
        self.append(f"{datetime.now():%Y-%m-%d %H:%M:%S} {label}: {self._harmless.text(message)}\n")
