import pytest

from vocabaudit.scan import reader
from vocabaudit.support.workers import Worker
from vocabaudit.syntax import classify


@pytest.fixture(scope="session")
def shared_worker():
    with Worker() as worker:
        yield worker


@pytest.fixture(autouse=True)
def one_parser_for_all_scans(shared_worker, monkeypatch):
    """To start a worker takes longer than the rest of a scan."""
    monkeypatch.setattr(reader, "classify", lambda _, *arguments: classify(shared_worker, *arguments))
