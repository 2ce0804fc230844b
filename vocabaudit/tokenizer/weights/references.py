"""Finds tokens that training can hardly have shown to the model. Their rows show what an untrained row looks like."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...core.profile import Profile
from ...core.roles import Role

MIN_TOKENS = 3
MAX_TOKENS = 32  # enough for a steady median

# A byte-level vocabulary spells these bytes as Latin-1 does, and SentencePiece as <0xF5>.
_IMPOSSIBLE_BYTES = range(0xF5, 0x100)
_BYTE_LEVEL_ALPHABET = frozenset("ĠĊ")  # its space and its line feed


@dataclass(frozen=True, slots=True)
class Reference:
    """Tokens of one sort that are presumed untrained. `name` describes them in a sentence."""

    name: str
    ids: tuple[int, ...]
    # Whether the model may have been trained on them after all. Such a reference must pass a stricter test.
    is_doubtful: bool = False


def candidates(entries: Sequence[str | None], profile: Profile) -> list[Reference]:
    """The references that this model offers, the most trustworthy first.

    `entries` has each row's spelling in the vocabulary, and None for a row that belongs to no token.
    """
    spare_rows = [id for id, entry in enumerate(entries) if entry is None]
    placeholders = _ids_with_role(profile, {Role.PLACEHOLDER}, len(entries))
    outside_chat = _ids_with_role(profile, {Role.OTHER, Role.FILL_IN_MIDDLE}, len(entries))
    references = [
        Reference("bytes that UTF-8 never uses", tuple(_impossible_bytes(entries))),
        # Of numbered tokens, the last are the least likely to have been put to use.
        Reference("reserved placeholders", tuple(placeholders[-MAX_TOKENS:]), is_doubtful=True),
        Reference("rows that belong to no token", tuple(spare_rows[-MAX_TOKENS:])),
        Reference("special tokens outside the chat format", tuple(outside_chat[-MAX_TOKENS:]), is_doubtful=True),
    ]
    return [reference for reference in references if len(reference.ids) >= MIN_TOKENS]


def _impossible_bytes(entries: Sequence[str | None]) -> list[int]:
    """The ids of the bytes F5 to FF. Only in a byte-level vocabulary is "ü" such a byte, and not a letter.

    >>> _impossible_bytes(["Ġ", "Ċ", "ü"]), _impossible_bytes(["▁", "▁the", "ü", "<0xFC>"])
    ([2], [3])
    """
    if _BYTE_LEVEL_ALPHABET.issubset(entries) and "▁" not in entries:
        spellings = {chr(byte) for byte in _IMPOSSIBLE_BYTES}
    else:
        spellings = {f"<0x{byte:02X}>" for byte in _IMPOSSIBLE_BYTES}
    return [id for id, entry in enumerate(entries) if entry in spellings]


def _ids_with_role(profile: Profile, roles: set[Role], rows: int) -> list[int]:
    ids = {marker.id for marker in profile.markers if marker.role in roles}
    return sorted(id for id in ids if id is not None and id < rows)
