"""A token of the chat format is typed as ordinary text."""

from collections.abc import Iterator

from ...core.profile import Level, Problem
from ...core.vocabulary import TokenTable
from .interface import CannotCheckError, Chat, Check, Subject, some_of


class TokenType(Check):
    id = "token-type"

    def run(self, subject: Subject) -> Iterator[Problem]:
        chats = subject.require_chats()
        table = subject.facts.table
        if table is None:
            raise CannotCheckError("the whole vocabulary is not at hand")
        if subject.vocabulary.partial and not table.is_structural:
            raise CannotCheckError("the token list is not whole")
        for chat in chats:
            ordinary = [piece for piece in _chat_format(chat) if subject.is_ordinary(piece)]
            if ordinary:
                yield self._problem(subject, chat, table, ordinary)

    def _problem(self, subject: Subject, chat: Chat, table: TokenTable, ordinary: list[str]) -> Problem:
        level: Level = "error"
        effect = "A prompt gets pieces of text in place of the token, so replies get worse and tags show up in them."
        left_as_text = [text for text in ordinary if text not in subject.facts.stops_by_name]
        if not left_as_text:
            level = "warning"
            effect = "llama.cpp corrects the type by the token's name. Other runtimes split the token into pieces."
        elif not any(text in chat.frames or chat.written[text] for text in left_as_text):
            level = "warning"
        if table.is_structural or subject.is_server:
            mend = "Convert the model again with the token typed CONTROL, or USER_DEFINED if a parser must see it."
        else:
            mend = "List the token among the tokenizer's added tokens."
        entries = some_of([f"{text} (id {table.id_of(text)})" for text in ordinary])
        return self.problem(
            level,
            says=f"The template in {chat.file} writes {entries}, which {table.file} types as ordinary text.",
            effect=effect,
            mend=mend,
            files=[chat.file, table.file],
        )


def _chat_format(chat: Chat) -> list[str]:
    """A system prompt's prose may hold a tag, such as <T>, that is rightly an ordinary token. Those are left out."""
    return [piece for piece, role in chat.written.items() if role or piece in chat.frames or "|" in piece]
