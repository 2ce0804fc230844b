"""Reads how a rendered template frames its turns, for the checks."""

from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile

from ..checks.interface import Chat
from ..conversations import ANSWER, QUESTION, UNKNOWN, VALUE_2
from . import names
from .lexer import Lexer, is_planted


def read_chat(file: str, texts: Mapping[str, str], tokens: Collection[str]) -> Chat:
    """The frames of one template. `texts` has each rendered conversation by its name.

    >>> texts = {"answer": f"<|user|>{QUESTION}<|end|><|bot|>{ANSWER}<|end|>"}
    >>> chat = read_chat("chat_template.jinja", texts, ["<|end|>"])
    >>> chat.after_last_answer, chat.frames
    (('<|end|>',), ('<|end|>', '<|bot|>'))
    """
    lexer = Lexer(tokens)
    pieces = {name: lexer.pieces(text) for name, text in texts.items()}
    frames: list[str] = []
    for name in ("dialogue", "answer", "prompt"):
        conversation = pieces.get(name, [])
        if QUESTION in conversation:  # tags before the question may be the prose of a system prompt
            frames += conversation[conversation.index(QUESTION) :]
    written = [piece for conversation in pieces.values() for piece in conversation if not is_planted(piece)]
    return Chat(
        file=file,
        prompt=texts.get("prompt") or texts.get("question") or "",
        after_last_answer=_after(pieces.get("answer", []), ANSWER),
        after_earlier_answer=_after(pieces.get("dialogue", []), ANSWER),
        after_call=_after(pieces.get("call", []), VALUE_2) + _after(pieces.get("result", []), VALUE_2),
        frames=tuple(dict.fromkeys(piece for piece in frames if not is_planted(piece))),
        written={piece: names.role_of(piece) for piece in written},
    )


def _after(pieces: Sequence[str], value: str) -> tuple[str, ...]:
    """The pieces from a planted value to the next. UNKNOWN stands for a token, so it is one of them."""
    if value not in pieces:
        return ()
    rest = pieces[pieces.index(value) + 1 :]
    return tuple(takewhile(lambda piece: piece == UNKNOWN or not is_planted(piece), rest))
