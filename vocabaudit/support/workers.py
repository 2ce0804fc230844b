"""A child interpreter that runs our functions.

Unlike multiprocessing, it neither forks nor imports the caller's script again. So the API works the same under every
start method, from threads, in notebooks, and in scripts with no `__main__` guard. Only the scan command, whose
process is all ours, allows a fork: see `forking`.
"""

import faulthandler
import gc
import os
import pickle
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar, cast

from ..core.errors import VocabauditError, brief

# Starts a child as a copy of this process, which takes 2 ms where a new interpreter and its imports take 70.
#
# That is only safe in a process that is all ours, so it is off until `allow` is called. The API never calls it.


# A copy starts with its parent's address space, which counts against the memory limit of a bounded call.
_MAX_ADDRESS_SPACE = 96 << 20  # bytes

_is_allowed = False


def allow() -> None:
    global _is_allowed
    _is_allowed = True


def is_possible() -> bool:
    """Whether a copy would work as a new interpreter does. A lock that another thread holds would stay locked in it."""
    if not _is_allowed or sys.platform != "linux":
        return False
    if not (sys.stdin and sys.stdout and sys.stderr):  # a pipe would get the number of the one that is closed
        return False
    try:
        threads = os.listdir("/proc/self/task")  # which also lists those of native libraries
        with open("/proc/self/statm", "rb") as sizes:
            pages = int(sizes.read().split()[0])
    except OSError:
        return False
    return len(threads) == 1 and pages * os.sysconf("SC_PAGE_SIZE") <= _MAX_ADDRESS_SPACE


class Fork:
    """A copy of this process that runs `serve(requests, replies)`. It has what a Worker needs of `subprocess.Popen`."""

    def __init__(self, serve: Callable[[BinaryIO, BinaryIO], None]) -> None:
        child_input, our_output = os.pipe()
        our_input, child_output = os.pipe()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                gc.freeze()  # the parent's garbage is not the child's to clean up
                sys.path[:] = [path for path in sys.path if path]  # "" is the working directory, maybe a stranger's
                _keep_only(child_input, child_output)
                serve(open(0, "rb"), open(1, "wb"))  # noqa: SIM115 (they end with the process)
            finally:
                os._exit(0)  # never back into the parent's code
        os.close(child_input)
        os.close(child_output)
        self.stdin = open(our_output, "wb")  # noqa: SIM115 (the Worker closes them)
        self.stdout = open(our_input, "rb")  # noqa: SIM115
        self._has_ended = False

    def kill(self) -> None:
        if not self._has_ended:  # or the id may be another process's by now
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)

    def wait(self) -> None:
        if not self._has_ended:
            self._has_ended = True
            with suppress(ChildProcessError):  # whoever started us may have set SIGCHLD to be ignored
                os.waitpid(self._pid, 0)


def _keep_only(new_stdin: int, new_stdout: int) -> None:
    """A child that held its parent's other pipes would keep their readers waiting after the parent's end."""
    os.dup2(new_stdin, 0)
    os.dup2(new_stdout, 1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    highest = max(map(int, os.listdir("/proc/self/fd")))
    os.closerange(3, highest + 1)


if TYPE_CHECKING:
    from subprocess import Popen

T = TypeVar("T")

MAX_MEMORY = 1 << 30  # bytes, for a bounded call
# A bounded call is charged for processor time. By the clock it may take this many times as long, on a busy machine.
_MAX_SLOWDOWN = 60
_OBJECTS_BETWEEN_COLLECTIONS = 100_000

_START = "import sys; sys.path[:] = sys.argv[1:]; from vocabaudit.support.workers import serve; serve()"


class WorkerDiedError(VocabauditError):
    """The child ended or failed, so a call has no result."""


class Worker:
    """One child, which runs one call at a time.

    >>> worker = Worker()
    >>> worker.call(max, 2, 3)
    3
    >>> worker.stop()
    """

    def __init__(self) -> None:
        self._process = Fork(_answer_calls) if is_possible() else _start_interpreter()

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Run a module-level function in the child, and wait for its result."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        try:
            pickle.dump((function, arguments), requests)
            requests.flush()
            failure, result = pickle.load(replies)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            raise WorkerDiedError("A worker process died, so there is no result. Was memory short?") from error
        if failure:
            raise failure
        return cast(T, result)

    def call_bounded(self, seconds: float, function: Callable[..., T], *arguments: Any) -> T:
        """Like `call`, for work on untrusted input.

        Raises WorkerDiedError if it needs more than `seconds` of processor time, or more than MAX_MEMORY. Time spent
        waiting for a processor is not counted, so a busy machine gives the same result as an idle one.
        """
        return cast(T, self.call(_bounded, seconds, function, arguments))

    def stop(self) -> None:
        """End the child. A call that waits in another thread raises WorkerDiedError."""
        self._process.kill()
        for pipe in (self._process.stdout, self._process.stdin):
            assert pipe
            with suppress(OSError):  # closing flushes into a pipe that is gone
                pipe.close()
        self._process.wait()


def _start_interpreter() -> "Popen[bytes]":
    import subprocess  # slow to import, and a scan seldom needs it

    # An empty entry means the working directory, which may be a stranger's repository.
    paths = [path for path in sys.path if path]
    # The child skips site-packages' hooks (-S), by which an editable install is found.
    paths.append(os.path.abspath(os.path.join(__file__, "../../..")))
    return subprocess.Popen(
        [sys.executable, "-P", "-S", "-X", f"utf8={sys.flags.utf8_mode}", "-c", _START, *paths],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )


def _bounded(seconds: float, function: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    _limit_memory()
    _start_timers(seconds)
    try:
        return function(*arguments)
    finally:
        _stop_timers()


def _limit_memory() -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # macOS refuses this limit; a lower one may be in force
            resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a library that runs out aborts, and must leave no dump


def _start_timers(seconds: float) -> None:
    """Each timer ends the process without the interpreter's help, so it also ends a call that is stuck in C."""
    if sys.platform == "win32":  # which has no timer of processor time
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_PROF, seconds)
        faulthandler.dump_traceback_later(seconds * _MAX_SLOWDOWN, exit=True)


def _stop_timers() -> None:
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, 0)
    faulthandler.cancel_dump_traceback_later()


def serve() -> None:
    """Where a new interpreter starts."""
    _answer_calls(sys.stdin.buffer, sys.stdout.buffer)


def _answer_calls(requests: BinaryIO, replies: BinaryIO) -> None:
    """The child's whole life: it answers each pickled call with an error and a result, one of them None."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)  # results are many small objects, with no cycles
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the parent decides
    reply: tuple[VocabauditError | None, Any]
    while True:
        try:
            function, arguments = pickle.load(requests)
        except EOFError:
            return
        try:
            reply = None, function(*arguments)
        except VocabauditError as error:
            reply = error, None
        except Exception as error:
            reply = WorkerDiedError(f"A worker process failed ({brief(error)}), so there is no result."), None
        pickle.dump(reply, replies)
        replies.flush()
