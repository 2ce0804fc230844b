"""A reversible encoding: the model never sees a marker as content, and never has to write one.

`encoder` finds the markers, and a `spelling` says what stands in for them: `same_length`, `word`, or `infix`, which is
only read. `stream` decodes text that comes in pieces, and `codec` is the public face of all this.
"""

from .encoder import DEFAULT_SPELLING, SPELLINGS, WRITTEN_SPELLINGS, Encoder, Keep, Keeper, encoder_for
from .spelling import Spelling
from .stream import JsonDecoder, TextDecoder

__all__ = [
    "DEFAULT_SPELLING",
    "SPELLINGS",
    "WRITTEN_SPELLINGS",
    "Encoder",
    "JsonDecoder",
    "Keep",
    "Keeper",
    "Spelling",
    "TextDecoder",
    "encoder_for",
]
