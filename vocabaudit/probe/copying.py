"""Has the model copy a text that holds a marker, or the marker's look-alike."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from ..servers.connection import RefusedError
from ..wire.document import Document
from ..wire.reply import Outcome
from .damage import Damage, name_damage
from .session import Session

_REPLY_TOKENS = 120  # for the text around the marker, and for a call's structure
_TOKENS_PER_CHARACTER = 2  # for the marker or its sentinel


@dataclass(frozen=True, slots=True)
class Task:
    """One text to be copied, in one way.

    `text` has `@` where the marker goes. `groups` name what the task shares with others, such as being streamed.
    `request` asks for a copy of a text, and `read` finds the copy in the reply or raises one of the errors below.
    """

    text: str
    groups: tuple[str, ...]
    request: Callable[[str], Document]
    read: Callable[[Outcome], str]
    is_strict: bool = False  # whether any difference is damage, even one away from the marker
    is_in_reasoning: bool = False  # whether the copy belongs in the reasoning, and not in the answer


class NoCopyError(Exception):
    """The reply holds nothing to compare, as when a call is missing."""

    def __init__(self, damage: Damage, received: str) -> None:
        super().__init__(damage, received)
        self.damage = damage
        self.received = received


class NotAttemptedError(Exception):
    """The model did not try to copy the text, so the reply says nothing about the marker."""


@dataclass(frozen=True, slots=True)
class Copy:
    """What came of one task."""

    wanted: str
    got: str
    damage: Damage | None
    has_marker: bool
    request: Document
    is_cut: bool = False  # by our own token limit
    token_ids: tuple[int, ...] = ()
    is_attempted: bool = True

    @property
    def is_exact(self) -> bool:
        return self.got == self.wanted and self.damage is None


def ask_for_copy(session: Session, task: Task, marker: str, known: Collection[str], shielded: bool = False) -> Copy:
    """`marker` may be a look-alike. `known` has the model's markers, to notice that one took another's place."""
    before, after = task.text.split("@")
    wanted = before + marker + after
    request = task.request(wanted)
    if shielded:
        request = session.shielded(request)
    try:
        answer = session.ask_with_ids(request, _REPLY_TOKENS + _TOKENS_PER_CHARACTER * len(marker))
    except RefusedError as refusal:
        return Copy(wanted, str(refusal), Damage.REQUEST_FAILED, has_marker=False, request=request)

    reply = answer.reply
    if task.is_in_reasoning and answer.untouched.reasoning:
        reply = answer.untouched  # where the server ends the reasoning is the very question
    if shielded:
        reply = session.unshield(reply)
    try:
        got = task.read(reply)
        damage = name_damage(before, marker, after, got, known)
    except NotAttemptedError:
        return Copy(wanted, "", None, False, answer.request, answer.is_cut, is_attempted=False)
    except NoCopyError as error:
        got, damage = error.received, error.damage
    if damage is None and task.is_strict and got != wanted:
        damage = Damage.CHANGED
    return Copy(wanted, got, damage, marker in got, answer.request, answer.is_cut, reply.token_ids)
