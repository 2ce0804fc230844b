"""Prompts whose replies are known to be longer than a token limit, for the two truncation checks."""

from dataclasses import dataclass
from enum import StrEnum

from ...servers.connection import RefusedError
from ...servers.interface import user_message
from ...wire.document import Document
from ...wire.reply import Outcome
from ..prompts import REPEAT, SHELL, chat_call, message_item, responses_call
from ..results import Case
from ..session import Session, written

_SLACK = 2  # tokens by which servers count differently
_LOWEST_LIMIT = 16  # OpenAI's API takes no lower one
_WHOLE_REPLY_TOKENS = 200
_CUT_SHARE = 0.8  # where tokens are not counted, a reply shorter than this share of the whole one was cut
_FROM_END = 20  # tokens: more than any format's end of a call, fewer than that and the command

_SENTENCE = (
    "the old ferry leaves the harbour at dawn and carries bread, letters and two goats to the island, where a teacher "
    "waits by the pier with a red cart, a list of names and a small dog that barks at every wave"
)
_COMMAND = "grep -c 'old ferry leaves the harbour at dawn and carries bread and letters to the island' app.c"


class Place(StrEnum):
    """Where the limit cuts a reply."""

    TEXT = "text"
    CALL = "tool call"

    def case_name(self, stream: bool) -> str:
        return f"{self}, streamed" if stream else str(self)


@dataclass(frozen=True, slots=True)
class LongPrompt:
    """One prompt in both protocols, its `whole` reply, and a token `limit` that cuts that reply at `place`."""

    place: Place
    chat: Document
    responses: Document
    whole: Outcome
    limit: int

    def is_over_limit(self, reply: Outcome) -> bool:
        return (reply.output_tokens or 0) > self.limit + _SLACK

    def was_cut(self, reply: Outcome) -> bool:
        """Judged by the reply's length, whatever it says of itself."""
        if reply.output_tokens:
            return reply.output_tokens >= self.limit - _SLACK
        return len(written(reply)) < _CUT_SHARE * len(written(self.whole))


def long_prompt(session: Session, place: Place) -> LongPrompt | Case:
    """The prompt, or a case that says why there is nothing to cut. The two checks share one request for it."""
    if place not in session.shared:
        session.shared[place] = _measure_call(session) if place is Place.CALL else _measure_text(session)
    found: LongPrompt | Case = session.shared[place]
    return found


def _measure_text(session: Session) -> LongPrompt | Case:
    chat = {"messages": user_message(REPEAT + _SENTENCE)}
    responses = {"input": [message_item("user", REPEAT + _SENTENCE)]}
    whole = _whole_reply(session, Place.TEXT, chat)
    if isinstance(whole, Case):
        return whole
    # A word takes at least one token.
    if len(f"{whole.reasoning} {whole.text}".split()) < 2 * _LOWEST_LIMIT:
        return _too_short(Place.TEXT)
    return LongPrompt(Place.TEXT, chat, responses, whole, _LOWEST_LIMIT)


def _measure_call(session: Session) -> LongPrompt | Case:
    chat = chat_call(SHELL, _COMMAND)
    whole = _whole_reply(session, Place.CALL, chat)
    if isinstance(whole, Case):
        return whole
    if not whole.calls:
        return Case(Place.CALL.value, "inconclusive", "the model made no call in the control")
    if len(whole.calls[0].arguments.split()) < _LOWEST_LIMIT:
        return _too_short(Place.CALL)
    # A call comes after the reasoning, so its limit is counted from the end.
    limit = max(_LOWEST_LIMIT, (whole.output_tokens or 0) - _FROM_END)
    return LongPrompt(Place.CALL, chat, responses_call(SHELL, _COMMAND), whole, limit)


def _whole_reply(session: Session, place: Place, chat: Document) -> Outcome | Case:
    try:
        return session.ask(session.body(**chat), _WHOLE_REPLY_TOKENS).reply
    except RefusedError as refusal:
        return Case(place.value, "unsupported", str(refusal))


def _too_short(place: Place) -> Case:
    return Case(place.value, "inconclusive", "the control's reply is too short to cut")
