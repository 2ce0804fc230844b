import json

import pytest
from builders import cut
from hypothesis import given, settings
from hypothesis import strategies as st
from proxying import STREAMS, read_stream, shielded_pipeline, sse

from vocabaudit import VocabauditError
from vocabaudit.models.load import load_models
from vocabaudit.proxy.pipeline import EventStream
from vocabaudit.proxy.stages.repair.warn_only import suspicions
from vocabaudit.proxy.shield import Shield
from vocabaudit.proxy.structure import Exemption, parse_exemption

PROFILES = load_models(["qwen3-coder", "gemma4", "glm-4.6"])
SHIELD = Shield(PROFILES)
M, QUOTED = "a</think>b", '<|"|>'
S = SHIELD.encoder.encode(M)


def requests(x):
    """A request of each dialect, with x in every channel."""
    arguments = json.dumps({"a": [x], x: 1.5})
    schema = {"properties": {"data": {"description": x, "enum": [x]}}}
    data = {"type": x, "data": {"url": x}}
    text = {"type": "text", "text": x}
    chat = [
        {"role": role, "content": content}
        for role in ("system", "developer", "user", "tool")
        for content in (x, [text])
    ]
    chat.append({"role": "assistant", "content": x, "reasoning_content": x, "reasoning": x})
    chat.append({"role": "assistant", "content": None, "tool_calls": [{"function": {"arguments": arguments}}]})
    items = [
        {"role": "user", "content": [{"type": "input_text", "text": x}]},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": x}]},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": x}], "content": [{"text": x}]},
        {"type": "function_call", "arguments": arguments},
        {"type": "custom_tool_call", "input": x},
        {"type": "function_call_output", "output": x},
    ]
    blocks = [
        {"type": "thinking", "thinking": x, "signature": M},
        {"type": "tool_use", "input": data},
        {"type": "tool_result", "content": [text, {"type": "image", "source": {"type": "base64", "data": M}}]},
        {"type": "document", "source": {"type": "text", "data": x}},
    ]
    native = {"role": "assistant", "thinking": x, "images": [M], "tool_calls": [{"function": {"arguments": data}}]}
    picture = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": M}}]}
    return [
        {"messages": [*chat, picture], "tools": [{"function": {"description": x, "parameters": schema}}], "stop": [M]},
        {"instructions": x, "input": items, "tools": [{"description": x, "parameters": schema}]},
        {"input": x, "text": {"format": {"schema": schema}}},
        {
            "system": [text],
            "messages": [{"content": blocks}],
            "tools": [{"input_schema": schema}],
            "stop_sequences": [M],
        },
        {"messages": [native], "options": {"stop": [M]}},
        {"messages": [], "documents": [data], "response_format": {"type": "structural_tag", "format": {"end": M}}},
        {"previous_input_messages": [{"content": x}], "prompt": {"id": M, "variables": {"a": x}}},
        {"context_management": {"edits": [{"instructions": x}]}, "tools": [{"input_examples": [data]}]},
        {"input": [{"content": [text | {"citations": [{"cited_text": x}]}]}]},
        {"input": [{"content": [{"type": "encrypted_content", "encrypted_content": x}]}]},
        {"input": [{"type": "reasoning", "encrypted_content": M}]},
    ]


def test_every_channel_is_encoded_and_structure_is_not():
    assert list(map(SHIELD.encode, requests(M))) == requests(S)


def content(role, value, shield=SHIELD):
    return shield.encode({"messages": [{"role": role, "content": value}]})["messages"][0]["content"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [('{"a":  "a\\u003c/think>b", "n": 1.10}', f'{{"a":  "{S}", "n": 1.10}}'), ('{"a": "' + M, '{"a": "' + S)],
)
def test_arguments_are_parsed_and_otherwise_kept(written, expected):
    assert SHIELD.encode({"input": [{"arguments": written}]}) == {"input": [{"arguments": expected}]}


def test_a_marker_split_over_parts_is_encoded():
    parts = [{"type": "text", "text": text} for text in ("a</", "thi", "nk>b")]
    assert [part["text"] for part in content("user", parts)] == [S[:-1], "b"]


EXAMPLE = "<tool_call>\n<function=read>\n<parameter=path>\na\n</parameter>\n</function>\n</tool_call>"


@pytest.mark.parametrize(
    ("role", "text"),
    [
        ("assistant", "<think>\nIt holds «</think>» twice.\n</think>\n\nRemove «</think>»."),
        ("assistant", "<think>a</think>b «<think>»"),
        ("assistant", "Hm.\n</think>\n\nDone."),
        ("assistant", "<|channel>thought\na<channel|>b"),
        ("assistant", "Use «<think>»\n«</think>»\n"),
        ("assistant", "«<think>» is the tag."),
        ("user", "«<think>»a«</think>»"),
        ("system", f"Call tools so:\n{EXAMPLE}\nNever show «</think>»."),
        ("system", '<tool_call>\n{"name": "a"}\n</tool_call>'),
        ("system", "Our parser looks for «<tool_call>» and «</tool_call>»."),
        ("tool", '«<tool_call>»{"name": "a"}«</tool_call>»'),
        ("user", "Fix it. /nothink"),
        ("user", 'Fix x = "«/nothink»" please'),
        ("tool", "«/nothink»"),
    ],
)
def test_structure_is_kept_and_what_stands_in_guillemets_is_encoded(role, text):
    pieces = text.replace("»", "«").split("«")
    expected = "".join(SHIELD.encoder.encode(piece) if at % 2 else piece for at, piece in enumerate(pieces))
    assert content(role, "".join(pieces)) == expected


