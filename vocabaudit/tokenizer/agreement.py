"""Whether models agree, as a conversion or a re-upload should with its original."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ..core.profile import Profile, Setup
from ..core.roles import Role
from . import compare

MARKERS = "markers"
STOP_TOKENS = "stop tokens"
PADDING = "padding"
TOKEN_TYPES = "token types"
TEMPLATES = "templates"


@dataclass(frozen=True, slots=True)
class Difference:
    """One thing on which models differ. `values` has what each model says, by its name, for those that tell.

    For token types, `token` is the token whose type differs.
    """

    aspect: str
    values: Mapping[str, tuple[str, ...]]
    token: str | None = None


@dataclass(frozen=True, slots=True)
class Gap:
    """Something that could not be compared, and the models whose sources do not tell it."""

    aspect: str
    models: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Agreement:
    """What a comparison found. `markers` has a row for each marker that differs, out of `total_markers`."""

    markers: tuple[compare.Row, ...]
    total_markers: int
    differences: tuple[Difference, ...]
    gaps: tuple[Gap, ...]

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
            differences.append(Difference(aspect, told))
        gaps.append(Gap(aspect, tuple(name for name in answers if name not in told)))

    # Servers stop at the tokenizer's end token too, so it can differ where the lists of stop tokens do not.
    end_tokens = {profile.name: (profile.setup.end_token,) for profile in profiles if profile.setup.end_token}
    if len(set(end_tokens.values())) > 1 and all(found.aspect != STOP_TOKENS for found in differences):
        differences.append(Difference(STOP_TOKENS, end_tokens))

    differences += _type_differences(profiles)
    gaps.append(Gap(TOKEN_TYPES, tuple(profile.name for profile in profiles if profile.setup.token_types is None)))

    blind = blind_spots(profiles)
    rows = compare.rows(profiles, fold=False)
    different = []
    for row in rows:
        gap = _unseen(row, profiles, blind)
        if gap:
            gaps.append(gap)
        elif row.differs or row.ids_differ:
            different.append(row)

    real_gaps = dict.fromkeys(gap for gap in gaps if gap.models)
    return Agreement(tuple(different), len(rows), tuple(differences), tuple(real_gaps))


def _type_differences(profiles: Sequence[Profile]) -> list[Difference]:
    """A token that only one model's chat format has is left to the comparison of markers and templates."""
    types: dict[str, dict[str, tuple[str, ...]]] = {}
    for profile in profiles:
        for token, token_type in profile.setup.token_types or ():
            types.setdefault(token, {})[profile.name] = (token_type,)
    return [Difference(TOKEN_TYPES, told, token) for token, told in types.items() if len(set(told.values())) > 1]


def blind_spots(profiles: Sequence[Profile]) -> dict[str, Gap]:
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
        Role.UNDERTRAINED: Gap("under-trained tokens", tuple(without_weights)),
        Role.LOSSY: Gap("lossy characters", tuple(without_tokenizer)),
    }


def _unseen(row: compare.Row, profiles: Sequence[Profile], blind: Mapping[str, Gap]) -> Gap | None:
    """The gap that explains why models lack this marker, if nothing else sets them apart."""
    present = compare.Row(row.texts, tuple(cell for cell in row.cells if cell))
    if present.differs or present.ids_differ:
        return None
    lacking = {profile.name for profile, cell in zip(profiles, row.cells, strict=True) if cell is None}
    gap = blind.get(row.marker.role)
    if gap and lacking and lacking <= set(gap.models):
        return gap
    return None
