"""The safetensors format: eight bytes that give a header's length, the header as JSON, and then the tensors' bytes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from ...core.errors import VocabauditError, brief
from ...support.files import MB, refuse_lfs_pointer
from .files import File

MAX_HEADER = 100 * MB
BLOCK_SIZE = 16 * MB  # of the file, so twice as much in memory for a 16-bit type
# The types that we read, and numpy's name for each. It has no BF16, so those are read as whole numbers.
FLOAT_TYPES = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}

_LENGTH_SIZE = 8
_LFS_POINTER_HEAD = 32

Floats = NDArray[np.float32]
_Count = Annotated[int, msgspec.Meta(ge=0)]


class _Entry(msgspec.Struct):
    """A tensor, as the header describes it. Its offsets count from the header's end."""

    dtype: str
    shape: Annotated[tuple[_Count, ...], msgspec.Meta(max_length=32)]
    data_offsets: tuple[_Count, _Count]


@dataclass(frozen=True, slots=True)
class Tensor:
    """Where a tensor is. The methods are for a matrix of one of the `FLOAT_TYPES`."""

    file: File
    name: str
    dtype: str
    shape: tuple[int, ...]
    start: int  # from the start of the file

    @property
    def row_size(self) -> int:
        return self.shape[1] * np.dtype(FLOAT_TYPES[self.dtype]).itemsize

    def rows(self, first: int, count: int) -> Floats:
        data = self.file.read(self.start + first * self.row_size, count * self.row_size)
        stored = np.frombuffer(data, FLOAT_TYPES[self.dtype]).reshape(count, -1)
        rows: Floats
        if self.dtype == "BF16":  # which is the upper half of an F32
            rows = np.left_shift(stored, 16, dtype=np.uint32).view(np.float32)
        else:
            rows = stored.astype(np.float32, copy=False)
        with np.errstate(over="ignore", invalid="ignore"):
            is_sound = np.isfinite(np.einsum("ij,ij->i", rows, rows)).all()
        if not is_sound:
            raise _damaged(self.file, "its embeddings hold values that are huge or are not numbers")
        return rows

    def blocks(self) -> Iterator[Floats]:
        """All the rows, in order, a few thousand at a time."""
        step = max(1, BLOCK_SIZE // self.row_size)
        for first in range(0, self.shape[0], step):
            yield self.rows(first, min(step, self.shape[0] - first))


def read_header(file: File) -> dict[str, Tensor]:
    """The file's tensors, by name. Raises VocabauditError if any of them, needed or not, does not fit the file."""
    head = file.read(0, max(_LENGTH_SIZE, min(file.size, _LFS_POINTER_HEAD)))
    refuse_lfs_pointer(head, Path(file.name))
    length = int.from_bytes(head[:_LENGTH_SIZE], "little")
    if not 0 < length <= MAX_HEADER:
        raise _damaged(file, "it does not start with a safetensors header")
    try:
        described = msgspec.json.decode(file.read(_LENGTH_SIZE, length), type=dict[str, msgspec.Raw])
        described.pop("__metadata__", None)
        entries = {name: msgspec.json.decode(raw, type=_Entry) for name, raw in described.items()}
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise _damaged(file, f"its header cannot be read ({brief(error)})") from error

    data_start = _LENGTH_SIZE + length
    needed = data_start + max((entry.data_offsets[1] for entry in entries.values()), default=0)
    if needed > file.size:
        raise VocabauditError(f"{file.name} is cut short: it has {file.size:,} of {needed:,} bytes. Fetch it again.")
    tensors = {}
    for name, entry in entries.items():
        start, end = entry.data_offsets
        numpy_type = FLOAT_TYPES.get(entry.dtype)
        if numpy_type and end - start != math.prod(entry.shape) * np.dtype(numpy_type).itemsize:
            raise _damaged(file, "a tensor's size does not fit its shape")
        tensors[name] = Tensor(file, name, entry.dtype, entry.shape, data_start + start)
    return tensors


def _damaged(file: File, why: str) -> VocabauditError:
    return VocabauditError(f"{file.name} is damaged: {why}. Fetch it again.")
