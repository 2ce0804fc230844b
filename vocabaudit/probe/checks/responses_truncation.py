"""Does Responses say when it has cut a reply? Chat Completions, with the same prompt and limit, is the control."""

from collections.abc import Iterator, Sequence

from ...servers.connection import RefusedError
from ...wire.document import is_json
from ...wire.reply import Ending, Item, Outcome
from ..results import Case
from ..session import Options, Session, first_arguments, stated_ending
from .cutting import LongPrompt, Place, long_prompt
from .interface import Check

_EXPECTED = "status incomplete for max_output_tokens, in the response, its cut item and its last event"


def run(session: Session) -> Iterator[Case]:
    for place in Place:
        prompt = long_prompt(session, place)
        if isinstance(prompt, Case):
            yield prompt
            continue
        cases = [_case(session, prompt, stream) for stream in (False, True)]
        if all(case.verdict == "unsupported" for case in cases):
            yield from cases
            return
        if _control_is_cut(session, prompt):
            yield from cases
        else:
            yield Case(place.value, "inconclusive", "the control was not cut")


def _control_is_cut(session: Session, prompt: LongPrompt) -> bool:
    try:
        control = session.send(session.body(max_tokens=prompt.limit, **prompt.chat))
    except RefusedError:  # some servers answer a cut call with an error, which is honest
        return prompt.place is Place.CALL
    return control.ending is Ending.CUT or prompt.was_cut(control)


def _case(session: Session, prompt: LongPrompt, stream: bool) -> Case:
    name = prompt.place.case_name(stream)
    request = session.body(stream=stream, max_output_tokens=prompt.limit, **prompt.responses)
    try:
        reply = session.send(request)
    except RefusedError as refusal:
        return Case(name, "unsupported", str(refusal))
    if prompt.is_over_limit(reply):
        problems = ["max_output_tokens is ignored"]
    elif reply.ending is Ending.CUT or prompt.was_cut(reply):
        problems = list(dict.fromkeys(_problems(reply, prompt.place, stream)))
    else:
        return Case(name, "inconclusive", "the reply ended before the limit")
    if not problems:
        return Case(name, "pass", f"incomplete after {reply.output_tokens or prompt.limit} tokens")
    output = first_arguments(reply) or reply.text
    tokens = reply.output_tokens or "some"
    received = f"status {stated_ending(reply)} after {tokens} of {prompt.limit} tokens: {output}"
    return Case(name, "fault", "; ".join(problems), _EXPECTED, received, session.curl(request), damage=tuple(problems))


def _problems(reply: Outcome, place: Place, stream: bool) -> Iterator[str]:
    """Each way in which a cut response fails to say that it was cut."""
    details = reply.response
    assert details is not None  # every reply of this protocol has them
    if reply.ending is not Ending.CUT:
        yield f"status is {stated_ending(reply)}"
    if details.incomplete_reason != "max_output_tokens":
        yield "incomplete_details lacks the reason"
    # A stream gives each item twice: when it is done, and in the final response. An agent may read either.
    yield from _item_problems(details.items, place)
    yield from _item_problems(details.streamed_items, place)
    if place is Place.CALL and not reply.calls and reply.ending is not Ending.CUT:
        yield "the call is gone"
    if stream and details.last_event != "response.incomplete":
        yield f"the last event is {details.last_event or None}"


def _item_problems(items: Sequence[Item], place: Place) -> Iterator[str]:
    for item in items:
        if item.status != "completed":
            continue
        if item.call is not None and not is_json(item.call.arguments):
            yield "a call with broken arguments is completed"
        # Only in text is the last item sure to be the cut one. A server may leave a cut call out.
        elif place is Place.TEXT and item is items[-1]:
            yield "the cut item is completed"


def cost(options: Options, marker_count: int) -> int:
    """For each place, the whole reply, two cut ones and the control."""
    return len(Place) * 4


CHECK = Check(
    id="responses-truncation",
    run=run,
    cost=cost,
    workaround=(
        "Run agents behind {proxy}, which marks a cut response as incomplete. "
        "Or treat a response whose output_tokens reach the limit as cut."
    ),
)
