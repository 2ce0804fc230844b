"""The same request and the same reply, in each dialect, whole or streamed."""

import json
from dataclasses import dataclass

import pytest
from proxying import sse

from vocabaudit.wire import route_of

PATHS = CHAT, RESPONSES, MESSAGES, OLLAMA = "/v1/chat/completions", "/v1/responses", "/v1/messages", "/api/chat"
STREAM = {"content-type": "text/event-stream"}
DONE = b"data: [DONE]\n\n"

each_dialect = pytest.mark.parametrize("path", PATHS)
streamed_or_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def asking(path, prompt="Hi", stream=False, limit=None, **fields):
    """`prompt` is the user's words, or a list of messages."""
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    request = {"model": "m", "input" if path == RESPONSES else "messages": messages, "stream": stream}
    if limit is not None:
        limits = {RESPONSES: {"max_output_tokens": limit}, OLLAMA: {"options": {"num_predict": limit}}}
        request |= limits.get(path, {"max_tokens": limit})
    return request | fields


def streaming(path, events):
    if path == OLLAMA:
        return 200, [json.dumps(event).encode() + b"\n" for event in events], {"content-type": "application/x-ndjson"}
    return 200, [*sse(events), DONE] if path == CHAT else sse(events, named=True), STREAM


def heard(path, answer):
    """The outcome of what the client got."""
    return route_of("POST", path).dialect.read(answer.text)


@dataclass
class Said:
    """What a model wrote, and what its server says of that. A stream has the texts in pieces of `size`."""

    text: str = "Hi"
    thought: str = ""
    arguments: str | None = None
    name: str = "f"
    used: int = 5
    read: int = 9
    reason: str | None = "finished"  # this stands for the dialect's own word
    size: int = 3

    def reply(self, path, stream=False):
        whole, events = self.forms(path)
        return streaming(path, events) if stream else (200, whole)

    def forms(self, path):
        return {CHAT: self._chat, RESPONSES: self._responses, MESSAGES: self._messages, OLLAMA: self._ollama}[path]()

    def _pieces(self, text):
        return [text[at : at + self.size] for at in range(0, len(text or ""), self.size)]

    def _reason(self, finished):
        return finished if self.reason == "finished" else self.reason

    def _chat(self):
        message = {"role": "assistant", "content": self.text, "reasoning_content": self.thought}
        deltas = [{"role": "assistant"}, *({"reasoning_content": piece} for piece in self._pieces(self.thought))]
        deltas += [{"content": piece} for piece in self._pieces(self.text)]
        if self.arguments is not None:
            call = {"index": 0, "id": "c", "type": "function"}
            message["tool_calls"] = [call | {"function": {"name": self.name, "arguments": self.arguments}}]
            deltas.append({"tool_calls": [call | {"function": {"name": self.name, "arguments": ""}}]})
            deltas += [
                {"tool_calls": [{"index": 0, "function": {"arguments": p}}]} for p in self._pieces(self.arguments)
            ]
        usage = {"prompt_tokens": self.read, "completion_tokens": self.used}
        ending = {"index": 0, "finish_reason": self._reason("stop")}
        choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas] + [ending | {"delta": {}}]
        chunks = [*({"choices": [choice]} for choice in choices), {"choices": [], "usage": usage}]
        whole = {"id": "c", "choices": [ending | {"message": message}], "usage": usage}
        return whole, [{"id": "c", "object": "chat.completion.chunk"} | chunk for chunk in chunks]

    def _responses(self):
        written = []
        if self.thought:
            item = {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": self.thought}]}
            written.append((item, {"content": []}, "reasoning_text", self.thought))
        if self.text:
            part = {"type": "output_text", "text": self.text, "annotations": []}
            item = {"type": "message", "role": "assistant", "content": [part]}
            written.append((item, {"content": [part | {"text": ""}]}, "output_text", self.text))
        if self.arguments is not None:
            item = {"type": "function_call", "call_id": "c", "name": self.name, "arguments": self.arguments}
            written.append((item, {"arguments": ""}, "function_call_arguments", self.arguments))
        head = {"id": "resp_1", "store": True}
        output, events = [], [{"type": "response.created", "response": head | {"status": "in_progress", "output": []}}]
        for index, (item, empty, kind, text) in enumerate(written):
            output.append(item | {"id": f"i{index}", "status": "completed"})
            place = {"output_index": index, "item_id": f"i{index}", "content_index": 0}
            events.append({"type": "response.output_item.added", "output_index": index, "item": output[-1] | empty})
            events += [
                {"type": f"response.{kind}.delta", **place, "delta": p, "logprobs": []} for p in self._pieces(text)
            ]
            events.append({"type": "response.output_item.done", "output_index": index, "item": output[-1]})
        usage = {"input_tokens": self.read, "output_tokens": self.used}
        whole = head | {"status": self._reason("completed"), "output": output, "usage": usage}
        events.append({"type": f"response.{whole['status']}", "response": whole})
        return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]

    def _messages(self):
        written = []
        if self.thought:
            written.append(
                ({"type": "thinking", "thinking": "", "signature": ""}, "thinking", "thinking", self.thought)
            )
        if self.text:
            written.append(({"type": "text", "text": ""}, "text", "text", self.text))
        if self.arguments is not None:
            call = {"type": "tool_use", "id": "c", "name": self.name, "input": {}}
            written.append((call, "input_json", "partial_json", self.arguments))
        usage = {"input_tokens": self.read, "output_tokens": self.used}
        head = {"id": "m", "type": "message", "role": "assistant", "content": [], "stop_reason": None, "usage": usage}
        blocks, events = [], [{"type": "message_start", "message": head}]
        for index, (block, kind, key, text) in enumerate(written):
            blocks.append(block | ({"input": self._object()} if "input" in block else {key: text}))
            events.append({"type": "content_block_start", "index": index, "content_block": block})
            deltas = [{"type": f"{kind}_delta", key: piece} for piece in self._pieces(text)]
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"type": "content_block_stop", "index": index})
        ending = {"stop_reason": self._reason("end_turn")}
        events += [{"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]
        return head | {"content": blocks} | ending, events

    def _ollama(self):
        parts = [{"thinking": piece} for piece in self._pieces(self.thought)]
        parts += [{"content": piece} for piece in self._pieces(self.text)]
        message = {"role": "assistant", "content": self.text, "thinking": self.thought}
        if self.arguments is not None:
            parts.append({"tool_calls": [{"function": {"name": self.name, "arguments": self._object()}}]})
            message |= parts[-1]
        counts = {"prompt_eval_count": self.read, "eval_count": self.used}
        ending = {"done": True, "done_reason": self._reason("stop"), **counts}
        events = [{"message": part, "done": False} for part in parts]
        return {"message": message} | ending, [*events, {"message": {"content": ""}} | ending]

    def _object(self):
        """Where arguments are an object, a server has no way to send broken ones."""
        try:
            return json.loads(self.arguments)
        except ValueError:
            return {}
