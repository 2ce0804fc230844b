"""The shield's way back: what is decoded in a reply, and that all else goes on as it came."""

import json

import anthropic
import openai
import pytest
from builders import cut
from dialects import (
    CHAT,
    MESSAGES,
    OLLAMA,
    RESPONSES,
    STREAM,
    Said,
    asking,
    each_dialect,
    heard,
    streamed_or_not,
    streaming,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from in_process import broken_off, hidden, profile, rigged
from proxying import STREAMS, read_stream

from vocabaudit import Codec

MARKER, QUOTE = "</think>", '<|"|>'
SENTINEL = hidden(MARKER)
LEAD = SENTINEL[2]  # the letter with which its stand-in starts
MEANT = f"a{MARKER}b EN{LEAD}"
MODELS = ("qwen3", "gemma4")


@pytest.fixture(scope="module", params=["same-length", "word"])
def spelt(request):
    """A proxy for each spelling. `hidden` is what it shows of a text."""
    with rigged(models=MODELS, spelling=request.param) as rig:
        rig.hidden = Codec(map(profile, MODELS), request.param).encode
        yield rig


def shown(rig, path, reply, prompt=MEANT, stream=True, **fields):
    return rig.post(path, asking(path, prompt, stream, store=False, **fields), reply)


def chat(deltas):
    choices = [{"index": 0, "delta": delta} for delta in deltas] + [{"index": 0, "delta": {}, "finish_reason": "stop"}]
    return streaming(CHAT, [{"id": "c", "object": "chat.completion.chunk", "choices": [choice]} for choice in choices])


def deltas_of(answer):
    return [event["choices"][0]["delta"] for event in answer.events[:-1]]


@each_dialect
@streamed_or_not
def test_a_reply_differs_only_in_its_markers_and_keeps_its_events(rig, path, stream):
    def reply(text):
        thought = hidden(MEANT) if path == MESSAGES else text  # that API's reasoning can be signed
        return Said(text, thought, json.dumps({text: [text]})).reply(path, stream)

    expected = reply(MEANT)[1]
    answer = shown(rig, path, reply(hidden(MEANT)), stream=stream)
    assert answer.content == (b"".join(expected) if stream else json.dumps(expected).encode())
    assert answer.warnings == {}


WORDS = [MARKER, QUOTE, "<|im_end|>", SENTINEL, "VSHIELD_IM_END_TAG", "VSH", LEAD, "v", "é\u2028😀", "\\", "\n"]
TEXTS = st.lists(st.sampled_from(WORDS), max_size=5).map("".join)
CUTS = st.lists(st.integers(0, 10_000), max_size=20)


@pytest.mark.parametrize("path", STREAMS)
@settings(max_examples=40)
@given(st.lists(TEXTS, min_size=4, max_size=4), CUTS, st.sampled_from([b"\n", b"\r\n"]))
def test_a_stream_gives_the_real_text_wherever_it_is_cut(spelt, path, texts, places, newline):
    thought, text, *values = map(spelt.hidden, texts)
    calls = [cut(json.dumps({"a": value}), places) for value in values]
    data = b"".join(STREAMS[path](cut(thought, places), cut(text, places), calls)).replace(b"\n", newline)
    answer = shown(spelt, path, (200, cut(data, places)), [{"role": "user", "content": text} for text in texts])
    expected = [thought if path == MESSAGES else texts[0], texts[1], *({"a": value} for value in texts[2:])]
    assert read_stream(answer.content) == expected


@pytest.mark.parametrize("path", STREAMS)
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_events_without_a_sentinel_go_on_byte_for_byte(spelt, path, newline):
    data = b"".join(STREAMS[path](["é", LEAD], ["v", LEAD + "_", "x", LEAD], [['{"k": 1}']]))
    data = data.replace(b"\n", newline).replace(b"data: ", b"data:")
    assert shown(spelt, path, (200, [bytes([byte]) for byte in data])).is_untouched


@pytest.mark.parametrize("path", STREAMS)
def test_an_event_that_may_start_a_sentinel_waits_only_until_another_text_speaks(rig, path):
    chunks = STREAMS[path]([], ["a", f"EN{LEAD}"], [['{"k": 1}']])[path == MESSAGES :]  # without its empty thought
    so_far = shown(rig, path, (200, chunks)).so_far
    assert so_far[:3] == [chunks[0], chunks[0], b"".join(chunks[:3])]


# Only what was shown


@each_dialect
@streamed_or_not
def test_a_conversation_in_which_nothing_was_encoded_is_not_decoded(spelt, path, stream):
    text = f"vshield_user = cfg[vshield_id] {spelt.hidden(MEANT)}"
    answer = shown(spelt, path, Said(text, text, json.dumps({"a": text})).reply(path, stream), "hi", stream)
    assert (answer.is_untouched, answer.log) == (True, "")


@each_dialect
@streamed_or_not
def test_a_stand_in_that_was_not_shown_stays_and_is_reported(rig, path, stream):
    other = hidden("<|im_end|>")
    answer = shown(rig, path, Said(f"{SENTINEL} {other} {hidden('<think>')}").reply(path, stream), stream=stream)
    assert heard(path, answer).text == f"{MARKER} {other} <think>"
    assert f"could not be decoded: {other.strip('<|>')}." in answer.log


@each_dialect
@streamed_or_not
def test_markers_are_counted_once_however_often_a_stream_repeats_them(rig, path, stream):
    before = rig.status.totals.decoded
    shown(rig, path, Said(SENTINEL, arguments=json.dumps([SENTINEL])).reply(path, stream), stream=stream)
    assert rig.status.totals.decoded - before == 2


def assistant(*parts, **fields):
    return [{"role": "assistant", "content": list(parts), **fields}, {"role": "user", "content": "Go on."}]


SIGNED_CALL = {"id": "c", "extra_content": {"google": {"thought_signature": "c2ln"}}}


@streamed_or_not
@pytest.mark.parametrize(
    ("path", "prompt", "fields"),
    [
        (RESPONSES, "Hi", {"conversation": "conv_1"}),
        (RESPONSES, "Hi", {"prompt": {"id": "pmpt_1"}}),
        (RESPONSES, [{"type": "compaction", "encrypted_content": "gAAA"}], {}),
        (RESPONSES, [{"type": "reasoning", "summary": [], "encrypted_content": "gAAA"}], {}),
        (MESSAGES, assistant({"type": "compaction", "content": "So far: a parser."}), {}),
        (MESSAGES, assistant({"type": "redacted_thinking", "data": "gAAA"}), {}),
        (MESSAGES, assistant({"type": "thinking", "thinking": "Hm", "signature": "c2ln"}), {}),
        (CHAT, assistant(reasoning_details=[{"type": "reasoning.encrypted", "data": "gAAA"}]), {}),
        (CHAT, assistant(tool_calls=[SIGNED_CALL]), {}),
    ],
)
def test_what_we_cannot_see_may_have_shown_any_stand_in(rig, path, prompt, fields, stream):
    for _ in range(2):  # the second time, the messages are remembered
        answer = rig.post(path, asking(path, prompt, stream) | fields, Said(SENTINEL).reply(path, stream))
        assert heard(path, answer).text == MARKER


# Reasoning that can be signed

SIGNABLE = {
    "Messages": lambda text, **signed: {"content": [{"type": "thinking", "thinking": text, **signed}]},
    "LiteLLM": lambda text, **signed: {"thinking_blocks": [{"type": "thinking", "thinking": text, **signed}]},
    "OpenRouter": lambda text, **signed: {"reasoning_details": [{"type": "reasoning.text", "text": text, **signed}]},
}


@pytest.mark.parametrize("kind", SIGNABLE)
@pytest.mark.parametrize("signed", [{"signature": "c2ln"}, {"signature": ""}, {}], ids=["signed", "empty", "unsigned"])
def test_reasoning_that_can_be_signed_returns_to_the_server_as_it_was_written(spelt, kind, signed):
    written = {"role": "assistant", **SIGNABLE[kind](spelt.hidden(MEANT), **signed)}
    path, whole = (MESSAGES, written) if kind == "Messages" else (CHAT, {"choices": [{"message": written}]})
    assert shown(spelt, path, (200, whole), stream=False).is_untouched
    reply = Said(spelt.hidden(MARKER)).reply(path)
    answer = shown(spelt, path, reply, [written, {"role": "user", "content": "Go on."}], stream=False)
    assert (answer.seen["messages"][0], heard(path, answer).text) == (written, MARKER)


@pytest.mark.parametrize("kind", SIGNABLE)
@pytest.mark.parametrize(("signature", "expected"), [("c2ln", MARKER), ("", SENTINEL)])
def test_a_marker_in_reasoning_is_encoded_unless_that_is_signed(rig, kind, signature, expected):
    def history(text):
        return [{"role": "assistant", **SIGNABLE[kind](f"a {text}", signature=signature)}, {"role": "user"}]

    assert shown(rig, CHAT, (200, {}), history(MARKER)).seen["messages"] == history(expected)


@pytest.mark.parametrize("kind", ["LiteLLM", "OpenRouter"])
def test_streamed_reasoning_is_decoded_but_for_its_copy_that_can_be_signed(rig, kind):
    def deltas(plain):
        pieces = zip(plain, SENTINEL, strict=True)
        return [*({"reasoning": a, **SIGNABLE[kind](b)} for a, b in pieces), SIGNABLE[kind]("", signature="c2ln")]

    assert deltas_of(shown(rig, CHAT, chat(deltas(SENTINEL)))) == deltas(MARKER)


# Where the texts are


@pytest.mark.parametrize(
    "shape",
    [
        lambda text: {"provider_specific_fields": {"data": text}},
        lambda text: {"audio": {"id": "a", "transcript": text}},
        lambda text: {"content": [{"type": "text", "text": text}]},
        lambda text: {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]},
    ],
)
@pytest.mark.parametrize("size", [1, 2, 5])
def test_any_field_is_decoded_in_pieces(spelt, shape, size):
    sent = spelt.hidden(MEANT)
    deltas = deltas_of(shown(spelt, CHAT, chat(shape(sent[at : at + size]) for at in range(0, len(sent), size))))
    before, after = json.dumps(shape("@")).split("@")
    assert "".join(json.dumps(delta).removeprefix(before).removesuffix(after) for delta in deltas) == MEANT


