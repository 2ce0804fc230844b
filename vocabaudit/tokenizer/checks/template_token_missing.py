"""The template frames turns with a tag that is not one token."""

import re
from collections.abc import Iterator

from ...core.profile import Level, Problem
from ...core.roles import Role
from .interface import CannotCheckError, Chat, Check, Subject, some_of

# Healthy models spell these as plain text: Llama 2 its [INST], Zephyr and Laguna the names of their speakers.
_OFTEN_PLAIN = re.compile(r"\W*(inst|system|user|assistant)\W*", re.IGNORECASE)


class TemplateTokenMissing(Check):
    id = "template-token-missing"

    def run(self, subject: Subject) -> Iterator[Problem]:
        chats = subject.require_chats()
        if subject.vocabulary.evidence == "inferred":
            raise CannotCheckError("there is no token list")
        table = subject.facts.table
        for chat in chats:
            # An ordinary entry of the vocabulary is the matter of `token-type`.
            missing = [tag for tag in chat.frames if tag not in subject.tokens and not subject.is_ordinary(tag)]
            if not missing:
                continue
            if subject.vocabulary.partial and not (table and table.has_added_tokens):
                raise CannotCheckError("the token list is not whole")
            level: Level = "warning"
            effect = "The model reads each as several pieces of text, which is harmless only if it was trained so."
            if any(_is_always_a_token(tag, chat) for tag in missing):
                level = "error"
                effect = "The model reads each as pieces of text: expect tags in replies, and turns that run on."
            token_list = table.file if table else "the token list"
            yield self.problem(
                level,
                says=f"The template in {chat.file} frames turns with {some_of(missing)}, which {token_list} lacks.",
                effect=effect,
                mend="Take the template and the tokenizer from the model that these weights were trained as.",
                files=[chat.file, table.file] if table else [chat.file],
            )


def _is_always_a_token(tag: str, chat: Chat) -> bool:
    """Whether the tag alone ends a turn, or is one that well-known formats have as a token."""
    if _OFTEN_PLAIN.fullmatch(tag):
        return False
    return chat.after_last_answer == (tag,) or chat.written[tag] in (Role.TURN_START, Role.TURN_END, Role.STOP)
