"""Searches large new files, which are mostly data, so that their lines need not be judged one by one."""

from collections.abc import Iterator, Sequence

from ..codec.encoder import Encoder
from ..codec.spelling import holds_stem
from ..support.files import MB
from .diff import ChangedFile, Hunk, Line
from .disguises import has_disguise

_MIN_BULK = 1 * MB
_BLOCK = 100  # lines


def is_bulk(file: ChangedFile) -> bool:
    return not file.old_lines and sum(map(len, file.new_lines)) > _MIN_BULK


def bulk_hunks(encoder: Encoder, files: Sequence[ChangedFile]) -> Iterator[Hunk]:
    """Of each large new file, the blocks of lines that may hold a marker, a sentinel or a disguise."""
    for file in filter(is_bulk, files):
        for above in range(0, len(file.new_lines), _BLOCK):
            block = file.new_lines[above : above + _BLOCK]
            text = "\n".join(block)
            if not encoder.is_plain(text) or holds_stem(text) or has_disguise(text):
                added = [Line(file.path, number, line) for number, line in enumerate(block, start=above + 1)]
                yield Hunk([], added, new_above=above)
