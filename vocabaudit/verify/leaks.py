"""Finds leaks: the stand-ins that an edit left in a file. They are sentinels, and markers with a disguise in them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ..codec.encoder import Encoder
from ..codec.spelling import holds_stem
from .damage import Damage, damage_at
from .diff import ChangedFile, Hunk, Line, added_lines, removed_lines
from .disguises import Undisguised, has_disguise
from .sentinels import SentinelFinder


def find_leaks(encoder: Encoder, hunks: Sequence[Hunk]) -> Iterator[Damage]:
    """The stand-ins that are new. One that was there before is somebody's intent, wherever it has moved.

    >>> from vocabaudit.codec.word import WordSpelling
    >>> encoder = Encoder({"</think>"}, WordSpelling({"</think>"}))
    >>> hunk = Hunk(removed=[], added=[Line("a.py", 1, "end = '</&shy;think>'")])
    >>> [(leak.kind, leak.column, leak.found) for leak in find_leaks(encoder, [hunk])]
    [('broken', 8, '</&shy;think>')]
    """
    sentinels = SentinelFinder(encoder)
    removed = removed_lines(hunks)
    intended: Counter[str] = Counter()
    for line in removed:
        intended.update(leak.found for leak in _leaks_in(encoder, sentinels, line))
    # Lines that only moved go first and claim their own stand-ins, so that the blame falls on an edited line.
    old_contents = {line.content for line in removed}
    added = added_lines(hunks)
    moved = [line for line in added if line.content in old_contents]
    edited = [line for line in added if line.content not in old_contents]
    for line in moved + edited:
        for leak in _leaks_in(encoder, sentinels, line):
            if intended[leak.found] > 0:
                intended[leak.found] -= 1
            else:
                yield leak


def without_own_names(leaks: Iterable[Damage], files: Sequence[ChangedFile]) -> Iterator[Damage]:
    """Leaves out a bare stand-in that its file already had as a word. The edit only uses that name once more."""
    old_lines = {file.path: file.old_lines for file in files}
    old_words: dict[str, set[str]] = {}
    for leak in leaks:
        if leak.found.isidentifier() and not holds_stem(leak.found):
            if leak.path not in old_words:
                old_words[leak.path] = set(re.findall(r"\w+", "\n".join(old_lines.get(leak.path, ()))))
            if leak.found in old_words[leak.path]:
                continue
        yield leak


def _leaks_in(encoder: Encoder, sentinels: SentinelFinder, line: Line) -> Iterator[Damage]:
    for start, end, marker in sentinels.find(line.text):
        yield damage_at(line, start, end, "sentinel", marker)
    if has_disguise(line.text):
        yield from _broken_markers(encoder, line)


def _broken_markers(encoder: Encoder, line: Line) -> Iterator[Damage]:
    """The markers that appear only once the line's disguises are removed."""
    reported = set()
    # Some markers have full-width characters of their own, so the first pass leaves those as they are.
    for keep_full_width in (True, False):
        plain = Undisguised(line.text, keep_full_width)
        for span in encoder.markers_in(plain.text):
            if not encoder.forms_at(plain.text, span):
                continue
            plain_start, plain_end = span
            start, end = plain.original_span(plain_start, plain_end)
            if (start, end) not in reported and not _is_marker(encoder, line.text[start:end]):
                reported.add((start, end))
                yield damage_at(line, start, end, "broken", plain.text[plain_start:plain_end])


def _is_marker(encoder: Encoder, text: str) -> bool:
    return (0, len(text)) in encoder.markers_in(text)
