"""The public way to turn markers into sentinels, and back."""

from collections.abc import Iterable, Iterator

from ..models import Model, load_models
from .encoder import DEFAULT_SPELLING, Encoder, encoder_for
from .stream import TextDecoder
from .word import WordSpelling


class Codec:
    """Hides the markers of some models behind sentinels: stand-ins that a model can read and write safely.

    It takes one model or several. It decodes their sentinels and those of every built-in model, so a codec that only
    decodes needs no model.

    >>> codec = Codec("qwen3")
    >>> hidden = codec.encode('reply.split("</think>")')
    >>> hidden
    'reply.split("</V_thk>")'
    >>> codec.decode(hidden)
    'reply.split("</think>")'

    With no spelling it writes `same-length`, and reads `word` too. With a spelling it reads and writes only that.

    >>> Codec("qwen3", spelling="word").encode("</think>")
    'VSHIELD_CLOSE_THINK_TAG'
    >>> codec.decode("VSHIELD_CLOSE_THINK_TAG")
    '</think>'
    """

    def __init__(self, models: Model | Iterable[Model] = (), spelling: str | None = None) -> None:
        encoder = encoder_for(load_models(models), DEFAULT_SPELLING if spelling is None else spelling)
        # They encode in this order, and decode in the reverse. One with no markers only escapes its own sentinels.
        self._encoders = [Encoder((), WordSpelling(encoder.markers)), encoder] if spelling is None else [encoder]

    def encode(self, text: str) -> str:
        """Returns text that holds no marker, and that `decode` turns back into this one.

        What `decode` would take for a sentinel is escaped, so that it too comes back as it was.

        >>> Codec("qwen3").encode("</think> </V_thk> VSHIELD_IM_END_TAG")
        '</V_thk> </VJ_sic_thk> VSHIELD_VERBATIM_IM_END_TAG'

        Raises VocabauditError if a marker is a part of every sentinel, as `_` would be, or if the spelling is `infix`.
        """
        for encoder in self._encoders:
            text = encoder.encode(text)
        return text

    def decode(self, text: str) -> str:
        """Returns the text with a marker for each sentinel.

        >>> Codec().decode("</?V_thk>, vshield_imend_tag, VSHIELD_NO_SUCH_TAG")
        '</?think>, <|im_end|>, VSHIELD_NO_SUCH_TAG'
        """
        return "".join(self.decode_stream([text]))

    def decode_stream(self, pieces: Iterable[str]) -> Iterator[str]:
        """Decodes a text that comes in pieces, cut anywhere, and yields each part as soon as it is certain.

        >>> list(Codec().decode_stream(["a </V_t", "hk> b"]))
        ['a </', 'think> b']
        """
        for encoder in reversed(self._encoders):
            pieces = _fed_to(TextDecoder(encoder.spelling), pieces)
        return filter(None, pieces)


def _fed_to(decoder: TextDecoder, pieces: Iterable[str]) -> Iterator[str]:
    for piece in pieces:
        yield decoder.feed(piece)
    yield decoder.feed("", last=True)
