"""Profiles side by side: one row a marker, and one column a model."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import chain

from ..core.profile import Marker, Profile, Severity

_MIN_FAMILY_SIZE = 4  # fewer markers than this keep a row each


@dataclass(frozen=True, slots=True)
class Row:
    """One marker, or a family: markers that differ only in a number and are rated alike, such as placeholders.

    `cells` has the marker, or the family's first, as each profile rates it. It has None for a profile that lacks it.
    """

    texts: tuple[str, ...]
    cells: tuple[Marker | None, ...]

    @property
    def marker(self) -> Marker:
        """As the first profile that has it rates it."""
        return next(cell for cell in self.cells if cell)

    @property
    def severity(self) -> Severity:
        """The worst that any profile gives."""
        return max(cell.severity for cell in self.cells if cell)

    @property
    def differs(self) -> bool:
        """Whether some profile lacks the marker, or gives it another severity or kind."""
        ratings = {(cell.severity, cell.kind) if cell else None for cell in self.cells}
        return len(ratings) > 1

    @property
    def ids_differ(self) -> bool:
        ids = {cell.id for cell in self.cells if cell and cell.id is not None}
        return len(ids) > 1

    @property
    def label(self) -> str:
        """What to call the row.

        >>> Row(("slot0", "slot1", "slot2", "slot3"), cells=()).label
        'slot0 and 3 like it'
        """
        first, *others = self.texts
        return f"{first} and {len(others):,} like it" if others else first


def rows(profiles: Sequence[Profile], fold: bool = True) -> list[Row]:
    """The markers of all profiles: the worst first, and among those the ones that most models have.

    With `fold`, a family takes one row.

    >>> from vocabaudit import load_profile
    >>> worst, *_ = rows([load_profile("qwen3"), load_profile("gpt-oss")])
    >>> worst.severity.value, len(worst.cells)
    ('critical', 2)
    """
    found = _one_row_each(profiles)
    if fold:
        found = _fold_families(found)
    return sorted(found, key=lambda row: (-row.severity.rank, row.cells.count(None)))


def _one_row_each(profiles: Sequence[Profile]) -> list[Row]:
    cells: dict[str, list[Marker | None]] = defaultdict(lambda: [None] * len(profiles))
    for column, profile in enumerate(profiles):
        for marker in profile.markers:
            cells[marker.text][column] = marker
    return [Row((text,), tuple(markers)) for text, markers in cells.items()]


def _fold_families(single_rows: list[Row]) -> list[Row]:
    families: dict[Hashable, list[Row]] = defaultdict(list)
    for row in single_rows:
        families[_family_key(row)].append(row)
    folded = []
    for family in families.values():
        if len(family) >= _MIN_FAMILY_SIZE:
            texts = tuple(chain.from_iterable(row.texts for row in family))
            folded.append(Row(texts, family[0].cells))
        else:
            folded += family
    return folded


def _family_key(row: Row) -> Hashable:
    """What the members of a family have in common."""
    (text,) = row.texts
    ratings = tuple((cell.severity, cell.kind, cell.role, cell.reason) if cell else None for cell in row.cells)
    return re.sub(r"\d+", "0", text), ratings, row.ids_differ
