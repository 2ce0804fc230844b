"""Made-up conversations, to be rendered by a chat template or a server.

Each text in them is a planted value: a nonsense word that no template holds. Whatever a template writes around a
planted value shows its role.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

SYSTEM = "zqsystemqz"
QUESTION = "zqquestionqz"
FOLLOW_UP = "zqfollowupqz"
REASONING = "zqreasoningqz"
ANSWER = "zqanswerqz"
RESULT = "zqresultqz"
FUNCTION = "zqfunctionqz"
CALL_ID = "zqcall1qz"  # Mistral wants an id of nine characters
# A call's two arguments. They keep this order in a template that sorts them.
KEY_1, VALUE_1 = "zqkey1qz", "zqvalue1qz"
KEY_2, VALUE_2 = "zqkey2qz", "zqvalue2qz"
UNKNOWN = "zqunknownqz"  # stands for a start or end token that no config names
PLANTED = r"zq[a-z0-9]+?qz"  # a pattern for any of these

_TOOL = {
    "type": "function",
    "function": {
        "name": FUNCTION,
        "description": "A tool.",
        "parameters": {
            "type": "object",
            "properties": {key: {"type": "string", "description": "A value."} for key in (KEY_1, KEY_2)},
            "required": [KEY_1, KEY_2],
        },
    },
}
# Templates disagree on the field for a message's reasoning, so each is set.
_REASONING_FIELDS = {"reasoning_content": REASONING, "reasoning": REASONING, "thinking": REASONING}


class Conversation(NamedTuple):
    name: str
    wanted: str  # a planted value that the rendered text must hold, or else the template has dropped a message
    variables: dict[str, Any]  # what the template is given


@dataclass(frozen=True, slots=True)
class _Shape:
    """One way to write the same messages. Some templates accept only one."""

    content_as_parts: bool
    has_system_message: bool
    arguments_as_string: bool
    empty_content: str | None

    def message(self, role: str, text: str) -> dict[str, Any]:
        if self.content_as_parts:
            return {"role": role, "content": [{"type": "text", "text": text}]}
        return {"role": role, "content": text}

    def tool_call(self) -> dict[str, Any]:
        arguments = {KEY_1: VALUE_1, KEY_2: VALUE_2}
        function = {"name": FUNCTION, "arguments": json.dumps(arguments) if self.arguments_as_string else arguments}
        return {
            "role": "assistant",
            "tool_calls": [{"id": CALL_ID, "type": "function", "function": function}],
            "content": self.empty_content,
            **_REASONING_FIELDS,
        }


def conversations() -> Iterator[Conversation]:
    """Each conversation in each shape, the most common shape first. Of one name, use the first that renders.

    >>> first = next(conversations())
    >>> first.name, [message["role"] for message in first.variables["messages"]]
    ('question', ['system', 'user'])
    """
    for as_parts, has_system, as_string, empty in product((False, True), (True, False), (False, True), ("", None)):
        yield from _in_shape(_Shape(as_parts, has_system, as_string, empty))


def _in_shape(shape: _Shape) -> Iterator[Conversation]:
    opening = [shape.message("user", QUESTION)]
    if shape.has_system_message:
        opening.insert(0, shape.message("system", SYSTEM))
    answer = shape.message("assistant", ANSWER)
    call = shape.tool_call()
    result = shape.message("tool", RESULT) | {"tool_call_id": CALL_ID, "name": FUNCTION}
    thinking = {"enable_thinking": True, "thinking": True}

    yield _conversation("question", QUESTION, opening, **thinking)
    yield _conversation("prompt", QUESTION, opening, **thinking, add_generation_prompt=True)
    yield _conversation("quiet", QUESTION, opening, enable_thinking=False, add_generation_prompt=True)
    yield _conversation("answer", ANSWER, [*opening, answer | _REASONING_FIELDS], **thinking)
    yield _conversation("dialogue", FOLLOW_UP, [*opening, answer, shape.message("user", FOLLOW_UP)])
    yield _conversation("call", VALUE_2, [*opening, call], **thinking, tools=[_TOOL])
    yield _conversation("result", RESULT, [*opening, call, result, answer], **thinking, tools=[_TOOL])


def _conversation(name: str, wanted: str, messages: list[dict[str, Any]], **options: Any) -> Conversation:
    return Conversation(name, wanted, {"messages": messages, "add_generation_prompt": False, "tools": None, **options})