def test_an_answer_may_change_from_parts_to_a_string_inside_a_sentinel(rig):
    def deltas(text):
        return [{"content": [{"type": "text", "text": text[:5]}]}, {"content": text[5:]}]

    assert deltas_of(shown(rig, CHAT, chat(deltas(SENTINEL)))) == deltas(MARKER)


@pytest.mark.parametrize("labels", [[f"DE{LEAD}"] * 3, ["dev", "env", "x"], ["a v", "a vs", "a vs b"], [LEAD]])
def test_labels_and_snapshots_stay_whole(spelt, labels):
    assert shown(spelt, CHAT, chat({"content": "x", "label": label} for label in labels)).is_untouched


def test_structure_and_binary_data_stay(spelt):
    sent = spelt.hidden(MEANT)
    reply = chat([{"audio": {"data": sent}, "thinking_blocks": [{"signature": sent}], "tool_calls": [{"id": sent}]}])
    assert shown(spelt, CHAT, reply).is_untouched


def test_the_commands_of_one_shell_call_are_decoded_apart(rig):
    def events(text):
        pieces = [(0, text[:5]), (1, "ls"), (0, text[5:])]
        deltas = [{"type": "response.shell_call_command.delta", "command_index": n, "delta": d} for n, d in pieces]
        return [*deltas, {"type": "response.completed"}]

    assert shown(rig, RESPONSES, streaming(RESPONSES, events(SENTINEL))).events == events(MARKER)


