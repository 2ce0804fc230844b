"""The vocabulary in a GGUF file, the format of llama.cpp and Ollama. Only the file's header is read."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...core.errors import VocabauditError, brief
from ...core.vocabulary import Claim, Facts, Setting, Token, Vocabulary, table_of
from ...support.files import refuse_lfs_pointer
from ...support.reading import announce
from .. import stop_names
from .gguf_header import read_header
from .gguf_losses import declared_losses

_PREFIX = "tokenizer.ggml."
# The types of token that llama.cpp cuts out of a text. All but the user-defined ones count as special.
_UNKNOWN, _CONTROL, _USER_DEFINED = 2, 3, 4
_STRUCTURAL_TYPES = (_UNKNOWN, _CONTROL, _USER_DEFINED)
_STOP_KEYS = ("eos_token", "eot_token", "eom_token")
# Converters fill unused names with id 0, which may be an ordinary piece such as "!". A real one is longer.
_MIN_NAMED_LENGTH = 3
_ID_KEY = re.compile(r"tokenizer\.ggml\.(?P<name>\w+)_token_ids?")
_NO_ID = 2**32 - 1  # how some converters write -1, for "none"
_NO_TYPES = "The header does not give token types, so only the tokens that it names are listed."


def read(path: Path) -> Vocabulary:
    try:
        announce(path)
        with path.open("rb") as file:
            refuse_lfs_pointer(file.peek(64), path)
            return from_metadata(read_header(file, str(path)), path.stem, str(path))
    except OSError as error:
        raise VocabauditError(f"Cannot read {path}: {brief(error)}.") from error


def from_metadata(metadata: Mapping[str, Any], name: str, source: str) -> Vocabulary:
    """The vocabulary that a header describes.

    >>> metadata = {"tokenizer.ggml.tokens": ["a", "END"], "tokenizer.ggml.token_type": [1, 3]}
    >>> [(token.text, token.id) for token in from_metadata(metadata, "model", "model.gguf").tokens]
    [('END', 1)]
    """
    texts = metadata.get(_PREFIX + "tokens")
    if not (isinstance(texts, list) and texts and all(isinstance(text, str) for text in texts)):
        if metadata.get("general.type") == "adapter":
            base = metadata.get("general.base_model.0.repo_url") or metadata.get("general.base_model.0.name")
            raise adapter_error(source, base)
        raise VocabauditError(f"{source} has no token list. Of a split model, name the first part.")
    types = metadata.get(_PREFIX + "token_type")
    if not (isinstance(types, list) and len(types) == len(texts)):
        types = []

    tokens = {
        id: Token(texts[id], id, special=token_type != _USER_DEFINED)
        for id, token_type in enumerate(types)
        if token_type in _STRUCTURAL_TYPES
    }
    named_ids = _named_ids(metadata, texts)
    stop_ids = _declared_stop_ids(metadata, named_ids, texts)
    # llama.cpp makes these control tokens by their names, whatever type the file gives them.
    stop_ids += [id for id, text in enumerate(texts) if text in stop_names.ENDS and id not in tokens]
    for id in [*named_ids.values(), *stop_ids]:
        if id not in tokens and len(texts[id]) >= _MIN_NAMED_LENGTH:
            tokens[id] = Token(texts[id], id, special=True)
    origin = Path(source).name if source.endswith(".gguf") else "the GGUF"
    return Vocabulary(
        name,
        source,
        "declared",
        tokens=tuple(tokens[id] for id in sorted(tokens)),
        templates=_templates(metadata),
        stops=frozenset(texts[id] for id in stop_ids if id in tokens),
        named={key: texts[id] for key, id in named_ids.items() if id in tokens},
        partial=not types,
        notes=() if types else (_NO_TYPES,),
        facts=_facts(metadata, texts, types, origin),
        losses=declared_losses(metadata.get(_PREFIX + "model"), texts, origin),
    )


def describe_base(base: object) -> str:
    """The model that an adapter names as its base, for a message."""
    return f"{base!r:.200}" if base else "a model that it does not name"


def adapter_error(source: str, base: object) -> VocabauditError:
    return VocabauditError(
        f"{source} is an adapter for {describe_base(base)}, and has no tokenizer of its own. Name that model instead."
    )


def _facts(metadata: Mapping[str, Any], texts: list[str], types: list[Any], file: str) -> Facts:
    claims = []
    for key, value in metadata.items():
        if match := _ID_KEY.fullmatch(key):
            name = "pad" if match["name"] == "padding" else match["name"]
            ids = value if isinstance(value, list) else [value]
            claims += [Claim(file, key, name, id=id) for id in ids if type(id) is int and id != _NO_ID]
    is_structural = [token_type in _STRUCTURAL_TYPES for token_type in types]
    return Facts(
        table=table_of(file, texts, is_structural=is_structural),
        claims=tuple(claims),
        adds_start=_adds_start(metadata, file),
        template_files=dict.fromkeys(_templates(metadata), file),
        stops_by_name=frozenset(stop_names.ENDS),
    )


def _adds_start(metadata: Mapping[str, Any], file: str) -> tuple[Setting, ...]:
    key = _PREFIX + "add_bos_token"
    if isinstance(metadata.get(key), bool):
        return (Setting(file, key, metadata[key]),)
    if metadata.get(_PREFIX + "model") == "llama":  # llama.cpp's name for SentencePiece, where adding is the default
        return (Setting(file, f"the default of {key}", True),)
    return ()


def _named_ids(metadata: Mapping[str, Any], texts: list[str]) -> dict[str, int]:
    """The named ids, under the names that a config uses: "tokenizer.ggml.eos_token_id" is "eos_token"."""
    return {
        key.removeprefix(_PREFIX).removesuffix("_id"): id
        for key, id in metadata.items()
        if key.startswith(_PREFIX) and key.endswith("_token_id") and _is_id(id, texts)
    }


def _declared_stop_ids(metadata: Mapping[str, Any], named_ids: dict[str, int], texts: list[str]) -> list[int]:
    ids = [id for key, id in named_ids.items() if key in _STOP_KEYS]
    more = metadata.get(_PREFIX + "eos_token_ids")
    if isinstance(more, list):
        ids += [id for id in more if _is_id(id, texts)]
    return ids


def _is_id(value: object, texts: list[str]) -> bool:
    return type(value) is int and 0 <= value < len(texts)  # isinstance would let True pass


def _templates(metadata: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(
        value for key, value in metadata.items() if key.startswith("tokenizer.chat_template") and isinstance(value, str)
    )


def pick(names: list[str]) -> str | None:
    """The file to read among a model's files, or None if none is a GGUF with a vocabulary.

    All quantizations share one vocabulary. Of a split file the first part holds it. Image projectors and importance
    matrices have none.

    >>> pick(["mmproj.gguf", "q4-00002-of-00002.gguf", "q4-00001-of-00002.gguf", "README.md"])
    'q4-00001-of-00002.gguf'
    """
    usable = [name for name in names if name.endswith(".gguf") and "mmproj" not in name and "imatrix" not in name]
    first_parts = [name for name in usable if "-of-" not in name or "-00001-of-" in name]
    return min(first_parts or usable, default=None)
