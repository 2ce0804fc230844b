"""Scans a notebook or a JSON file. The raw text is always searched too, since an agent can read any file with `cat`."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, chain, groupby, islice

from ..core.findings import Cell, Context
from ..project.notebooks import Notebook, Passage
from ..support.harmless import without_surrogates
from ..support.matching import Hit, Matcher
from . import own_documents
from .context import MAX_PARSED, Classifier
from .json_hits import find_in_json, merge
from .json_names import Gap, is_json_lines, is_notebook
from .json_text import Positions
from .sieve import Sieve

MAX_NOTEBOOK = 128_000_000  # characters; a notebook is parsed whole

_BETWEEN_PASSAGES = "\n\0\n"  # ends the line, and is part of no marker
_CHUNK = 250_000  # characters


@dataclass(frozen=True, slots=True)
class Found:
    """`contexts` is None if they are to come from the file's own syntax."""

    hits: list[Hit]
    contexts: list[Context] | None = None
    gaps: tuple[Gap, ...] = ()


@dataclass(frozen=True, slots=True)
class DecodingSearch:
    """The search of one file. It may end once it has more than `most` hits."""

    matcher: Matcher
    sieve: Sieve
    classifier: Classifier | None  # None if nobody needs contexts
    decode_json: bool
    most: int

    def find(self, path: str, head: str, rest: Iterator[str]) -> Found:
        if is_notebook(path):
            return self._in_notebook(chain([head], rest))
        if is_json_lines(path) or not own_documents.may_be_ours(head):
            return self._in_json(chain([head], rest), self.decode_json)
        start, is_whole = _read_up_to(chain([head], rest), own_documents.MAX_SIZE)
        if is_whole and own_documents.is_ours("".join(start), self._holds_marker):
            return Found(self._raw_hits(start))
        return self._in_json(chain(start, rest), self.decode_json)

    def _holds_marker(self, text: str) -> bool:
        return any(self.matcher.find(_in_chunks(text)))

    def _raw_hits(self, chunks: list[str]) -> list[Hit]:
        return list(islice(self.matcher.find(chunks), self.most + 1))

    def _in_json(self, chunks: Iterator[str], decode: bool) -> Found:
        # For the note, one escaped marker is proof enough.
        raw_hits, decoded_hits = find_in_json(self.matcher, chunks, self.most, self.most if decode else 0)
        hits = merge(raw_hits, decoded_hits)
        if decode:
            return Found(hits)
        return Found(raw_hits, gaps=(Gap.NOT_DECODED,) if len(hits) > len(raw_hits) else ())

    def _in_notebook(self, chunks: Iterator[str]) -> Found:
        start, is_whole = _read_up_to(chunks, MAX_NOTEBOOK)
        if not is_whole:
            return Found(self._in_json(chain(start, chunks), decode=True).hits, gaps=(Gap.LARGE_NOTEBOOK,))
        raw = "".join(start)
        try:
            notebook = Notebook(raw)
        except ValueError:
            found = self._in_json(iter(start), self.decode_json)
            return Found(found.hits, gaps=(Gap.INVALID_NOTEBOOK, *found.gaps))
        decoded = _BETWEEN_PASSAGES.join(passage.text for passage in notebook.passages)
        if not any(self.sieve.catches(without_surrogates(text).encode()) for text in (decoded, raw)):
            return Found([])

        positions = Positions(raw)
        decoded_hits = []
        contexts: dict[int, Context] = {}  # by offset in the file
        for passage, hits in self._by_passage(notebook, decoded):
            placed = [_in_file(hit, passage, notebook, positions) for hit in hits]
            decoded_hits += placed
            if passage.is_code:
                in_code = self._contexts_in_code(passage.text, notebook.code_suffix, hits)
                contexts.update(zip((hit.offset for hit in placed), in_code, strict=True))
        hits = merge(self._raw_hits(start), decoded_hits)
        return Found(hits, [contexts.get(hit.offset, "text") for hit in hits])

    def _by_passage(self, notebook: Notebook, decoded: str) -> Iterator[tuple[Passage, list[Hit]]]:
        """Each passage that has hits, with their offsets and lines counted from its start."""
        passages = notebook.passages
        starts = list(accumulate((len(one.text) + len(_BETWEEN_PASSAGES) for one in passages), initial=0))
        hits = islice(self.matcher.find(_in_chunks(decoded)), self.most + 1)
        for index, group in groupby(hits, lambda hit: bisect_right(starts, hit.offset) - 1):
            passage = passages[index]
            positions = Positions(passage.text)
            inside = []
            for hit in group:
                offset = hit.offset - starts[index]
                if offset + len(hit.marker) <= len(passage.text):  # or else it took a line end that we added
                    inside.append(hit._replace(offset=offset, line=positions.of(offset).line))
            yield passage, inside

    def _contexts_in_code(self, source: str, suffix: str, hits: list[Hit]) -> list[Context]:
        contexts = None
        if self.classifier and hits and len(source) <= MAX_PARSED:
            offsets = [hit.offset for hit in hits]
            contexts = self.classifier.classify(f"cell{suffix}", without_surrogates(source), offsets)
        return contexts or ["code"] * len(hits)


def _in_file(hit: Hit, passage: Passage, notebook: Notebook, positions: Positions) -> Hit:
    """A hit of a passage, with its cell and its place in the file."""
    start, end = notebook.raw_span(passage, hit.offset, hit.offset + len(hit.marker))
    position = positions.of(start)
    return hit._replace(
        offset=start,
        line=position.line,
        column=position.column,
        cell=Cell(passage.cell, passage.part, hit.line) if passage.cell else None,
        end=positions.of(end) if end - start != len(hit.marker) else None,
    )


def _read_up_to(chunks: Iterator[str], limit: int) -> tuple[list[str], bool]:
    """The first chunks, and whether they are all."""
    start = []
    size = 0
    for chunk in chunks:
        start.append(chunk)
        size += len(chunk)
        if size > limit:
            return start, False
    return start, True


def _in_chunks(text: str) -> Iterator[str]:
    for start in range(0, len(text), _CHUNK):
        yield text[start : start + _CHUNK]
