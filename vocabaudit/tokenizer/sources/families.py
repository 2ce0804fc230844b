"""Which built-in profile a name stands for, when it is not spelt as the catalog spells it.

Nothing is guessed from a likeness: `deepseek-r1:8b` is a Qwen, and `phi4-mini` has other tokens than `phi4`. With the
wrong family's markers, a scan would call an unsafe file clean. A likeness only gives a hint.
"""

import re
from dataclasses import replace
from difflib import get_close_matches

from ...core.profile import Profile
from .. import catalog
from .addresses import OllamaName

# The names in Ollama's library that differ from their family's name in the catalog.
_LIBRARY = {
    "granite4": "granite-4",
    "llama3.1": "llama3",
    "llama3.2": "llama3",
    "llama3.3": "llama3",
    "mistral-nemo": "mistral",
    "phi3": "phi-3",
    "phi4": "phi-4",
    "phi4-mini": "phi-4-mini",
    "qwen2.5-coder": "qwen2.5",
}
# Ollama gives these stop strings that the built-in profile lacks or rates as medium, such as [INST]. Its `mistral` is
# also several models under one name, and none has the tokenizer of the built-in `mistral`.
_WITHOUT_STAND_IN = frozenset({"llama2", "mistral"})
# The words of a tag that say nothing about the tokenizer. Any other, as in `qwen3:coder`, may mean another family.
_NEUTRAL_WORD = re.compile(
    r"[ae]?(\d+x)?[\d.]+[mbt]"  # a size: 20b, 8x7b, a3b
    r"|i?q\d\w*|(b?f|fp|mxfp|nvfp|int)\d+|qat|mlx"  # a number format: q4_k_m, bf16
    r"|\d{4}|\d+k"  # a date, or the length of the context
    r"|latest|cloud|instruct|it|chat|thinking|micro|tiny|mini|small|medium|h"
)


def in_any_case(name: str) -> str | None:
    """The built-in name that differs from this one in case at most.

    >>> in_any_case("Qwen3"), in_any_case("Qwen3-VL")
    ('qwen3', None)
    """
    return next((known for known in _known() if known.lower() == name.lower()), None)


def stand_in(name: OllamaName) -> Profile | None:
    """The built-in profile of the family of a model in Ollama's library. It is partial, and a note says why."""
    family = in_any_case(_LIBRARY.get(name.model.lower(), name.model))
    is_neutral = all(_NEUTRAL_WORD.fullmatch(word) for word in name.tag.lower().split("-"))
    if not (family and name.is_in_library and is_neutral) or name.model.lower() in _WITHOUT_STAND_IN:
        return None
    profile = catalog.load(family)
    if profile.fault_in != "model":  # a model may be named after an agent
        return None
    note = (
        f"Ollama's store here has no files of {name}, so this is the built-in profile of its family, {family}. "
        "Any stop strings that Ollama adds are unknown."
    )
    return replace(profile, name=str(name), partial=True, notes=(*profile.notes, note))


def nearest(name: str) -> list[str]:
    """Up to three built-in names that are like this one, the most alike first.

    >>> nearest("Qwen/Qwen3-Coder-30B-A3B-Instruct")[:2]
    ['qwen3-coder', 'qwen3']
    """
    model, _, _tag = name.rpartition("/")[2].partition(":")
    wanted = _letters(model)
    known = {_letters(known): known for known in _known()}
    contained = sorted((key for key in known if key in wanted), key=len, reverse=True)
    near = dict.fromkeys([*contained, *get_close_matches(wanted, known, cutoff=0.5)])
    return [known[key] for key in near][:3]


def _known() -> list[str]:
    return [*catalog.names(), *catalog.ALIASES]


def _letters(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower())
