import re
import sys
import time

import pytest

from vocabaudit.support.workers import Worker, WorkerDiedError


@pytest.fixture
def worker():
    worker = Worker()
    yield worker
    worker.stop()


@pytest.mark.skipif(sys.platform == "win32", reason="has no timer of processor time")
def test_waiting_does_not_count_against_a_bounded_call(worker):
    # To the timer, sleeping is the same as waiting for a turn on a busy machine.
    assert worker.call_bounded(0.5, time.sleep, 0.6) is None


def test_a_call_that_is_stuck_in_c_is_ended(worker):
    with pytest.raises(WorkerDiedError):
        worker.call_bounded(0.05, re.findall, "(a+)+b", "a" * 100)
