"""Does a marker survive in a tool call's argument, byte for byte?"""

import json
from collections.abc import Iterator
from functools import partial

from ...wire.document import Document
from ...wire.reply import Outcome
from ..copying import NoCopyError, Task
from ..damage import Damage
from ..judging import cost, judge
from ..prompts import EDIT, SHELL, Tool, chat_call
from ..results import Case
from ..session import Session
from .interface import USE_THE_SHIELD, Check

# The marker goes where the @ is.
_COMMANDS = ['grep -c "@" a.cs', "rg -F '@' src", "grep -n '@' main.py", "rg -n 'a@b' lib"]
_EDITS = ["parts = raw.split('@')", "end = '@'", 'text = text.replace("@", "")', 'if "@" in line:\n    break']


def run(session: Session) -> Iterator[Case]:
    tasks = []
    for number in range(session.options.runs):
        # In each run one tool's call is streamed and the other's is not. They take turns.
        streams_shell = number % 2 == 1
        command = _COMMANDS[number % len(_COMMANDS)]
        edit = _EDITS[number % len(_EDITS)]
        tasks.append(_task(session, SHELL, "the shell tool", command, stream=streams_shell))
        tasks.append(_task(session, EDIT, "the edit tool", edit, stream=not streams_shell))
    for marker in session.markers:
        case = judge(session, marker, tasks)
        yield case
        if case.verdict == "unsupported":  # the server takes no tools, whatever the marker
            return


def _task(session: Session, tool: Tool, tool_group: str, text: str, stream: bool) -> Task:
    groups = (tool_group, "streamed" if stream else "unstreamed")
    return Task(text, groups, partial(_request, session, tool, stream), _read_argument, is_strict=True)


def _request(session: Session, tool: Tool, stream: bool, value: str) -> Document:
    return session.body(stream=stream, **chat_call(tool, value))


def _read_argument(reply: Outcome) -> str:
    """The one string that the first call should have as its argument."""
    if not reply.calls:
        received = f"no call, but the text: {reply.text}" if reply.text.strip() else "no call"
        raise NoCopyError(Damage.MISSING_CALL, received)
    arguments = reply.calls[0].arguments
    try:
        parsed = json.loads(arguments)
    except (ValueError, RecursionError):
        parsed = None
    values = list(parsed.values()) if isinstance(parsed, dict) else []
    if len(values) != 1 or not isinstance(values[0], str):
        raise NoCopyError(Damage.BROKEN_CALL, arguments)
    return values[0]


CHECK = Check(id="marker-tool", run=run, cost=cost, workaround=USE_THE_SHIELD, needs_markers=True, involves_model=True)
