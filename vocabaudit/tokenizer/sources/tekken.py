"""The special tokens of Mistral's `tekken.json`, as the mistral-common library works them out."""

from collections.abc import Mapping
from typing import Any

from ...core.vocabulary import Token

MAX_SPECIAL_TOKENS = 100_000
NAMED = {"bos_token": "<s>", "eos_token": "</s>"}

# Up to version 7 a file need not list its special tokens. The library then gives it these, from id 0 on.
_EARLY_VERSIONS = ("v1", "v2", "v3", "v7")
_EARLY_TOKENS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS] [TOOL_CALLS] "
    "[IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]"
)


def is_tekken(document: Mapping[str, Any]) -> bool:
    """Whether a JSON file of any name is one. The library ships them under names such as tekken_240718.json."""
    config = document.get("config")
    return isinstance(config, dict) and "default_num_special_tokens" in config


def unlisted_tokens(document: Mapping[str, Any]) -> list[Token]:
    """The tokens that the library adds to the file's list: those of an early file, then placeholders.

    >>> tokens = unlisted_tokens({"config": {"version": "v3", "default_num_special_tokens": 21}})
    >>> [(token.text, token.id) for token in tokens[-2:]]
    [('[TOOL_CONTENT]', 19), ('<SPECIAL_20>', 20)]
    """
    if not is_tekken(document):
        return []
    config = document["config"]
    count = int(config["default_num_special_tokens"])
    if count > MAX_SPECIAL_TOKENS:
        raise ValueError(f"over {MAX_SPECIAL_TOKENS:,} special tokens")
    listed = document.get("special_tokens")
    if listed is not None:
        tokens = []
    elif config.get("version") in _EARLY_VERSIONS:
        tokens = [Token(text, id, special=True) for id, text in enumerate(_EARLY_TOKENS.split())]
    else:
        raise ValueError("tekken.json lists no special tokens")
    return tokens + [Token(f"<SPECIAL_{id}>", id, special=True) for id in range(len(listed or tokens), count)]
