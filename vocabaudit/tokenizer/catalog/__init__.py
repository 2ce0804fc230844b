"""Built-in profiles, so that a scan needs no network. `make catalog` writes them from tools/catalog.toml."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

from ...core.profile import Marker, Profile
from ...core.roles import Role
from ...core.stored import parse_profile

FOLDER = Path(__file__).parent
# Models without a profile of their own, and the profile that stands in for each.
ALIASES = {"qwen3.6": "qwen3.5", "laguna-xs-2.1": "laguna", "laguna-xs.2": "laguna"}


def names() -> list[str]:
    """The built-in profiles' names, without their aliases."""
    return sorted(path.stem for path in FOLDER.glob("*.json"))


@cache
def load(name: str) -> Profile:
    """The profile of one of `names()`, or of an alias. An alias's profile is partial, and a note says why.

    >>> load("qwen3.5").partial, load("qwen3.6").partial
    (False, True)
    """
    if name in ALIASES:
        profile = load(ALIASES[name])
        note = f"This is the profile of {profile.name}, which shares the chat format. Its own token list was not read."
        return replace(profile, name=name, partial=True, notes=(*profile.notes, note))
    return parse_profile(json.loads((FOLDER / f"{name}.json").read_bytes()), name)


def load_all() -> tuple[Profile, ...]:
    """The profiles that stand in where no model is named. An agent's own tags are common in XML, and stay out.

    >>> {"qwen3", "tiktoken", "cline"} - {profile.name for profile in load_all()}
    {'cline'}
    """
    return tuple(profile for profile in map(load, names()) if not _is_agent(profile))


def _is_agent(profile: Profile) -> bool:
    return all(marker.role == Role.AGENT_TAG for marker in profile.markers)


def models() -> tuple[Profile, ...]:
    """The profiles of models, without those of libraries and agents. Only a model has a token that ends its turn.

    >>> {"qwen3", "tiktoken"} & {profile.name for profile in models()}
    {'qwen3'}
    """
    return tuple(profile for profile in load_all() if any(map(_is_end_token, profile.markers)))


def _is_end_token(marker: Marker) -> bool:
    return marker.kind == "token" and marker.role in (Role.STOP, Role.TURN_END)


def aliases(name: str) -> list[str]:
    """The other names that load this profile."""
    return [alias for alias, target in ALIASES.items() if target == name]
