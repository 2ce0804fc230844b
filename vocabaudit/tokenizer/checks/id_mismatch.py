"""A config's id or token is outside the vocabulary, or is another token there."""

import re
from collections.abc import Iterator

from ...core.profile import Problem
from ...core.roles import Role
from ...core.vocabulary import STOP_NAMES, Claim
from .interface import CannotCheckError, Check, Subject, some_of

# How tokens spell each medium, by its name in a config's key.
_MEDIA = {"image": "image|img", "video": "vid", "audio": "audio"}
_MEDIA_NAME = re.compile(r"image|video|audio|vision|^[be]o[ia]$")
# A token of these roles may stand for a medium: some models take an unused token for it.
_MAY_BE_MEDIA = (Role.MEDIA, Role.PLACEHOLDER, Role.OTHER)


class IdMismatch(Check):
    id = "id-mismatch"

    def run(self, subject: Subject) -> Iterator[Problem]:
        if subject.vocabulary.evidence == "inferred":
            raise CannotCheckError("there is no token list")
        yield from self._lists(subject)
        yield from self._beyond_the_weights(subject)
        unexplained = []
        for claim in subject.facts.claims:
            if claim.id is None:
                yield from self._named_text(subject, claim)
            elif claim.id < 0 and claim.name not in STOP_NAMES:
                continue  # configs write -1 for "none", and LLaVA -200 for an image
            elif (text := subject.text_of(claim)) is not None:
                yield from self._other_token(subject, claim, text)
            elif _knows_every_id(subject) or _is_beyond_the_weights(subject, claim.id):
                yield self._outside(subject, claim, claim.id)
            else:
                unexplained.append(str(claim.id))
        if unexplained:
            raise CannotCheckError(f"no file says which tokens have the ids {some_of(sorted(set(unexplained)))}")

    def _outside(self, subject: Subject, claim: Claim, id: int) -> Problem:
        has_row = subject.facts.vocab_size is not None and not _is_beyond_the_weights(subject, id)
        return self.problem(
            "warning" if has_row and not _is_vital(claim) else "error",
            says=f"{subject.quote([claim])}, but {_vocabulary_file(subject)} has no token with that id.",
            effect="Loading the model may fail, and otherwise the token never does its job.",
            mend=_correct(claim),
            files=[claim.file, *_table_files(subject)],
        )

    def _other_token(self, subject: Subject, claim: Claim, text: str) -> Iterator[Problem]:
        """An id that exists, but is not the token that its key promises."""
        # Files may name different stop tokens, which is the matter of `stop-mismatch`.
        by_text = [] if claim.name in STOP_NAMES else [other for other in subject.claims(claim.name) if other.text]
        if text in subject.texts_of(by_text):
            return
        if by_text:
            objection = subject.quote(by_text)
        elif text not in subject.tokens and _is_vital(claim):
            objection = f"that is an ordinary token in {_vocabulary_file(subject)}"
        elif _MEDIA_NAME.search(claim.name) and _has_another_job(subject, claim.name, text):
            objection = f"that token has another job in {_vocabulary_file(subject)}"
        else:
            return
        if claim.name in STOP_NAMES:
            effect = "A reply is cut wherever the model writes that text."
        elif _is_vital(claim):
            effect = "A request with such media fails, or the model does not see them."
        else:
            effect = "Chat is not affected, but training code that takes the id from this file gets another token."
        yield self.problem(
            "error" if _is_vital(claim) else "warning",
            says=f"{subject.quote([claim])}, but {objection}.",
            effect=effect,
            mend=_correct(claim),
            files=[claim.file, *([other.file for other in by_text] or _table_files(subject))],
        )

    def _named_text(self, subject: Subject, claim: Claim) -> Iterator[Problem]:
        table = subject.facts.table
        token = subject.tokens.get(claim.text or "")
        if not (table and token and _knows_every_id(subject)) or subject.is_server:
            return
        if token.id is None and table.id_of(token.text) is None:
            yield self.problem(
                "error" if claim.name in ("eos", "bos") else "warning",
                says=f"{subject.quote([claim])}, which {table.file} lacks.",
                effect="transformers adds it under a new id, which the model has never learnt to read or write.",
                mend=f"Set {claim.key} to a token of the vocabulary, or fetch the model's own tokenizer.",
                files=[claim.file, table.file],
            )

    def _lists(self, subject: Subject) -> Iterator[Problem]:
        """Holds each config's token list against the vocabulary, and against the lists before it."""
        table = subject.facts.table
        first_by_id: dict[int | None, Claim] = {}
        clashes: dict[tuple[str, str], list[str]] = {}
        absent: dict[str, list[str]] = {}
        for entry in subject.facts.listed:
            rival = first_by_id.setdefault(entry.id, entry)
            if table and entry.id is not None and entry.text is not None:
                if (text := table.text_of(entry.id)) is not None:
                    rival = Claim(table.file, "", "", entry.id, text)
                elif table.has_added_tokens:
                    absent.setdefault(entry.file, []).append(f"{entry.text} (id {entry.id})")
            if _spaced(rival.text) != _spaced(entry.text):
                clash = f"{entry.id} is {entry.text} against {rival.text}"
                clashes.setdefault((entry.file, rival.file), []).append(clash)
        for (file, other_file), found in clashes.items():
            yield self.problem(
                "error",
                says=f"{file} and {other_file} give one id to different tokens: {some_of(found)}.",
                effect="Runtimes that read different files give the model different tokens for the same prompt.",
                mend="Take both files from one revision of the model.",
                files=[file, other_file],
            )
        for file, found in absent.items():
            yield self.problem(
                "warning",
                says=f"{file} lists {some_of(found)}, which {_vocabulary_file(subject)} lacks.",
                effect="transformers adds them when it loads, but a runtime that reads one file splits them as text.",
                mend="Load the tokenizer with transformers and save it again.",
                files=[file, *_table_files(subject)],
            )

    def _beyond_the_weights(self, subject: Subject) -> Iterator[Problem]:
        """Tokens were added for a chat format, and the embeddings were not resized."""
        size = subject.facts.vocab_size
        for chat in subject.chats:
            tokens = [subject.tokens[piece] for piece in chat.written if piece in subject.tokens]
            beyond = [f"{token.text} (id {token.id})" for token in tokens if _is_beyond_the_weights(subject, token.id)]
            if size and beyond:
                yield self.problem(
                    "error",
                    says=f"{size.file} has {size.key} {size.value}, but {chat.file} writes {some_of(beyond)}.",
                    effect="The weights have no row for such an id, so a chat request fails.",
                    mend="Use the tokenizer that the model was trained with, or resize and train its embeddings.",
                    files=[size.file, chat.file],
                )


