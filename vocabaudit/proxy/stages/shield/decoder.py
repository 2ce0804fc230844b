"""Turns the sentinels of one reply back into markers, and keeps account of what it met."""

from ....codec.spelling import Spelling
from ....codec.stream import JsonDecoder, TextDecoder
from ....wire.written import without_json_escapes


class _RecordedText:
    """Decodes one text, and keeps its pieces, since a sentinel may be split over them."""

    def __init__(self, spelling: Spelling, is_json: bool, is_copy: bool) -> None:
        self.is_copy = is_copy
        self._is_json = is_json
        self._decoder = JsonDecoder(spelling) if is_json else TextDecoder(spelling)
        self._pieces: list[str] = []

    @property
    def held(self) -> str:
        return self._decoder.held

    def feed(self, piece: str, last: bool = False) -> str:
        self._pieces.append(piece)
        return self._decoder.feed(piece, last)

    def written(self) -> str:
        """What the model wrote. JSON's escapes are read, as the decoder reads them."""
        text = "".join(self._pieces)
        if self._is_json:
            return without_json_escapes(text)
        return text


class ReplyDecoder:
    """Decodes one reply. When that has ended, `decoded` and `leftovers` say what was in it."""

    def __init__(self, spelling: Spelling) -> None:
        self._spelling = spelling
        self._texts: list[_RecordedText] = []

    @property
    def decoded(self) -> int:
        """How many sentinels became markers. A text that the reply repeats counts once."""
        count = 0
        for text in self._texts:
            if text.is_copy:
                continue
            for stand_in in self._spelling.stand_ins(text.written()):
                is_escape = self._spelling.may_hold_stand_in(stand_in.replacement)
                if not is_escape:
                    count += 1
        return count

    @property
    def leftovers(self) -> list[str]:
        """The distinct texts that look like a sentinel and reached the client."""
        found = []
        for text in self._texts:
            found += self._spelling.leftovers(text.written())
        return list(dict.fromkeys(found))

    def edit(self, text: str, is_json: bool, is_copy: bool = False) -> str:
        # JSON may write a sentinel's letters as escapes, which the quick test does not read.
        if not is_json and not self._spelling.may_hold_stand_in(text):
            return text
        return self.start(is_json, is_copy).feed(text, last=True)

    def start(self, is_json: bool, is_copy: bool = False) -> _RecordedText:
        self._texts.append(_RecordedText(self._spelling, is_json, is_copy))
        return self._texts[-1]
