"""A file that cannot be rewritten for certain stays as it is, and the report says why."""

from pathlib import Path

import pytest
from builders import cli_json, write

from vocabaudit.support.workers import Worker, WorkerDiedError
from vocabaudit.syntax import MAX_PARSED

pytestmark = pytest.mark.usefixtures("here")

SOURCE = b'END = "</think>"\n'


def reason_for(data):
    write({"a.py": data})
    (file,) = cli_json("fix", "-m", "qwen3")["files"]
    assert Path("a.py").read_bytes() == data
    return file["left"][0]["reason"]


@pytest.mark.parametrize("size", [MAX_PARSED, 4 * MAX_PARSED])
def test_a_file_over_the_limit_is_left(size):
    assert f"over the limit of {MAX_PARSED:,} characters" in reason_for(SOURCE + b"#" * size)


def test_a_file_that_ends_its_worker_is_left(monkeypatch):
    def call_bounded(self, *arguments):
        raise WorkerDiedError

    monkeypatch.setattr(Worker, "call_bounded", call_bounded)
    assert "too much time or memory" in reason_for(SOURCE)


def test_a_backslash_that_may_be_half_a_character_is_not_trusted():
    assert "not UTF-8" in reason_for('# coding: shift_jis\nEND = "表n</think>"\n'.encode("shift_jis"))
