"""Records which config says what, for the checks. `configs` merges the same files into one vocabulary."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ...core.vocabulary import STOP_STRING, Claim, Facts, Setting, TokenTable

Documents = Mapping[str, Mapping[str, Any]]

# Where a model that also takes images or sound keeps the config of its language model.
_NESTED = ("text_config", "llm_config", "language_config")
_ID_KEY = re.compile(r"(?P<name>\w+)_token_(id|index)")


def add(facts: Facts, documents: Documents) -> Facts:
    """The facts, with those of the configs.

    >>> claim, = add(Facts(), {"config.json": {"text_config": {"eos_token_id": 7}}}).claims
    >>> claim.file, claim.key, claim.name, claim.id
    ('config.json', 'text_config.eos_token_id', 'eos', 7)
    """
    return replace(
        facts,
        table=facts.table or _plain_table(documents),
        claims=(*facts.claims, *_id_claims(documents), *_text_claims(documents), *_stop_strings(documents)),
        listed=(*facts.listed, *_listed(documents)),
        adds_start=(*facts.adds_start, *_adds_start(documents)),
        vocab_size=_vocab_size(documents) or facts.vocab_size,
    )


def _entries(documents: Documents, file: str) -> Iterator[tuple[str, Any]]:
    """Each key of a config with its value, then those of its language model, as "text_config.KEY"."""
    config = documents.get(file, {})
    yield from config.items()
    for section in _NESTED:
        if isinstance(config.get(section), dict):
            for key, value in config[section].items():
                yield f"{section}.{key}", value


def _as_list(one_or_many: Any) -> list[Any]:
    return one_or_many if isinstance(one_or_many, list) else [one_or_many]


def _id_claims(documents: Documents) -> Iterator[Claim]:
    for file in ("generation_config.json", "config.json"):
        for key, value in _entries(documents, file):
            if match := _ID_KEY.fullmatch(key.rpartition(".")[2]):
                for id in _as_list(value):
                    if type(id) is int:  # isinstance would let True pass
                        yield Claim(file, key, match["name"], id=id)


def _text_claims(documents: Documents) -> Iterator[Claim]:
    for file in ("tokenizer_config.json", "special_tokens_map.json", "processor_config.json"):
        entries = dict(documents.get(file, {}))
        for section in ("extra_special_tokens", "model_specific_special_tokens"):
            if isinstance(entries.get(section), dict):
                entries |= entries[section]
        for key, value in entries.items():
            text = value.get("content") if isinstance(value, dict) else value
            if key.endswith("_token") and isinstance(text, str) and text:
                yield Claim(file, key, key.removesuffix("_token"), text=text)


def _stop_strings(documents: Documents) -> Iterator[Claim]:
    for text in _as_list(documents.get("generation_config.json", {}).get("stop_strings")):
        if isinstance(text, str) and text:
            yield Claim("generation_config.json", "stop_strings", STOP_STRING, text=text)


def _listed(documents: Documents) -> Iterator[Claim]:
    by_id = documents.get("tokenizer_config.json", {}).get("added_tokens_decoder") or {}
    for id, entry in by_id.items():
        yield Claim("tokenizer_config.json", "added_tokens_decoder", "", int(id), str(entry["content"]))
    for text, id in documents.get("added_tokens.json", {}).items():
        yield Claim("added_tokens.json", "", "", int(id), text)


def _adds_start(documents: Documents) -> Iterator[Setting]:
    value = documents.get("tokenizer_config.json", {}).get("add_bos_token")
    if isinstance(value, bool):
        yield Setting("tokenizer_config.json", "add_bos_token", value)


def _vocab_size(documents: Documents) -> Setting | None:
    size = None
    for key, value in _entries(documents, "config.json"):
        if key.rpartition(".")[2] == "vocab_size" and type(value) is int:
            size = Setting("config.json", key, value)  # the language model's own comes last, and wins
    return size


def _plain_table(documents: Documents) -> TokenTable | None:
    ids = documents.get("vocab.json")
    if not ids:
        return None
    texts = {id: text for text, id in ids.items()}
    return TokenTable("vocab.json", texts.get, ids.get, has_added_tokens=False)
