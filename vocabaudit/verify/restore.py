"""Turns leaked sentinels back into their markers, and changes no other byte of the file."""

import json
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from ..scan.json_names import is_notebook
from ..support.files import EncodedText, read_bytes, write_atomic
from ..support.text import Edit, apply
from .damage import Damage
from .diff import line_starts


def restore_sentinels(sentinels: Sequence[Damage]) -> None:
    """Rewrite each file that holds one of the sentinels, which must be sorted by place."""
    for path, in_file in groupby(sentinels, lambda sentinel: sentinel.path):
        _restore_file(Path(path), list(in_file))


def _restore_file(path: Path, sentinels: Sequence[Damage]) -> None:
    data = read_bytes(path)
    content = EncodedText.of(data)
    starts = line_starts(content.text)
    edits = []
    for sentinel in sentinels:
        start = starts[sentinel.line - 1] + sentinel.column - 1
        marker = sentinel.marker
        if is_notebook(sentinel.path):  # there it stands in a JSON string, where a quote needs its escape
            marker = json.dumps(marker, ensure_ascii=False)[1:-1]
        edits.append(Edit(start, start + len(sentinel.found), marker))
    write_atomic(path, [content.encode(apply(content.text, edits))], replacing=data)
