"""JSON written in pieces, with each flat record on a line of its own, so that it diffs well."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..core.findings import Severities

_INDENT = "  "


class JsonLayout:
    """Writes documents, in which any iterable may stand for a list. `quote` turns a string into a JSON string.

    >>> document = {"files": iter([{"path": "a.py", "lines": [1, 2]}]), "notes": []}
    >>> print("".join(JsonLayout(json.dumps).pieces(document)), end="")
    {
      "files": [
        {"path": "a.py", "lines": [1, 2]}
      ],
      "notes": []
    }
    """

    def __init__(self, quote: Callable[[str], str]) -> None:
        self._quote = quote

    def pieces(self, document: Any) -> Iterator[str]:
        yield from self._value(document, margin="")
        yield "\n"

    def _value(self, value: Any, margin: str) -> Iterable[str]:
        """`margin` is the indentation of the line on which the value starts."""
        if _is_scalar(value):
            return [self._scalar(value)]
        if not isinstance(value, dict):
            return self._block("[", (("", item) for item in value), "]", margin)
        is_nested = margin != ""
        if is_nested and all(map(_is_flat, value.values())):
            return [self._flat_record(value)]
        members = ((f"{self._quote(key)}: ", item) for key, item in value.items())
        return self._block("{", members, "}", margin)

    def _block(self, opener: str, members: Iterable[tuple[str, Any]], closer: str, margin: str) -> Iterator[str]:
        """A list or an object, one member a line. Each member comes with its label, which is empty in a list."""
        inner_margin = margin + _INDENT
        is_empty = True
        for label, item in members:
            lead = opener if is_empty else ","
            yield f"{lead}\n{inner_margin}{label}"
            yield from self._value(item, inner_margin)
            is_empty = False
        if is_empty:
            yield opener + closer
        else:
            yield f"\n{margin}{closer}"

    def _flat_record(self, record: dict[str, Any]) -> str:
        pairs = [f"{self._quote(key)}: {self._flat(item)}" for key, item in record.items()]
        return "{" + ", ".join(pairs) + "}"

    def _flat(self, value: Any) -> str:
        if _is_scalar(value):
            return self._scalar(value)
        if isinstance(value, Severities):
            return self._flat_record(value)
        return "[" + ", ".join(map(self._scalar, value)) + "]"

    def _scalar(self, value: Any) -> str:
        if isinstance(value, str):
            return self._quote(value)
        if type(value) is int:  # not a bool
            return str(value)  # much quicker than json.dumps
        return json.dumps(value)


def _is_scalar(value: Any) -> bool:
    return value is None or isinstance(value, (str, int, float))


def _is_flat(value: Any) -> bool:
    """Whether it is a scalar, a list of scalars, or the severities of a finding, which stays on one line."""
    if _is_scalar(value) or isinstance(value, Severities):
        return True
    return isinstance(value, (list, tuple)) and all(map(_is_scalar, value))
