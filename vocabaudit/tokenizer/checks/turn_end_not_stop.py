"""The token with which the template ends the assistant's turn is a stop token in no config."""

from collections.abc import Iterator

from ...core.profile import Level, Problem
from ...core.roles import Role
from ...core.vocabulary import STOP_NAMES, STOP_STRING, Claim
from ..conversations import UNKNOWN
from .interface import CannotCheckError, Chat, Check, Subject

_RUNS_ON = "The model will not stop after its answer: it writes further turns until it reaches the token limit."


class TurnEndNotStop(Check):
    id = "turn-end-not-stop"

    def run(self, subject: Subject) -> Iterator[Problem]:
        chats = subject.require_chats()
        claims = subject.claims(*STOP_NAMES, STOP_STRING)
        if not claims:
            raise CannotCheckError("no file names a stop token")
        stops = subject.texts_of(claims) | {UNKNOWN}  # which a template writes for an eos_token that has no text
        for chat in chats:
            if not chat.turn_ends:
                raise CannotCheckError("the template writes no token or tag after an answer")
            if stops.isdisjoint(chat.turn_ends):
                yield self._after_answer(subject, chat, claims, stops)
            elif _lists_stop_ids(claims):
                yield from self._after_call(subject, chat, claims, stops)

    def _after_answer(self, subject: Subject, chat: Chat, claims: list[Claim], stops: set[str]) -> Problem:
        end = _likeliest_end(chat)
        if subject.is_server and not _lists_stop_ids(claims):
            raise CannotCheckError("the server does not show all its stop tokens")
        has_unexplained_id = any(subject.text_of(claim) is None for claim in claims)
        if has_unexplained_id and _id_of(subject, end) is None:
            raise CannotCheckError("no file says which tokens the stop ids are")

        level: Level = "warning"
        if not _lists_stop_ids(claims):
            effect = "Unless a generation_config.json that is not here names it, the model will run past its answer."
        elif end in subject.facts.stops_by_name:
            effect = "llama.cpp stops there anyway, by the token's name. Elsewhere the model runs past its answer."
        elif not stops.isdisjoint(chat.after_last_answer):
            effect = "The model stops only if it goes on to write a stop token, so it may run past its answer."
        else:
            level, effect = "error", _RUNS_ON
        return self.problem(
            level,
            says=f"The template in {chat.file} ends the assistant's turn with {end}, but {subject.quote(claims)}.",
            effect=effect,
            mend=_mend(subject, end),
            files=[chat.file, *(claim.file for claim in claims)],
        )

    def _after_call(self, subject: Subject, chat: Chat, claims: list[Claim], stops: set[str]) -> Iterator[Problem]:
        """Some formats end a turn that calls a tool with a token of its own, as harmony does."""
        tokens = [piece for piece in chat.after_call if piece in subject.tokens]
        if not tokens or not (stops | subject.facts.stops_by_name).isdisjoint(chat.after_call):
            return
        if any(subject.text_of(claim) is None for claim in claims):
            raise CannotCheckError("no file says which tokens the stop ids are")
        turn_ends = [marker.text for marker in subject.profile.markers if marker.role == Role.TURN_END]
        end = next((text for text in tokens if text in turn_ends), tokens[0])
        yield self.problem(
            "warning",
            says=f"The template in {chat.file} ends a tool call's turn with {end}, but {subject.quote(claims)}.",
            effect="Unless the server adds that stop itself, the model will go on and make up the tool's result.",
            mend=_mend(subject, end),
            files=[chat.file, *(claim.file for claim in claims)],
        )


def _lists_stop_ids(claims: list[Claim]) -> bool:
    """A tokenizer's config names one end token. Only the files that give ids can list all the stops."""
    return any(claim.id is not None for claim in claims)


def _likeliest_end(chat: Chat) -> str:
    """A template may close the answer's text first, and the turn after that. Then the token's name tells which."""
    for piece in chat.turn_ends:
        if chat.written[piece] in (Role.TURN_END, Role.STOP):
            return piece
    return chat.turn_ends[0]


def _id_of(subject: Subject, text: str) -> int | None:
    if subject.facts.table and (id := subject.facts.table.id_of(text)) is not None:
        return id
    return subject.tokens[text].id if text in subject.tokens else None


def _mend(subject: Subject, end: str) -> str:
    id = _id_of(subject, end)
    if id is None:
        return f"Use the template that the model was trained with, or give the server {end} as a stop string."
    if any(claim.key.startswith("tokenizer.ggml.") for claim in subject.facts.claims):
        return f"Set tokenizer.ggml.eot_token_id to {id}, or convert the model again from mended configs."
    return f"Add {id} to eos_token_id in generation_config.json."
