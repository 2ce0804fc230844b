"""Says from a file's name and text whether `fix` can read it, and whether it defines a model's markers."""

import posixpath
import re
from fnmatch import fnmatchcase

from ..core.findings import FileReport
from ..syntax.languages import LANGUAGES
from ..tokenizer.sources.local import PATTERNS
from . import reasons

# Files of all other languages are programs, and a program is never taken for a model's data.
_DATA_SUFFIXES = (".json", ".jsonc", ".jsonl", ".ndjson", ".yaml", ".yml", ".toml")
_PROSE_SUFFIXES = (".md", ".mdx", ".mdc", ".markdown", ".rst", ".txt", ".adoc")
_PROSE_NAMES = ("readme", "changelog", "changes", "news", "notes", "todo")
_NOT_PROSE = ("cmakelists.txt", "requirements*.txt", "constraints*.txt", "*merges.txt", "*vocab.txt")
# `audit` also reads a tokenizer, or a tokenizer's config, that has another name.
_TOKENIZER_KEY = re.compile(r'"(added_tokens_decoder|pre_tokenizer|tokenizer_class)"\s*:')


def suffix_of(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def reason_to_leave(file: FileReport, is_template: bool) -> str | None:
    """Why a file is never rewritten, even if the user names it."""
    suffix = suffix_of(file.path)
    is_program = suffix in LANGUAGES and suffix not in _DATA_SUFFIXES
    if not is_program and _has_name(file.path, PATTERNS):
        return reasons.MODEL_DATA
    if is_template:
        return reasons.TEMPLATE
    if suffix == ".ipynb":
        return reasons.NOTEBOOK
    if suffix in LANGUAGES or _is_prose(file):
        return None
    return reasons.UNKNOWN_LANGUAGE


def is_tokenizer(path: str, text: str) -> bool:
    """Whether a file is a tokenizer or its config, whatever it is called.

    >>> is_tokenizer("qwen.json", '{"pre_tokenizer": null}'), is_tokenizer("make.py", '{"pre_tokenizer": None}')
    (True, False)
    """
    return suffix_of(path) == ".json" and bool(_TOKENIZER_KEY.search(text))


def _is_prose(file: FileReport) -> bool:
    suffix = suffix_of(file.path)
    if suffix:
        return suffix in _PROSE_SUFFIXES and not _has_name(file.path, _NOT_PROSE)
    return _has_name(file.path, _PROSE_NAMES) or file.findings[0].context == "prompt"  # such as .cursorrules


def _has_name(path: str, patterns: tuple[str, ...]) -> bool:
    name = posixpath.basename(path).lower()
    return any(fnmatchcase(name, pattern) for pattern in patterns)
