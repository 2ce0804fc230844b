"""The sign by which `-o` knows a file that it wrote: a checksum of the report, which the file carries with it.

So a file that quotes a report, or a report that someone has added to, is the user's. The sign is a last line that no
reader of the format acts on. In JSON it is the indentation of the last brace. Where programs take every line for a
record, there is no room for it, and it is the fraction of a second in the file's time, which a plain copy loses.
"""

import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ..support.files import MB, write_atomic

_SENTENCE = b"Written by vocabaudit, which may replace this file (sign %08x)."
_COMMENTED = ("markdown", "html")
_JSON = ("json", "sarif")
_RECORDS = ("csv", "paths", "github")

_JSON_END = b"}\n"
_MAX_RUN = 32  # of tabs, and of spaces
_MAX_LAST_LINE = 100  # bytes
_CHUNKS_AT_A_TIME = 1024
_MICROSECONDS = 1_000_000  # in a second; some file systems keep nothing finer


def write_signed(path: Path, chunks: Iterable[bytes], format: str) -> None:
    """Replaces a regular file with a report. An empty one stays empty."""
    checksum = _Checksum()
    if format in _RECORDS:
        write_atomic(path, map(checksum.add, _batches(chunks)))
        _set_time(path, checksum.value)
    else:
        write_atomic(path, _with_last_line(_batches(chunks), format, checksum))


def is_report(path: Path) -> bool:
    """Whether a regular file has the sign, or is empty, as some reports are."""
    try:
        status = path.stat()
        if not status.st_size:
            return True
        with path.open("rb") as file:
            file.seek(max(status.st_size - _MAX_LAST_LINE, 0))
            end = file.read()
            last_line = end[end.rfind(b"\n", 0, -1) + 1 :]
            file.seek(0)
            checksum = _Checksum()
            for start in range(0, status.st_size - len(last_line), MB):
                checksum.add(file.read(min(MB, status.st_size - len(last_line) - start)))
    except OSError:
        return False
    if last_line.replace(b"\r", b"") in [_last_line(format, checksum.value) for format in ("text", "html", "json")]:
        return True
    checksum.add(last_line)
    return status.st_mtime_ns // 1000 % _MICROSECONDS == _fraction(checksum.value)


class _Checksum:
    """It passes over carriage returns, which git may add at a checkout."""

    def __init__(self) -> None:
        self.value = 0

    def add(self, data: bytes) -> bytes:
        self.value = zlib.crc32(data.replace(b"\r", b""), self.value)
        return data


def _batches(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """A million findings come in several million chunks."""
    rest = iter(chunks)
    while batch := list(islice(rest, _CHUNKS_AT_A_TIME)):
        yield b"".join(batch)


def _with_last_line(batches: Iterable[bytes], format: str, checksum: _Checksum) -> Iterator[bytes]:
    end = b""  # held back, since JSON's sign goes before it
    for batch in batches:
        data = end + batch
        yield checksum.add(data[: -len(_JSON_END)])
        end = data[-len(_JSON_END) :]
    if not end:
        return
    if format not in _JSON:
        # A comment must start a line, and stand clear of a table.
        yield checksum.add(end + b"\n" if format in _COMMENTED else end)
    yield _last_line(format, checksum.value)


def _last_line(format: str, checksum: int) -> bytes:
    if format in _JSON:
        # No formatter indents so. Tabs come first, since git takes a space before a tab for a mistake.
        tabs, spaces = divmod(checksum % _MAX_RUN**2, _MAX_RUN)
        return b"\t" * (1 + tabs) + b" " * (1 + spaces) + _JSON_END
    if format in _COMMENTED:
        return b"<!-- %b -->\n" % (_SENTENCE % checksum)
    return _SENTENCE % checksum + b"\n"


def _fraction(checksum: int) -> int:
    """Never 0, which every file has that came out of an archive."""
    return 1 + checksum % (_MICROSECONDS - 1)


def _set_time(path: Path, checksum: int) -> None:
    """Moves the file's time back by less than a second, since `make` complains of one in the future."""
    with suppress(OSError):  # the report is whole all the same
        status = path.stat()
        now = status.st_mtime_ns // 1000
        signed = now - (now - _fraction(checksum)) % _MICROSECONDS
        os.utime(path, ns=(status.st_atime_ns, signed * 1000))
