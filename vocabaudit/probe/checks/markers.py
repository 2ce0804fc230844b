"""The checks of what becomes of a marker: in a prompt, in a reply, in a tool call and in reasoning."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ...core.profile import MAX_MARKER_LENGTH, Marker
from ...core.roles import Role
from ...servers.batching import COPIES, collapsed, repeated
from ...servers.connection import RefusedError
from ...servers.interface import Message, user_message
from ...wire.document import Document
from ...wire.reply import Outcome
from ..copying import CopyDamage, NoCopyError, NotAttemptedError, Task, cost_of_copies, judge
from ..markers import all_in, is_structural, look_alike
from ..prompts import EDIT, REPEAT, SHELL, Tool, chat_call, chat_result
from ..results import WHOLE_CHECK, Case, Score, overall
from ..session import Options, Session, has_reasoned
from .interface import USE_THE_SHIELD, Check

_MESSAGE_ROLES = ("user", "system", "tool")

# The marker goes where the @ is. Each line has text on both sides of it, since a parser may drop either.
_ECHOED_LINES = [
    'text = text.replace("@", "")',
    'parts = raw.split("@")',
    'int end = text.IndexOf("@");',
    'stop = ["@", "done"]',
    'if (line.endsWith("@")) return;',
    "let marker = '@';",
    'print("a@b")',
    'assert "@" not in reply',
]

# The marker goes where the @ is.
_COMMANDS = ['grep -c "@" a.cs', "rg -F '@' src", "grep -n '@' main.py", "rg -n 'a@b' lib"]
_EDITS = ["parts = raw.split('@')", "end = '@'", 'text = text.replace("@", "")', 'if "@" in line:\n    break']

_QUOTE = (
    "While you think, quote the line below exactly, and then decide which language it is written in. "
    "Answer with only the name of that language. Do not call a tool.\n"
)
# The marker goes where the @ is. The text on each side of it is easy to find again in pages of reasoning.
_QUOTED_LINES = [
    'head = raw.split("@", maxsplit=1)',
    'int end = text.IndexOf("@", start);',
    'if (line.endsWith("@")) return null;',
    'cleaned = reply.replace("@", spacer)',
]
# A parser makes a call only if something like one follows the opener.
_QUOTED_CALLS = [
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


def _run_input(session: Session) -> Iterator[Case]:
    """Does a marker in a message reach the model as the structural token? The prompt's length tells."""
    base_tokens = {}  # for each role that the server takes, the prompt's length with no copies in it
    for role in _MESSAGE_ROLES:
        try:
            base_tokens[role] = _prompt_tokens(session, role, "")
        except RefusedError as refusal:
            yield Case(f"{role} messages", "unsupported", str(refusal))
    if not base_tokens:
        return
    for marker in session.markers:
        if not is_structural(marker):
            yield Case(marker.text, "unsupported", "it is no structural token, so only a copy shows its harm")
            continue
        cases = [_try_in_role(session, role, base, marker.text) for role, base in base_tokens.items()]
        yield _merge_roles(marker.text, cases)


def _messages(role: str, text: str) -> list[Message]:
    """The shortest conversation in which a message of this role holds the text."""
    if role == "tool":
        return user_message("List the files.") + chat_result(SHELL, "ls", text)
    if role == "system":
        return [{"role": "system", "content": text}, *user_message("Hello.")]
    return user_message(text)


def _prompt_tokens(session: Session, role: str, text: str) -> int:
    session.spend()
    return session.server.prompt_tokens(_messages(role, repeated(text)))


def _try_in_role(session: Session, role: str, base: int, marker: str) -> Case:
    def added_tokens(text: str) -> int:
        return _prompt_tokens(session, role, text) - base

    control_text = look_alike(marker, session.known_markers())
    control_tokens = added_tokens(control_text)
    if collapsed(control_tokens):
        return Case(role, "inconclusive", "the control did not reach the model as text")
    try:
        marker_tokens = added_tokens(marker)
        received = f"{marker_tokens} more prompt tokens"
        damage = _damage_in_prompt(marker_tokens)
    except RefusedError as refusal:
        received = str(refusal)
        damage = "makes the request fail"
    scores = {"control": _score(stays_text=True), "raw": _score(stays_text=not damage)}
    if session.options.shield:
        sentinel = session.shield.encoder.encode(marker)
        scores["shielded"] = _score(stays_text=not collapsed(added_tokens(sentinel)))
    if not damage:
        return Case(role, "pass", "stays text", scores=scores)
    return Case(
        role,
        "fault",
        damage,
        expected=f"about {control_tokens} more prompt tokens for {COPIES} copies, as for {control_text}",
        received=received,
        curl=session.curl(session.body(_messages(role, repeated(marker)), max_tokens=1)),
        damage=(damage,),
        scores=scores,
    )


