"""The shield's way out: puts sentinels in place of a request's markers, and notes what the model is shown."""

import sys
import threading
from bisect import bisect_left, bisect_right
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from ..codec import DEFAULT_SPELLING, Encoder, Keep, Keeper, Spelling, encoder_for
from ..core.profile import Profile
from ..support.files import MB
from ..wire.document import Document, at, load, with_value, without_escapes
from ..wire.request_texts import (
    STOP_FIELDS,
    RequestEditor,
    Voice,
    is_conversation,
    is_prefill,
    known_places,
    leaves_history_with_server,
)
from ..wire.rewriting import Body, Verbatim, joined, rewritten
from .heavy_work import give_way
from .structure import Exemption, Structure

MAX_REMEMBERED = 16 * MB
PIECE = 32_768  # characters of a long text that are encoded in one step

_BYTES_PER_ENTRY = 800  # of the memo: its tuples, its sets and its place in the table
_SHORT = 200  # characters; a longer text is not tested before it is encoded
_REACH = 300  # how far from a cut a long text is compared. It is longer than any marker with its sentinel
_PLACES_TRIED = 64


@dataclass(frozen=True, slots=True)
class Encoded:
    """A request as the model may see it. `Body.rewritten` writes it."""

    request: Document
    markers: int
    kept: frozenset[str]  # the markers that it has as structure
    spelling: Spelling | None  # in which to read the reply. None if the model is shown no stand-in
    stops: Document  # the fields that add the sentinels of its stop strings


class _WrittenPart(NamedTuple):
    """A message or a field as the client wrote it, with all else that its encoding depends on."""

    field: str
    text: str
    is_message: bool = False
    is_prefill: bool = False


class _EncodedPart(NamedTuple):
    """The same, encoded."""

    data: bytes  # empty if it is unchanged
    markers: int
    kept: frozenset[str]
    shown: frozenset[str]
    is_opaque: bool  # it stands for text that we cannot see


class Shield:
    """Encodes the markers of some models in a request of any dialect.

    >>> from vocabaudit import load_profile
    >>> body = Body(b'{"messages": [{"content":  "</think>"}], "bad_words": ["</think>"]}')
    >>> body.rewritten(Shield([load_profile("qwen3")], spelling="word").encode(body).request)
    b'{"messages": [{"content":  "VSHIELD_CLOSE_THINK_TAG"}], "bad_words": ["</think>"]}'
    """

    def __init__(
        self,
        profiles: Sequence[Profile],
        exemptions: Collection[Exemption] = (),
        spelling: str = DEFAULT_SPELLING,
        kept_fields: Collection[str] = (),
    ) -> None:
        self.encoder = encoder_for(profiles, spelling)
        self.structure = Structure(profiles, exemptions)
        self._places = known_places(kept_fields)
        self._memo = _Memo()

    def encode(self, body: Body) -> Encoded:
        seen = _Seen(is_opaque=leaves_history_with_server(body.value))
        keys = RequestEditor(_PartEncoder(self, seen), self._places)
        request = {}
        for name, value in body.value.items():
            if is_conversation(name, value):
                data = joined(self._conversation(body, name, seen))
            else:
                start, end = body.span(name)
                data = seen.add(self._remembered_part(_WrittenPart(name, body.text[start:end]), value))
            request[keys.key(name)] = Verbatim(data) if data else value
        if not (seen.shown or seen.is_opaque):
            return Encoded(request, seen.markers, frozenset(seen.kept), None, {})
        # What we cannot see may have shown the model any stand-in.
        spelling = self.encoder.spelling if seen.is_opaque else self.encoder.spelling.only(frozenset(seen.shown))
        return Encoded(request, seen.markers, frozenset(seen.kept), spelling, self._stops(request, spelling))

    def holds_marker(self, body: bytes) -> bool:
        """Whether a body of any kind has a marker, as it is or with the escapes of JSON."""
        text = without_escapes(body.decode(errors="replace"))
        return any(
            self.encoder.markers_in(text[start : start + PIECE + _REACH]) for start in range(0, len(text), PIECE)
        )

    def _conversation(self, body: Body, name: str, seen: "_Seen") -> Iterator[str | bytes]:
        """The pieces of the encoded list. There are none if it is unchanged."""
        messages = body.value[name]
        opens, closes = body.span(name)
        copied_to = opens
        # What does not fit would only push out what does.
        encode = self._part if closes - opens > MAX_REMEMBERED // 2 else self._remembered_part
        for number, (start, end) in enumerate(body.item_spans(name)):
            message = messages[number]
            source = _WrittenPart(name, body.text[start:end], True, number == len(messages) - 1 and is_prefill(message))
            if data := seen.add(encode(source, message)):
                yield body.text[copied_to:start]
                yield data
                copied_to = end
        if copied_to != opens:
            yield body.text[copied_to:closes]

    def _remembered_part(self, source: _WrittenPart, value: Any) -> _EncodedPart:
        part = self._memo.get(source)
        if part is None:
            part = self._part(source, value)
            self._memo.add(source, part)
        return part

    def _part(self, source: _WrittenPart, value: Any) -> _EncodedPart:
        seen = _Seen()
        editor = RequestEditor(_PartEncoder(self, seen), self._places)
        if source.is_message:
            edited = editor.message(source.field, value, source.is_prefill)
        else:
            edited = editor.field(source.field, value)
        data = b"" if edited == value else rewritten(source.text, value, edited)
        return _EncodedPart(data, seen.markers, frozenset(seen.kept), frozenset(seen.shown), editor.met_opaque_part)

    def _stops(self, request: Document, spelling: Spelling) -> Document:
        """A model that was shown the sentinel of a stop string may write that, and must stop there too."""
        fields: Document = {}
        for name, *path in STOP_FIELDS:
            holder = request.get(name)
            if isinstance(holder, Verbatim):  # something beside the stop strings was encoded
                holder = load(holder.data.decode(errors="surrogateescape"))
            given = at(holder, *path)
            stops = given if isinstance(given, list) else [given]
            sentinels = {self.encoder.encode(stop): stop for stop in stops if isinstance(stop, str)}
            added = [new for new, stop in sentinels.items() if new not in stops and spelling.decode(new) == stop]
            if added:
                fields[name] = with_value(holder, tuple(path), stops + added)
        return fields


