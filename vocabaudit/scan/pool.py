"""Spreads the reading over the machine's cores, while the walk goes on."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import TYPE_CHECKING

from ..support.matching import Table
from ..support.workers import Worker
from .reader import Batch, Reader

if TYPE_CHECKING:
    from queue import SimpleQueue

_BATCH_SIZE = 256
_SMALL_JOB = 1_000_000  # bytes
_MAX_WORKERS = 8  # past that, the walk cannot keep up

_reader: Reader  # set in each worker process


def _start_reader(table: Table, parse: bool, decode_json: bool) -> None:
    global _reader
    _reader = Reader(table, parse, decode_json)


def _read(paths: list[str]) -> Batch:
    return _reader.read_files(paths)


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):  # a container may have fewer than the machine
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def worker_count() -> int:
    return min(_cores(), _MAX_WORKERS)


def _in_batches(paths: Iterator[str]) -> Iterator[list[str]]:
    while batch := list(islice(paths, _BATCH_SIZE)):
        yield batch


def read_all(
    paths: Iterator[str], table: Table, parse: bool = True, decode_json: bool = False
) -> Generator[Batch, None, None]:
    """Read the files, and yield the results in batches, in no fixed order."""
    batches = _in_batches(paths)
    first = next(batches, [])
    if len(first) < _BATCH_SIZE:  # too few to repay the start of a process
        with closing(Reader(table, parse, decode_json, _is_small_job(first))) as reader:
            for path in first:
                yield reader.read_files([path])
    else:
        yield from _in_workers(chain([first], batches), table, parse, decode_json)


def _is_small_job(paths: list[str]) -> bool:
    try:
        return sum(map(os.path.getsize, paths)) <= _SMALL_JOB
    except OSError:  # the reader will report it
        return False


def _in_workers(batches: Iterator[list[str]], table: Table, parse: bool, decode_json: bool) -> Iterator[Batch]:
    """Each worker has a thread here, which hands it jobs and waits for its answers."""
    import threading
    from queue import SimpleQueue

    jobs: SimpleQueue[list[str] | None] = SimpleQueue()  # None tells a thread to end
    results: SimpleQueue[Batch | Exception] = SimpleQueue()

    workers = [Worker() for _ in range(worker_count())]
    try:
        for worker in workers:
            threading.Thread(
                target=_drive, args=[worker, (table, parse, decode_json), jobs, results], daemon=True
            ).start()
        waiting = 0
        for paths in batches:
            jobs.put(paths)
            waiting += 1
            while not results.empty():
                waiting -= 1
                yield _next_result(results)
        for _ in range(waiting):
            yield _next_result(results)
    finally:
        for worker in workers:
            jobs.put(None)
            worker.stop()


def _drive(
    worker: Worker,
    reader_arguments: tuple[Table, bool, bool],
    jobs: SimpleQueue[list[str] | None],
    results: SimpleQueue[Batch | Exception],
) -> None:
    try:
        worker.call(_start_reader, *reader_arguments)
        for paths in iter(jobs.get, None):
            results.put(worker.call(_read, paths))
    except Exception as error:  # the main thread raises it
        results.put(error)


def _next_result(results: SimpleQueue[Batch | Exception]) -> Batch:
    result = results.get()
    if isinstance(result, Exception):
        raise result
    return result