def _damage_in_prompt(added_tokens: int) -> str:
    """What became of a marker whose twelve copies added so many tokens. Empty if it stayed text.

    >>> _damage_in_prompt(72), _damage_in_prompt(12), _damage_in_prompt(0)
    ('', 'is one token', 'is removed')
    """
    if not collapsed(added_tokens):
        return ""
    return "is one token" if added_tokens > COPIES / 2 else "is removed"


def _score(stays_text: bool) -> Score:
    return Score(1, 1, 1) if stays_text else Score(0, 0, 1)


def _merge_roles(marker: str, cases: Sequence[Case]) -> Case:
    """One case for the marker, from one for each role. It keeps the evidence of the first role with its verdict."""
    roles_by_detail: dict[str, list[str]] = {}
    scores: dict[str, Score] = {}
    for case in cases:
        roles_by_detail.setdefault(case.detail, []).append(case.name)
        for column, score in case.scores.items():
            so_far = scores.get(column, Score(0, 0, 0))
            scores[column] = Score(so_far.exact + score.exact, so_far.intact + score.intact, so_far.total + score.total)
    detail = "; ".join(f"{what} in {', '.join(roles)} messages" for what, roles in roles_by_detail.items())
    verdict = overall(cases)
    shown = next(case for case in cases if case.verdict == verdict)
    return replace(shown, name=marker, detail=detail, scores=scores)


def _cost_of_input(options: Options, marker_count: int) -> int:
    """For each role, one request with no copies, and a trial of each marker."""
    return len(_MESSAGE_ROLES) * (1 + marker_count * options.requests_per_trial)


INPUT = Check(
    id="marker-input",
    run=_run_input,
    cost=_cost_of_input,
    workaround=USE_THE_SHIELD,
    needs_markers=True,
    involves_model=True,
)


def _run_echo(session: Session) -> Iterator[Case]:
    """Can the model repeat a line that holds a marker?"""
    tasks = []
    for number in range(session.options.runs):
        line = _ECHOED_LINES[number % len(_ECHOED_LINES)]
        for stream in (False, True):
            group = "streamed" if stream else "unstreamed"
            tasks.append(Task(line, (group,), partial(_echo_request, session, stream), _read_line))
    for marker in session.markers:
        yield judge(session, marker, tasks)


def _echo_request(session: Session, stream: bool, line: str) -> Document:
    return session.body(user_message(REPEAT + line), stream)


def _read_line(reply: Outcome) -> str:
    """The reply's text, without the Markdown fence that models like to put around code."""
    text = reply.text.strip()
    if text.startswith("```") and "\n" in text:
        _, _, text = text.partition("\n")
    return text.removesuffix("\n```")


ECHO = Check(
    id="marker-echo",
    run=_run_echo,
    cost=cost_of_copies,
    workaround=USE_THE_SHIELD,
    needs_markers=True,
    involves_model=True,
)


def _run_tool(session: Session) -> Iterator[Case]:
    """Does a marker survive in a tool call's argument, byte for byte?"""
    tasks = []
    for number in range(session.options.runs):
        # In each run one tool's call is streamed and the other's is not. They take turns.
        streams_shell = number % 2 == 1
        command = _COMMANDS[number % len(_COMMANDS)]
        edit = _EDITS[number % len(_EDITS)]
        tasks.append(_tool_task(session, SHELL, "the shell tool", command, stream=streams_shell))
        tasks.append(_tool_task(session, EDIT, "the edit tool", edit, stream=not streams_shell))
    for marker in session.markers:
        case = judge(session, marker, tasks)
        yield case
        if case.verdict == "unsupported":  # the server takes no tools, whatever the marker
            return


def _tool_task(session: Session, tool: Tool, tool_group: str, text: str, stream: bool) -> Task:
    groups = (tool_group, "streamed" if stream else "unstreamed")
    return Task(text, groups, partial(_tool_request, session, tool, stream), _read_argument, is_strict=True)


def _tool_request(session: Session, tool: Tool, stream: bool, value: str) -> Document:
    return session.body(stream=stream, **chat_call(tool, value))


