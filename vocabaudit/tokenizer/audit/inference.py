"""Guesses a model's tokens from its chat template, for a model whose files have no token list."""

import re
import unicodedata
from collections.abc import Collection, Mapping

from ..conversations import ANSWER, FOLLOW_UP, PLANTED, QUESTION, UNKNOWN
from . import names
from .lexer import SPEAKER, TAG

_BARRED_TAG = re.compile(r"<[|｜][\w▁/:.-]{1,80}[|｜]>")  # <|im_end|>
_SPEAKER_AT_EDGE = re.compile(f"^{SPEAKER}|{SPEAKER}$", re.IGNORECASE)
_MIN_FRAME_LENGTH = 3


def infer_tokens(source: str, texts: Mapping[str, str], known: Collection[str]) -> set[str]:
    """The known tokens, the tags that are spelt as tokens are, and whatever else frames a turn.

    `source` is the template, and `texts` are the conversations that it rendered. MiniMax's frames are not tags:

    >>> dialogue = f"]~b]user {QUESTION}[e~[ ]~b]ai {ANSWER}[e~[ ]~b]user {FOLLOW_UP}[e~["
    >>> sorted(infer_tokens("", {"dialogue": dialogue}, known=[]))
    ['[e~[', ']~b]']
    """
    found = {*known, *_BARRED_TAG.findall(source)}
    for text in texts.values():
        for part in re.split(PLANTED, text):
            found.update(tag for tag in TAG.findall(part) if _is_spelt_as_token(tag))
    for gap in _gaps_around_turns(texts):
        found.update(TAG.findall(gap))
        found.update(_unknown_frames(gap, found))
    return found


def _is_spelt_as_token(tag: str) -> bool:
    """A tag in plain angle brackets may be only text to the model, so it needs a well-known name.

    >>> [_is_spelt_as_token(tag) for tag in ("<|any|>", "[ANY]", "<think>", "<any>", "<s>")]
    [True, True, True, False, False]
    """
    if _BARRED_TAG.fullmatch(tag) or not tag.startswith("<"):
        return True
    return tag.endswith(">") and not names.is_plain(tag) and names.role_of(tag) is not None


def _gaps_around_turns(texts: Mapping[str, str]) -> list[str]:
    """The text that the template puts after, between and before the messages."""
    dialogue = texts.get("dialogue", "")
    return [
        # Ends come first: there a closer stands alone, while between turns it may touch the next opener.
        _gap(dialogue, after=FOLLOW_UP),
        _gap(texts.get("answer", ""), after=ANSWER),
        _gap(dialogue, after=QUESTION, before=ANSWER),
        _gap(dialogue, after=ANSWER, before=FOLLOW_UP),
        _first_word(dialogue),
    ]


def _gap(text: str, after: str, before: str | None = None) -> str:
    """The text from one planted value to another, or to the end. Other planted values become spaces."""
    _, _, gap = text.partition(after)
    if before:
        gap, _, _ = gap.partition(before)
    return re.sub(PLANTED, " ", gap)


def _first_word(dialogue: str) -> str:
    """What opens a conversation. Any further words before the first message may be a default system prompt."""
    opening, *_ = re.split(PLANTED, dialogue.replace(UNKNOWN, ""))
    words = opening.split()
    return words[0] if words else ""


def _unknown_frames(gap: str, tokens: Collection[str]) -> list[str]:
    """What is left of a gap without the known tokens, the speakers' names and prose."""
    for token in sorted(tokens, key=len, reverse=True):
        gap = gap.replace(token, " ")
    words = [_SPEAKER_AT_EDGE.sub("", word) for word in gap.split()]
    return [word for word in words if _is_frame(word)]


def _is_frame(word: str) -> bool:
    """Whether a word between two turns is neither a heading mark nor prose.

    >>> [_is_frame(word) for word in ("[e~[", "END_OF_TURN", "###", "Response:", "तुम")]
    [True, True, False, False, False]
    """
    repeats_one_character = len(set(word)) == 1
    if len(word) < _MIN_FRAME_LENGTH or repeats_one_character:
        return False
    if re.fullmatch(r"[A-Z_]{4,}", word):
        return True
    letters = "".join(char for char in word if not unicodedata.category(char).startswith("M"))  # \w lacks accents
    return not re.fullmatch(r"\w+[:.,=]?", letters)
