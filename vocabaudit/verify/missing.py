"""Finds the markers that an edit lost: by value in strings, and by a comparison of lines everywhere else."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache

from ..codec.encoder import Encoder
from ..scan.context import MAX_PARSED, Classifier
from ..support.harmless import without_surrogates
from .copies import find_copies
from .cuts import find_cuts, find_emptied
from .damage import Damage
from .diff import ChangedFile, Hunk, Line, added_lines, find_hunks, line_starts, removed_lines
from .gaps import count_markers, traded_places
from .losses import Loss, trace_losses
from .open_quotes import find_open_quotes
from .reading import parse_files
from .respelling import with_plain_markers
from .values import Verdicts, judge_values


@dataclass(frozen=True, slots=True)
class Missing:
    damage: list[Damage]
    unparsed: list[str]  # the files whose values could not be read, though their language is known


def find_missing(encoder: Encoder, root: str, files: Sequence[ChangedFile], hunks: Sequence[Hunk]) -> Missing:
    missing = _compare(encoder, files, hunks)
    damage = [*missing.damage, *find_emptied(encoder, files), *_missing_from_copies(encoder, root, files)]
    damaged_lines = {(one.path, one.line) for one in damage}
    damage += [one for one in find_open_quotes(files, hunks) if (one.path, one.line) not in damaged_lines]
    return Missing(damage, missing.unparsed)


def _missing_from_copies(encoder: Encoder, root: str, files: Sequence[ChangedFile]) -> Iterator[Damage]:
    copies = list(find_copies(encoder, root, files))
    if not copies:
        return
    hunks = find_hunks(copies)
    # A copy is often the start of a file for another model. If it was adapted, other markers are meant.
    adapted = {line.path for line in removed_lines(hunks) if line.content and not _count(encoder, [line])}
    for damage in _compare(encoder, copies, hunks).damage:
        if damage.kind != "swapped" or damage.path not in adapted:
            yield damage


def _compare(encoder: Encoder, files: Sequence[ChangedFile], hunks: Sequence[Hunk]) -> Missing:
    hunks_by_path = defaultdict(list)
    for hunk in hunks:
        hunks_by_path[hunk.path].append(hunk)
    unparsed: list[str] = []
    parsed = list(parse_files(encoder, files, hunks_by_path, unparsed))
    verdicts = Verdicts()
    if parsed:
        parsed_paths = {file.path for file in parsed}
        others = [hunk for hunk in hunks if hunk.path not in parsed_paths]
        gained = _count(encoder, added_lines(others)) - _count(encoder, removed_lines(others))
        verdicts = judge_values(encoder, parsed, {line.content for line in added_lines(hunks)}, gained)
    losses = [loss for loss in trace_losses(encoder, hunks) if _is_left_to_lines(encoder, loss, verdicts)]
    by_lines = _without_escapes_in_prose(encoder, files, losses)
    return Missing([*find_cuts(encoder, files, hunks), *by_lines, *verdicts.damage], unparsed)


def _count(encoder: Encoder, lines: Iterable[Line]) -> Counter[str]:
    return count_markers(encoder, with_plain_markers(encoder, "\n".join(line.text for line in lines)))


@lru_cache(maxsize=1)  # one long line may have thousands of losses
def _count_in_line(encoder: Encoder, line: Line) -> Counter[str]:
    return _count(encoder, [line])


def _is_left_to_lines(encoder: Encoder, loss: Loss, verdicts: Verdicts) -> bool:
    key = loss.old_line, loss.damage.marker
    in_strings = verdicts.judged[key] + verdicts.vanished[key]
    if not in_strings:
        return True
    if _count_in_line(encoder, loss.old_line)[loss.damage.marker] > in_strings:
        # The line has the marker in a comment too. Only the values can tell an escape in its string from damage.
        return not _is_respelt(encoder, loss)
    return (
        verdicts.vanished[key] > 0
        and (loss.has_moved or loss.damage.kind != "swapped")
        and not _is_respelt(encoder, loss)
    )


def _is_respelt(encoder: Encoder, loss: Loss) -> bool:
    """Whether the new line still has the marker, but escaped or split."""
    return _is_respelt_in(encoder, loss.old_line, loss.new_line, loss.damage.marker)


@lru_cache(maxsize=256)
def _is_respelt_in(encoder: Encoder, old_line: Line, new_line: Line, marker: str) -> bool:
    old, new = (with_plain_markers(encoder, line.text) for line in (old_line, new_line))
    return new.count(marker) >= old.count(marker) and not traded_places(encoder, old.strip(), new.strip())


def _without_escapes_in_prose(encoder: Encoder, files: Sequence[ChangedFile], losses: Sequence[Loss]) -> list[Damage]:
    """An escape in a comment or in prose harms no value, and `fix --unsafe` writes it."""
    damage = []
    respelt = defaultdict(list)
    for loss in losses:
        if _is_respelt(encoder, loss):
            respelt[loss.damage.path].append(loss.damage)
        else:
            damage.append(loss.damage)
    with closing(Classifier()) as classifier:
        for file in files:
            if file.path not in respelt:
                continue
            text = without_surrogates("\n".join(file.new_lines))
            starts = line_starts(text)
            escapes = sorted(respelt[file.path], key=lambda one: (one.line, one.column))
            offsets = [starts[one.line - 1] + one.column - 1 for one in escapes]
            contexts = classifier.classify(file.path, text if len(text) <= MAX_PARSED else None, offsets)
            for index, escape in enumerate(escapes):
                if contexts is None or contexts[index] in ("string", "code"):
                    damage.append(escape)
    return damage
