"""Keeps the work on a large request off the event loop, where it would stall every other stream.

A thread helps only while it runs Python code, since one call into C holds the interpreter's lock to its end. So the
work itself must go in short steps too.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from typing import TypeVar

LARGE = 128 * 1024  # bytes; below this, handing over to a thread costs more than it saves

_TURN_SECONDS = 0.01  # that a thread works before it gives way
_REST_SECONDS = 0.0002

Result = TypeVar("Result")


class _WorkSlice(threading.local):
    ends: float | None = None  # None in the event loop's thread


_turn = _WorkSlice()


async def run(work: Callable[[], Result], size: int) -> Result:
    """Does some work on so many bytes, in a thread if they are many."""
    return await asyncio.to_thread(_in_turns, work) if size > LARGE else work()


def give_way() -> None:
    """Lets the event loop run. For work that lets go of the interpreter's lock often and briefly, as the matcher does.

    Python takes the lock from a thread only when another has waited 5 ms for it, and each brief release starts that
    wait again. The loop wakes too late to catch such a release, so it can starve for as long as the work lasts.
    """
    if _turn.ends is not None and time.monotonic() > _turn.ends:
        time.sleep(_REST_SECONDS)
        _turn.ends = time.monotonic() + _TURN_SECONDS


def _in_turns(work: Callable[[], Result]) -> Result:
    _turn.ends = time.monotonic() + _TURN_SECONDS
    return work()
