"""SentencePiece models, such as the `tokenizer.model` of Gemma or Llama 2."""

import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from ...core.errors import VocabauditError
from ...core.vocabulary import Facts, Token, Vocabulary, table_of
from ...support.files import read_bytes
from . import round_trip

_TIKTOKEN_LINE = re.compile(rb"[A-Za-z0-9+/=]+ \d+\r?\n")


class Encoder:
    """Encodes as the SentencePiece library does, which leaves a control piece in a text as ordinary text."""

    def __init__(self, processor: Any) -> None:
        self._processor = processor

    def entry(self, id: int) -> str | None:
        """The token as the vocabulary spells it, or None if there is no such id."""
        return str(self._processor.id_to_piece(id)) if id < self._processor.get_piece_size() else None

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return list(self._processor.encode(list(texts)))

    def decode(self, ids: list[int]) -> str:
        return str(self._processor.decode(ids))

    def round_trip(self, texts: Sequence[str]) -> list[str]:
        """Each text as it is after encoding and decoding."""
        return [self.decode(ids) for ids in self.encode(texts)]

    def pieces(self, text: str) -> list[tuple[int, str]]:
        return [(id, self._processor.id_to_piece(id)) for id in self._processor.encode(text)]


def read(path: Path) -> Vocabulary | None:
    """Read a model's file. Gives None for tiktoken ranks, which go by the same name but list no special token."""
    import sentencepiece

    data = read_bytes(path)
    if _TIKTOKEN_LINE.match(data):
        return None
    try:
        processor: Any = sentencepiece.SentencePieceProcessor()
        processor.load_from_serialized_proto(data)
        pieces = processor.id_to_piece(list(range(processor.get_piece_size())))
    except (RuntimeError, OSError, ValueError) as error:
        raise VocabauditError(
            f"{path} is not a SentencePiece model that loads. Is it cut short or corrupt? Fetch it again."
        ) from error
    user_defined = _user_defined(data)
    tokens = []
    for id, piece in enumerate(pieces):
        special = processor.is_control(id) or processor.is_unknown(id)
        if special or id in user_defined:
            tokens.append(Token(piece, id, special, declared=False))
    named_ids = {"bos_token": processor.bos_id(), "eos_token": processor.eos_id()}
    named = {name: pieces[id] for name, id in named_ids.items() if id >= 0}  # -1 says that there is none
    encoder = Encoder(processor)
    return Vocabulary(
        path.name,
        str(path),
        "measured",
        tuple(tokens),
        encoder,
        normalizes=True,
        stops=frozenset([named["eos_token"]] if "eos_token" in named else []),
        named=named,
        facts=Facts(table=table_of(path.name, pieces, has_added_tokens=False)),
        losses=round_trip.measure(encoder.round_trip, path.name),
    )


def _user_defined(data: bytes) -> set[int]:
    """The ids of the user-defined pieces. The processor has no test for that type, so the file is parsed again."""
    message = import_module("sentencepiece.sentencepiece_model_pb2").ModelProto.FromString(data)
    return {id for id, piece in enumerate(message.pieces) if piece.type == piece.USER_DEFINED}
