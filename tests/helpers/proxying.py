"""The real proxy in a process of its own, and a scripted upstream that speaks each dialect."""

import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path


@dataclass
class Running:
    url: str
    pid: int
    path: Path

    @property
    def log(self):
        return self.path.read_text()


@contextmanager
def shielding(upstream, *options):
    command = [sys.executable, "-P", "-m", "vocabaudit", "shield", "serve", "--upstream", upstream, "--port", "0"]
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen([*command, *options], stderr=log) as child:
        try:
            while not (found := re.search(r" at (http\S+) \(for", Path(log.name).read_text())):
                assert child.poll() is None, Path(log.name).read_text()
                time.sleep(0.02)
            yield Running(found[1], child.pid, Path(log.name))
        finally:
            child.kill()


def sse(events, named=False):
    """Each event as a chunk of a server-sent stream. `named` adds the line that gives its type."""
    chunks = []
    for event in events:
        chunk = f"data: {json.dumps(event, ensure_ascii=False)}\n\n"
        if named:
            chunk = f"event: {event.get('type')}\n{chunk}"
        chunks.append(chunk.encode())
    return chunks


# Each takes the pieces of the reasoning, of the answer and of two parallel calls' arguments.


def _alternating(calls):
    """Each piece with the number of its call, taken from the calls in turn."""
    numbered = []
    for pieces in zip_longest(*calls):
        numbered += [(number, piece) for number, piece in enumerate(pieces) if piece is not None]
    return numbered


def chat_stream(thought, text, calls):
    deltas = [{"reasoning_content": piece} for piece in thought] + [{"content": piece} for piece in text]
    deltas += [{"tool_calls": [{"index": n, "function": {"arguments": piece}}]} for n, piece in _alternating(calls)]
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": "stop"})
    return [*sse({"id": "c", "choices": [choice]} for choice in choices), b"data: [DONE]\n\n"]


def responses_stream(thought, text, calls):
    deltas = [("reasoning_text", 0, piece) for piece in thought] + [("output_text", 1, piece) for piece in text]
    deltas += [("function_call_arguments", 2 + n, piece) for n, piece in _alternating(calls)]
    events = [{"type": f"response.{k}.delta", "item_id": f"i{n}", "output_index": n, "delta": d} for k, n, d in deltas]
    events += [{"type": "response.output_item.done", "output_index": n, "item": {"id": f"i{n}"}} for n in range(4)]
    events.append({"type": "response.completed", "response": {"status": "completed"}})
    return sse(({"sequence_number": number, **event} for number, event in enumerate(events)), named=True)


def messages_stream(thought, text, calls):
    kinds = [("thinking_delta", "thinking"), ("text_delta", "text"), *[("input_json_delta", "partial_json")] * 2]
    events = []
    for index, ((kind, field), pieces) in enumerate(zip(kinds, [thought, text, *calls], strict=False)):
        events += [{"type": "content_block_delta", "index": index, "delta": {"type": kind, field: p}} for p in pieces]
        events.append({"type": "content_block_stop", "index": index})
    return sse([*events, {"type": "message_stop"}], named=True)


def ollama_stream(thought, text, calls):
    messages = [{"thinking": piece} for piece in thought] + [{"content": piece} for piece in text]
    messages += [{"tool_calls": [{"function": {"arguments": json.loads("".join(call))}}]} for call in calls]
    events = [*({"message": message, "done": False} for message in messages), {"done": True}]
    return [json.dumps(event).encode() + b"\n" for event in events]


STREAMS = {
    "/v1/chat/completions": chat_stream,
    "/api/codex/v1/responses": responses_stream,
    "/v1/messages": messages_stream,
    "/api/chat": ollama_stream,
}


# The texts of a reply, numbered as the streams above number them.
REASONING, ANSWER, FIRST_CALL, SECOND_CALL = CHANNELS = range(4)


def _pieces_in(event, has_first_call):
    """The channel and the text of each piece in an event. None if it is no event that carries text."""
    match event:
        case {"choices": [{"delta": delta, "finish_reason": _}]}:
            pieces = [(REASONING, delta.get("reasoning_content", "")), (ANSWER, delta.get("content", ""))]
            for call in delta.get("tool_calls", []):
                pieces.append((FIRST_CALL + call["index"], call["function"]["arguments"]))
            return pieces
        case {"delta": str(piece), "output_index": channel}:
            return [(channel, piece)]
        case {"delta": dict(delta), "index": channel}:
            [piece] = [value for key, value in delta.items() if key != "type"]
            return [(channel, piece)]
        case {"message": dict(message)}:
            pieces = [(REASONING, message.get("thinking", "")), (ANSWER, message.get("content", ""))]
            channel = SECOND_CALL if has_first_call else FIRST_CALL  # Ollama sends calls whole, with no number
            for call in message.get("tool_calls", []):
                pieces.append((channel, json.dumps(call["function"]["arguments"])))
            return pieces
    return None


def read_stream(data):
    """The reasoning, the answer and the calls' arguments, as a client puts them together."""
    lines = [line.removeprefix(b"data: ") for line in data.split(b"\n")]
    events = [json.loads(line) for line in lines if line.startswith(b"{")]
    numbers = [event["sequence_number"] for event in events if "sequence_number" in event]
    assert numbers == list(range(len(numbers)))

    texts = dict.fromkeys(CHANNELS, "")
    ended = set()
    for event in events:
        pieces = _pieces_in(event, has_first_call=texts[FIRST_CALL] != "")
        if pieces is None:
            ended.add(event.get("output_index", event.get("index")))
            continue
        for channel, piece in pieces:
            assert channel not in ended
            texts[channel] += piece
        if any(choice["finish_reason"] for choice in event.get("choices", [])):
            ended.update(CHANNELS)
    arguments = [json.loads(texts[channel]) for channel in (FIRST_CALL, SECOND_CALL) if texts[channel]]
    return [texts[REASONING], texts[ANSWER], *arguments]
