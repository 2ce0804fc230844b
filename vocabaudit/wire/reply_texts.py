"""Finds the texts of a reply. Every string is one, unless its place is known to hold structure or binary data."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from .document import Document, KeyPath, count_at, text_at

# The types of reasoning that a server may sign, and refuses if it comes back changed. The signature comes last.
SIGNABLE = frozenset(["thinking", "thinking_delta", "reasoning.text"])

# The keys under which the protocols keep their own objects. The empty key stands for the reply or event itself.
_PROTOCOL_OBJECTS = frozenset(
    "choices message delta content content_block response output item part summary tool_calls reasoning_details".split()
) | {""}
# What is structure in those objects. In any other, such as one that a server adds tomorrow, an "id" may be text.
_STRUCTURE = frozenset(
    "id type role object model status created_at system_fingerprint service_tier obfuscation call_id item_id "
    "tool_call_id tool_use_id previous_response_id finish_reason done_reason signature thinking_blocks "
    "encrypted_content logprobs token_ids prompt_token_ids usage timings images image_url file_data "
    "partial_image_b64".split()
)
_STRUCTURE_BY_OWNER = dict.fromkeys(_PROTOCOL_OBJECTS, _STRUCTURE) | {
    # The metadata of a response is the client's own, which no model has seen.
    "": _STRUCTURE | {"metadata"},
    "response": _STRUCTURE | {"metadata"},
    "audio": frozenset(["id", "data"]),
    "input_audio": frozenset(["data"]),
    "google": frozenset(["thought_signature"]),
    "provider_specific_fields": frozenset(["thought_signature", "thought_signatures", "thinking_blocks"]),
}
# The key that holds binary data, in an object of each of these types.
_BINARY_BY_TYPE = {
    "base64": "data",
    "redacted_thinking": "data",
    "reasoning.encrypted": "data",
    "output_audio": "data",
    "image_generation_call": "result",
    "response.audio.delta": "delta",
    "response.output_audio.delta": "delta",
}
# An object under one of these follows the user's schema, so its keys are text too.
_USER_OBJECTS = frozenset(["arguments", "input", "parameters", "input_schema", "schema", "format"])


class TextKind(Enum):
    REASONING = auto()
    ANSWER = auto()  # JSON if the request asked for that
    ARGUMENTS = auto()  # of a call, and always JSON
    INPUT = auto()  # of a call that takes free text
    OTHER = auto()  # such as a refusal, or a label that each event repeats


_KINDS = {
    **dict.fromkeys(["reasoning_content", "reasoning", "reasoning_text", "thinking"], TextKind.REASONING),
    **dict.fromkeys(["content", "text", "output_text", "delta"], TextKind.ANSWER),
    **dict.fromkeys(["arguments", "partial_json"], TextKind.ARGUMENTS),
    "input": TextKind.INPUT,
}


class ReplyText(NamedTuple):
    value: Any  # a string, or an object of the user's
    path: KeyPath
    name: KeyPath  # the path with each item's `index` for its position, so the same in each event that continues it
    kind: TextKind

    @property
    def choice(self) -> int:
        match self.name:
            case ("choices", int(index), *_):
                return index
        return 0


def texts_in(document: Document) -> Iterator[ReplyText]:
    """The texts of a whole reply or of one event, but for reasoning that can be signed.

    >>> delta = {"role": "assistant", "audio": {"data": "UklG", "transcript": "Hi"}, "new": {"data": "Hi"}}
    >>> [text.name for text in texts_in({"choices": [{"index": 2, "delta": delta}]})]
    [('choices', 2, 'delta', 'audio', 'transcript'), ('choices', 2, 'delta', 'new', 'data')]
    """
    command = count_at(document, "command_index")  # the commands of one shell call may take turns
    return _in_object(document, "", (), () if command is None else ("commands", command), in_reasoning=False)


def _in_object(parent: Document, owner: str, path: KeyPath, name: KeyPath, in_reasoning: bool) -> Iterator[ReplyText]:
    """`owner` is the key under which the object stands, alone or in a list."""
    type_name = text_at(parent, "type")
    # Mistral's thinking is a list of parts, and is not signed.
    is_signable = type_name in SIGNABLE and not isinstance(parent.get("thinking"), list)
    if is_signable or (type_name == "reasoning" and parent.get("signature")):
        return
    in_reasoning = in_reasoning or "reasoning" in type_name or type_name in ("thinking", "summary_text")
    structure = _STRUCTURE_BY_OWNER.get(owner, ())
    binary = _BINARY_BY_TYPE.get(type_name)
    for key, value in parent.items():
        if not value or key in structure or key == binary:
            continue
        if isinstance(value, str) or (isinstance(value, dict) and key in _USER_OBJECTS):
            is_part = (owner, key) == ("content", "text")  # content may start in parts, and go on as a string
            own_name = name[:-1] if is_part else (*name, key)
            yield ReplyText(value, (*path, key), own_name, _kind(key, type_name, in_reasoning))
        elif isinstance(value, dict):
            yield from _in_object(value, key, (*path, key), (*name, key), in_reasoning)
        elif isinstance(value, list):
            yield from _in_list(value, key, (*path, key), (*name, key), in_reasoning)


def _in_list(items: list[Any], owner: str, path: KeyPath, name: KeyPath, in_reasoning: bool) -> Iterator[ReplyText]:
    for position, item in enumerate(items):
        if isinstance(item, str):
            yield ReplyText(item, (*path, position), (*name, position), TextKind.OTHER)
        elif isinstance(item, dict):
            index = count_at(item, "index")
            item_name = (*name, position if index is None else index)
            yield from _in_object(item, owner, (*path, position), item_name, in_reasoning)
        elif isinstance(item, list):
            yield from _in_list(item, owner, (*path, position), (*name, position), in_reasoning)


def _kind(key: str, type_name: str, in_reasoning: bool) -> TextKind:
    if key == "delta" and "arguments" in type_name:
        return TextKind.ARGUMENTS
    if key == "delta" and "call" in type_name:
        return TextKind.INPUT
    return TextKind.REASONING if in_reasoning else _KINDS.get(key, TextKind.OTHER)
