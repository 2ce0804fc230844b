"""Proves by encoding which strings collapse: the tokenizer turns the whole string into one token's id."""

import unicodedata
from collections.abc import Sequence

from ...core.vocabulary import Encoder, Token

# Neighbours matter: Llama 2 collapses its end token between spaces, but not between letters.
_CONTEXTS = (("", ""), ("a ", " b"), ("X", "Y"), ('"', '");'), ("\n", "\n"))
# Unicode has a full-width form of each visible ASCII character, such as ＜ for <, at a fixed distance.
_FULL_WIDTH_OFFSET = ord("＜") - ord("<")
_WIDE = {code: code + _FULL_WIDTH_OFFSET for code in range(ord("!"), ord("~") + 1)}
_WIDE_PUNCTUATION = {code: wide for code, wide in _WIDE.items() if not chr(code).isalnum()}
_PRIVATE_CHARACTER = "\U0010fffd"  # in no vocabulary


def collapsing(encoder: Encoder, tokens: Sequence[Token]) -> set[str]:
    """The texts that encode to their token in at least one context."""
    unknown = _unknown_ids(encoder)
    found: set[str] = set()
    for left, right in _CONTEXTS:
        unproved = [token for token in tokens if token.text not in found]
        if not unproved:
            break
        encoded = encoder.encode([left + token.text + right for token in unproved])
        for token, ids in zip(unproved, encoded, strict=True):
            if _proves_collapse(ids, token, unknown):
                found.add(token.text)
    return found


def other_spellings(encoder: Encoder, tokens: Sequence[Token]) -> dict[str, str]:
    """Spellings that the normalizer turns into a token, each with that token's text."""
    unknown = _unknown_ids(encoder)
    trials: dict[str, Token] = {}
    for token in tokens:
        if token.id not in unknown:
            trials.update(dict.fromkeys(_spellings(token.text), token))
    found = collapsing(encoder, [Token(spelling, token.id, token.special) for spelling, token in trials.items()])
    return {spelling: trials[spelling].text for spelling in sorted(found)}


def _unknown_ids(encoder: Encoder) -> set[int]:
    """The ids that the tokenizer gives to a character that it lacks, such as that of <unk>."""
    (ids,) = encoder.encode([_PRIVATE_CHARACTER])
    return set(ids)


def _proves_collapse(ids: list[int], token: Token, unknown: set[int]) -> bool:
    if token.id in unknown:
        # Any one character of "<unk>" that the vocabulary lacks would give this id too.
        return ids == [token.id]
    return token.id in ids


def _spellings(text: str) -> set[str]:
    """The other texts that common normalizers would take for this one."""
    return {
        text.lower(),
        text.upper(),
        text.translate(_WIDE),
        text.translate(_WIDE_PUNCTUATION),
        text.replace("▁", " "),
        unicodedata.normalize("NFKC", text),
        unicodedata.normalize("NFD", text),
    } - {text}
