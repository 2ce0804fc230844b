"""What is known about the places in a request. A string in any other place is text that a model may read.

A place is named by a path: the keys that lead to it from the top, joined by dots. Lists add nothing to a path, so
`messages.content` is the content of every message. Servers take fields of one dialect on another's route, so each
path counts on all routes.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ..core.errors import VocabauditError

# Fields in which a marker means the real token, or which no model reads. Each group names where it was read.
CONTROLS = {
    "the APIs of OpenAI and Anthropic": (
        "model stop stop_sequences logit_bias metadata user safety_identifier prompt_cache_key previous_response_id "
        "conversation prompt.id container mcp_servers tools.vector_store_ids"
    ),
    "llama.cpp, the field names in llama-server": (
        "chat_template grammar grammar_triggers preserved_tokens dry_sequence_breakers "
        "reasoning_budget_start_tag reasoning_budget_end_tag reasoning_budget_end_tags chat_parser"
    ),
    "vLLM, ChatCompletionRequest and docs/features/structured_outputs.md": (
        "bad_words structural_tag guided_choice guided_regex guided_grammar guided_whitespace_pattern prompt_embeds "
        "structured_outputs.choice structured_outputs.regex structured_outputs.grammar "
        "structured_outputs.structural_tag structured_outputs.whitespace_pattern"
    ),
    "SGLang, srt/sampling/sampling_params.py": "stop_regex regex ebnf custom_params",
    "Ollama, api/types.go": "options.stop",
    "TabbyAPI, common/sampling.py and ChatCompletionRequest": (
        "stop_sequence banned_strings banned_tokens regex_pattern grammar_string prompt_template response_prefix"
    ),
    "KoboldCpp, koboldcpp.py": "stop_sequence banned_strings banned_tokens adapter images",
    "the variables in which a chat template gets its own tokens": (
        "chat_template_kwargs.bos_token chat_template_kwargs.eos_token template_vars.bos_token template_vars.eos_token"
    ),
}

# Where a request names the strings at which the model is to stop.
STOP_FIELDS = (("stop",), ("stop_sequences",), ("stop_sequence",), ("options", "stop"))

# Lists of messages. Responses calls them items.
_MESSAGES = ("messages", "input", "previous_input_messages", "instructions")
# Ids, signatures and media in a message.
_KEPT_IN_A_MESSAGE = (
    "role id call_id tool_call_id tool_calls.id tool_calls.extra_content.google.thought_signature encrypted_content "
    "images audio.id audio.data"
)
_ARGUMENTS_IN_A_MESSAGE = ("arguments", "function_call.arguments", "tool_calls.function.arguments")
# Where a message has its own words, as a string or in parts. A tool's result is a part that has parts again.
_CONTENT = ("content", "content.content", "content.content.content", "content.source.content")
_OTHER_PARTS = (
    "output summary content.thinking thinking_blocks provider_specific_fields.thinking_blocks reasoning_details"
).split()
# Ids, signatures and media in a part, by the `type` that must stand beside or above them. Without that type, the
# object is a user's own, such as a tool's result, and a key named `data` or `url` holds text.
_KEPT_IN_A_PART = {
    "image_url": "image_url",
    "input_image": "image_url file_id",
    "computer_screenshot": "image_url file_id",
    "video_url": "video_url",
    "audio_url": "audio_url",
    "input_audio": "input_audio",
    "input_video": "input_video",
    "image_embeds": "image_embeds",
    "file": "file.file_data file.file_id source.file_id",
    "input_file": "file_data file_url file_id",
    "base64": "source.data",
    "url": "source.url",
    "thinking": "signature",
    "redacted_thinking": "data",
    "reasoning.text": "signature",
    "reasoning.encrypted": "data",
    "web_search_result": "encrypted_content",
    "output_text": "logprobs",
    "tool_use": "id",
    "tool_result": "tool_use_id",
}
_KEPT_ELSEWHERE = {
    "structural_tag": "response_format.format response_format.structures response_format.triggers text.format.format",
    "mcp": "tools.server_url tools.headers tools.authorization",
    "image_generation_call": "input.result",
}
# A schema may be sent as a string of JSON.
_SCHEMAS = ("json_schema", "guided_json", "structured_outputs.json")


@dataclass(slots=True)
class RequestPlace:
    """One known place, with the known places inside it. Only `known_places` changes one."""

    fields: dict[str, "RequestPlace"] = field(default_factory=dict)
    is_kept: bool = False  # structure or binary data, with all that is inside it
    kept_in_types: set[str] = field(default_factory=set)  # the same, but only if the nearest `type` is one of these
    holds_messages: bool = False
    holds_parts: bool = False  # the server joins the texts that are adjacent in a list here
    is_content: bool = False  # a message's own words. Other texts, such as a call's arguments, only belong to it
    holds_json: bool = False  # a string here is JSON


def known_places(kept_fields: Iterable[str] = ()) -> RequestPlace:
    """The top of a request. `kept_fields` are more paths to leave as they are.

    >>> known_places(["extra.template"]).fields["extra"].fields["template"].is_kept
    True
    """
    top = RequestPlace()
    for path in [*" ".join(CONTROLS.values()).split(), *kept_fields]:
        _at(top, path).is_kept = True
    for path in _SCHEMAS:
        _at(top, path).holds_json = True
    _keep_by_type(top, _KEPT_ELSEWHERE)
    for path in ("system", "input", "instructions", "prediction.content"):
        _describe_parts(_at(top, path), is_content=True)
    for path in _MESSAGES:
        _describe_messages(_at(top, path))
    return top


def parse_path(text: str) -> str:
    """Checks the value of --keep-field."""
    if not all(text.split(".")) or set(text) & set("[]*"):
        raise VocabauditError(
            f"--keep-field takes keys joined by dots, such as messages.prefix, and {text!r} is not that. "
            "A list needs no index: the path covers all its items."
        )
    return text


def _describe_messages(messages: RequestPlace) -> None:
    messages.holds_messages = True
    for path in _KEPT_IN_A_MESSAGE.split():
        _at(messages, path).is_kept = True
    for path in _ARGUMENTS_IN_A_MESSAGE:
        _at(messages, path).holds_json = True
    for path in (*_CONTENT, *_OTHER_PARTS):
        _describe_parts(_at(messages, path), is_content=path in _CONTENT)


def _describe_parts(parts: RequestPlace, is_content: bool) -> None:
    parts.holds_parts = True
    parts.is_content = is_content
    _keep_by_type(parts, _KEPT_IN_A_PART)


def _keep_by_type(place: RequestPlace, paths_by_type: dict[str, str]) -> None:
    for kind, paths in paths_by_type.items():
        for path in paths.split():
            _at(place, path).kept_in_types.add(kind)


def _at(place: RequestPlace, path: str) -> RequestPlace:
    """The place at the end of a path. It is added if it is new."""
    for name in path.split("."):
        place = place.fields.setdefault(name, RequestPlace())
    return place
