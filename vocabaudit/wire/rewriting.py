"""Writes a change into the JSON text that it was made to, so that all else stays as its author wrote it."""

import re
import sys
from array import array
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from io import BytesIO
from itertools import chain
from typing import Any, NamedTuple

from ..support.files import MB
from .document import Document, dump, json_reader, load

_SPACE = r"[ \t\r\n]*+"
_BEFORE_ITEM = re.compile(_SPACE)
_BEFORE_VALUE = re.compile(rf'{_SPACE}("(?:[^"\\]|\\.)*+"){_SPACE}:{_SPACE}')
_AFTER_VALUE = re.compile(rf"{_SPACE}([,\]}}])")
_OPENS_LIST = re.compile(rf"\[{_SPACE}")
_BETWEEN_ITEMS = re.compile(f"{_SPACE},{_SPACE}")
_CLOSES_LIST = re.compile(rf"{_SPACE}\]")
_EMPTY = re.compile(rf"\{{{_SPACE}\}}|\[{_SPACE}\]")
_ESCAPE = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.")

# Reads the value at an offset, and gives it with its end.
_Scan = Callable[[str, int], tuple[Any, int]]
_scan: _Scan = json_reader().raw_decode


class Verbatim(NamedTuple):
    """Stands in a document for a value whose JSON has been written already."""

    data: bytes


class _Member(NamedTuple):
    """An object's field or a list's item. It reaches from one comma or bracket to the next."""

    key: str
    start: int
    value_start: int
    value_end: int
    end: int


def _members(text: str, start: int, scan: _Scan = _scan) -> Iterator[tuple[_Member, Any]]:
    """Those of the object or the list that opens at `start`, with their values. Raises ValueError if it is no JSON."""
    if _EMPTY.match(text, start):
        return
    is_object = text[start] == "{"
    before_value, closer = (_BEFORE_VALUE, "}") if is_object else (_BEFORE_ITEM, "]")
    while before := before_value.match(text, start + 1):
        value, value_end = scan(text, before.end())
        after = _AFTER_VALUE.match(text, value_end)
        if not after or after[1] not in (",", closer):
            break
        key = _scan(text, before.start(1))[0] if is_object else ""
        yield _Member(key, start + 1, before.end(), value_end, after.start(1)), value
        if after[1] == closer:
            return
        start = after.start(1)
    raise ValueError("this is not JSON")


def rewritten(text: str, old: Any, new: Any) -> bytes:
    """The JSON of `new`, written as `text` writes `old`.

    >>> rewritten('{"a": [1.0,  "x"], "b" : 2}', {"a": [1.0, "x"], "b": 2}, {"a": [1.0, "y"], "b": 2, "c": 3})
    b'{"a": [1.0,  "y"], "b" : 2,"c":3}'
    """
    start, end = len(text) - len(text.lstrip()), len(text.rstrip())
    return joined(chain([text[:start]], _value(text, start, end, old, new), [text[end:]]))


def joined(pieces: Iterable[str | bytes]) -> bytes:
    """No piece is kept for longer than it takes to copy it. Bytes that were not UTF-8 come back as they were."""
    written = BytesIO()
    for piece in pieces:
        written.write(piece.encode(errors="surrogateescape") if isinstance(piece, str) else piece)
    return written.getvalue()


def _value(text: str, start: int, end: int, old: Any, new: Any) -> Iterator[str | bytes]:
    if old is new or old == new:
        yield text[start:end]
    elif isinstance(new, Verbatim):
        yield new.data
    elif isinstance(old, str) and isinstance(new, str):
        yield string_like(text, start, end, new)
    elif isinstance(old, dict) and isinstance(new, dict):
        yield from _object(text, {member.key: member for member, _ in _members(text, start)}, old, new)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for (member, _), old_item, new_item in zip(_members(text, start), old, new, strict=True):
            yield text[member.start - 1 : member.value_start]
            yield from _value(text, member.value_start, member.value_end, old_item, new_item)
            yield text[member.value_end : member.end]
        yield "]"
    else:
        yield dump(new)


def _object(text: str, members: dict[str, _Member], old: Document, new: Document) -> Iterator[str | bytes]:
    """A new key that stands where a lost one stood is that one renamed."""
    old_keys = {key: was for key, was in zip(new, old, strict=False) if was not in new}
    old_keys |= {key: key for key in new if key in old}
    yield "{"
    for position, (key, value) in enumerate(new.items()):
        if position:
            yield ","
        if key not in old_keys:
            yield dump({key: value})[1:-1]
            continue
        member = members[old_keys[key]]
        head = text[member.start : member.value_start]
        if key != member.key:
            start, end = head.index('"'), head.rindex('"') + 1
            head = head[:start] + string_like(head, start, end, key) + head[end:]
        yield head
        yield from _value(text, member.value_start, member.value_end, old[member.key], value)
        yield text[member.value_end : member.end]
    yield "}"


