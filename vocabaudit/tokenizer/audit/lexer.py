"""Cuts a rendered chat template into pieces: planted values, tokens and tags.

A planted value is a nonsense word, such as QUESTION, that `core.conversations` puts where a message's text would be.
A tag is text that looks like markup, such as <parameter=, whether or not it is a token. All else is prose.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick, MatchKind

from ...support.harmless import without_surrogates
from ..conversations import PLANTED
from . import names

TAG = re.compile(
    r"<[^\s<>]{1,80}>"  # </tool_call>
    r"|\[/?[A-Z][A-Z_]{2,40}\]"  # [INST]
    r"|[〈◁【⟨《][^\s〉▷】⟩》]{1,80}[〉▷】⟩》]"  # ◁think▷
    r"""|<[^\s<>=]{1,80}(?: \w{1,40})?=(?=["']?$)"""  # an opener that takes a name, such as <function=
)
# The words with which templates say whose turn it is.
SPEAKER = "(?:system|developer|user|human|assistant|model|bot|ai|tool|ipython)"


class _Span(NamedTuple):
    start: int
    end: int


class Lexer:
    """Finds one vocabulary's tokens in text."""

    def __init__(self, tokens: Collection[str]) -> None:
        visible = [text for text in tokens if not names.is_blank(text)]
        self._automaton = AhoCorasick(visible, MatchKind.LeftmostLongest)

    def tokens(self, text: str) -> list[str]:
        """The tokens in the text, in their order, without those that are only prose there.

        >>> Lexer(["<s>", "user", "kind"]).tokens("<s>user kindly")
        ['<s>']
        """
        return [text[span.start : span.end] for span in self._token_spans(text)]

    def pieces(self, text: str) -> list[str]:
        """The planted values, tokens and tags of the text, in their order.

        >>> Lexer(["<|im_end|>"]).pieces("Call <function=zqfunctionqz> now</function><|im_end|>")
        ['<function=', 'zqfunctionqz', '</function>', '<|im_end|>']
        """
        pieces: list[str] = []
        position = 0
        for value in re.finditer(PLANTED, text):
            pieces += self._tokens_and_tags(text[position : value.start()])
            pieces.append(value.group())
            position = value.end()
        return pieces + self._tokens_and_tags(text[position:])

    def _token_spans(self, text: str) -> Iterator[_Span]:
        for _, start, end in self._automaton.find_matches_as_indexes(without_surrogates(text)):
            if not _is_prose(text, start, end):
                yield _Span(start, end)

    def _tokens_and_tags(self, text: str) -> list[str]:
        """A tag may hold a whole token, as DeepSeek's do, and then only the tag counts. It may not cut a token."""
        tokens = list(self._token_spans(text))
        within_a_token: set[int] = set()
        for token in tokens:
            within_a_token.update(range(token.start + 1, token.end))

        tags = []
        within_a_tag: set[int] = set()
        for match in TAG.finditer(text):
            if match.start() not in within_a_token and match.end() not in within_a_token:
                tags.append(_Span(match.start(), match.end()))
                within_a_tag.update(range(match.start(), match.end()))

        free_tokens = [token for token in tokens if token.start not in within_a_tag]
        return [text[span.start : span.end] for span in sorted(tags + free_tokens)]


def _is_prose(text: str, start: int, end: int) -> bool:
    """Whether a token of letters is, at this place, only a part of a longer word or the name of a speaker."""
    word = text[start:end]
    if not word.isalpha():
        return False
    touches_a_letter = text[start - 1 : start].isalpha() or text[end : end + 1].isalpha()
    return touches_a_letter or re.fullmatch(SPEAKER, word, re.IGNORECASE) is not None


def is_planted(piece: str) -> bool:
    return re.fullmatch(PLANTED, piece) is not None
