"""Can the model repeat a line that holds a marker?"""

from collections.abc import Iterator
from functools import partial

from ...servers.interface import user_message
from ...wire.document import Document
from ...wire.reply import Outcome
from ..copying import Task
from ..judging import cost, judge
from ..prompts import REPEAT
from ..results import Case
from ..session import Session
from .interface import USE_THE_SHIELD, Check

# The marker goes where the @ is. Each line has text on both sides of it, since a parser may drop either.
_LINES = [
    'text = text.replace("@", "")',
    'parts = raw.split("@")',
    'int end = text.IndexOf("@");',
    'stop = ["@", "done"]',
    'if (line.endsWith("@")) return;',
    "let marker = '@';",
    'print("a@b")',
    'assert "@" not in reply',
]


def run(session: Session) -> Iterator[Case]:
    tasks = []
    for number in range(session.options.runs):
        line = _LINES[number % len(_LINES)]
        for stream in (False, True):
            group = "streamed" if stream else "unstreamed"
            tasks.append(Task(line, (group,), partial(_request, session, stream), _read_line))
    for marker in session.markers:
        yield judge(session, marker, tasks)


def _request(session: Session, stream: bool, line: str) -> Document:
    return session.body(user_message(REPEAT + line), stream)


def _read_line(reply: Outcome) -> str:
    """The reply's text, without the Markdown fence that models like to put around code."""
    text = reply.text.strip()
    if text.startswith("```") and "\n" in text:
        _, _, text = text.partition("\n")
    return text.removesuffix("\n```")


CHECK = Check(id="marker-echo", run=run, cost=cost, workaround=USE_THE_SHIELD, needs_markers=True, involves_model=True)
