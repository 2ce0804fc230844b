"""Finds a model's embedding matrices among its tensors. Each has one row for each token."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from ...core.errors import VocabauditError, brief
from . import safetensors
from .files import Folder, NotMeasurableError
from .safetensors import FLOAT_TYPES, Tensor

MAX_ROWS = 2**21
MAX_WIDTH = 2**16
MAX_SHARDS = 1000

_INPUT = re.compile(
    r"(.*\.)?(embed_tokens|wte|embed_in|(tok_|word_)?embeddings?|embed|shared|embd)\.weight",
)
_OUTPUT = re.compile(r"(.*\.)?(lm_head|embed_out|output_layer)\.\w+|(output|head)\.\w+")
# Other parts of a model have embeddings too, but not of the text's tokens.
_NOT_TEXT = re.compile(r"vision|visual|image|audio|speech|talker|codec|(^|\.)mtp\.|(^|\.)layers\.\d")
_WHOLE = "model.safetensors"
_INDEX = "model.safetensors.index.json"


@dataclass(frozen=True, slots=True)
class Embeddings:
    """The model reads a token by its row of `input`, and writes it by its row of `output`. Tied, they are one."""

    input: Tensor
    output: Tensor

    @property
    def are_tied(self) -> bool:
        return self.input is self.output


class _Index(msgspec.Struct):
    weight_map: dict[str, str]  # the name of the file that holds each tensor


def find(folder: Folder) -> Embeddings:
    """Reads only the index and the headers that it needs."""
    tensors: dict[str, Tensor] = {}
    for name in _choose_files(folder):
        tensors |= safetensors.read_header(folder.open(name))
    input_names = _matching(_INPUT, tensors)
    if not input_names:
        raise NotMeasurableError("No tensor in the weights has a name that we know for token embeddings.")
    input_matrix = _readable(tensors[input_names[0]])
    output_names = [name for name in _matching(_OUTPUT, tensors) if not name.endswith(".bias")]
    if not output_names:
        return Embeddings(input_matrix, input_matrix)
    weights = [name for name in output_names if name.endswith(".weight")]
    output_matrix = _readable(tensors[(weights or output_names)[0]])
    return Embeddings(input_matrix, output_matrix)


def _matching(pattern: re.Pattern[str], names: Iterable[str]) -> list[str]:
    """The names that fit, shortest first, since the main matrix is the least deeply nested.

    >>> _matching(_INPUT, ["audio.embed_tokens.weight", "language_model.model.embed_tokens.weight", "wpe.weight"])
    ['language_model.model.embed_tokens.weight']
    """
    return sorted((name for name in names if pattern.fullmatch(name) and not _NOT_TEXT.search(name)), key=len)


def _choose_files(folder: Folder) -> list[str]:
    """The files that may hold the embeddings."""
    if folder.has(_WHOLE):
        return [_WHOLE]
    if folder.has(_INDEX):
        wanted = _shards_in_index(folder, _INDEX)
        if all(map(folder.has, wanted)):
            return wanted
    return _choose_from_list(folder)


def _choose_from_list(folder: Folder) -> list[str]:
    """For weights under other names, and to say what is missing."""
    names = folder.names()
    indexes = [name for name in names if name.endswith(".safetensors.index.json")]
    shards = [name for name in names if name.endswith(".safetensors") and not name.startswith(("adapter_", "."))]
    if not shards:
        if any(name.endswith(".gguf") for name in names):
            raise NotMeasurableError("The weights are in GGUF, which is not read. Audit the original model.")
        raise NotMeasurableError("The model's folder has no weights in safetensors.")
    if indexes:
        index = _INDEX if _INDEX in indexes else indexes[0]
        wanted = _shards_in_index(folder, index)
        for shard in wanted:
            if shard not in shards:  # which also keeps an index from naming a file outside its folder
                raise VocabauditError(
                    f"{folder.open(index).name} names {shard!r}, which is not in its folder. Fetch the model again."
                )
        return wanted
    if len(shards) > MAX_SHARDS:
        raise NotMeasurableError(f"The weights are in more than {MAX_SHARDS} files, and have no index.")
    return shards


def _shards_in_index(folder: Folder, name: str) -> list[str]:
    file = folder.open(name)
    if not 0 < file.size <= safetensors.MAX_HEADER:
        raise VocabauditError(f"{file.name} is damaged: it is empty or too large for an index. Fetch it again.")
    try:
        homes = msgspec.json.decode(file.read(0, file.size), type=_Index).weight_map
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise VocabauditError(f"{file.name} is damaged ({brief(error)}). Fetch it again.") from error
    return sorted({homes[tensor] for tensor in _matching(_INPUT, homes) + _matching(_OUTPUT, homes)})


def _readable(tensor: Tensor) -> Tensor:
    if tensor.dtype not in FLOAT_TYPES or not tensor.name.endswith(".weight"):
        raise NotMeasurableError("The embeddings are quantized: only BF16, F16 and F32 are read. Audit the original.")
    match tensor.shape:
        case (rows, width) if 0 < rows <= MAX_ROWS and 0 < width <= MAX_WIDTH:
            return tensor
    raise NotMeasurableError(
        f"The embeddings are not a matrix of 1 to {MAX_ROWS:,} rows by 1 to {MAX_WIDTH:,} columns."
    )