@dataclass(slots=True)
class _Seen:
    markers: int = 0
    kept: set[str] = field(default_factory=set)
    shown: set[str] = field(default_factory=set)
    is_opaque: bool = False

    def add(self, part: _EncodedPart) -> bytes:
        """Gives the part's JSON."""
        self.markers += part.markers
        self.kept |= part.kept
        self.shown |= part.shown
        self.is_opaque |= part.is_opaque
        return part.data


class _Memo:
    """An agent sends its whole history again on every turn. This forgets first what was used longest ago."""

    def __init__(self) -> None:
        self._parts: OrderedDict[_WrittenPart, _EncodedPart] = OrderedDict()
        self._size = 0  # bytes
        self._lock = threading.Lock()

    def get(self, source: _WrittenPart) -> _EncodedPart | None:
        with self._lock:
            if part := self._parts.get(source):
                self._parts.move_to_end(source)
            return part

    def add(self, source: _WrittenPart, part: _EncodedPart) -> None:
        size = _size_of(source, part)
        with self._lock:
            if size <= MAX_REMEMBERED and source not in self._parts:
                self._parts[source] = part
                self._size += size
            while self._size > MAX_REMEMBERED:
                self._size -= _size_of(*self._parts.popitem(last=False))


def _size_of(source: _WrittenPart, part: _EncodedPart) -> int:
    return _BYTES_PER_ENTRY + sum(map(sys.getsizeof, (source.field, source.text, part.data, *part.shown)))


class _PartEncoder:
    def __init__(self, shield: Shield, seen: _Seen) -> None:
        self._encoder = shield.encoder
        self._structure = shield.structure
        self._seen = seen
        self._counted_to = 0

    def leaves_alone(self, text: str) -> bool:
        return len(text) < _SHORT and _is_plain(self._encoder, text)

    def edit(self, parts: Sequence[str], voice: Voice, is_message: bool) -> Sequence[str]:
        give_way()
        spelling = self._encoder.spelling
        if voice.is_undecoded:  # its stand-ins are ours, and must not be escaped
            parts = [spelling.decode(part) for part in parts]
        self._counted_to = 0
        encoded = encode_in_pieces(self._encoder, parts, partial(self._keeper, voice, is_message))
        if encoded != list(parts):
            self._seen.shown |= spelling.shown_in("".join(encoded))
        return encoded

    def _keeper(self, voice: Voice, is_message: bool, text: str) -> Keep:
        keep = self._structure.keeper(voice, text, is_message)

        def keep_or_count(marker: str, start: int) -> bool:
            if keep(marker, start):
                self._seen.kept.add(marker)
                return True
            if start >= self._counted_to:  # markers may overlap, and the encoder may ask twice
                self._seen.markers += 1
                self._counted_to = start + len(marker)
            return False

        return keep_or_count


@lru_cache(maxsize=1024)  # every message repeats its keys and types
def _is_plain(encoder: Encoder, text: str) -> bool:
    give_way()
    return encoder.is_plain(text)


def encode_in_pieces(encoder: Encoder, parts: Sequence[str], keeper: Keeper, size: int = PIECE) -> list[str]:
    """Does what `encoder.encode_parts` does, in steps that are short and keep few edits in memory."""
    text = "".join(parts)
    if len(text) <= size:
        return encoder.encode_parts(parts, keeper)
    keep = keeper(text)
    part_starts = [0, *accumulate(len(part) for part in parts)]
    encoded: list[list[str]] = [[] for _ in parts]
    for start, end in pairwise([0, *_cuts(encoder, text, size), len(text)]):
        give_way()
        # The numbers of the parts that this piece touches.
        touched = range(bisect_right(part_starts, start) - 1, bisect_left(part_starts, end))
        slices = [text[max(start, part_starts[n]) : min(end, part_starts[n + 1])] for n in touched]
        for n, piece in zip(touched, encoder.encode_parts(slices, _shifted(keep, start)), strict=True):
            encoded[n].append(piece)
    return ["".join(pieces) for pieces in encoded]


def _shifted(keep: Keep, piece_start: int) -> Callable[[str], Keep]:
    """A keeper for one piece, which asks about the whole text."""
    return lambda _piece: lambda marker, start: keep(marker, piece_start + start)


def _cuts(encoder: Encoder, text: str, size: int) -> Iterator[int]:
    """Places about `size` apart. Where none is safe, the piece goes on to the next."""
    for wanted in range(size, len(text), size):
        give_way()
        for cut in range(wanted, min(wanted + _PLACES_TRIED, wanted + size, len(text))):
            if _changes_nothing(encoder, text[max(0, cut - _REACH) : cut], text[cut : cut + _REACH]):
                yield cut
                break


def _changes_nothing(encoder: Encoder, before: str, after: str) -> bool:
    """Whether two texts are encoded apart as they are together."""
    if any(span.start < len(before) < span.end for span in encoder.markers_in(before + after)):
        return False
    return encoder.encode(before) + encoder.encode(after) == encoder.encode(before + after)
