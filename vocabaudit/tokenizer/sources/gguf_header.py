"""The binary format of a GGUF file's header, which is a list of keys and typed values. Weights are never read."""

import struct
from typing import Any, BinaryIO, Literal

from ...core.errors import VocabauditError
from ...support.files import MB

MAGIC = b"GGUF"
MAX_HEADER = 512 * MB
MAX_ITEMS = 16_000_000  # keys and array elements together
MAX_NESTING = 8

_VERSIONS = (2, 3)
# A value's type is a number. Each numeric type is given here with its code in the `struct` module.
_STRUCT_CODES = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_STRING_TYPE = 8
_ARRAY_TYPE = 9


def read_header(file: BinaryIO, source: str) -> dict[str, Any]:
    """The metadata at the start of a GGUF file. `source` names the file in an error.

    >>> import io
    >>> start = MAGIC + struct.pack("<IQQ", 3, 0, 1)  # the version, no tensors, one key
    >>> entry = struct.pack("<Q4sII", 4, b"size", 4, 42)  # the key's length and text, the value's type, the value
    >>> read_header(io.BytesIO(start + entry), "example.gguf")
    {'size': 42}
    """
    try:
        return _Reader(file).metadata()
    except ValueError as error:
        raise VocabauditError(f"{source} is not a usable GGUF file: {error}. Fetch it again.") from error


class _Reader:
    """Reads one header within the limits. A fault raises ValueError, with a clause that says what is wrong."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._bytes_left = MAX_HEADER
        self._items_left = MAX_ITEMS
        self._byte_order: Literal["little", "big"] = "little"

    def metadata(self) -> dict[str, Any]:
        if self._take(len(MAGIC)) != MAGIC:
            raise ValueError("it does not start as one")
        version_bytes = self._take(4)
        if version_bytes.startswith(b"\0"):  # the version is small, so its zeros come first only in a big-endian file
            self._byte_order = "big"
        version = int.from_bytes(version_bytes, self._byte_order)
        if version not in _VERSIONS:
            raise ValueError(f"version {version} is not supported")
        self._take(8)  # the count of tensors
        metadata = {}
        for _ in range(self._count()):
            key = self._string()
            metadata[key] = self._value(self._type(), depth=0)
        return metadata

    def _take(self, size: int) -> bytes:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise ValueError(f"its header is over the limit of {MAX_HEADER // MB} MB")
        data = self._file.read(size)
        if len(data) < size:
            raise ValueError("it is cut short")
        return data

    def _type(self) -> int:
        return int.from_bytes(self._take(4), self._byte_order)

    def _count(self) -> int:
        count = int.from_bytes(self._take(8), self._byte_order)
        self._items_left -= count
        if self._items_left < 0:
            raise ValueError(f"its header is over the limit of {MAX_ITEMS:,} entries")
        return count

    def _string(self) -> str:
        size = int.from_bytes(self._take(8), self._byte_order)
        return self._take(size).decode(errors="surrogateescape")

    def _numbers(self, value_type: int, count: int) -> list[Any]:
        order = "<" if self._byte_order == "little" else ">"
        layout = f"{order}{count}{_STRUCT_CODES[value_type]}"
        return list(struct.unpack(layout, self._take(struct.calcsize(layout))))

    def _value(self, value_type: int, depth: int) -> Any:
        if value_type == _STRING_TYPE:
            return self._string()
        if value_type in _STRUCT_CODES:
            (number,) = self._numbers(value_type, 1)
            return number
        if value_type != _ARRAY_TYPE:
            raise ValueError(f"it holds a value of unknown type {value_type}")
        if depth >= MAX_NESTING:
            raise ValueError(f"its arrays nest deeper than {MAX_NESTING}")
        item_type = self._type()
        count = self._count()
        if item_type in _STRUCT_CODES:
            return self._numbers(item_type, count)
        return [self._value(item_type, depth + 1) for _ in range(count)]