def test_keep_exempts_a_marker_in_one_role_or_all():
    shield = Shield(PROFILES, [parse_exemption("</think>:user"), parse_exemption("<think>")])
    assert [content(role, M + "<think>", shield) for role in ("user", "tool")] == [M + "<think>", S + "<think>"]
    assert parse_exemption("</minimax:tool_call>") == Exemption("</minimax:tool_call>", None)
    with pytest.raises(VocabauditError, match="ROLE"):
        parse_exemption("<think>:sytem")


def decoded(path, chunks, request=None):
    events = EventStream(shielded_pipeline(path, SHIELD, request or {}))
    return b"".join([*(out for chunk in chunks for out in events.feed(chunk)), *events.end()])


TEXTS = st.lists(st.sampled_from([M, QUOTED, "VSHIELD_IM_END_TAG", "VSH", "v", "é\u2028😀", "\\", "\n"])).map("".join)
CUTS = st.lists(st.integers(0, 10_000), max_size=30)


@pytest.mark.parametrize("path", STREAMS)
@settings(max_examples=60)
@given(st.lists(TEXTS, min_size=4, max_size=4), CUTS, st.sampled_from([b"\n", b"\r\n"]))
def test_a_stream_gives_the_real_text_wherever_it_is_cut(path, texts, places, newline):
    thought, text, *values = map(SHIELD.encoder.encode, texts)
    calls = [cut(json.dumps({"a": value}), places) for value in values]
    data = b"".join(STREAMS[path](cut(thought, places), cut(text, places), calls)).replace(b"\n", newline)
    assert read_stream(decoded(path, cut(data, places))) == [*texts[:2], *({"a": value} for value in texts[2:])]


@pytest.mark.parametrize("path", STREAMS)
def test_a_stream_that_ends_early_is_an_error(path):
    with pytest.raises(VocabauditError, match="ended before"):
        decoded(path, STREAMS[path]([], ["a", "b"], [])[:2])


def data_of(stream):
    return [json.loads(line[5:]) for line in stream.splitlines() if line.startswith(b"data:")]


def test_content_that_streams_as_parts_is_decoded():
    def thought(text):
        return [{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]

    def chunks(*contents):
        choices = [{"index": 0, "delta": {"content": content}, "finish_reason": None} for content in contents]
        return [{"choices": [choice]} for choice in [*choices[:-1], choices[-1] | {"finish_reason": "stop"}]]

    sent = chunks(thought(S[:5]), thought(S[5:] + " v"), [{"type": "text", "text": S[:5]}], S[5:])
    expected = chunks(thought("a"), thought(M[1:] + " "), thought("v"), [{"type": "text", "text": "a"}], M[1:])
    assert data_of(decoded("/chat/completions", sse(sent))) == expected


def test_the_commands_of_one_shell_call_are_decoded_apart():
    pieces = [(0, S[:5]), (1, "ls"), (0, S[5:])]
    events = [{"type": "response.shell_call_command.delta", "command_index": n, "delta": d} for n, d in pieces]
    *deltas, _ = data_of(decoded("/responses", sse([*events, {"type": "response.completed"}])))
    assert [event["delta"] for event in deltas] == ["a", "ls", M[1:]]


def test_whole_replies_are_decoded_and_arguments_stay_json():
    def reply(x, y):
        calls = [{"function": {"arguments": json.dumps({"a": y})}}, {"function": {"arguments": {"id": y}}}]
        return {
            "choices": [{"message": {"content": x, "reasoning": y, "tool_calls": calls}}],
            "content": [{"input": {y: x}}],
        }

    assert shielded_pipeline("/chat/completions", SHIELD, {}).whole(reply(S, SHIELD.encoder.encode(QUOTED))) == reply(
        M, QUOTED
    )


def test_an_answer_that_must_be_json_stays_so():
    chunks = STREAMS["/api/chat"]([], [json.dumps([SHIELD.encoder.encode(QUOTED)])], [])
    assert json.loads(read_stream(decoded("/api/chat", chunks, {"format": "json"}))[1]) == [QUOTED]


@pytest.mark.parametrize(
    ("asked", "answer", "warning"),
    [
        ({"max_output_tokens": 8}, {"usage": {"output_tokens": 8}}, "whole limit of 8"),
        ({}, {"output": [{"arguments": '{"a'}]}, "not valid JSON"),
        ({"previous_response_id": "r"}, {"previous_response_id": None}, "came back null"),
        ({"max_output_tokens": 8}, {"usage": {"output_tokens": 8}, "status": "incomplete"}, None),
        ({"max_output_tokens": 8, "previous_response_id": "r"}, {"previous_response_id": "r"}, None),
    ],
)
@pytest.mark.parametrize("streamed", [False, True])
def test_false_success_gets_a_warning(asked, answer, warning, streamed):
    pipeline, response = shielded_pipeline("/v1/responses", SHIELD, asked), {"status": "completed"} | answer
    pipeline.reader.observe({"type": "response.completed", "response": response} if streamed else response)
    faults = suspicions(pipeline.exchange.dialect, asked, pipeline.reader.outcomes())
    assert [warning in fault.message for fault in faults] == ([True] if warning else [])
