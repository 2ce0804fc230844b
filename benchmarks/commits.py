"""Runs another commit's vocabaudit, so that both can be measured in one run."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).parents[1]
RELEASE = "c52f51e"


@contextmanager
def copy_of(commit):
    """A folder with that commit's package."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit, "vocabaudit"], stdout=subprocess.PIPE, check=True)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
        yield Path(folder)


def code_in(folder):
    """Meanwhile, a new process runs the package in that folder."""
    return mock.patch.dict(os.environ, PYTHONPATH=str(folder))
