"""Parses JSONC, which is JSON with comments and trailing commas, and edits it so that all else stays byte for byte."""

import json
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

MAX_DEPTH = 100

# The quantifiers are possessive (++ and *+), so that no text can make the search backtrack.
_TOKEN = re.compile(
    r"""
    (?: [\s\ufeff]++ | //[^\r\n]*+ | /\*.*?\*/ )*+      # white space and comments are skipped
    (?P<token>
        "(?:[^"\\]++|\\.)*+"                            # a string
      | [\w.+-]++                                       # a number, true, false or null
      | .                                               # punctuation
      | \Z                                              # the end of the text is an empty token
    )
    """,
    re.DOTALL | re.VERBOSE,
)

_DEFAULT_INDENT = "  "
_INDENTED_KEY = re.compile(r'^(?P<indent>[ \t]+)"', re.MULTILINE)
_NOTHING_MORE_ON_LINE = re.compile(r",?[ \t]*\r?\n")


@dataclass(slots=True)
class Node:
    """A value, which stands at `text[start:end]`. The parser fills in the last three fields from its container."""

    start: int
    end: int
    value: Any
    children: list["Node"] = field(default_factory=list)
    key: str | None = None  # its key, if it is in an object
    entry_start: int = 0  # where its key starts, or in a list where the value does
    comma: int | None = None  # where the comma after it stands

    def get(self, key: str) -> "Node | None":
        """The child with this key. Of duplicates the last one counts, as in JavaScript."""
        for child in reversed(self.children):
            if child.key == key:
                return child
        return None


class Container(StrEnum):
    """A kind of container. Its value is the text of an empty one."""

    OBJECT = "{}"
    LIST = "[]"


class JsoncDocument:
    r"""A JSONC text that holds an object. Other text raises ValueError, but a blank one is given an empty object.

    Each edit parses the text again, so a node is good only until the next edit.

    >>> document = JsoncDocument('{\n  "deny": [\n    "a" // theirs\n  ]\n}')
    >>> document.append(document.container(["deny"], Container.LIST), ['"b"'])
    >>> print(document.text)
    {
      "deny": [
        "a", // theirs
        "b"
      ]
    }
    """

    def __init__(self, text: str) -> None:
        # What we add follows the file's own line ends and indentation.
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indented_key = _INDENTED_KEY.search(text)
        self._indent = indented_key["indent"] if indented_key else _DEFAULT_INDENT
        if is_blank(text):
            if text.strip("\ufeff") and not text.endswith("\n"):  # a last comment must not swallow the object
                text += self._newline
            text += Container.OBJECT + self._newline
        self._set_text(text)
        if not isinstance(self.root.value, dict):
            raise ValueError("it must hold an object")

    def _set_text(self, text: str) -> None:
        self.text = text
        self.root = parse(text)

    def find(self, *keys: str) -> Node | None:
        """The value that the keys lead to, from the root down."""
        node = self.root
        for key in keys:
            child = node.get(key)
            if child is None:
                return None
            node = child
        return node

    def container(self, keys: Sequence[str], kind: Container) -> Node:
        """The object or list at the keys. It is made if it is missing, and so are the objects above it."""
        if self.find(*keys) is None:
            *parent_keys, key = keys
            self.append(self.container(parent_keys, Container.OBJECT), [f"{json.dumps(key)}: {kind}"])
        node = self.find(*keys)
        expected_type, description = (list, "a list") if kind is Container.LIST else (dict, "an object")
        if node is None or not isinstance(node.value, expected_type):
            raise ValueError(f"{'.'.join(keys)} must be {description}")
        return node

    def source(self, node: Node) -> str:
        return self.text[node.start : node.end]

    def replace(self, node: Node, source: str) -> None:
        self._set_text(self.text[: node.start] + source + self.text[node.end :])

    def is_hollow(self, container: Node) -> bool:
        """Whether it holds nothing, not even a comment."""
        return not self.source(container)[1:-1].strip()

    def padding(self, container: Node) -> tuple[str, str]:
        """The white space after a container's opening bracket, and that before its closing one."""
        inside = self.source(container)[1:-1]
        return inside.removesuffix(inside.lstrip()), inside.removeprefix(inside.rstrip())

    def pad_end(self, container: Node, padding: str) -> None:
        """Set the white space before the closing bracket, unless a comment would then swallow the bracket."""
        source = self.source(container)
        padded = source[:-1].rstrip() + padding + source[-1]
        try:
            parse(padded)
        except ValueError:
            return
        self.replace(container, padded)

    def append(self, container: Node, entries: Sequence[str]) -> None:
        """Add entries, given as JSON text, at the end of a container. Each gets a line of its own."""
        if not entries:
            return
        closer = container.end - 1
        head = self.text[:closer].rstrip()
        outer_indent = self._indent_of_line(container.start)
        added = ",".join(self._newline + outer_indent + self._indent + entry for entry in entries)
        if container.children:
            last = container.children[-1]
            if last.comma is None:
                head = head[: last.end] + "," + head[last.end :]
            else:
                added += ","  # the user likes trailing commas
        self._set_text(head + added + self._newline + outer_indent + self.text[closer:])

    def _indent_of_line(self, offset: int) -> str:
        line = self.text[self.text.rfind("\n", 0, offset) + 1 : offset]
        return line.removesuffix(line.lstrip(" \t"))

    def remove(self, container: Node, is_unwanted: Callable[[Node], bool]) -> None:
        """Remove some of a container's entries. Comments stay, even on a removed entry's line."""
        kept = []
        cuts = []  # the start and end of each stretch of text to delete
        for child in container.children:
            if not is_unwanted(child):
                kept.append(child)
                continue
            cuts.append((self._start_of_cut(child), child.end))
            if child.comma is not None:
                cuts.append((child.comma, child.comma + 1))
        # A container that had no trailing comma must not be left with one.
        if kept and container.children[-1].comma is None:
            comma = kept[-1].comma
            if comma is not None:
                cuts.append((comma, comma + 1))
        self._set_text(_without(self.text, cuts))

    def remove_at(self, keys: Sequence[str], starts: Collection[int]) -> None:
        """Remove the entries whose values start at these offsets, from the container at the keys."""
        container = self.find(*keys)
        if container is not None:
            self.remove(container, lambda entry: entry.start in starts)

    def _start_of_cut(self, entry: Node) -> int:
        """An entry that has a line to itself takes its indentation, and the line end before it, along."""
        start = entry.entry_start
        while self.text[start - 1] in " \t":
            start -= 1
        if _NOTHING_MORE_ON_LINE.match(self.text, entry.end):
            for line_end in ("\r\n", "\n"):
                if self.text.endswith(line_end, 0, start):
                    return start - len(line_end)
        return entry.entry_start


