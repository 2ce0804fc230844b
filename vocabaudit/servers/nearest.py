"""For servers that do not show how they parse a reply: the delimiters of the nearest built-in models stand in.

A delimiter, such as `</parameter>`, is plain text to the tokenizer. So no test of a server's tokens can find it.
"""

import re
from collections.abc import Collection
from dataclasses import replace

from ..core.profile import Marker, Profile
from ..core.roles import Role
from ..core.vocabulary import Vocabulary
from ..tokenizer import catalog
from ..tokenizer.fallback import fallback_profile

# Likeness is the share of chat tokens that two models have in common, among those that either has.
_MIN_LIKENESS = 0.4  # below this, a few tokens that many families share, such as <think>, would make a model near
# A model counts as equally near if it has this much of the best likeness, since a server may add or hide a few tokens.
_NEARLY_BEST = 0.8
_PARSED_ROLES = (
    Role.REASONING_START,
    Role.REASONING_END,
    Role.TOOL_CALL_START,
    Role.TOOL_CALL_END,
    Role.ARGUMENT_START,
    Role.ARGUMENT_END,
)


def shows_delimiters(vocabulary: Vocabulary) -> bool:
    """Whether the server told how it parses replies, by a parser's name, by a template or by a rendered tool call."""
    if vocabulary.parser_is_known is not None:
        return vocabulary.parser_is_known
    has_template = bool(vocabulary.templates or vocabulary.foreign_template)
    return has_template or "call" in vocabulary.rendered or "result" in vocabulary.rendered


def borrow_delimiters(vocabulary: Vocabulary) -> Vocabulary:
    """The vocabulary with the delimiters of the nearest built-in models, and a note that names those."""
    tokens = {token.text for token in vocabulary.tokens}
    borrowed: dict[str, Role] = {}
    lenders = []
    for profile in nearest_models(vocabulary.name, tokens):
        delimiters = [marker for marker in profile.markers if _may_be_delimiter(marker, profile)]
        missing = [marker for marker in delimiters if marker.text not in tokens]
        if missing:
            lenders.append(profile.name)
        for marker in missing:
            borrowed.setdefault(marker.text, Role(marker.role))
    if not borrowed:
        return vocabulary
    note = (
        "The server does not show its delimiters, so those of the nearest built-in models are assumed: "
        f"{', '.join(lenders)}. Audit the model's files to be sure."
    )
    return replace(vocabulary, assumed_delimiters=borrowed, notes=(*vocabulary.notes, note))


def nearest_models(name: str, tokens: Collection[str]) -> list[Profile]:
    """The built-in models with the most similar tokens, and any that `name` spells and that shares a token.

    A name only adds to the list. A server may call a model anything, and a missed delimiter is the worse mistake.

    >>> tokens = [marker.text for marker in catalog.load("qwen3").markers]
    >>> [profile.name for profile in nearest_models("local", tokens)]
    ['qwen3', 'qwen3-coder', 'qwen3.5']
    """
    # Placeholders come by the thousand, and would drown the few tokens that make a chat format.
    chat_markers = {marker.text for marker in fallback_profile().markers}
    found = chat_markers.intersection(tokens)
    likeness = {}
    for profile in catalog.models():
        own = chat_markers.intersection(marker.text for marker in profile.markers if marker.kind == "token")
        likeness[profile.name] = len(found & own) / len(found | own)
    near_enough = max(_MIN_LIKENESS, _NEARLY_BEST * max(likeness.values()))
    return [
        catalog.load(built_in)
        for built_in, share in likeness.items()
        if share >= near_enough or (share > 0 and _is_named(built_in, name))
    ]


def _is_named(built_in: str, name: str) -> bool:
    """Whether a served model's name holds a built-in's name or alias, in any case and with any punctuation.

    >>> _is_named("qwen3-coder", "Qwen/Qwen3_Coder-30B"), _is_named("qwen3.5", "qwen3:55b")
    (True, False)
    """
    return any(_words(known) in _words(name) for known in (built_in, *catalog.aliases(built_in)))


def _words(name: str) -> str:
    """The name's runs of letters and of digits, each with a space on both sides."""
    words = re.findall(r"[a-z]+|[0-9]+", name.lower())
    return f" {' '.join(words)} "


def _may_be_delimiter(marker: Marker, profile: Profile) -> bool:
    """A profile that was made without a token list takes tags for tokens, though they may be only text."""
    if marker.role not in _PARSED_ROLES:
        return False
    return marker.kind == "delimiter" or profile.evidence == "inferred"
