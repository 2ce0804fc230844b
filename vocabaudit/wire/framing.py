"""Cuts a reply into events, and loses no byte of it. A library's reader would drop comments and blank lines."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

from ..core.errors import VocabauditError
from ..support.files import MB

MAX_EVENT = 64 * MB
DONE = b"[DONE]"  # the data with which OpenAI's streams end

_LINE_END = rb"(?>\r\n|\r|\n)"
_LEAD = re.compile(rb"(?:\s|\xef\xbb\xbf)*")
_DATA_LINE = re.compile(rb"(?:\A|(?<=[\r\n]))data:([^\r\n]*)")
_NAME_LINE = re.compile(rb"((?:\A|[\r\n])event: ?)[^\r\n]*")


class Framing(Enum):
    SERVER_SENT_EVENTS = auto()  # an event is some lines, and ends at a blank one
    JSON_LINES = auto()  # each line is an event
    WHOLE = auto()  # the reply is one JSON text


_ENDS = {Framing.SERVER_SENT_EVENTS: re.compile(_LINE_END * 2), Framing.JSON_LINES: re.compile(b"\n")}
_LINE = re.compile(_LINE_END)


@dataclass(frozen=True, slots=True)
class Frame:
    """One event as it was sent. A comment or white space, which keeps a connection alive, has no `data`."""

    data: bytes
    raw: bytes = field(repr=False)

    @classmethod
    def of(cls, data: bytes, framing: Framing, name: str = "") -> "Frame":
        if framing is not Framing.SERVER_SENT_EVENTS:
            return cls(data, data + b"\n")
        name_line = f"event: {name}\n" if name else ""
        return cls(data, name_line.encode() + b"data: " + data + b"\n\n")

    def with_data(self, data: bytes, new_name: str = "") -> bytes:
        """The event's bytes, with other data."""
        if self.data in self.raw:
            raw = self.raw.replace(self.data, data, 1)
        else:  # it has several lines, whose ends are white space in its JSON
            lines = iter(data.split(b"\n", self.data.count(b"\n")))
            raw = _DATA_LINE.sub(lambda line: b"data:" + next(lines, b""), self.raw)
        if new_name:
            return _NAME_LINE.sub(lambda line: line[1] + new_name.encode(), raw, 1)
        return raw


class Framer:
    r"""Takes a reply in chunks, which may end anywhere. Its first character tells whether it is a stream of events.

    >>> framer = Framer(Framing.SERVER_SENT_EVENTS)
    >>> list(framer.feed(b"event: ping\nda")), list(framer.feed(b"ta: {}\n\n"))
    ([], [Frame(data=b'{}')])
    """

    def __init__(self, framing: Framing) -> None:
        self.framing = framing
        self._buffer = bytearray()
        self._searched = 0  # so much of the buffer holds no end of an event
        self._has_begun = False

    @property
    def is_stream(self) -> bool:
        return self.framing is not Framing.WHOLE

    def feed(self, chunk: bytes) -> Iterator[Frame]:
        """Each event that the chunk completes."""
        self._buffer += chunk
        if not self._has_begun:
            yield from self._begin()
        while self._has_begun and (end := self._end_of_frame()):
            yield self._take(end)
        if len(self._buffer) > MAX_EVENT:
            raise VocabauditError(f"it is over the limit of {MAX_EVENT // MB} MB")

    def end(self) -> Iterator[Frame]:
        """A whole reply, or a last event that lacks its line end."""
        if self._buffer:
            yield self._take(len(self._buffer))

    def _begin(self) -> Iterator[Frame]:
        if (lead := _LEAD.match(bytes(self._buffer))) and lead.end():
            del self._buffer[: lead.end()]
            yield Frame(b"", lead.group())
        self._has_begun = not BOM_UTF8.startswith(self._buffer)
        if self.framing is Framing.SERVER_SENT_EVENTS and self._buffer.startswith((b"{", b"[")):
            self.framing = Framing.WHOLE

    def _end_of_frame(self) -> int:
        if self.framing is Framing.WHOLE:
            return 0
        # A comment or a blank line between events must not wait for the next event.
        ends = _LINE if self._buffer.startswith((b":", b"\r", b"\n")) else _ENDS[self.framing]
        found = ends.search(self._buffer, self._searched)
        self._searched = max(0, len(self._buffer) - len(b"\r\n\r"))
        return found.end() if found else 0

    def _take(self, end: int) -> Frame:
        raw = bytes(self._buffer[:end])
        del self._buffer[:end]
        self._searched = 0
        if self.framing is not Framing.SERVER_SENT_EVENTS:
            return Frame(raw.strip(), raw)
        lines = [line.removeprefix(b"data:") for line in raw.splitlines() if line.startswith(b"data:")]
        return Frame(b"\n".join(lines).strip() if len(lines) == 1 else b"\n".join(lines), raw)


def split_reply(text: str, framing: Framing) -> list[str]:
    r"""The JSON texts of a reply that has arrived in full: itself, or those of its events.

    >>> split_reply("data: {}\n\ndata: [DONE]\n\n", Framing.SERVER_SENT_EVENTS)
    ['{}']
    """
    framer = Framer(framing)
    frames = [*framer.feed(text.encode()), *framer.end()]
    return [frame.data.decode() for frame in frames if frame.data and frame.data != DONE]