def test_two_choices_that_take_turns_are_decoded_apart(rig):
    def chunks(text):
        return [{"choices": [{"index": n, "delta": {"content": letter}}]} for letter in text for n in (0, 1)]

    assert shown(rig, CHAT, streaming(CHAT, chunks(SENTINEL)), n=2).events == chunks(MARKER)


def test_numbers_stay_as_written(spelt):
    line = '{"message":{"tool_calls":[{"function":{"arguments":{"a":["%s",1234567890123456789.01,1e999]}}}]}}\n'
    assert shown(spelt, OLLAMA, (200, [(line % spelt.hidden(MEANT)).encode()])).text == line % MEANT


@each_dialect
@streamed_or_not
def test_arguments_and_an_answer_that_must_be_json_stay_so(spelt, path, stream):
    written = json.dumps({"a": spelt.hidden(QUOTE)})
    formats = {
        CHAT: {"response_format": {"type": "json_object"}},
        RESPONSES: {"text": {"format": {"type": "json_schema"}}},
        MESSAGES: {"output_config": {"format": {"type": "json_schema"}}},
        OLLAMA: {"format": "json"},
    }
    reply = Said(written, arguments=written).reply(path, stream)
    outcome = heard(path, shown(spelt, path, reply, QUOTE, stream, **formats[path]))
    assert json.loads(outcome.text) == json.loads(outcome.calls[0].arguments) == {"a": QUOTE}


