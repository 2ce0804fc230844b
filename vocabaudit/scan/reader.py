"""Scans one file or stream after another. Each worker process has a Reader of its own."""

import io
import os
import stat
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, islice

import webencodings

from ..core.errors import VocabauditError, brief
from ..core.findings import Context, Skipped
from ..project.walk import LFS_POINTER, LFS_START, is_lfs_pointer
from ..support.files import MB
from ..support.harmless import without_surrogates
from ..support.matching import Hit, Matcher, Table
from . import context
from .json_names import Gap, is_json, is_notebook
from .sieve import Sieve

STDIN = "-"
MAX_FILE = 4096 * MB
MAX_FINDINGS = 2_000_000  # of a whole scan; each takes about 400 bytes
BLOCK_SIZE = MB // 4  # stays in the processor's cache
_GB = 1024 * MB
_SNIFF = 8000  # as git does, call a file binary if it has a NUL this early
_BINARY = "binary, or UTF-16 with no byte-order mark"
_UTF16_START = b"\xfe"  # a byte-order mark starts with FE or FF, and no UTF-8 does

if sys.platform == "win32":
    _OPEN_FLAGS = os.O_RDONLY | os.O_BINARY
else:
    # Opening must not wait for a writer if the file has turned into a FIFO since it was listed.
    _OPEN_FLAGS = os.O_RDONLY | os.O_NONBLOCK


@dataclass(frozen=True, slots=True)
class FileHits:
    """The hits in one file, and the context of each. `contexts` is None if the file could not be parsed."""

    path: str
    hits: list[Hit]
    contexts: list[Context] | None


@dataclass(frozen=True, slots=True)
class Batch:
    """The result of reading `size` files. Those that are in neither list are clean."""

    size: int
    found: list[FileHits] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    gaps: list[tuple[Gap, str]] = field(default_factory=list)  # each with its file


def check_findings(count: int, path: str) -> None:
    """Raises VocabauditError if the scan has too many findings to hold in memory."""
    if count > MAX_FINDINGS:
        raise VocabauditError(
            f"The scan passed the limit of {MAX_FINDINGS:,} findings in {path}. "
            "Leave such data out with --exclude, or scan in parts."
        )


