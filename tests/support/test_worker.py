import os
import re
import subprocess
import sys
import time
from contextlib import closing
from functools import partial

import pytest

from vocabaudit import VocabauditError
from vocabaudit.support.workers import Worker, WorkerDiedError, in_workers

only_on_linux = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")


@pytest.fixture
def worker():
    with Worker() as worker:
        yield worker


@pytest.mark.skipif(sys.platform == "win32", reason="has no timer of processor time")
def test_waiting_does_not_count_against_a_bounded_call(worker):
    # To the timer, sleeping is the same as waiting for a turn on a busy machine.
    assert worker.call_bounded(0.1, time.sleep, 0.2) is None


def test_a_call_that_is_stuck_in_c_is_ended_and_the_next_has_a_new_child(worker):
    first = worker.call(os.getpid)
    assert worker.call(os.getpid) == first
    with pytest.raises(WorkerDiedError):
        worker.call_bounded(0.05, re.findall, "(a+)+b", "a" * 100)
    assert worker.call(os.getpid) != first


def test_each_child_has_its_own_object():
    with Worker(partial(list, "ab")) as worker:
        assert [worker.call(list.pop), worker.call(list.pop)] == ["b", "a"]
        with pytest.raises(WorkerDiedError, match="pop from empty list"):
            worker.call(list.pop)
        assert worker.call(list.pop) == "b"


def test_a_failure_to_make_the_object_is_not_blamed_on_the_call():
    with Worker(partial(int, "x")) as worker, pytest.raises(VocabauditError) as raised:
        worker.call(abs)
    assert not isinstance(raised.value, WorkerDiedError)


def test_a_closed_worker_starts_no_child(worker):
    worker.close()
    with pytest.raises(WorkerDiedError):
        worker.call(os.getpid)


def test_a_pool_goes_on_after_a_death_that_the_work_catches():
    def work(worker, text):
        try:
            return worker.call(int, text)
        except WorkerDiedError:
            return 0

    assert sorted(in_workers(work, ["1", "x", "2", "3"], count=2)) == [0, 1, 2, 3]


def test_a_pool_raises_what_the_work_raises():
    with pytest.raises(ZeroDivisionError):
        list(in_workers(lambda worker, number: 1 / number, [1, 0], count=1))


@only_on_linux
def test_to_close_a_pool_ends_a_busy_worker():
    def work(worker, seconds):
        worker.call(time.sleep, seconds)
        return worker.call(os.getpid)

    with closing(in_workers(work, [0, 600, 600], count=1)) as results:
        child = next(results)
    assert not os.path.exists(f"/proc/{child}")


START = """
import mmap, os, threading
from vocabaudit.support.workers import Worker, allow_forks, can_fork

def is_copy(worker):
    return worker.call(eval, "hasattr(__import__('__main__'), 'is_copy')")
"""


def python(code, **options):
    done = subprocess.run(
        [sys.executable, "-c", START + code], input="", stdout=subprocess.PIPE, text=True, timeout=60, **options
    )
    assert done.returncode == 0
    return done.stdout.strip()


@only_on_linux
@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ("allow_forks()", "True"),
        ("", "False"),
        ("allow_forks(); threading.Thread(target=threading.Event().wait, daemon=True).start()", "False"),
        ("allow_forks(); large = mmap.mmap(-1, 200 << 20)", "False"),
    ],
)
def test_only_a_small_process_with_one_thread_that_allows_it_is_forked(before, expected):
    assert python(f"{before}\nprint(is_copy(Worker()))") == expected


@only_on_linux
def test_a_copy_holds_no_pipe_of_another_worker():
    code = "allow_forks(); first = Worker(); first.start(); print(*Worker().call(os.listdir, '/proc/self/fd'))"
    assert python(code) == "0 1 2 3"  # the last is that of the listing


@only_on_linux
def test_a_copy_does_not_write_what_its_parent_has_buffered():
    code = "allow_forks(); print('once'); worker = Worker(); worker.call(max, 1, 2); worker.close(); worker.close()"
    assert python(code, env={**os.environ, "PYTHONUNBUFFERED": ""}) == "once"


@only_on_linux
def test_a_progress_bar_leaves_forks_possible_until_it_is_drawn():
    code = """
import signal
from vocabaudit.cli import console
allow_forks()
console._QUIET_SECONDS = 1000
with console.progress():
    print(can_fork())
    signal.raise_signal(signal.SIGALRM)
    print(can_fork())
"""
    ours, terminal = os.openpty()
    try:
        assert python(code, stderr=terminal).split() == ["True", "False"]
    finally:
        os.close(ours)
        os.close(terminal)
