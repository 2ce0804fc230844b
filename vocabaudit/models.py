"""From a MODEL, as the user names it, to its profile.

Readers and the audit are imported on use, so that a scan with a built-in profile starts fast.
"""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from .core.errors import VocabauditError
from .core.profile import Profile
from .core.progress import Progress, silent
from .support.files import announce_read
from .tokenizer import catalog

if TYPE_CHECKING:
    from .core.vocabulary import Vocabulary
    from .tokenizer.sources.ollama_store import StoredModel

Model = str | os.PathLike[str] | Profile

BUDGET = 300  # requests: enough for every marker of the catalog, with one for each numbered family
NOT_A_URL = "A server's URL must start with http:// or https://."

_ALMOST_A_URL = re.compile(r"\w+://|[\w.-]+:\d+(/|#|$)")  # another scheme, or a host and a port with no scheme
# These have always won over a folder of the same name. Never add one: it would hide a folder that somebody relies on.
_FIRST_NAMES = frozenset(
    "deepseek-v3 deepseek-v4 gemma3 gemma4 glm-4.6 gpt-oss kimi-k2 laguna llama3 minimax-m2 mistral phi-4 qwen2.5 "
    "qwen3 qwen3-coder qwen3.5 qwen3.6 smollm2 tiktoken".split()
)


def load_profile(model: str | os.PathLike[str], *, max_requests: int = BUDGET, weights: bool = False) -> Profile:
    """The markers of a server, a built-in model, a folder, a file, or a model of the Hub or of Ollama.

    `max_requests` bounds the audit of a server that has no tokenizer endpoint. With `weights`, the model's embeddings
    are read too, to find its under-trained tokens; if they cannot be, the profile is partial and a note says why.
    Raises VocabauditError if the markers cannot be known, or a file is damaged.

    >>> profile = load_profile("qwen3")
    >>> [marker.severity.value for marker in profile.markers if marker.text == "<|im_end|>"]
    ['critical']
    """
    return _load(model, silent, max_requests, weights)


def _load(model: Model, progress: Progress, max_requests: int, weights: bool) -> Profile:
    found = model if isinstance(model, Profile) else read_model(model, progress, max_requests)
    profile = rate(found)
    if not isinstance(model, Profile):
        profile = replace(profile, argument=as_argument(model))
    if not weights:
        return profile
    from .tokenizer.weights import add_undertrained

    return add_undertrained(profile, found, progress)


def as_argument(model: str | os.PathLike[str]) -> str:
    """A MODEL as a suggested command may show it. For a server whose address holds credentials, this is empty.

    >>> as_argument("http://localhost:8080/v1#qwen3"), as_argument("http://me:secret@localhost")
    ('http://localhost:8080#qwen3', '')
    >>> as_argument("https://huggingface.co/org/name?token=secret"), as_argument(Path("qwen3"))
    ('https://huggingface.co/org/name', './qwen3')
    """
    if not isinstance(model, str):
        path = os.path.expanduser(model)
        with suppress(OSError, ValueError):  # the working directory is gone, or the path lies outside it
            path = str(Path(path).relative_to(Path.cwd()))
        return path if os.sep in path else os.path.join(os.curdir, path)  # or it might be taken for a name
    if is_url(model):
        from .servers.connection import parse_address

        address = parse_address(model)
        before, mark, name = model.strip().partition("#")
        return "" if address.query or "@" in before else address.root + mark + name
    if os.path.exists(os.path.expanduser(model)):
        return os.path.expanduser(model)
    return re.sub(r"//[^/]*@", "//", model.partition("?")[0])


def rate(found: Vocabulary | Profile) -> Profile:
    """Audit what `read_model` gave, unless it is a profile already."""
    if isinstance(found, Profile):
        return found
    from .tokenizer.audit import audit

    return audit(found)


def load_profiles(
    models: Iterable[Model], progress: Progress = silent, max_requests: int = BUDGET, weights: bool = False
) -> tuple[Profile, ...]:
    """The profile of each model, once, and under a name that no other has.

    >>> [profile.name for profile in load_profiles(["qwen3", "gpt-oss", "qwen3"])]
    ['qwen3', 'gpt-oss']
    """
    profiles: dict[str, Profile] = {}
    for model in models:
        profile = _load(model, progress, max_requests, weights)
        if profile not in profiles.values():
            name = _free_name(profile.name, profiles)
            profiles[name] = replace(profile, name=name)
    return tuple(profiles.values())


def _free_name(wanted: str, taken: Container[str]) -> str:
    """The wanted name, with a number after it if it is taken.

    >>> _free_name("qwen3", taken={"qwen3", "qwen3 (2)"})
    'qwen3 (3)'
    """
    name = wanted
    number = 1
    while name in taken:
        number += 1
        name = f"{wanted} ({number})"
    return name


