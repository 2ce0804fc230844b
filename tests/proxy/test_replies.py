import json

import anthropic
import httpx2
import openai
import pytest
from proxying import STREAMS, read_stream, sse

from vocabaudit.models.load import load_models
from vocabaudit.proxy.pipeline import EventStream, Pipeline
from vocabaudit.proxy.stages.interface import Exchange
from vocabaudit.proxy.shield import Shield
from vocabaudit.wire import dialect_of

CHAT, RESPONSES, MESSAGES, OLLAMA = STREAMS
MEANT = "a</think>b env"


@pytest.fixture(scope="module", params=["word", "infix"])
def shield(request):
    return Shield(load_models(["qwen3"]), spelling=request.param)


def through(path, handler, chunks):
    stream = EventStream(Pipeline(Exchange(dialect_of(path), {}, {}), [handler]))
    return b"".join([*(out for chunk in chunks for out in stream.feed(chunk)), *stream.end()])


def decode(path, decoder, chunks):
    return through(path, dialect_of(path).editor({}, decoder), chunks)


def events_of(data):
    lines = [line.removeprefix(b"data: ") for line in data.splitlines()]
    return [json.loads(line) for line in lines if line.startswith(b"{")]


def chat(deltas):
    choices = [{"index": 0, "delta": delta} for delta in deltas] + [{"index": 0, "delta": {}, "finish_reason": "stop"}]
    return sse({"id": "c", "object": "chat.completion.chunk", "choices": [choice]} for choice in choices)


def deltas_of(data):
    return [event["choices"][0]["delta"] for event in events_of(data)]


@pytest.mark.parametrize(
    "shape",
    [
        lambda text: {"thinking_blocks": [{"type": "thinking", "thinking": text}]},
        lambda text: {"provider_specific_fields": {"data": text}},
        lambda text: {"audio": {"id": "a", "transcript": text}},
    ],
)
@pytest.mark.parametrize("size", [1, 2, 5])
def test_an_unknown_field_is_decoded_in_pieces(shield, shape, size):
    sent = shield.encoder.encode(MEANT)
    chunks = chat(shape(sent[at : at + size]) for at in range(0, len(sent), size))
    before, after = json.dumps(shape("@")).split("@")
    *deltas, _ = deltas_of(decode(CHAT, shield.reply_decoder(), chunks))
    assert "".join(json.dumps(delta).removeprefix(before).removesuffix(after) for delta in deltas) == MEANT


@pytest.mark.parametrize("labels", [["dev"] * 3, ["dev", "env", "x"], ["a v", "a vs", "a vs b"], ["V"]])
def test_labels_and_snapshots_stay_whole(shield, labels):
    chunks = chat({"content": "x", "label": label} for label in labels)
    assert decode(CHAT, shield.reply_decoder(), chunks) == b"".join(chunks)


def test_structure_and_binary_data_stay(shield):
    sent = shield.encoder.encode(MEANT)
    chunks = chat([{"audio": {"data": sent}, "thinking_blocks": [{"signature": sent}], "tool_calls": [{"id": sent}]}])
    assert decode(CHAT, shield.reply_decoder(), chunks) == b"".join(chunks)


@pytest.mark.parametrize("path", STREAMS)
def test_held_text_comes_before_the_next_channel(shield, path):
    data = decode(path, shield.reply_decoder(), STREAMS[path](["env"], ["a.csv"], [['{"k": 1}']]))
    assert read_stream(data) == ["env", "a.csv", {"k": 1}]
    first, second = [match for match in range(len(data)) if data.startswith(b'"v"', match)]
    assert first < data.index(b"a.cs") < second < data.index(b"arguments" if path != MESSAGES else b"partial_json")


def test_held_reasoning_comes_before_its_signature(shield):
    signed = {"thinking_blocks": [{"thinking": "env", "signature": "s"}]}
    chunks = chat([{"reasoning_content": "env", "thinking_blocks": [{"thinking": "env"}]}, signed])
    assert deltas_of(decode(CHAT, shield.reply_decoder(), chunks))[:3] == [
        {"reasoning_content": "en", "thinking_blocks": [{"thinking": "env"}]},
        {"reasoning_content": "v"},
        signed,
    ]


