"""What `verify` reports: each damaged marker, and the whole result."""

from dataclasses import dataclass
from typing import Literal

from ..core.findings import Skipped
from ..support.matching import MARGIN
from .diff import FileLine

PATHS_NAMED = 3  # in a note

DamageKind = Literal[
    "dropped",  # nothing, or only white space, stands where the marker was
    "swapped",  # other text stands there
    "cut",  # the line ends there, and the rest of it is lost too
    "broken",  # the marker has an invisible or look-alike character in it
    "sentinel",  # the shield's stand-in for the marker was left in the file
]


@dataclass(frozen=True, slots=True)
class Damage:
    """A place in the working tree where a marker should stand, and does not."""

    path: str
    line: int  # from 1
    column: int  # from 1
    kind: DamageKind
    marker: str  # empty for a sentinel that could stand for several things, and for a cut in a new line
    found: str  # what stands there instead
    before: str  # the nearest characters of the line, for an excerpt
    after: str

    @property
    def is_emptied_file(self) -> bool:
        return self.kind == "cut" and self.line == 1 and not (self.before or self.found or self.after)

    @property
    def is_fixable(self) -> bool:
        return self.kind == "sentinel" and self.marker != ""


@dataclass(frozen=True, slots=True)
class Verification:
    """What was found by comparing the working tree with the revision `base`."""

    base: str
    changed: int  # how many files changed, the skipped ones included
    damage: tuple[Damage, ...]
    skipped: tuple[Skipped, ...]
    fixed: int = 0  # how many sentinels were turned back into markers
    notes: tuple[str, ...] = ()


def damage_at(line: FileLine, start: int, end: int, kind: DamageKind, marker: str) -> Damage:
    """The record for `line.text[start:end]`."""
    return Damage(
        path=line.path,
        line=line.number,
        column=start + 1,
        kind=kind,
        marker=marker,
        found=line.text[start:end],
        before=line.text[max(0, start - MARGIN) : start],
        after=line.text[end : end + MARGIN],
    )
