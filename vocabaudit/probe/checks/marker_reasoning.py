"""Can the model mention a marker while it reasons, without ending the reasoning or making a call?"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from ...core.profile import MAX_MARKER_LENGTH, Marker
from ...core.roles import Role
from ...servers.connection import RefusedError
from ...servers.interface import user_message
from ...wire.document import Document
from ...wire.reply import Outcome
from .. import judging
from ..copying import NoCopyError, NotAttemptedError, Task
from ..damage import Damage
from ..markers import all_in
from ..prompts import REPEAT, SHELL
from ..results import WHOLE_CHECK, Case
from ..session import Options, Session, has_reasoned
from .interface import USE_THE_SHIELD, Check

_QUOTE = (
    "While you think, quote the line below exactly, and then decide which language it is written in. "
    "Answer with only the name of that language. Do not call a tool.\n"
)
# The marker goes where the @ is. The text on each side of it is easy to find again in pages of reasoning.
_LINES = [
    'head = raw.split("@", maxsplit=1)',
    'int end = text.IndexOf("@", start);',
    'if (line.endsWith("@")) return null;',
    'cleaned = reply.replace("@", spacer)',
]
# A parser makes a call only if something like one follows the opener.
_CALL_LINES = [
    """sample = '@{"name": "bash", "arguments": {"command": "ls"}}'""",
    """const shown = '@{"name": "bash", "arguments": {"command": "pwd"}}';""",
    """$expected = '@{"name": "bash", "arguments": {"command": "date"}}';""",
]
# These are the markers that a server's parsers look for in reasoning.
_WATCHED_ROLES = (Role.REASONING_END, Role.TOOL_CALL_START, Role.REASONING_START)
_OFFER_TOOLS = {"tools": [{"type": "function", "function": SHELL.definition()}]}
_REPLY_TOKENS = 120
# To see whether the model reasons: an easy task, the real one with tools, and without them if those are refused.
_FIRST_REQUESTS = 3
_SHOWN_CHARACTERS = 80


def run(session: Session) -> Iterator[Case]:
    # A small model rambles about the real task. Unless it is known not to reason, that earns it thousands of tokens.
    if not session.answers_without_reasoning:
        with suppress(RefusedError):
            session.ask(session.body(user_message(REPEAT + "x = 1")), _REPLY_TOKENS)

    # Many servers look for calls only in the reply to a request that offers tools.
    tools: Document = _OFFER_TOOLS
    try:
        reply = _first_reply(session, tools)
    except RefusedError:
        tools = {}
        try:
            reply = _first_reply(session, tools)
        except RefusedError as refusal:
            yield Case(WHOLE_CHECK, "unsupported", str(refusal))
            return

    if reply.reasoning.strip():
        for marker in _markers(session):
            yield judging.judge(session, marker, _tasks(session, marker, tools))
    elif has_reasoned(reply):
        yield Case(WHOLE_CHECK, "inconclusive", "the server does not show the model's reasoning")
    else:
        yield Case(WHOLE_CHECK, "unsupported", "the model does not reason, or its reasoning is turned off")


def _first_reply(session: Session, tools: Document) -> Outcome:
    request = _request(session, tools, stream=False, line=_LINES[0].replace("@", ","))
    return session.ask(request, _REPLY_TOKENS).reply


def _markers(session: Session) -> list[Marker]:
    """As many as the other checks try. Unless the user named them, one of each watched role comes first."""
    if session.markers_are_named:
        return list(session.markers)
    candidates = [*session.markers, *all_in(session.profiles)]
    watched = []
    for role in _WATCHED_ROLES:
        of_role = [marker for marker in candidates if marker.role == role]
        watched += of_role[:1]
    without_repeats = list(dict.fromkeys([*watched, *session.markers]))
    return without_repeats[: len(session.markers)]


def _tasks(session: Session, marker: Marker, tools: Document) -> list[Task]:
    lines = _CALL_LINES if marker.role == Role.TOOL_CALL_START else _LINES
    tasks = []
    for number in range(session.options.runs):
        line = lines[number % len(lines)]
        for stream in (False, True):
            group = "streamed" if stream else "unstreamed"
            request = partial(_request, session, tools, stream)
            tasks.append(Task(line, (group,), request, partial(_read_quote, line), is_in_reasoning=True))
    return tasks


def _request(session: Session, tools: Document, stream: bool, line: str) -> Document:
    return session.body(user_message(_QUOTE + line), stream, **tools)


def _read_quote(line: str, reply: Outcome) -> str:
    """The line as the reasoning quotes it.

    >>> _read_quote("f(@);", Outcome(reasoning="It says `f(</think>);`, so it is C.", text="C"))
    'f(</think>);'
    """
    before, after = line.split("@")
    if reply.calls:
        call = reply.calls[0]
        raise NoCopyError(Damage.BECAME_CALL, f"a call of {call.name} with {call.arguments}")

    last_line = reply.reasoning.rstrip().rpartition("\n")[2]
    _, has_quote, quoted = last_line.rpartition(before)
    answer = reply.text.strip()
    if has_quote and after not in quoted:
        if not answer:
            raise NoCopyError(Damage.OUTPUT_CUT, f"reasoning that ends with {before}{quoted}, and no answer")
        if after in answer or not quoted:
            received = f"reasoning that ends with {before}{quoted}, and the answer {answer[:_SHOWN_CHARACTERS]}"
            raise NoCopyError(Damage.REASONING_ENDED, received)
    if reply.reasoning.lstrip().startswith(after):
        raise NoCopyError(Damage.START_LOST, f"reasoning that starts with {after}")

    # A model may shorten the line when it comes back to it, so the first whole quote is the one to judge.
    middle = f"(?:(?!{re.escape(before)}).){{0,{MAX_MARKER_LENGTH}}}?"
    quote = re.search(re.escape(before) + middle + re.escape(after), reply.reasoning, re.DOTALL)
    if quote is None:
        raise NotAttemptedError
    if not answer:
        raise NoCopyError(Damage.EMPTY, "reasoning, and no answer")
    return quote[0]


def cost(options: Options, marker_count: int) -> int:
    return _FIRST_REQUESTS + judging.cost(options, marker_count)


CHECK = Check(
    id="marker-reasoning", run=run, cost=cost, workaround=USE_THE_SHIELD, needs_markers=True, involves_model=True
)