@pytest.mark.parametrize("path", STREAMS)
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_unchanged_events_go_on_byte_for_byte(shield, path, newline):
    data = b"".join(STREAMS[path](["é"], ["b"], [['{"k": 1}']])).replace(b"\n", newline).replace(b"data: ", b"data:")
    assert decode(path, shield.reply_decoder(), [bytes([byte]) for byte in data]) == data


def test_numbers_stay_as_written(shield):
    call = '{"function":{"arguments":{"a":["%s",1234567890123456789.01,1e999]}}}'
    line = '{"message":{"tool_calls":[' + call + ']},"done":true}\n'
    sent = (line % shield.encoder.encode(MEANT)).encode()
    assert decode(OLLAMA, shield.reply_decoder(), [sent]).decode() == line % MEANT


@pytest.mark.parametrize("path", STREAMS)
def test_markers_are_counted_and_leftovers_collected(shield, path):
    decoder, sent = shield.reply_decoder(), shield.encoder.encode(MEANT)
    decode(path, decoder, STREAMS[path](list(sent), ["rm VSH", "IELD_ now"], [[json.dumps({"a": sent})]]))
    assert (decoder.decoded, decoder.leftovers) == (2, ["VSHIELD_"])


def client(kind, data):
    answer = httpx2.Response(200, content=data, headers={"content-type": "text/event-stream"})
    http = httpx2.Client(transport=httpx2.MockTransport(lambda request: answer))
    return kind(api_key="k", base_url="http://127.0.0.1", http_client=http)


def test_the_openai_client_reads_a_chat_stream(shield):
    call = {"index": 0, "id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    deltas = [{"role": "assistant"}, *({"content": c} for c in shield.encoder.encode(MEANT)), {"tool_calls": [call]}]
    data = decode(CHAT, shield.reply_decoder(), chat(deltas))
    with client(openai.OpenAI, data).chat.completions.stream(model="m", messages=[]) as stream:
        assert [event.content for event in stream if event.type == "content.done"] == [MEANT]


def test_the_openai_client_reads_a_response_whose_repeats_count_once(shield):
    decoder, sent = shield.reply_decoder(), shield.encoder.encode(MEANT)
    where = {"item_id": "i", "output_index": 0, "content_index": 0}
    item = {"id": "i", "type": "message", "content": [{"type": "output_text", "text": sent}]}
    events = [
        {"type": "response.created", "response": {"output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item | {"content": []}},
        {"type": "response.content_part.added", **where, "part": {"type": "output_text", "text": ""}},
        *({"type": "response.output_text.delta", **where, "delta": c, "logprobs": []} for c in sent),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"status": "completed", "output": [item]}},
    ]
    data = decode(RESPONSES, decoder, sse((e | {"sequence_number": n} for n, e in enumerate(events)), named=True))
    with client(openai.OpenAI, data).responses.stream(model="m", input="") as stream:
        assert "".join(event.delta for event in stream if event.type == "response.output_text.delta") == MEANT
        assert (stream.get_final_response().output_text, decoder.decoded) == (MEANT, 1)


def test_the_anthropic_client_reads_a_message(shield):
    deltas = [{"type": "thinking_delta", "thinking": c} for c in shield.encoder.encode(MEANT)]
    deltas.append({"type": "signature_delta", "signature": "s"})
    events = [
        {"type": "message_start", "message": {"role": "assistant", "content": [], "usage": {}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_stop"},
    ]
    data = decode(MESSAGES, shield.reply_decoder(), sse(events, named=True))
    with client(anthropic.Anthropic, data).messages.stream(model="m", messages=[], max_tokens=9) as stream:
        [block] = stream.get_final_message().content
    assert (block.thinking, block.signature) == (MEANT, "s")


class Rearranger:
    def __init__(self):
        self.held = []

    def event(self, event):
        if event["type"] in ("hold", "response.completed"):
            self.held.append(event)
        return [{"type": "a"}, {"type": "b"}] if event["type"] == "replace" else []

    def rest(self):
        return [{"type": "closing"}, *self.held]


def test_a_handler_may_hold_drop_and_add_events():
    kinds = ["hold", "drop", "replace", "response.completed"]
    data = through(RESPONSES, Rearranger(), sse(({"type": k, "sequence_number": n} for n, k in enumerate(kinds)), True))
    expected = ["a", "b", "closing", "hold", "response.completed"]
    assert events_of(data) == [{"type": kind, "sequence_number": n} for n, kind in enumerate(expected)]
    assert [line[7:] for line in data.decode().splitlines() if line.startswith("event: ")] == expected
