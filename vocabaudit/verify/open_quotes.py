"""Finds the new lines that end with an opening quote, as `START = '` does when a model stops at the marker.

No old line says which marker was meant. But valid code never ends so, which makes this sign a safe one.
"""

import re
from collections.abc import Iterator, Sequence

from ..scan.context import MAX_PARSED, MAX_SECONDS
from ..support.harmless import without_surrogates
from ..support.workers import Worker, WorkerDiedError
from ..syntax.languages import LANGUAGES
from ..syntax.places import is_valid
from .damage import Damage, damage_at
from .diff import ChangedFile, Hunk, Line
from .reading import suffix_of

_OPENING_QUOTE = re.compile(r"""(?:[=:(,\[{+]\s*|\breturn\s+)[a-zA-Z]{0,2}["']""")


def find_open_quotes(files: Sequence[ChangedFile], hunks: Sequence[Hunk]) -> Iterator[Damage]:
    """The first in each file, since a parser cannot be trusted with the rest."""
    suspects: dict[str, Line] = {}
    for hunk in hunks:
        if suffix_of(hunk.path) in LANGUAGES and hunk.path not in suspects:
            line = next(filter(_ends_with_opening_quote, hunk.added), None)
            if line is not None:
                suspects[hunk.path] = line
    for file in files:
        line = suspects.get(file.path)
        if line is not None and _is_the_syntax_error(file, line):
            yield damage_at(line, len(line.text), len(line.text), "cut", marker="")


def _ends_with_opening_quote(line: Line) -> bool:
    content = line.content
    if not content.endswith(("'", '"')) or content.count(content[-1]) % 2 == 0:
        return False
    return any(match.end() == len(content) for match in _OPENING_QUOTE.finditer(content))


def _is_the_syntax_error(file: ChangedFile, line: Line) -> bool:
    """Whether the parser rejects the line, and accepts the file without it. In a comment, say, a quote is harmless."""
    index = line.number - 1
    without_line = [*file.new_lines[:index], *file.new_lines[index + 1 :]]
    worker = Worker()
    try:
        return not _parses(worker, file.path, file.new_lines) and _parses(worker, file.path, without_line)
    except WorkerDiedError:
        return False
    finally:
        worker.stop()


def _parses(worker: Worker, path: str, lines: Sequence[str]) -> bool:
    text = without_surrogates("\n".join(lines))
    return len(text) <= MAX_PARSED and worker.call_bounded(MAX_SECONDS, is_valid, suffix_of(path), text)