def _without(text: str, cuts: Sequence[tuple[int, int]]) -> str:
    pieces = []
    kept_from = 0
    for start, end in sorted(cuts):
        pieces.append(text[kept_from:start])
        kept_from = end
    return "".join(pieces) + text[kept_from:]


def parse(text: str) -> Node:
    """Raises ValueError, with words that are meant for the user, if the text is not JSONC.

    >>> root = parse('{"a": [1, /* two */ 2,]}')
    >>> root.value, root.get("a").start
    ({'a': [1, 2]}, 6)
    """
    return _JsoncParser(text).document()


def is_blank(text: str) -> bool:
    """Whether the text holds nothing but white space and comments."""
    return next(_TOKEN.finditer(text))["token"] == ""


@dataclass(frozen=True, slots=True)
class _Lexeme:
    text: str
    start: int
    end: int


class _JsoncParser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._matches = _TOKEN.finditer(text)

    def document(self) -> Node:
        root = self._value(self._next_token(), depth=0)
        extra = self._next_token()
        if extra.text:
            raise self._error_at(extra)
        return root

    def _next_token(self) -> _Lexeme:
        match = next(self._matches)
        return _Lexeme(match["token"], match.start("token"), match.end("token"))

    def _value(self, first: _Lexeme, depth: int) -> Node:
        if first.text == "{":
            return self._container(first, "}", depth)
        if first.text == "[":
            return self._container(first, "]", depth)
        return Node(first.start, first.end, self._scalar(first))

    def _scalar(self, token: _Lexeme) -> Any:
        try:
            return json.loads(token.text)
        except ValueError:
            raise self._error_at(token) from None

    def _container(self, opener: _Lexeme, closer: str, depth: int) -> Node:
        if depth >= MAX_DEPTH:
            raise ValueError(f"it is nested deeper than {MAX_DEPTH} levels")
        is_object = closer == "}"
        children = []
        token = self._next_token()
        while token.text != closer:
            child = self._member(token, depth + 1) if is_object else self._value(token, depth + 1)
            child.entry_start = token.start
            children.append(child)
            token = self._next_token()
            if token.text == ",":
                child.comma = token.start
                token = self._next_token()
            elif token.text != closer:
                raise self._error_at(token)
        if is_object:
            return Node(opener.start, token.end, {child.key: child.value for child in children}, children)
        return Node(opener.start, token.end, [child.value for child in children], children)

    def _member(self, key_token: _Lexeme, depth: int) -> Node:
        """A key, a colon and a value."""
        if not key_token.text.startswith('"') or self._next_token().text != ":":
            raise self._error_at(key_token)
        key = self._scalar(key_token)
        node = self._value(self._next_token(), depth)
        node.key = key
        return node

    def _error_at(self, token: _Lexeme) -> ValueError:
        if not token.text:
            return ValueError("its JSON ends too early")
        line = self._text.count("\n", 0, token.start) + 1
        return ValueError(f"line {line} is not valid JSON")
