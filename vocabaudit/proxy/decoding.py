"""The shield's way back: turns the sentinels of a reply into markers.

A stream may cut a sentinel anywhere. An event whose text ends in what could start one therefore waits, until the same
text goes on or ends. No event is added or split, so a reply without a sentinel keeps every byte.
"""

from collections import deque
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..codec import JsonDecoder, Spelling, TextDecoder
from ..wire.dialect import asks_for_json
from ..wire.document import without_escapes
from ..wire.reply import Event, Step
from ..wire.reply_texts import ReplyText, TextKind, texts_in
from .exchange import Exchange, Stage

# A held end of this length is no accident, as the last letter of "ENV" is.
_TELLING_LENGTH = 3
_LEFTOVERS_SHOWN = 3
_LEFTOVER_LENGTH = 60


@dataclass(slots=True)
class _WaitingEvent:
    event: Event
    open_pieces: int = 0


class _OpenPiece(NamedTuple):
    waiting: _WaitingEvent
    text: ReplyText


class _StreamedText:
    """One text that comes in pieces, such as the reasoning, or the arguments of the second call."""

    def __init__(self, decoder: TextDecoder, holder: Hashable, first: ReplyText) -> None:
        self.holder = holder
        self.latest = first
        self._decoder = decoder
        self._open: deque[_OpenPiece] = deque()
        self._open_length = 0
        self._decoded = ""  # of the open pieces, so far

    @property
    def is_open(self) -> bool:
        return bool(self._open)

    def gives_way_to(self, other: ReplyText) -> bool:
        """Whether it has ended, now that another text speaks. Calls may take turns, but prose does not."""
        is_call = self.latest.kind in (TextKind.ARGUMENTS, TextKind.INPUT)
        return not is_call and other.choice == self.latest.choice and len(self._decoder.held) < _TELLING_LENGTH

    def add(self, piece: _OpenPiece) -> None:
        text = piece.text
        is_label = text.kind is TextKind.OTHER and text is not self.latest and text.value == self.latest.value
        self.latest = text
        piece.waiting.open_pieces += 1
        self._open.append(piece)
        self._open_length += len(text.value)
        self._hand_out(self._decoder.feed(text.value, last=is_label and len(text.value) > 1))

    def end(self) -> None:
        self._hand_out(self._decoder.feed("", last=True))

    def _hand_out(self, decoded: str) -> None:
        """Each piece that is settled gets as many characters as it had, and the last gets the rest."""
        self._decoded += decoded
        while self._open and self._open_length - len(self._open[0].text.value) >= len(self._decoder.held):
            waiting, text = self._open.popleft()
            self._open_length -= len(text.value)
            length = len(text.value) if self._open else len(self._decoded)
            if self._decoded[:length] != text.value:
                waiting.event.set(text.path, self._decoded[:length])
            self._decoded = self._decoded[length:]
            waiting.open_pieces -= 1


class Decoding(Stage):
    def __init__(self, exchange: Exchange, spelling: Spelling) -> None:
        self._exchange = exchange
        self._spelling = spelling
        self._answer_is_json = asks_for_json(exchange.request)
        self._runs: dict[Hashable, _StreamedText] = {}  # those that are open
        self._waiting: deque[_WaitingEvent] = deque()

    def event(self, event: Event) -> list[Event]:
        waiting = _WaitingEvent(event)
        self._waiting.append(waiting)
        reply, document = self._exchange.reply, event.document
        spoken: dict[Hashable, ReplyText] = {}
        for text in texts_in(document):
            holder = None if event.is_whole else reply.holder(document, text.choice)
            if holder is None or not isinstance(text.value, str) or text.path[-1] == "name":
                self._decode_whole(event, text)
                if text.kind is TextKind.ARGUMENTS:  # a call that comes whole ends the prose before it too
                    spoken[text.name] = text
                continue
            # The first key only says whether the event opens the text or adds to it.
            name = (holder, text.kind, text.name[1:] or text.name)
            spoken[name] = text
            run = self._runs.pop(name, None) or _StreamedText(self._decoder_for(text), holder, text)
            run.add(_OpenPiece(waiting, text))
            if run.is_open:
                self._runs[name] = run
        if event.step is Step.LAST:
            return self.rest()
        if self._runs:
            self._end_runs(reply.closed_holders(document), spoken)
        return self._settled_events()

    def rest(self) -> list[Event]:
        while self._runs:
            self._runs.popitem()[1].end()
        return self._settled_events()

    def _end_runs(self, closed: Collection[Hashable], spoken: dict[Hashable, ReplyText]) -> None:
        speakers = [text for text in spoken.values() if text.kind is not TextKind.OTHER]
        for name, run in list(self._runs.items()):
            if run.holder in closed or (name not in spoken and any(map(run.gives_way_to, speakers))):
                self._runs.pop(name).end()

    def _settled_events(self) -> list[Event]:
        events = []
        while self._waiting and not self._waiting[0].open_pieces:
            events.append(self._waiting.popleft().event)
        return events

    def _decoder_for(self, text: ReplyText) -> TextDecoder:
        is_json = text.kind is TextKind.ARGUMENTS or (text.kind is TextKind.ANSWER and self._answer_is_json)
        return JsonDecoder(self._spelling) if is_json else TextDecoder(self._spelling)

    def _decode_whole(self, event: Event, text: ReplyText) -> None:
        if isinstance(text.value, str):
            decoded = self._decoder_for(text).feed(text.value, last=True)
        else:
            decoded = self._decoded_data(text.value)
        if decoded != text.value:
            event.set(text.path, decoded)

    def _decoded_data(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._spelling.decode(key): self._decoded_data(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._decoded_data(item) for item in value]
        return self._spelling.decode(value) if isinstance(value, str) else value

    def finish(self, has_ended: bool) -> None:
        counts = self._exchange.activity.counts
        written = list(self._written())
        leftovers = list(dict.fromkeys(found for text in written for found in self._spelling.leftovers(text)))
        counts.decoded, counts.leftovers = sum(map(self._spelling.count, written)), len(leftovers)
        if leftovers:
            activity = self._exchange.activity
            shown = ", ".join(text[:_LEFTOVER_LENGTH] for text in leftovers[:_LEFTOVERS_SHOWN])
            self._exchange.status.log.warn(
                f"A reply of {activity.model!r} holds sentinel-like text that could not be decoded: {shown}. "
                "If the agent wrote it to a file, `vocabaudit verify` finds it.",
                activity.plain_profiles,
            )

    def _written(self) -> Iterator[str]:
        reply = self._exchange.reply
        for choice in reply.choices.values():
            yield from map("".join, (choice.text, choice.free_input, [] if reply.signs_reasoning else choice.reasoning))
            yield from (without_escapes(call.arguments) for call in choice.calls)
