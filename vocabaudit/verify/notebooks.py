"""Lets notebooks be compared by their decoded cells, so that the way their JSON is spelt plays no part.

A notebook is replaced by three files that are on no disk: its code, its other cells, and its outputs with its
metadata. Each has the suffix of its language, and so is judged like any file of that kind.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate

from ..project.notebooks import Notebook, NotebookText
from ..support.json_text import is_notebook
from ..support.text import LineMap
from .damage import Damage
from .diff import ChangedFile, split_lines


class Notebooks:
    """The changed notebooks. `parts` stand for those in `decoded`, and those in `invalid` are not valid JSON."""

    def __init__(self, files: Sequence[ChangedFile]) -> None:
        self.parts: list[ChangedFile] = []
        self.decoded: set[str] = set()
        self.invalid: list[str] = []
        self._new_parts: dict[str, _NotebookPart] = {}
        for file in files:
            if is_notebook(file.path):
                self._add(file)

    def _add(self, file: ChangedFile) -> None:
        # A new or a deleted file has no lines on one side, and is compared with an empty notebook.
        old_raw, new_raw = ("\n".join(lines) or "{}" for lines in (file.old_lines, file.new_lines))
        try:
            old, new = Notebook(old_raw), Notebook(new_raw)
        except ValueError:
            self.invalid.append(file.path)
            return
        self.decoded.add(file.path)
        for name in (f"code{new.code_suffix}", "prose.md", "outputs.txt"):
            path = f"{file.path}/{name}"
            before, after = _NotebookPart(file.path, old_raw, old, name), _NotebookPart(file.path, new_raw, new, name)
            if before.text != after.text:
                self._new_parts[path] = after
                self.parts.append(ChangedFile(path, split_lines(before.text), split_lines(after.text)))

    def real_path(self, path: str) -> str:
        return self._new_parts[path].path if path in self._new_parts else path

    def in_real_file(self, damage: Damage) -> Damage:
        """Damage in a part gets its place in the notebook's file. Any other stays as it is."""
        part = self._new_parts.get(damage.path)
        return part.in_file(damage) if part else damage


def _belongs_to(passage: NotebookText, name: str) -> bool:
    if passage.is_code:
        return name.startswith("code")
    return name.startswith("prose" if passage.part == "source" else "outputs")


class _NotebookPart:
    """Some passages of one version of a notebook, each followed by a line end."""

    def __init__(self, path: str, raw: str, notebook: Notebook, name: str) -> None:
        self.path = path
        self._raw = raw
        self._notebook = notebook
        self._passages = [passage for passage in notebook.passages if _belongs_to(passage, name)]
        self._starts = list(accumulate((len(passage.text) + 1 for passage in self._passages), initial=0))
        self.text = "".join(f"{passage.text}\n" for passage in self._passages)

    @cached_property
    def _lines(self) -> LineMap:
        return LineMap(self.text)

    @cached_property
    def _raw_lines(self) -> LineMap:
        return LineMap(self._raw)

    def in_file(self, damage: Damage) -> Damage:
        if not self._passages:
            return replace(damage, path=self.path, line=1, column=1)
        offset = self._lines.offset(damage.line, damage.column)
        index = min(bisect_right(self._starts, offset), len(self._passages)) - 1
        offset -= self._starts[index]
        start, end = self._notebook.raw_span(self._passages[index], offset, offset + len(damage.found))
        line, column = self._raw_lines.position(start)
        damage = replace(damage, path=self.path, line=line, column=column)
        if not damage.is_fixable:
            return damage
        # --fix replaces as much of the file as `found` is long, which it can do only within one line.
        spelling = self._raw[start:end]
        return replace(damage, marker="") if "\n" in spelling else replace(damage, found=spelling)
