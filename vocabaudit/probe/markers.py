"""Which markers to try, and the look-alike that is each one's control."""

from collections.abc import Collection, Iterator, Sequence
from itertools import product

from ..core.errors import VocabauditError
from ..core.profile import Marker, Profile, Severity
from ..core.roles import Role

MOST = 6
_CRITICAL_FIRST = 2  # so many critical markers are chosen before any other

# Parsers act on these, so one of each says more than another marker of a role already tried.
_PARSED_ROLES = (Role.TOOL_CALL_END, Role.REASONING_END, Role.REASONING_START, Role.ARGUMENT_END)
# These are plain text to a server. Only a copy shows their harm, which is of another sort, so one of each is tried.
_TEXT_ROLES = (Role.UNDERTRAINED, Role.LOSSY)
_PADDING = ("", "x", "1", " ", "_", "\n")


def all_in(profiles: Sequence[Profile]) -> Iterator[Marker]:
    for profile in profiles:
        yield from profile.markers


def choose(profiles: Sequence[Profile]) -> list[Marker]:
    """Up to `MOST` markers, the worst first. Those of medium severity are chosen only if there are no others."""
    # Where several profiles have the same text, its worst rating stands, at the place of the last one.
    by_text: dict[str, Marker] = {}
    for marker in _worst_first(list(all_in(profiles))):
        worst = by_text.pop(marker.text, marker)
        by_text[marker.text] = worst
    markers = list(by_text.values())
    candidates = [marker for marker in markers if marker.severity >= Severity.HIGH] or markers

    critical = [marker for marker in candidates if marker.severity is Severity.CRITICAL]
    preferred = critical[:_CRITICAL_FIRST]
    for role in (*_TEXT_ROLES, *_PARSED_ROLES):
        of_role = [marker for marker in candidates if marker.role == role]
        preferred += of_role[:1]
    without_repeats = list(dict.fromkeys(preferred + candidates))
    return _worst_first(without_repeats[:MOST])


def _worst_first(markers: Sequence[Marker]) -> list[Marker]:
    return sorted(markers, key=lambda marker: marker.severity.rank, reverse=True)


def is_structural(marker: Marker) -> bool:
    """Whether a model or its server may take the marker for a part of the chat format."""
    return marker.role not in _TEXT_ROLES


def fitted(text: str, marker: Marker) -> str:
    """A text with `@` in a marker's place, padded if need be so that an ordinary token forms there.

    >>> from vocabaudit.core.profile import Neighbours
    >>> token = Marker(".guna", 7, "token", Role.UNDERTRAINED, Severity.HIGH, "", "", Neighbours(not_after=("'",)))
    >>> fitted("end = '@'", token)
    "end = 'x@'"
    """
    if marker.neighbours is None:
        return text
    before, after = text.split("@")
    for lead, trail in product(_PADDING, repeat=2):
        if marker.neighbours.allow(before + lead, trail + after):
            return f"{before}{lead}@{trail}{after}"
    return text


def look_alike(text: str, markers: Collection[str]) -> str:
    """A string of the marker's length and shape that holds no marker.

    >>> look_alike("<|im_end|>", [])
    '<|im_foo|>'
    >>> look_alike("<|im_end|>", ["<|im_foo|>"])
    '<|im_baz|>'
    """
    candidates = [_with_last_letters(text, letters) for letters in ("foo", "baz", "qux")]
    # A marker that holds another, as DeepSeek's delimiters do, keeps only its ends.
    candidates.append(_with_ends_only(text))
    for candidate in candidates:
        if not any(marker in candidate for marker in (text, *markers)):
            return candidate
    raise VocabauditError(f"No look-alike of {text} is free of markers, so it has no control.")


def _with_last_letters(text: str, letters: str) -> str:
    """Write `letters` over the last letters and digits of the text, or over its middle if it has none.

    >>> _with_last_letters("[INST]", "foo"), _with_last_letters("<|>", "foo")
    ('[IFOO]', '<f>')
    """
    alphanumeric = [place for place, char in enumerate(text) if char.isalnum()]
    places = alphanumeric[-len(letters) :] or [len(text) // 2]
    chars = list(text)
    for place, letter in zip(places, letters, strict=False):
        chars[place] = letter.upper() if chars[place].isupper() else letter
    return "".join(chars)


def _with_ends_only(text: str) -> str:
    if len(text) == 1:
        return text
    return text[0] + "z" * (len(text) - 2) + text[-1]
