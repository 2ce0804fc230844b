"""Sound requests and replies in each dialect, and seeded ones that are written as oddly as the formats allow."""

import json
import random
import re

from comparing import REPAIRS, SENTINELS
from traffic import CHAT, JSON, MESSAGES, OLLAMA, RESPONSES, Answer, Case

SSE = (("Content-Type", "text/event-stream"),)
NDJSON = (("Content-Type", "application/x-ndjson"),)
BOM = b"\xef\xbb\xbf"
LIMIT = 4000  # far above every count here
TOKENS = 37


class Raw(str):
    """JSON as it is written."""


def request_for(path, stream, text="Hello.", earlier=None):
    """With `earlier`, the conversation has a system prompt, a call and its result, which all hold that text."""
    turns = [{"role": "user", "content": text}]
    fields = {
        CHAT: {"max_tokens": LIMIT},
        RESPONSES: {"max_output_tokens": LIMIT, "store": False},
        MESSAGES: {"max_tokens": LIMIT},
        OLLAMA: {"options": {"num_predict": LIMIT}},
    }[path]
    if earlier is not None:
        arguments = {"line": earlier}
        if path == RESPONSES:
            fields["instructions"] = earlier
            turns.append({"type": "function_call", "call_id": "c", "name": "edit", "arguments": json.dumps(arguments)})
            turns.append({"type": "function_call_output", "call_id": "c", "output": earlier})
        elif path == MESSAGES:
            fields["system"] = [{"type": "text", "text": earlier}]
            call = {"type": "tool_use", "id": "c", "name": "edit", "input": arguments}
            turns.append({"role": "assistant", "content": [call]})
            turns.append({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": earlier}]})
        else:
            function = {"name": "edit", "arguments": arguments if path == OLLAMA else json.dumps(arguments)}
            turns.insert(0, {"role": "system", "content": earlier})
            turns.append({"role": "assistant", "content": None, "tool_calls": [{"id": "c", "function": function}]})
            turns.append({"role": "tool", "tool_call_id": "c", "content": earlier})
    return {"model": "m", "input" if path == RESPONSES else "messages": turns, "stream": stream, **fields}


# Each gives the whole reply and its events, from the pieces of the reasoning, the answer and a call's arguments.


def _chat(thought, text, arguments):
    call = {"id": "c", "type": "function", "function": {"name": "edit", "arguments": "".join(arguments)}}
    message = {"role": "assistant", "content": "".join(text), "reasoning_content": "".join(thought)}
    deltas = [{"role": "assistant"}, *({"reasoning_content": p} for p in thought), *({"content": p} for p in text)]
    if arguments:
        message["tool_calls"] = [call]
        deltas.append({"tool_calls": [{"index": 0, **call, "function": {"name": "edit", "arguments": ""}}]})
        deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": piece}}]} for piece in arguments]
    end = {"index": 0, "finish_reason": "tool_calls" if arguments else "stop"}
    head = {"id": "r", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    usage = {"usage": {"prompt_tokens": 9, "completion_tokens": TOKENS, "total_tokens": 9 + TOKENS}}
    events = [head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    events += [head | {"choices": [end | {"delta": {}}]}, head | {"choices": []} | usage]
    return head | {"object": "chat.completion", "choices": [end | {"message": message}]} | usage, events


def _responses(thought, text, arguments):
    reasoning = {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "".join(thought)}]}
    part = {"type": "output_text", "text": "".join(text), "annotations": []}
    call = {"type": "function_call", "call_id": "c", "name": "edit", "arguments": "".join(arguments)}
    kinds = [
        ("reasoning_text", thought, reasoning),
        ("output_text", text, {"type": "message", "role": "assistant", "content": [part]}),
        ("function_call_arguments", arguments, call),
    ]
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m"}
    events = [("created", {"response": head | {"status": "in_progress", "output": []}})]
    output = []
    for kind, pieces, fields in (kind for kind in kinds if kind[1]):
        index, is_call = {"output_index": len(output)}, fields is call
        item = {"id": f"i{len(output)}", "status": "completed", **fields}
        place = {"item_id": item["id"], **index, **({} if is_call else {"content_index": 0})}
        empty = {"status": "in_progress", **({"arguments": ""} if is_call else {"content": []})}
        events.append(("output_item.added", index | {"item": item | empty}))
        if not is_call:
            events.append(("content_part.added", place | {"part": item["content"][0] | {"text": ""}}))
        events += [(f"{kind}.delta", place | {"delta": piece}) for piece in pieces]
        events.append((f"{kind}.done", place | {"arguments" if is_call else "text": "".join(pieces)}))
        events.append(("output_item.done", index | {"item": item}))
        output.append(item)
    usage = {"input_tokens": 9, "output_tokens": TOKENS, "total_tokens": 9 + TOKENS}
    whole = head | {"status": "completed", "output": output, "usage": usage}
    events.append(("completed", {"response": whole}))
    return whole, [{"type": f"response.{kind}", "sequence_number": n, **rest} for n, (kind, rest) in enumerate(events)]


def _messages(thought, text, arguments):
    kinds = [
        ("thinking_delta", "thinking", thought, {"type": "thinking", "thinking": "", "signature": ""}),
        ("text_delta", "text", text, {"type": "text", "text": ""}),
        ("input_json_delta", "partial_json", arguments, {"type": "tool_use", "id": "c", "name": "edit", "input": {}}),
    ]
    head = {"id": "r", "type": "message", "role": "assistant", "model": "m", "content": [], "stop_reason": None}
    events = [{"type": "message_start", "message": head | {"usage": {"input_tokens": 9, "output_tokens": 1}}}]
    content = []
    for kind, key, pieces, block in (kind for kind in kinds if kind[2]):
        index = {"index": len(content)}
        events.append({"type": "content_block_start", **index, "content_block": block})
        events += [{"type": "content_block_delta", **index, "delta": {"type": kind, key: piece}} for piece in pieces]
        events.append({"type": "content_block_stop", **index})
        content.append(block | ({"input": Raw("".join(pieces))} if "input" in block else {key: "".join(pieces)}))
    end = {"stop_reason": "tool_use" if arguments else "end_turn"}
    events += [{"type": "message_delta", "delta": end, "usage": {"output_tokens": TOKENS}}, {"type": "message_stop"}]
    return head | end | {"content": content, "usage": {"input_tokens": 9, "output_tokens": TOKENS}}, events


def _ollama(thought, text, arguments):
    calls = {"tool_calls": [{"function": {"name": "edit", "arguments": Raw("".join(arguments))}}]} if arguments else {}
    parts = [*({"thinking": p} for p in thought), *({"content": p} for p in text), *([calls] if calls else [])]
    blank = {"role": "assistant", "content": ""}
    end = {"model": "m", "done": True, "done_reason": "stop", "prompt_eval_count": 9, "eval_count": TOKENS}
    events = [{"model": "m", "message": blank | part, "done": False} for part in parts] + [end | {"message": blank}]
    return end | {"message": blank | {"content": "".join(text), "thinking": "".join(thought)} | calls}, events


def reply_for(path, thought=(), text=(), arguments=()):
    """The whole reply, and the events of the same reply as a stream."""
    return {CHAT: _chat, RESPONSES: _responses, MESSAGES: _messages, OLLAMA: _ollama}[path](thought, text, arguments)


def written(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)}: {written(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(written, value)) + "]"
    return value if isinstance(value, Raw) else json.dumps(value)


def whole_answer(document):
    return Answer((written(document).encode(),))


def streamed_answer(path, events):
    """One chunk for each event."""
    if path == OLLAMA:
        return Answer(tuple(f"{written(event)}\n".encode() for event in events), NDJSON)
    if path == CHAT:
        return Answer((*(f"data: {written(event)}\n\n".encode() for event in events), b"data: [DONE]\n\n"), SSE)
    return Answer(tuple(f"event: {event['type']}\ndata: {written(event)}\n\n".encode() for event in events), SSE)


NUMBERS = "0 -0 -0.0 1.0 1.50 1e2 1E+2 2e-7 1e400 0.10000000000000000555 123456789012345678901234567890".split()
WORDS = [
    *(
        "a",
        " the",
        "\n",
        "\r\n",
        "\t",
        '"',
        "\\",
        "\\n",
        "/",
        "\x00",
        "\x7f",
        "é",
        "漢",
        "😀",
        "\u2028",
        "\x85",
        "\ufeff",
    ),
    *("\ud83d ", " \ude00", "data: ", "[DONE]", "<", "</", "<|", "think ", "</thank>", "vshield_user", "{", "]"),
]
# The starts of sentinels. A shield may wait for what follows one, but must then pass the events on as they came.
FALSE_STARTS = [SENTINELS["</think>"][:length] for length in (3, 4, 5)]
ERRORS = [
    (b"<html><h1>502 Bad Gateway</h1></html>\r\n", "text/html"),
    (b"", "text/plain"),
    (b"\xff\xfe not text", "application/json"),
    (b'{"error": {"message": "cut off', "application/json"),
    (b' {"error" : {"message":"a \\u003c b","code":429.0}}\n', "application/json"),
    (b'data: {"error": "busy"}\n\n', "text/event-stream"),
]


def _as_javascript(text):
    return json.dumps(text, ensure_ascii=False).encode(errors="backslashreplace").decode()


def _as_go(text):
    return re.sub("[<>&\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", _as_javascript(text))


def _as_php(text):
    return json.dumps(text).replace("/", "\\/")


WRITERS = [json.dumps, _as_javascript, _as_go, _as_php]
MORE_HEADERS = [("X-Request-Id", "a b"), ("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("Retry-After", "3")]


class Oddities:
    """Each seed has its own habits, so that one oddity which a shield cannot read does not hide all the others."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.spaces = self.pick([[""], [" "], ["", " ", "\t", "  "]])
        self.escaping = self.pick([0, 0, 0.2, 1])
        self.numbers = NUMBERS + ["NaN", "-Infinity"] * 3 * self.chance(0.2)
        self.words = self.random.sample(WORDS, 8)

    def chance(self, share):
        return self.random.random() < share

    def pieces(self, most=4):
        pieces = []
        for _ in range(self.random.randint(0, most)):
            pieces.append("".join(self.random.choices(self.words, k=self.random.randint(0, 3))))
            if self.chance(0.15):
                pieces += [self.pick(FALSE_STARTS), " "]
        return pieces

    def value(self):
        number = Raw(self.pick(self.numbers))
        return self.pick([number, number, None, True, "".join(self.pieces(2)), [], {}, [number, {"": [None]}]])

    def cut(self, data, most):
        places = sorted(self.random.choices(range(len(data) + 1), k=self.random.randint(0, most)))
        return [data[start:end] for start, end in zip([0, *places], [*places, len(data)], strict=True)]

    def spelled(self, character):
        plain = json.dumps(character, ensure_ascii="\ud800" <= character <= "\udfff")[1:-1]
        if re.fullmatch(r"\w", character, re.ASCII) or not self.chance(self.escaping):
            return plain
        units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
        escaped = "".join("\\u" + self.pick([unit, unit.upper()]) for unit in units)
        return self.pick([escaped, "\\/"]) if character == "/" else escaped

    def string(self, text):
        """One that holds a marker is written as some real library would. Mixed escapes there have their own test."""
        if "</think>" in text:
            return self.pick(WRITERS)(text)
        return '"' + "".join(map(self.spelled, text)) + '"'

    def json(self, value, spaces=(), repeats=0.0):
        if isinstance(value, Raw) or not isinstance(value, (str, list, dict)):
            return written(value)
        if isinstance(value, str):
            return self.string(value)
        gap = self.pick([*self.spaces, *spaces])
        if isinstance(value, list):
            return f"[{gap}" + f",{gap}".join(self.json(item, spaces, repeats) for item in value) + "]"
        pairs = list(value.items())
        if self.chance(0.3):
            self.random.shuffle(pairs)
        if pairs and self.chance(repeats):
            pairs.append(self.pick(pairs))
        members = [f"{self.string(key)}{gap}:{gap}{self.json(item, spaces, repeats)}" for key, item in pairs]
        return "{" + f",{gap}".join(members) + gap + "}"

    def with_unknown_fields(self, value):
        if isinstance(value, list):
            return [self.with_unknown_fields(item) for item in value]
        if not isinstance(value, dict):
            return value
        more = {f"x_{self.pick('abé')}": self.value()} if self.chance(0.2) else {}
        return {key: self.with_unknown_fields(item) for key, item in value.items()} | more

    def spoil(self, document):
        """Drops one field, or gives it a value of another type."""
        holder = document
        while holder:
            key = self.pick(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if isinstance(holder[key], (dict, list)) and holder[key] and self.chance(0.7):
                holder = holder[key]
                continue
            if self.chance(0.25):
                del holder[key]
            else:
                holder[key] = self.pick([None, self.value()])
            return

    def server_sent(self, path, events):
        end = self.pick(["\n", "\n", "\r\n", "\r"])
        colon, breaks, repeats = self.pick([": ", ": ", ":"]), self.pick([(), (), ["\n"]]), self.pick([0, 0, 0.2])
        extras = self.random.sample([[": ping"], ["id: 7"], ["retry: 10"], [":", ""], [""], [], [], []], 3)
        lines = []
        for event in events:
            lines += self.pick(extras)
            if path != CHAT and isinstance(event.get("type"), str) and event["type"].replace(".", "").isidentifier():
                lines.append(f"event{colon}{event['type']}")
            lines += [f"data{colon}{line}" for line in self.json(event, breaks, repeats).split("\n")] + [""]
        if self.chance(0.7 if path == CHAT else 0.1):
            lines += [f"data{colon}[DONE]", ""]
        return end.join(lines) + self.pick([end, end, end, "", end * 2]) if self.chance(0.9) else end.join(lines[:-1])

    def body(self, path, stream, is_spoilt):
        arguments = self.json({"line": "".join(self.pieces()), "n": self.value()}) if self.chance(0.4) else ""
        whole, events = reply_for(path, self.pieces(2), self.pieces(), self.cut(arguments, 3) if arguments else ())
        whole, events = self.with_unknown_fields(whole), self.with_unknown_fields(events)
        if self.chance(0.3):
            events.insert(self.random.randint(1, len(events)), {"type": "news", "x": self.value()})
        if path == CHAT and self.chance(0.2):
            for choice in [choice for event in [whole, *events] for choice in event.get("choices", [])]:
                choice["finish_reason"] = None
        for _ in range(self.random.randint(1, 3) * is_spoilt):
            self.spoil(self.pick(events) if stream else whole)
        if not stream:
            text = self.json(whole, self.pick([(), ["\n", "\r\n"]]), self.pick([0, 0, 0.2]))
            return self.pick(["", "", " ", "\n\n \n"]) + text + self.pick(["", "\n"]), JSON
        if path != OLLAMA:
            return self.server_sent(path, events), SSE
        end, repeats = self.pick(["\n", "\n", "\r\n", "\n\n"]), self.pick([0, 0, 0.2])
        return end.join(self.json(event, (), repeats) for event in events) + self.pick([end, end, ""]), NDJSON


def random_case(path, seed, shows_marker):
    """No reply holds a stand-in, and only one with a spoilt field can give cause for a repair."""
    odd = Oddities(f"{path} {seed} {shows_marker}")
    stream, is_spoilt = odd.chance(0.65), odd.chance(0.35)
    marker = odd.pick(["</think>", "<|im_end|>", "<tool_call>"]) + "</think>" if shows_marker else ""
    text, earlier = (" ".join([*odd.pieces(2), marker, *odd.pieces(2)]) for _ in range(2))
    request = request_for(path, stream, text, earlier if odd.chance(0.5) else None)
    request = odd.with_unknown_fields(request) | {"temperature": Raw(odd.pick(NUMBERS)), "tools": odd.pick([None, []])}
    if odd.chance(0.3):
        request.pop("store", None)
    if odd.chance(0.1):
        data, kind = odd.pick(ERRORS)
        headers, status = (("Content-Type", kind),), odd.pick([400, 401, 404, 422, 429, 500, 502, 503])
    else:
        body, headers = odd.body(path, stream, is_spoilt)
        data, status = BOM * odd.chance(0.1) + body.encode(), 200
    answer = Answer(tuple(odd.cut(data, odd.pick([0, 3, 30]))), (*headers, *odd.random.sample(MORE_HEADERS, 2)), status)
    sent = odd.pick(["", "", " \n"]) + odd.json(request, odd.pick([(), ["\n", "\r\n"]])) + odd.pick(["", "\n"])
    return Case(f"seed {seed}", path, sent.encode(), answer, may_repair=frozenset(REPAIRS if is_spoilt else ()))