@each_dialect
def test_a_whole_reply_may_be_written_over_several_lines(rig, path):
    def written(text):
        return json.dumps(Said(text).forms(path)[0], indent=1).encode()

    assert shown(rig, path, (200, written(SENTINEL)), stream=False).content == written(MARKER)


# Lengths and offsets


@each_dialect
@streamed_or_not
def test_a_model_counts_the_letters_of_a_marker_right(rig, path, stream):
    def model(request):
        body = json.loads(request.body)
        tag = (body.get("messages") or body["input"])[0]["content"]
        return Said(f"{tag[:8]} has {len(tag)} letters and {len(tag.encode())} bytes").reply(path, stream)

    assert heard(path, shown(rig, path, model, MARKER, stream)).text == f"{MARKER} has 8 letters and 8 bytes"


@streamed_or_not
@pytest.mark.parametrize("path", [CHAT, RESPONSES])
def test_a_citation_after_a_marker_points_at_the_same_text(rig, path, stream):
    said = Said(f"{hidden('<|im_end|> and <think>')} é: the source.")
    span = {"start_index": said.text.index("the"), "end_index": len(said.text) - 1}
    whole, events = said.forms(path)
    if path == RESPONSES:
        whole["output"][0]["content"][0]["annotations"].append(span)  # the last events hold the same object
    else:
        whole["choices"][0]["message"]["annotations"] = events[-2]["choices"][0]["delta"]["annotations"] = [span]
    answer = shown(rig, path, streaming(path, events) if stream else (200, whole), "<|im_end|><think>", stream)
    assert json.dumps(span) in answer.text
    assert heard(path, answer).text.partition("é: ")[0] == "<|im_end|> and <think> "
    assert heard(path, answer).text[span["start_index"] : span["end_index"]] == "the source"


# Stored responses and errors


@streamed_or_not
def test_a_response_made_in_the_background_is_decoded_when_it_is_fetched(rig, stream):
    queued = {"id": "resp_9", "status": "queued", "background": True, "output": []}
    assert rig.post(RESPONSES, asking(RESPONSES, MARKER, background=True), (200, queued)).is_untouched
    answer = rig.get(f"{RESPONSES}/resp_9?stream={str(stream).lower()}", Said(SENTINEL).reply(RESPONSES, stream))
    assert (heard(RESPONSES, answer).text, SENTINEL in answer.text) == (MARKER, False)


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "/v1/responses/resp_9/input_items"),
        ("POST", "/v1/responses/resp_9/cancel"),
        ("GET", "/v1/conversations/conv_1/items"),
        ("GET", "/v1/chat/completions"),
        ("GET", "/v1/chat/completions/c1"),
        ("GET", "/v1/chat/completions/c1/messages"),
    ],
)
def test_a_stored_conversation_is_decoded(rig, method, path):
    def stored(text):
        return {"data": [{"role": "user", "content": [{"type": "input_text", "text": text}]}]}

    assert rig.post(path, b"", (200, stored(SENTINEL)), method=method).json == stored(MARKER)


