"""llama.cpp's Responses events do not say which item and part they belong to."""

import openai
from dialects import RESPONSES, asking, streaming

THOUGHT = {"id": "r", "type": "reasoning", "summary": [], "content": []}
PART = {"type": "output_text", "text": "Hi", "annotations": []}
MESSAGE = {"id": "m", "type": "message", "role": "assistant", "content": [PART], "status": "completed"}
RESPONSE = {"id": "resp", "status": "completed", "output": [THOUGHT, MESSAGE], "usage": {"output_tokens": 2}}
EVENTS = [
    {"type": "response.created", "response": {"id": "resp", "status": "in_progress"}},
    {"type": "response.output_item.added", "item": THOUGHT},
    {"type": "response.reasoning_text.delta", "item_id": "r", "delta": "Hm"},
    {"type": "response.output_item.added", "item": MESSAGE | {"content": []}},
    {"type": "response.content_part.added", "item_id": "m", "part": PART | {"text": ""}},
    {"type": "response.output_text.delta", "item_id": "m", "delta": "Hi"},
    {"type": "response.output_item.done", "item": THOUGHT},
    {"type": "response.output_text.done", "item_id": "m", "text": "Hi"},
    {"type": "response.output_item.done", "item": MESSAGE},
    {"type": "response.completed", "response": RESPONSE},
]


def test_openais_streaming_helper_takes_the_stream(rig):
    with rig.client(openai.OpenAI, streaming(RESPONSES, EVENTS)).responses.stream(model="m", input="Hi") as stream:
        _, *of_items, _ = stream
        assert stream.get_final_response().output_text == "Hi"
    assert [event.output_index for event in of_items] == [0, 0, 1, 1, 1, 0, 1, 1]
    assert rig.last.repairs == {"missing-index": 1}


def test_a_stream_with_indexes_is_left_alone(rig):
    reply = streaming(RESPONSES, [event | {"output_index": 7} for event in EVENTS])
    assert rig.post(RESPONSES, asking(RESPONSES, stream=True, store=False), reply).is_untouched
