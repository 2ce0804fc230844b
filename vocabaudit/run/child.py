"""Runs a command so that, to it and to the user's shell, we are not there.

The command stays in our process group. So the terminal itself sends it Ctrl-C, Ctrl-Z and each change of size, and
whoever kills the group kills both of us.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import FrameType
from typing import Any, Self

from ..core.errors import VocabauditError

# The exit codes that shells use.
NOT_EXECUTABLE = 126
NOT_FOUND = 127
KILLED_BY_SIGNAL = 128  # plus the signal's number

# An interrupt that no terminal sent may have gone to the whole group. The command gets this long to act on its copy.
_INTERRUPT_DELAY_SECONDS = 0.5
_POLL_SECONDS = 0.05

# The terminal sends the command those from the keyboard and the stops. We pass on the ending ones.
if sys.platform == "win32":
    _FROM_KEYBOARD = (signal.SIGINT, signal.SIGBREAK)
    ENDING_SIGNALS = (signal.SIGTERM,)
    _STOPS = ()
else:
    _FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
    ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
    _STOPS = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)


class CannotStartError(VocabauditError):
    """The command never ran."""

    def __init__(self, message: str, exit_code: int) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class Child:
    """Within its `with` block, the signals that would end or stop us are the command's. Use it in the main thread."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._early_signals: list[int] = []  # those that came before there was a command to take them
        self._old_handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        # A new program inherits an ignored signal, but not a handler. So we ignore none, and leave alone those that
        # our own parent had us ignore, as nohup does.
        for number in (*_FROM_KEYBOARD, *ENDING_SIGNALS, *_STOPS):
            if signal.getsignal(number) != signal.SIG_IGN:
                self._old_handlers[number] = signal.signal(number, self._on_signal)
        return self

    def __exit__(self, *_exception: object) -> None:
        for number, handler in self._old_handlers.items():
            signal.signal(number, handler)

    def start(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        try:
            # Python's own files close by themselves. Those that the shell opened, as for `3<file`, are the command's.
            self._process = subprocess.Popen(command, env=environment, close_fds=False)
        except FileNotFoundError:
            message = f"Cannot run {command[0]!r}: it was not found. Is it installed, and on the PATH?"
            raise CannotStartError(message, NOT_FOUND) from None
        except OSError as error:
            raise CannotStartError(f"Cannot run {command[0]!r}: {error.strerror}.", NOT_EXECUTABLE) from None
        for number in self._early_signals:
            self._send(number)

    def wait(self) -> int:
        """The command's exit code, as a shell would give it."""
        assert self._process
        if sys.platform == "win32":
            return self._process.wait()
        while True:
            # A signal may reach one of the proxy's threads. A wait that blocked would keep its handler from running.
            pid, status = os.waitpid(self._process.pid, os.WUNTRACED | os.WNOHANG)
            if not pid:
                time.sleep(_POLL_SECONDS)
            elif os.WIFSTOPPED(status):
                self._stop_with_command(os.WSTOPSIG(status))
            else:
                break
        self._process.returncode = os.waitstatus_to_exitcode(status)
        if os.WIFSIGNALED(status):
            return KILLED_BY_SIGNAL + os.WTERMSIG(status)
        return os.WEXITSTATUS(status)

    def _on_signal(self, number: int, _frame: FrameType | None) -> None:
        if number in _STOPS:
            return  # we stop only if the command does
        if self._process is None:
            self._early_signals.append(number)
        elif number in ENDING_SIGNALS:
            self._send(number)
        elif not _is_in_foreground():
            timer = threading.Timer(_INTERRUPT_DELAY_SECONDS, self._send, [number])
            timer.daemon = True
            timer.start()

    def _send(self, number: int) -> None:
        # Popen.send_signal may collect the exit status, which `wait` would then miss.
        if self._process and self._process.returncode is None:
            with suppress(OSError):
                os.kill(self._process.pid, number)

    def _stop_with_command(self, number: int) -> None:
        """The shell watches us, not the command, so it shows its prompt only once we stop too. Returns after `fg`."""
        if _foreground_group() is None:
            return  # no shell will wake us, and whoever stopped the command will wake only that
        if number == signal.SIGSTOP:  # full-screen programs stop themselves so
            number = signal.SIGTSTP  # unlike SIGSTOP, this does nothing where no shell could wake us
        handler = signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        signal.signal(number, handler)
        self._send(signal.SIGCONT)


def _is_in_foreground() -> bool:
    """Whether a terminal's keys reach our process group."""
    return sys.platform == "win32" or _foreground_group() == os.getpgrp()


def _foreground_group() -> int | None:
    """The process group that has our terminal. None if we have no terminal."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno())
    except OSError:
        return None