@each_dialect
@streamed_or_not
@pytest.mark.parametrize("form", ['{"error": {"message": "Bad input: %s"}}', "<p>Bad input: %s</p>"])
def test_an_error_that_quotes_the_request_is_decoded(spelt, path, stream, form):
    answer = shown(spelt, path, (422, (form % spelt.hidden(MARKER)).encode()), stream=stream)
    assert (answer.status, answer.text) == (422, form % MARKER)


@each_dialect
def test_an_error_in_a_stream_is_decoded(rig, path):
    def events(text):
        return [{"type": "error", "error": {"message": f"Bad input: {text}"}}]

    answer = shown(rig, path, streaming(path, events(SENTINEL)))
    assert (answer.events, answer.warnings) == (events(MARKER), {})


# Odd and broken replies


@each_dialect
@pytest.mark.parametrize("body", [b"", b"<html>", b'{"choices": [', b"[]", b"null", b"data: nonsense\n\n", b"\xff\xfe"])
def test_a_malformed_reply_passes(rig, path, body):
    assert shown(rig, path, (200, body), stream=False).is_untouched
    assert shown(rig, path, (200, [body], STREAM)).is_untouched


@each_dialect
def test_a_stream_that_ends_cleanly_without_its_last_event_passes_with_a_warning(rig, path):
    answer = shown(rig, path, (200, Said("Hello there, you.").reply(path, stream=True)[1][:4]))
    assert (answer.is_untouched, answer.warnings) == (True, {"no-reason": 1})


@each_dialect
def test_a_broken_connection_gives_what_came_and_then_an_error(rig, path):
    chunks = Said(f"ab{LEAD}" * 9).reply(path, stream=True)[1][:4]
    answer = shown(rig, path, (200, [*chunks, broken_off("It broke off.")]))
    assert (answer.is_broken_off, answer.content.startswith(answer.sent)) == (True, True)
    assert "It broke off." in json.dumps(answer.events[-1]["error"])


@each_dialect
@pytest.mark.parametrize("space", [b" ", b"\n"])
def test_white_space_that_keeps_a_whole_reply_alive_goes_on_at_once(rig, path, space):
    body = json.dumps(Said(SENTINEL).forms(path)[0]).encode()
    answer = shown(rig, path, (200, [space, space, body], {"content-type": "application/json"}), stream=False, limit=20)
    assert (answer.so_far[:2], heard(path, answer).text) == ([space, space * 2], MARKER)


def test_a_comment_keeps_a_stream_alive_while_an_event_waits(rig, monkeypatch):
    monkeypatch.setattr("vocabaudit.proxy.exchange._QUIET_SECONDS", -1)
    _, (first, *rest), _ = chat([{"content": SENTINEL[:4]}, {"content": SENTINEL[4:]}])
    answer = shown(rig, CHAT, (200, [first, b": ping\n\n", *rest]))
    assert (answer.so_far[1][:1], heard(CHAT, answer).text) == (b":", MARKER)


# The official clients


def test_the_openai_client_reads_both_kinds_of_stream(spelt):
    said, prompt = Said(spelt.hidden(MEANT), arguments="{}", size=1), [{"role": "user", "content": MEANT}]
    with spelt.client(openai.OpenAI, said.reply(CHAT, True)).chat.completions.stream(model="m", messages=prompt) as s:
        assert [event.content for event in s if event.type == "content.done"] == [MEANT]
    with spelt.client(openai.OpenAI, said.reply(RESPONSES, True)).responses.stream(model="m", input=prompt) as s:
        assert "".join(event.delta for event in s if event.type == "response.output_text.delta") == MEANT
        assert s.get_final_response().output_text == MEANT


def test_the_anthropic_client_reads_a_message(spelt):
    sent = spelt.hidden(MEANT)
    client = spelt.client(anthropic.Anthropic, Said(sent, sent, json.dumps({"a": sent}), size=1).reply(MESSAGES, True))
    with client.messages.stream(model="m", messages=[{"role": "user", "content": MEANT}], max_tokens=99) as stream:
        thought, text, call = stream.get_final_message().content
    assert (thought.thinking, text.text, call.input) == (sent, MEANT, {"a": MEANT})