class Reader:
    """Sieves a file's bytes first. Only if that catches something is the file decoded, matched and parsed."""

    def __init__(self, table: Table, parse: bool = True, decode_json: bool = False, is_small_job: bool = False) -> None:
        self._table = table
        self._parse = parse
        self._decode_json = decode_json
        self._sieve = Sieve(table, is_small_job)
        self._classifier = context.Classifier()
        self._finding_count = 0

    def close(self) -> None:
        self._classifier.close()

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self._table)

    def read_files(self, paths: Sequence[str]) -> Batch:
        batch = Batch(size=len(paths))
        for path in paths:
            try:
                descriptor = os.open(path, _OPEN_FLAGS)
                try:
                    self._read_file(path, descriptor, batch)
                finally:
                    os.close(descriptor)
            except OSError as error:
                batch.skipped.append(Skipped(path, f"unreadable: {brief(error)}"))
        return batch

    def _read_file(self, path: str, descriptor: int, batch: Batch) -> None:
        block = os.read(descriptor, BLOCK_SIZE)
        # The sieve cannot judge UTF-16 or a binary file, so those are left to the decoder.
        needs_decoding = block >= _UTF16_START or block.find(0, 0, _SNIFF) >= 0 or self._sieve.catches(block)
        if block.startswith(LFS_START):
            needs_decoding = True
        # Nor can it see through JSON's escapes, or join the lines of a notebook's cell.
        may_hide_markers = is_json(path) and (b"\\" in block or is_notebook(path))
        if block and not needs_decoding and not may_hide_markers and not os.read(descriptor, 1):
            return  # nearly every file ends here, so nothing above may cost more than it must
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            batch.skipped.append(Skipped(path, "not a regular file"))
        elif status.st_size > MAX_FILE:
            batch.skipped.append(Skipped(path, f"over the limit of {MAX_FILE // _GB} GB"))
        elif needs_decoding or self._sieve_whole_file(descriptor, status.st_size) or self._sieve_json(path, descriptor):
            os.lseek(descriptor, 0, os.SEEK_SET)
            self.read_stream(path, read_blocks(path, partial(os.read, descriptor)), batch)

    def _sieve_whole_file(self, descriptor: int, size: int) -> bool:
        """Whether the file may hold a marker. It is read in blocks that overlap."""
        offset = 0
        while True:
            os.lseek(descriptor, offset, os.SEEK_SET)
            block = os.read(descriptor, BLOCK_SIZE)
            if self._sieve.catches(block):
                return True
            if len(block) <= self._sieve.overlap:
                return offset + len(block) < size  # a short read proves nothing
            offset += len(block) - self._sieve.overlap

    def _sieve_json(self, path: str, descriptor: int) -> bool:
        """Whether the file is JSON that may hold a marker once it is decoded."""
        if not is_json(path):
            return False
        if is_notebook(path):
            return True  # it is sieved once its cells are put together
        from .json_hits import sieve_decoded

        os.lseek(descriptor, 0, os.SEEK_SET)
        return sieve_decoded(self._sieve, _decode(read_blocks(path, partial(os.read, descriptor))))

    def read_stream(self, path: str, blocks: Iterable[bytes], batch: Batch) -> None:
        """Decode and search one input, and add the result to the batch."""
        try:
            chunks = _decode(blocks)
            head = _read_head(chunks)
            if _is_binary(head):
                batch.skipped.append(Skipped(path, _BINARY))
                return
            if is_lfs_pointer(head):
                batch.skipped.append(Skipped(path, LFS_POINTER))
                return
            room = MAX_FINDINGS - self._finding_count
            contexts = None
            if is_json(path) or (self._decode_json and path == STDIN):
                from .decoded import DecodingSearch

                classifier = self._classifier if self._parse else None
                search = DecodingSearch(self._matcher, self._sieve, classifier, self._decode_json, room)
                found = search.find(path, head, chunks)
                hits, contexts = found.hits, found.contexts
                batch.gaps.extend((gap, path) for gap in found.gaps)
            else:
                hits = list(islice(self._matcher.find(chain([head], chunks)), room + 1))  # one more shows an overflow
        except UnicodeError:
            batch.skipped.append(Skipped(path, "starts as UTF-16, but is not valid UTF-16"))
            return
        if hits:
            self._finding_count += len(hits)
            check_findings(self._finding_count, path)
            whole_text = without_surrogates(head) if self._parse and len(head) <= context.MAX_PARSED else None
            contexts = contexts or self._classifier.classify(path, whole_text, [hit.offset for hit in hits])
            batch.found.append(FileHits(path, hits, contexts))


def read_lines(path: str, numbers: Collection[int], longest: int) -> Iterator[tuple[int, str]]:
    """The lines with these numbers, as a scan reads and counts them. Those that are too long or gone are left out."""
    last = max(numbers)
    number, line = 1, ""
    with suppress(OSError, UnicodeError), open(os.open(path, _OPEN_FLAGS), "rb", buffering=0) as file:
        for chunk in chain(_decode(read_blocks(path, file.read)), ["\n"]):
            *ended, line = (line + chunk).split("\n")
            for text in ended:
                if number in numbers and len(text) <= longest:
                    yield number, without_surrogates(text)
                number += 1
            if number > last:
                return
            line = line[: longest + 1]  # enough to tell that it is too long


def _read_head(chunks: Iterator[str]) -> str:
    """The whole text, or only its start if it proves to be binary or too long to parse."""
    head = ""
    for chunk in chunks:
        head += chunk
        if _is_binary(head) or len(head) > context.MAX_PARSED:
            break
    return head


def _is_binary(text: str) -> bool:
    return "\0" in text[:_SNIFF]


def read_blocks(path: str, read: Callable[[int], bytes]) -> Iterator[bytes]:
    """Call `read` until the input ends. Raises VocabauditError past MAX_FILE."""
    size = 0
    while block := read(BLOCK_SIZE):
        size += len(block)
        if size > MAX_FILE:  # a pipe, or a file that grows
            raise VocabauditError(f"The input {path} went past the limit of {MAX_FILE // _GB} GB. Scan it in parts.")
        yield block


def _decode(blocks: Iterable[bytes]) -> Iterator[str]:
    # Each byte that is not UTF-8 stays one character, so a Latin-1 file has the same columns.
    texts, _ = webencodings.iter_decode(blocks, "utf-8", "surrogateescape")
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    yield from (newlines.decode(str(text)) for text in texts)
    yield newlines.decode("", final=True)
