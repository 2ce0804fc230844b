"""Reads and writes JSON whose shape cannot be trusted: a missing or mistyped field reads as nothing."""

import json
import re
from typing import Any, Self

import msgspec

# A request, a whole reply, or one event of a stream.
Document = dict[str, Any]
# The keys and positions that lead to a value.
KeyPath = tuple[str | int, ...]

_MAX_DIGITS = 100
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_START_OF_A_CONSTANT = re.compile(r"(?:t|tr|tru|f|fa|fal|fals|n|nu|nul)\Z")


def at(value: Any, *keys: str) -> Any:
    """The value under a path of keys, or None.

    >>> at({"usage": {"total": 7}}, "usage", "total"), at({"usage": None}, "usage", "total")
    (7, None)
    """
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def text_at(value: Any, *keys: str) -> str:
    """The string under a path of keys, or an empty one."""
    found = at(value, *keys)
    return found if isinstance(found, str) else ""


def count_at(value: Any, *keys: str) -> int | None:
    """The whole number under a path of keys, unless it is negative."""
    found = at(value, *keys)
    if type(found) is int and found >= 0:
        return found
    return None


def objects(value: Any) -> list[Document]:
    """The objects in a list.

    >>> objects([{"a": 1}, None]), objects(None)
    ([{'a': 1}], [])
    """
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def with_value(container: Any, path: KeyPath, value: Any) -> Any:
    """A copy that has the value at the path, and shares all else.

    >>> with_value({"a": [1, 2]}, ("a", 0), 3)
    {'a': [3, 2]}
    """
    if not path:
        return value
    key, *rest = path
    copy = container.copy()
    copy[key] = with_value(container[key], tuple(rest), value) if rest else value
    return copy


class Number(float):
    """A number that `dump` writes as it was read. A plain float would round a long one, and make 1e999 infinite."""

    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


def _read_integer(text: str) -> int | Number:
    """An int has no -0, and Python refuses to read one of thousands of digits."""
    if text == "-0" or len(text) > _MAX_DIGITS:
        return Number(text)
    return int(text)


def json_reader(**hooks: Any) -> json.JSONDecoder:
    """It takes NaN and Infinity, as Python's clients and servers do."""
    return json.JSONDecoder(parse_float=Number, parse_int=_read_integer, parse_constant=Number, **hooks)


_DECODER = json_reader()
_ENCODER = msgspec.json.Encoder(enc_hook=lambda number: msgspec.Raw(number.text))


def load(text: str) -> Any:
    """Reads JSON so that `dump` gives each number back as it was written. Raises ValueError or RecursionError.

    >>> dump(load("[1234567890123456789.01, 1e999, 1.50, -0]"))
    b'[1234567890123456789.01,1e999,1.50,-0]'
    """
    return _DECODER.decode(text)


def is_json(text: str) -> bool:
    try:
        load(text)
    except (ValueError, RecursionError):
        return False
    return True


def is_unfinished_json(text: str) -> bool:
    """Whether more text could make an object or a list of this.

    >>> [is_unfinished_json(text) for text in ('{"a": "b}', '{"a": [1.', '{"a": tr', '{"a": "5" b"}', "{}")]
    [True, True, True, False, False]
    """
    if not text.lstrip().startswith(("{", "[")):
        return False
    # The parser blames a number, an escape or a constant that is cut on its start, so those are first made whole.
    return any(map(_runs_out, (text, text + "11111", _START_OF_A_CONSTANT.sub("null", text))))


def _runs_out(text: str) -> bool:
    try:
        load(text)
    except json.JSONDecodeError as error:
        return error.pos == len(text) or error.msg.startswith("Unterminated string")
    except RecursionError:
        pass
    return False


def without_escapes(text: str) -> str:
    r"""JSON, which may be cut short, with each escape read.

    >>> without_escapes(r'{"a": "\u003cb')
    '{"a": "<b'
    """
    return _ESCAPES.sub(lambda escapes: json.loads(f'"{escapes.group()}"'), text)


def dump(document: Any) -> bytes:
    try:
        return _ENCODER.encode(document)
    except UnicodeEncodeError:
        return _dump_with_surrogates(document)


def _dump_with_surrogates(value: Any) -> bytes:
    """Half a surrogate pair can only be written as an escape, which msgspec does not do and backslashreplace does."""
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")
    if isinstance(value, dict):
        fields = [_dump_with_surrogates(name) + b":" + _dump_with_surrogates(item) for name, item in value.items()]
        return b"{%b}" % b",".join(fields)
    if isinstance(value, list):
        return b"[%b]" % b",".join([_dump_with_surrogates(item) for item in value])
    return _ENCODER.encode(value)