def _is_vital(claim: Claim) -> bool:
    """Serving rests on the ids of stop and media tokens. It takes the others from the tokenizer, or needs none."""
    return claim.name in STOP_NAMES or _MEDIA_NAME.search(claim.name) is not None


def _knows_every_id(subject: Subject) -> bool:
    table = subject.facts.table
    return table is not None and (table.has_added_tokens or bool(subject.facts.listed))


def _is_beyond_the_weights(subject: Subject, id: int | None) -> bool:
    size = subject.facts.vocab_size
    return size is not None and id is not None and id >= size.value


def _has_another_job(subject: Subject, name: str, text: str) -> bool:
    """Whether the token that a config gives for a medium is part of the chat format, or belongs to another medium."""
    role = next((marker.role for marker in subject.profile.markers if marker.text == text), Role.OTHER)
    if role not in _MAY_BE_MEDIA and role != Role.CHAT_FORMAT:  # a template names its media tokens too
        return True
    if role != Role.MEDIA or name not in _MEDIA:
        return False
    spelling = re.compile(_MEDIA[name], re.IGNORECASE)
    return not spelling.search(text) and any(spelling.search(other) for other in subject.tokens)


def _spaced(text: str | None) -> str:
    """SentencePiece writes a space as "▁", and a config's list may have either."""
    return (text or "").replace("▁", " ")


def _table_files(subject: Subject) -> list[str]:
    return [subject.facts.table.file] if subject.facts.table else []


def _vocabulary_file(subject: Subject) -> str:
    return subject.facts.table.file if subject.facts.table else "the vocabulary"


def _correct(claim: Claim) -> str:
    return f"Set {claim.key} in {claim.file} to the id that the tokenizer gives the token."
