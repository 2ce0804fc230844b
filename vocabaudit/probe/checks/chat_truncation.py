"""Does Chat Completions honour a token limit, and say when it has cut a reply?"""

from collections.abc import Iterator

from ...servers.connection import RefusedError
from ...wire.reply import Ending
from ..results import Case
from ..session import Options, Session, stated_ending, written
from .cutting import LongPrompt, Place, long_prompt
from .interface import Check


def run(session: Session) -> Iterator[Case]:
    for place in Place:
        prompt = long_prompt(session, place)
        if isinstance(prompt, Case):
            yield prompt
            continue
        for stream in (False, True):
            yield _case(session, place.case_name(stream), prompt, stream, limit_field="max_tokens")
        if place is Place.TEXT:
            yield _case(session, "max_completion_tokens", prompt, stream=False, limit_field="max_completion_tokens")


def _case(session: Session, name: str, prompt: LongPrompt, stream: bool, limit_field: str) -> Case:
    request = session.body(stream=stream, **prompt.chat) | {limit_field: prompt.limit}
    try:
        reply = session.send(request)
    except RefusedError as refusal:
        return Case(name, "unsupported", str(refusal))
    expected = f"at most {prompt.limit} tokens, and finish_reason length"
    received = f"{reply.output_tokens or 'an unknown number of'} tokens, and finish_reason {stated_ending(reply)}"
    is_whole_though_uncounted = not reply.output_tokens and written(reply) == written(prompt.whole)
    if prompt.is_over_limit(reply) or is_whole_though_uncounted:
        problem = f"{limit_field} is ignored"
    elif reply.ending is Ending.CUT:
        return Case(name, "pass", received)
    elif prompt.was_cut(reply):
        problem = f"a cut reply ends with {stated_ending(reply)}"
    else:
        return Case(name, "inconclusive", "the reply ended before the limit")
    return Case(name, "fault", problem, expected, received, session.curl(request), damage=(problem,))


def cost(options: Options, marker_count: int) -> int:
    """For each place, the whole reply and two cut ones. One more tries max_completion_tokens."""
    return len(Place) * 3 + 1


CHECK = Check(
    id="chat-truncation",
    run=run,
    cost=cost,
    workaround=(
        "Run agents behind {proxy}, which marks a cut reply as cut, and sends the limit in the field that the server "
        "honours. Or send max_tokens, and treat a reply whose completion_tokens reach it as cut."
    ),
)
