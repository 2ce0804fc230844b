"""Gives each hit its context, from the file's name or else from its syntax."""

import posixpath
import re
from collections.abc import Sequence

from ..core.findings import Context
from ..support.workers import Worker, WorkerDiedError
from ..syntax import contexts_at

MAX_PARSED = 1_000_000  # characters
MAX_SECONDS = 5

# Files that coding agents put into the prompt by themselves.
_PROMPT = re.compile(
    r"(^|/)((agents?|claude|gemini|qwen|crush|warp)(\.\w+)?\.md|conventions\.md|copilot-instructions\.md"
    r"|\.(cursorrules|windsurfrules|clinerules|roorules|goosehints|rules))$"
    r"|(^|/)(\.(cursor|claude|windsurf|roo|continue)/rules|\.clinerules|\.github/instructions|\.kiro/steering)/",
    re.IGNORECASE,
)
_PROSE = frozenset([".md", ".mdx", ".markdown", ".rst", ".txt", ".adoc", ".log", ".csv", ".tsv"])


def is_prompt_file(path: str) -> bool:
    """Whether coding agents put this file into their prompt by themselves.

    >>> is_prompt_file("web/AGENTS.md"), is_prompt_file("README.md")
    (True, False)
    """
    return bool(_PROMPT.search(path))


class Classifier:
    """Parses in a process of its own: on 20 kB of odd C#, tree-sitter takes 7 GB in one step that nothing can stop."""

    def __init__(self) -> None:
        self._worker: Worker | None = None

    def classify(self, path: str, text: str | None, offsets: Sequence[int]) -> list[Context] | None:
        """The context at each offset, in rising order. None if the file is too large or too hard to parse."""
        name = posixpath.basename(path)
        _, suffix = posixpath.splitext(name.lower())
        if is_prompt_file(path):
            return ["prompt"] * len(offsets)
        if suffix in _PROSE and name != "CMakeLists.txt":
            return ["text"] * len(offsets)
        if text is None:
            return None
        if self._worker is None:
            self._worker = Worker()
        try:
            return self._worker.call_bounded(MAX_SECONDS, contexts_at, name, suffix, text, offsets)
        except WorkerDiedError:
            self.close()
            return None

    def close(self) -> None:
        if self._worker:
            self._worker.stop()
        self._worker = None
