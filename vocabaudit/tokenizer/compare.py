"""Profiles side by side, with a row for each marker, and whether they agree, as a copy should with its original."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from ..core.profile import Marker, Profile, Setup, Severity
from ..core.roles import Role

_MIN_FAMILY_SIZE = 4  # fewer markers than this keep a row each

MARKERS = "markers"
STOP_TOKENS = "stop tokens"
PADDING = "padding"
TOKEN_TYPES = "token types"
TEMPLATES = "templates"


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


@dataclass(frozen=True, slots=True)
class Disagreement:
    """One thing on which models differ. `values` has what each model says, by its name, for those that tell.

    For token types, `token` is the token whose type differs.
    """

    aspect: str
    values: Mapping[str, tuple[str, ...]]
    token: str | None = None


@dataclass(frozen=True, slots=True)
class Uncompared:
    """Something that could not be compared, and the models whose sources do not tell it."""

    aspect: str
    models: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Agreement:
    """What a comparison found. `markers` has a row for each marker that differs, out of `total_markers`."""

    markers: tuple[Row, ...]
    total_markers: int
    differences: tuple[Disagreement, ...]
    gaps: tuple[Uncompared, ...]

    @property
    def agree(self) -> bool | None:
        """None if no difference was found, but something could not be compared."""
        if self.markers or self.differences:
            return False
        return None if self.gaps else True


def _padding(setup: Setup) -> tuple[str, ...] | None:
    if setup.padding is None:
        return None
    return (setup.padding,) if setup.padding else ()


# What is compared as a whole. Each function gives None if the source does not tell.
_READERS: dict[str, Callable[[Setup], tuple[str, ...] | None]] = {
    STOP_TOKENS: lambda setup: setup.stop_tokens,
    PADDING: _padding,
    TEMPLATES: lambda setup: setup.templates,
}


def agreement(profiles: Sequence[Profile]) -> Agreement:
    """Holds models against each other. Their names must differ, as those of `load_profiles` do."""
    differences = []
    gaps = []
    for aspect, read in _READERS.items():
        answers = {profile.name: read(profile.setup) for profile in profiles}
        told = {name: answer for name, answer in answers.items() if answer is not None}
        if len(set(map(frozenset, told.values()))) > 1:
            differences.append(Disagreement(aspect, told))
        gaps.append(Uncompared(aspect, tuple(name for name in answers if name not in told)))

    # Servers stop at the tokenizer's end token too, so it can differ where the lists of stop tokens do not.
    end_tokens = {profile.name: (profile.setup.end_token,) for profile in profiles if profile.setup.end_token}
    if len(set(end_tokens.values())) > 1 and all(found.aspect != STOP_TOKENS for found in differences):
        differences.append(Disagreement(STOP_TOKENS, end_tokens))

    differences += _type_differences(profiles)
    gaps.append(
        Uncompared(TOKEN_TYPES, tuple(profile.name for profile in profiles if profile.setup.token_types is None))
    )

    blind = blind_spots(profiles)
    all_rows = rows(profiles, fold=False)
    different = []
    for row in all_rows:
        gap = _unseen(row, profiles, blind)
        if gap:
            gaps.append(gap)
        elif row.differs or row.ids_differ:
            different.append(row)

    real_gaps = dict.fromkeys(gap for gap in gaps if gap.models)
    return Agreement(tuple(different), len(all_rows), tuple(differences), tuple(real_gaps))


def _type_differences(profiles: Sequence[Profile]) -> list[Disagreement]:
    """A token that only one model's chat format has is left to the comparison of markers and templates."""
    types: dict[str, dict[str, tuple[str, ...]]] = {}
    for profile in profiles:
        for token, token_type in profile.setup.token_types or ():
            types.setdefault(token, {})[profile.name] = (token_type,)
    return [Disagreement(TOKEN_TYPES, told, token) for token, told in types.items() if len(set(told.values())) > 1]


def blind_spots(profiles: Sequence[Profile]) -> dict[str, Uncompared]:
    """For the roles that not every audit looks for, the models whose audit may not have."""
    without_weights = []
    without_tokenizer = []
    for profile in profiles:
        roles = {marker.role for marker in profile.markers}
        if Role.UNDERTRAINED not in roles:
            without_weights.append(profile.name)
        if Role.LOSSY not in roles and profile.evidence != "measured":
            without_tokenizer.append(profile.name)
    return {
        Role.UNDERTRAINED: Uncompared("under-trained tokens", tuple(without_weights)),
        Role.LOSSY: Uncompared("lossy characters", tuple(without_tokenizer)),
    }


def _unseen(row: Row, profiles: Sequence[Profile], blind: Mapping[str, Uncompared]) -> Uncompared | None:
    """The gap that explains why models lack this marker, if nothing else sets them apart."""
    present = Row(row.texts, tuple(cell for cell in row.cells if cell))
    if present.differs or present.ids_differ:
        return None
    lacking = {profile.name for profile, cell in zip(profiles, row.cells, strict=True) if cell is None}
    gap = blind.get(row.marker.role)
    if gap and lacking and lacking <= set(gap.models):
        return gap
    return None
