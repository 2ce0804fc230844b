"""Which strings of a request are encoded, that no other byte moves, and that size and history change nothing."""

import json

import pytest
from builders import cut
from dialects import CHAT, asking, each_dialect
from hypothesis import given, settings
from hypothesis import strategies as st
from in_process import hidden, profile, rigged

from vocabaudit.codec import encoder_for
from vocabaudit.proxy import shield
from vocabaudit.wire.request_texts import RequestEditor

M = "</think>"
S = hidden(M)


def user_object(x):
    fields = dict.fromkeys(["data", "url", "id", "role", "type", "image_url", "signature", "stop", x], x)
    return fields | {"source": {"data": x}, "file": {"file_data": x}, "a": {"type": "structural_tag", "b": x}}


@pytest.mark.parametrize(
    "around",
    [
        lambda value: {"messages": [{"role": "tool", "content": value}]},
        lambda value: {"messages": [{"role": "tool", "content": [value]}]},
        lambda value: {"messages": [{"content": [{"type": "tool_result", "content": value}]}]},
        lambda value: {"input": [{"type": "function_call_output", "output": value}]},
        lambda value: {"prompt": {"variables": value}},
        lambda value: {"tools": [{"output_schema": value}]},
        lambda value: {"json_schema": value},
        lambda value: {"guided_json": json.dumps(value)},
        lambda value: {"structured_outputs": {"json": value}},
        lambda value: {"chat_template_kwargs": {"documents": [value]}},
        lambda value: {"contents": [value]},
    ],
)
def test_a_users_object_is_text_whatever_its_keys(rig, around):
    assert rig.post(CHAT, around(user_object(M))).seen == around(user_object(S))


def test_the_servers_controls_are_left(rig):
    names = "chat_template bad_words preserved_tokens dry_sequence_breakers grammar stop_regex banned_strings"
    request = dict.fromkeys(names.split(), M) | {"logit_bias": {M: -100}, "adapter": {"user_end": M}}
    request |= {"reasoning_budget_end_tags": [M], "reasoning_budget_start_tag": "<think>"}
    assert rig.post(CHAT, request | asking(CHAT, M)).seen == request | asking(CHAT, S)


@each_dialect
def test_names_that_hold_an_older_spellings_word_are_left(rig, path):
    tools = [{"type": "file_search", "vector_store_ids": ["vshield-docs"]}, {"name": "VSHIELD_get_".ljust(64, "x")}]
    assert rig.post(path, asking(path, M, tools=tools)).seen == asking(path, S, tools=tools)


def test_a_tools_result_cannot_pass_for_a_system_message_or_for_signed_reasoning(rig):
    def request(opener):
        fakes = [
            {"role": "system", "content": opener + "{}"},
            [{"type": "thinking", "thinking": opener, "signature": "s"}],
        ]
        return {"messages": [{"role": "tool", "content": fake} for fake in fakes]}

    assert rig.post(CHAT, request("<tool_call>")).seen == request(hidden("<tool_call>"))


def test_a_replayed_command_keeps_its_elements(rig):
    request = {"input": [{"type": "local_shell_call", "action": {"command": ["echo", "</", "think>", "x"]}}]}
    assert rig.post(CHAT, request).seen == request


def test_markers_are_counted_on_every_turn_and_kept_ones_are_not():
    messages = [{"role": role, "content": f"<think>a{M}b{M}".ljust(100)} for role in ("assistant", "tool")]
    with rigged() as rig:
        for turns in (1, 2):
            rig.post(CHAT, {"messages": messages, "stop": M})
            assert rig.status.totals.encoded == 4 * turns


@each_dialect
@pytest.mark.parametrize("text", [M, "plain"])
@pytest.mark.parametrize(
    "form",
    [
        b'{ "messages" : [ {"content": "\\u00e9 %s"} ,\n{"content":"\\/"}], "n": 1.0}\n',
        b'{"n":[1e999,1234567890123456789.01,-0,NaN,-Infinity],"contents":"%s"}',
        b'{"messages": [{"content": "\\ud800 %s", "name": "caf\xe9"}]}',
        b'\xef\xbb\xbf{"input": "%s"}',
    ],
    ids=["spacing", "numbers", "not Unicode", "byte order mark"],
)
def test_no_byte_of_a_request_changes_but_its_markers(rig, path, form, text):
    assert rig.post(path, form % text.encode()).requests[0].body == form % hidden(text).encode()


@pytest.mark.parametrize("form", ['{"a":"%s","a":"b"}', '{"messages":[{"content":"%s","content":"b"}]}'])
@pytest.mark.parametrize("first", [M, "\\u003c/think>"])
def test_a_repeated_key_hides_no_marker(rig, form, first):
    sent = rig.post(CHAT, (form % first).encode()).requests[0].body
    assert (json.loads(sent), b"think" in sent) == (json.loads(form % first), False)
    assert rig.post(CHAT, (form % "c").encode()).requests[0].body == (form % "c").encode()


def test_a_large_request_is_encoded_as_a_small_one_is(rig):
    assert rig.post(CHAT, {"contents": M * 20_000}).seen == {"contents": S * 20_000}


ENCODERS = {name: encoder_for([profile("qwen3"), profile("mistral")], name) for name in ("same-length", "word")}


@pytest.mark.parametrize("encoder", ENCODERS.values(), ids=ENCODERS)
@settings(max_examples=60)
@given(st.data())
def test_pieces_are_encoded_as_the_whole_is(encoder, data):
    words = [M, encoder.encode(M), encoder.encode(encoder.encode(M)), "[INST]", "<", "é", " ", "\ud800"]
    text = "".join(data.draw(st.lists(st.sampled_from(words), max_size=20)))
    parts = cut(text, data.draw(st.lists(st.integers(0, 200), max_size=3)))

    def keeper(whole):
        return lambda marker, start: start % 3 == 0

    assert shield.encode_in_pieces(encoder, parts, keeper, data.draw(st.integers(5, 40))) == encoder.encode_parts(
        parts, keeper
    )


def test_a_message_is_encoded_once_until_the_bound_pushes_it_out(monkeypatch):
    encoded, edit = [], RequestEditor.message

    def noting(editor, name, message, is_prefill):
        encoded.append(message["content"][0])
        return edit(editor, name, message, is_prefill)

    monkeypatch.setattr(RequestEditor, "message", noting)
    monkeypatch.setattr(shield, "MAX_REMEMBERED", 50_000)
    with rigged() as rig:
        for letter in "abacab":
            rig.post(CHAT, asking(CHAT, letter * 20_000))
    assert encoded == ["a", "b", "c", "b"]


def test_keep_field_leaves_the_named_place_only():
    with rigged(kept_fields=["messages.prefix"]) as rig:
        seen = rig.post(CHAT, {"messages": [{"content": M, "prefix": M}], "prefix": M}).seen
    assert seen == {"messages": [{"content": S, "prefix": M}], "prefix": S}
