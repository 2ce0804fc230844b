"""The text that a GGUF's tokenizer loses. It cannot be run here, so this follows from the kind that it declares.

A GGUF of the kinds below has no normalizer, even where the original model has one.
"""

from collections.abc import Sequence

from ...core.vocabulary import Change, Losses
from .round_trip import SPACE_SYMBOL, measure

_BYTE_LEVEL = "gpt2"
_WITH_BYTE_TOKENS = ("llama", "gemma4")  # they spell a character that they lack as tokens such as <0xE2>
_WITH_SPACE_SYMBOL = (*_WITH_BYTE_TOKENS, "t5")
# A byte-level vocabulary spells these bytes as themselves, and the others as the characters from U+0100 on.
_VISIBLE_BYTES = frozenset([*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)])


def declared_losses(kind: object, texts: Sequence[str], origin: str) -> Losses | None:
    """`kind` is the header's "tokenizer.ggml.model", and `texts` are its tokens. None if the kind is unknown.

    >>> [change.returned for change in declared_losses("llama", ["a"], "model.gguf").symbols]
    [' ']
    """
    known = set(texts)
    if kind == _BYTE_LEVEL:
        return _byte_level_losses(known, origin)
    if kind not in _WITH_SPACE_SYMBOL:
        return None
    symbols = (Change(SPACE_SYMBOL, " "),)
    if kind in _WITH_BYTE_TOKENS and all(f"<0x{byte:02X}>" in known for byte in range(0x80, 0xF5)):
        return Losses(origin, symbols, by_rule=())
    return Losses(origin, symbols, by_rule=None)


def _byte_level_losses(known: set[str], origin: str) -> Losses:
    """A byte that has no token is dropped. SmolLM2 lacks several control characters, for example."""
    invisible = [byte for byte in range(256) if byte not in _VISIBLE_BYTES]
    spellings = {byte: chr(byte) for byte in _VISIBLE_BYTES}
    spellings |= {byte: chr(0x100 + place) for place, byte in enumerate(invisible)}
    missing = bytes(byte for byte, spelling in spellings.items() if spelling not in known)

    def round_trip(texts: Sequence[str]) -> list[str]:
        return [text.encode().translate(None, delete=missing).decode(errors="replace") for text in texts]

    return measure(round_trip, origin, own_symbols=())