def string_like(text: str, start: int, end: int, new: str) -> str:
    r"""The JSON of a string, with the escapes that the one at `text[start:end]` uses.

    >>> print(string_like(r'"\u003ca>"', 0, 10, "<b>"))
    "\u003cb>"
    """
    written = dump(new).decode()
    if text.find("\\u", start, end) < 0 and text.find("\\/", start, end) < 0:
        return written
    escapes = {escape.group() for escape in _ESCAPE.finditer(text, start, end)}
    ours = {escape: dump(load(f'"{escape}"')).decode()[1:-1] for escape in escapes}
    plain_ascii = "".join(sorted(one for one in ours.values() if len(one) == 1 and one.isascii()))
    spelt = re.compile(rf"{_ESCAPE.pattern}|[{re.escape(plain_ascii)}\x80-\U0010ffff]")
    # Each time that such a character comes, it is written as it was that time before.
    theirs: dict[str, deque[str]] = defaultdict(deque)
    for found in spelt.finditer(text, start, end):
        theirs[ours.get(found.group(), found.group())].append(sys.intern(found.group()))
    return spelt.sub(lambda found: theirs[found.group()].popleft() if theirs[found.group()] else found.group(), written)


class Body:
    """A request's JSON object, and where its fields and their items stand. Raises ValueError if it is none.

    >>> body = Body(b'{"messages": [{"role": "user"},  7]}')
    >>> [body.text[start:end] for start, end in body.item_spans("messages")]
    ['{"role": "user"}', '7']
    """

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.text = data.decode(errors="surrogateescape")
        self.value: Document = {}
        # Of a key that is repeated, `value` has the last. A server may take the first.
        self.repeats_a_key = False
        self._fields: dict[str, _Member] = {}
        self._bounds: dict[int, Sequence[int]] = {}  # the starts and ends of a list's items, by where it opens
        self._opens = self.text.index("{")
        self._closes = self.text.rindex("}")
        self._read()

    def _read(self) -> None:
        words: dict[str, str] = {}
        is_large = len(self.data) > MB

        def make_object(fields: list[tuple[str, Any]]) -> Document:
            if is_large:  # its own copy of each key would be a third of a short message's memory
                fields = [(words.setdefault(key, key), value) for key, value in fields]
            made = dict(fields)
            if len(made) < len(fields):
                self.repeats_a_key = True
            return made

        scan = json_reader(object_pairs_hook=make_object).raw_decode

        def scan_field(text: str, start: int) -> tuple[Any, int]:
            if not text.startswith("[", start) or _EMPTY.match(text, start):
                return scan(text, start)
            # This is most of the work on a long conversation, so it does without `_members`.
            items, bounds, end = [], array("q"), start
            self._bounds[start] = bounds
            gap = _OPENS_LIST.match(text, start)
            while gap:
                item, end = scan(text, gap.end())
                items.append(item)
                bounds.extend((gap.end(), end))
                gap = _BETWEEN_ITEMS.match(text, end)
            if closer := _CLOSES_LIST.match(text, end):
                return items, closer.end()
            raise ValueError("this is not JSON")

        end = self._closes if _EMPTY.fullmatch(self.text, self._opens, self._closes + 1) else self._opens
        for member, value in _members(self.text, self._opens, scan_field):
            self.repeats_a_key = self.repeats_a_key or member.key in self.value
            self._fields[member.key], self.value[member.key], end = member, value, member.end
        if self.text[: self._opens].removeprefix("\ufeff").strip() or self.text[end + 1 :].strip():
            raise ValueError("there is more than an object")

    def span(self, key: str) -> tuple[int, int]:
        """Where a field's value starts and ends in `text`."""
        return self._fields[key].value_start, self._fields[key].value_end

    def item_spans(self, key: str) -> Iterator[tuple[int, int]]:
        """The same for each item of a field that is a list."""
        bounds = self._bounds.get(self._fields[key].value_start, ())
        return zip(bounds[::2], bounds[1::2], strict=True)

    def rewritten(self, new: Document) -> bytes:
        """The body of another request, written as this one is."""
        if new == self.value:
            return self.data
        pieces = _object(self.text, self._fields, self.value, new)
        return joined(chain([self.text[: self._opens]], pieces, [self.text[self._closes + 1 :]]))