def load_models(models: Model | Iterable[Model]) -> tuple[Profile, ...]:
    """As `load_profiles`, for the public API, which takes one model or several."""
    return load_profiles([models] if isinstance(models, (str, os.PathLike, Profile)) else models)


def is_built_in(model: str, folder: Path = Path()) -> bool:
    """Whether the catalog has this very name, and no path in `folder` wins over it."""
    if model in _FIRST_NAMES:
        return True
    return _is_in_catalog(model) and not os.path.exists(folder / model)


def _is_in_catalog(name: str) -> bool:
    return name in catalog.ALIASES or name in catalog.names()


def is_url(model: object) -> bool:
    """Whether a MODEL is a server's URL. The address of a model's page is not.

    >>> is_url("http://localhost:8080"), is_url("https://huggingface.co/org/name")
    (True, False)
    """
    if not (isinstance(model, str) and re.match(r"\s*https?://", model, re.IGNORECASE)):
        return False
    from .tokenizer.model_names import is_model_page

    return not is_model_page(model)


def read_model(
    model: str | os.PathLike[str], progress: Progress = silent, max_requests: int = BUDGET
) -> Vocabulary | Profile:
    """Read a MODEL without rating it. It is tried as a server, a built-in name, a path, another name, and on the Hub.

    A path object is only ever a path. Built-in models and saved profiles are rated already, and give a Profile.
    """
    if is_url(model):
        from .servers import connect

        with connect(str(model)) as server:
            return replace(server.vocabulary(progress, max_requests), encoder=None)
    if isinstance(model, str) and is_built_in(model):
        return catalog.load(model)
    name = os.fspath(model)
    path = os.path.expanduser(name)
    if os.path.exists(path):
        announce_read(Path(path), is_model=True)
        progress(f"Reading {name}", 0, None)
        return _read_path(Path(path))
    if isinstance(model, str) and (found := _read_named(model) or _read_from_hub(model, progress)):
        return found
    raise VocabauditError(_explain_unknown(name))


def load_named(name: str) -> Profile | None:
    """The profile of a built-in name in any case, or of one of Ollama's names. This never uses the network.

    >>> load_named("Qwen3").name, load_named("org/name")
    ('qwen3', None)
    """
    found = _read_named(name)
    return replace(rate(found), argument=name) if found else None


def _read_named(name: str) -> Vocabulary | Profile | None:
    if _is_in_catalog(name):
        return catalog.load(name)
    from .tokenizer import model_names

    if built_in := model_names.in_any_case(name):
        return catalog.load(built_in)
    in_ollama = model_names.parse_ollama_name(name)
    # Without a tag, org/name is the Hub's, whatever Ollama has pulled.
    if not in_ollama or (":" not in name and model_names.parse_hub_name(name)):
        return None
    from .tokenizer.sources import ollama_store

    stored = ollama_store.find(in_ollama)
    return _as_ollama_serves(stored) if stored else model_names.stand_in(in_ollama)


def _read_path(path: Path) -> Vocabulary | Profile:
    from .tokenizer.sources import local, ollama_store

    stored = ollama_store.read_path(path)
    return _as_ollama_serves(stored) if stored else local.read_path(path)


def _as_ollama_serves(stored: StoredModel) -> Vocabulary:
    from .servers.ollama import as_served

    return as_served(stored.vocabulary, stored.template, stored.stops, stored.parser)


def _read_from_hub(name: str, progress: Progress) -> Vocabulary | None:
    from .tokenizer.model_names import parse_hub_name

    on_hub = parse_hub_name(name)
    if not on_hub:
        return None
    from .tokenizer.sources import hub

    progress(f"Fetching {on_hub}", 0, None)
    return hub.read(on_hub)


def _explain_unknown(name: str) -> str:
    """Guess what kind of MODEL was meant, and say why it was not found."""
    from .tokenizer.model_names import FILE_SUFFIXES, is_model_page, nearest, parse_ollama_name

    is_page = is_model_page(name)
    if _ALMOST_A_URL.match(name) and not is_page:
        return NOT_A_URL
    in_ollama = parse_ollama_name(name) if is_page or ":" in name else None
    if not in_ollama and ("/" in name or os.sep in name or name.endswith(FILE_SUFFIXES)):
        return f"There is no file or folder {name}. Check the path; a Hub id has the form org/name."
    near = nearest(in_ollama.model if in_ollama else name)
    hint = f" Did you mean {' or '.join(near)}?" if near else ""
    if in_ollama:
        return (
            f"Unknown model {str(in_ollama)!r}: Ollama's store here lacks it, and no built-in profile is sure to fit."
            f"{hint}\n"
            "Pull it, set OLLAMA_MODELS to its store, or give its server as URL#name."
        )
    return f"Unknown model {name!r}.{hint}\nSee `vocabaudit models`, or give a path, a Hub id (org/name) or a URL."
