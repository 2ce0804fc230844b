"""The time and the peak memory of a whole process."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

VOCABAUDIT = str(Path(sys.executable).with_name("vocabaudit"))

# A child's peak memory starts at its parent's, so a small process of its own measures it.
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[1:])
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=sys.stderr)
sys.exit(code)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float  # of the largest process
    output: bytes
    processor_seconds: float  # of all its processes


def run(command, folder="."):
    # The output is read: into /dev/null, a search may stop early.
    done = subprocess.run([sys.executable, "-S", "-c", _METER, *command], cwd=folder, capture_output=True)
    assert done.returncode in (0, 1), done.stderr
    *_, seconds, processor_seconds, megabytes = done.stderr.split()
    return Run(float(seconds), float(megabytes), done.stdout, float(processor_seconds))
