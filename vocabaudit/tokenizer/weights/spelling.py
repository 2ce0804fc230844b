"""From a token's id to the text that produces it."""

from collections.abc import Iterable, Iterator
from typing import Protocol, runtime_checkable

from ...core.profile import is_marker_text
from ...core.vocabulary import Encoder

# A token may form only inside a word, or only at the start of one. Each pair is the text before it and after it.
_SURROUNDINGS = (("", ""), ("\n", "\n"), ("a", ""), ("0", "0"), ("a", "a"), ("(", ")"))


@runtime_checkable
class Tokenizer(Encoder, Protocol):
    """An encoder that can also go the other way, as those of a tokenizer's file can."""

    def decode(self, ids: list[int]) -> str:
        """The text of these tokens, special ones included."""

    def entry(self, id: int) -> str | None:
        """The token as the vocabulary spells it, or None if there is no such id."""


def texts_of(tokenizer: Tokenizer, ids: Iterable[int]) -> Iterator[str]:
    """What each token decodes to in the middle of a text."""
    # A decoder may drop the space that starts a text, so each token is decoded after another.
    (lead,) = tokenizer.encode(["a"])
    lead_text = tokenizer.decode(lead)
    for id in ids:
        yield tokenizer.decode([*lead, id]).removeprefix(lead_text)


def producing_text(tokenizer: Tokenizer, id: int) -> str | None:
    """The text that encodes to this token, or None if no text does.

    Part of a character has no text. Nor has a token that is only a step on the way to a longer one, where the
    tokenizer splits its letters in another way.
    """
    (text,) = texts_of(tokenizer, [id])
    if not is_marker_text(text):
        return None
    encodings = tokenizer.encode([before + text + after for before, after in _SURROUNDINGS])
    # A broken character is decoded as U+FFFD, whose bytes may happen to include this very token.
    is_broken = "\N{REPLACEMENT CHARACTER}" in text and encodings[0] != [id]
    if is_broken or not any(id in ids for ids in encodings):
        return None
    return text
