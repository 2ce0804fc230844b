"""The profile for a model of which nothing is known: the grave chat markers of every built-in model."""

from dataclasses import replace
from functools import cache

from ..core.profile import Marker, Profile, Severity
from ..core.roles import Role
from . import catalog

# What is wanted is listed, not what is unwanted, so that a new sort of marker stays out until it is added here.
_CHAT_KINDS = ("token", "delimiter")
_CHAT_ROLES = (
    Role.STOP,
    Role.TURN_END,
    Role.TOOL_CALL_END,
    Role.REASONING_END,
    Role.ARGUMENT_END,
    Role.REASONING_START,
    Role.TOOL_CALL_START,
    Role.ARGUMENT_START,
    Role.TOOL_RESULT,
    Role.TURN_START,
    Role.CHAT_FORMAT,
    Role.START,
    Role.MEDIA,
)
_NOTE = "The model is unknown, so these are the high and critical chat markers of all built-in models."


@cache
def fallback_profile() -> Profile:
    """Every high or critical chat marker of a built-in model, as the model to which it is gravest rates it.

    A model's marker is kept even where it is also HTML, as `</s>` is, or a tag in some agent's prompt. To encode it in
    vain costs a few tokens, since the reply is decoded, while to leave it raw may cut a file short.

    >>> texts = {marker.text for marker in fallback_profile().markers}
    >>> "</think>" in texts, "<end_of_turn>" in texts, "<|endofprompt|>" in texts
    (True, True, False)
    """
    candidates = [marker for profile in catalog.models() for marker in profile.markers if _is_grave_in_chat(marker)]
    markers: dict[str, Marker] = {}
    for marker in sorted(candidates, key=lambda marker: (-marker.severity.rank, marker.text)):
        markers.setdefault(marker.text, replace(marker, id=None))  # an id holds for one model only
    return Profile("fallback", "all built-in models", "inferred", tuple(markers.values()), partial=True, notes=(_NOTE,))


def _is_grave_in_chat(marker: Marker) -> bool:
    return marker.severity >= Severity.HIGH and marker.kind in _CHAT_KINDS and marker.role in _CHAT_ROLES