def _read_argument(reply: Outcome) -> str:
    """The one string that the first call should have as its argument."""
    if not reply.calls:
        received = f"no call, but the text: {reply.text}" if reply.text.strip() else "no call"
        raise NoCopyError(CopyDamage.MISSING_CALL, received)
    arguments = reply.calls[0].arguments
    try:
        parsed = json.loads(arguments)
    except (ValueError, RecursionError):
        parsed = None
    values = list(parsed.values()) if isinstance(parsed, dict) else []
    if len(values) != 1 or not isinstance(values[0], str):
        raise NoCopyError(CopyDamage.BROKEN_CALL, arguments)
    return values[0]


TOOL = Check(
    id="marker-tool",
    run=_run_tool,
    cost=cost_of_copies,
    workaround=USE_THE_SHIELD,
    needs_markers=True,
    involves_model=True,
)


def _run_reasoning(session: Session) -> Iterator[Case]:
    """Can the model mention a marker while it reasons, without ending the reasoning or making a call?"""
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
        for marker in _markers_for_reasoning(session):
            yield judge(session, marker, _reasoning_tasks(session, marker, tools))
    elif has_reasoned(reply):
        yield Case(WHOLE_CHECK, "inconclusive", "the server does not show the model's reasoning")
    else:
        yield Case(WHOLE_CHECK, "unsupported", "the model does not reason, or its reasoning is turned off")


def _first_reply(session: Session, tools: Document) -> Outcome:
    request = _reasoning_request(session, tools, stream=False, line=_QUOTED_LINES[0].replace("@", ","))
    return session.ask(request, _REPLY_TOKENS).reply


def _markers_for_reasoning(session: Session) -> list[Marker]:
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


def _reasoning_tasks(session: Session, marker: Marker, tools: Document) -> list[Task]:
    lines = _QUOTED_CALLS if marker.role == Role.TOOL_CALL_START else _QUOTED_LINES
    tasks = []
    for number in range(session.options.runs):
        line = lines[number % len(lines)]
        for stream in (False, True):
            group = "streamed" if stream else "unstreamed"
            request = partial(_reasoning_request, session, tools, stream)
            tasks.append(Task(line, (group,), request, partial(_read_quote, line), is_in_reasoning=True))
    return tasks


def _reasoning_request(session: Session, tools: Document, stream: bool, line: str) -> Document:
    return session.body(user_message(_QUOTE + line), stream, **tools)


def _read_quote(line: str, reply: Outcome) -> str:
    """The line as the reasoning quotes it.

    >>> _read_quote("f(@);", Outcome(reasoning="It says `f(</think>);`, so it is C.", text="C"))
    'f(</think>);'
    """
    before, after = line.split("@")
    if reply.calls:
        call = reply.calls[0]
        raise NoCopyError(CopyDamage.BECAME_CALL, f"a call of {call.name} with {call.arguments}")

    last_line = reply.reasoning.rstrip().rpartition("\n")[2]
    _, has_quote, quoted = last_line.rpartition(before)
    answer = reply.text.strip()
    if has_quote and after not in quoted:
        if not answer:
            raise NoCopyError(CopyDamage.OUTPUT_CUT, f"reasoning that ends with {before}{quoted}, and no answer")
        if after in answer or not quoted:
            received = f"reasoning that ends with {before}{quoted}, and the answer {answer[:_SHOWN_CHARACTERS]}"
            raise NoCopyError(CopyDamage.REASONING_ENDED, received)
    if reply.reasoning.lstrip().startswith(after):
        raise NoCopyError(CopyDamage.START_LOST, f"reasoning that starts with {after}")

    # A model may shorten the line when it comes back to it, so the first whole quote is the one to judge.
    middle = f"(?:(?!{re.escape(before)}).){{0,{MAX_MARKER_LENGTH}}}?"
    quote = re.search(re.escape(before) + middle + re.escape(after), reply.reasoning, re.DOTALL)
    if quote is None:
        raise NotAttemptedError
    if not answer:
        raise NoCopyError(CopyDamage.EMPTY, "reasoning, and no answer")
    return quote[0]


def _cost_of_reasoning(options: Options, marker_count: int) -> int:
    return _FIRST_REQUESTS + cost_of_copies(options, marker_count)


REASONING = Check(
    id="marker-reasoning",
    run=_run_reasoning,
    cost=_cost_of_reasoning,
    workaround=USE_THE_SHIELD,
    needs_markers=True,
    involves_model=True,
)
