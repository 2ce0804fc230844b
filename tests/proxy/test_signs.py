"""A suspicion is a counted warning that names its likely cause. Only Ollama's own count proves a cut prompt."""

import json

import anthropic
import openai
import pytest
from dialects import CHAT, MESSAGES, OLLAMA, RESPONSES, Said, asking, each_dialect, streamed_or_not
from in_process import broken_off, hidden, rigged

WORDS = "word " * 1000
SHORT = {"role": "user", "content": "Go on."}
LONG = {"role": "user", "content": WORDS}
TOOLS = [{"type": "function", "function": {"name": "f"}}]
CALL = '<tool_call>{"name": "ls"}</tool_call>'


def ask(rig, path, said, stream=False, prompt="Hi", **fields):
    return rig.post(path, asking(path, prompt, stream, store=False, **fields), said.reply(path, stream))


@each_dialect
@streamed_or_not
@pytest.mark.parametrize(
    ("said", "kind", "cause"),
    [
        (Said("", thought="So I"), "stopped-in-reasoning", "a token that ends its turn"),
        (Said("<think>\nSo I\n</think>\n"), "stopped-in-reasoning", "inside the reasoning"),
        (Said("", used=37), "lost-output", "wrote 37 tokens. The server's tool or reasoning parser"),
        (Said("", used=1), "empty-reply", "its template may be wrong"),
        (Said("", arguments="{}", name="edit</arg_value>"), "markup-in-name", "tool parser probably does not fit"),
    ],
    ids=["reasoning", "inline reasoning", "lost", "empty", "name"],
)
def test_a_suspect_reply_passes_with_a_warning_that_names_the_cause(rig, path, stream, said, kind, cause):
    answer = ask(rig, path, said, stream)
    assert (answer.is_untouched, answer.warnings) == (True, {kind: 1})
    assert cause in answer.log


@streamed_or_not
@pytest.mark.parametrize("path", [CHAT, MESSAGES, OLLAMA])
def test_an_empty_reply_with_no_tokens_passes_too(rig, path, stream):
    answer = ask(rig, path, Said("", used=0), stream)
    assert (answer.is_untouched, answer.warnings) == (True, {"empty-reply": 1})


@streamed_or_not
def test_a_model_that_was_only_loaded_though_it_was_asked_something(rig, stream):
    answer = ask(rig, OLLAMA, Said("", used=0, reason="load"), stream)
    assert (answer.is_untouched, answer.warnings, "template" in answer.log) == (True, {"only-loaded": 1}, True)


# A cut prompt


def counted(rig, request, tokens, cached=0):
    whole, _ = Said(read=tokens).forms(CHAT)
    whole["usage"]["prompt_tokens_details"] = {"cached_tokens": cached}
    return rig.post(CHAT, {"model": "m"} | request, (200, whole))


@pytest.mark.parametrize(
    ("body", "tokens", "cached", "warning"),
    [
        ({"messages": [LONG]}, 300, 0, "cut-prompt"),
        ({"messages": [LONG, SHORT]}, 20, 0, "cut-prompt"),
        ({"messages": [{"role": "tool", "content": WORDS}]}, 300, 0, "cut-prompt"),
        ({"messages": [{"role": "tool", "content": WORDS}], "tools": []}, 300, 0, "suspected-cut-prompt"),
        ({"messages": [LONG]}, 900, 0, "suspected-cut-prompt"),
        ({"messages": [LONG]}, 1024, 0, "suspected-cut-prompt"),
        ({"messages": [LONG]}, 1010, 0, None),
        ({"messages": [LONG]}, 300, 900, None),
        ({"messages": [LONG]}, 1, 0, None),
        ({"messages": [{"role": "user", "content": "- " * 9000}]}, 300, 0, None),
        ({"messages": [{"role": "assistant", "content": f"{WORDS}</think>"}, SHORT]}, 300, 0, None),
        ({"messages": [LONG], "truncation": "auto"}, 300, 0, None),
    ],
)
def test_what_ollamas_count_shows(ollama, body, tokens, cached, warning):
    answer = counted(ollama, {"tools": TOOLS} | body, tokens, cached)
    assert list(answer.warnings) == ([warning] if warning else [])
    assert answer.status == 400 if warning == "cut-prompt" else answer.is_untouched


@pytest.mark.parametrize("usage", [{"input_tokens": 90}, {"input_tokens": 256, "cache_read_input_tokens": 3000}])
def test_in_messages_a_low_count_may_only_leave_out_the_cache(rig, usage):
    whole = Said().forms(MESSAGES)[0] | {"usage": usage}
    assert rig.post(MESSAGES, asking(MESSAGES, WORDS), (200, whole)).warnings == {}


@each_dialect
@streamed_or_not
@pytest.mark.parametrize("read", [512, 700])
def test_another_servers_count_is_no_proof(rig, path, stream, read):
    answer = ask(rig, path, Said(read=read), stream, WORDS * 2, tools=TOOLS)
    may_leave_out_the_cache = path == MESSAGES and read == 700
    assert (answer.is_untouched, list(answer.warnings)) == (True, ["suspected-cut-prompt"][may_leave_out_the_cache:])


@each_dialect
@streamed_or_not
def test_on_ollama_only_an_agent_is_refused(ollama, path, stream):
    fields = {"stream_options": {"include_usage": True}}
    chat = ask(ollama, path, Said(read=256), stream, WORDS, **fields)
    assert (chat.is_untouched, chat.warnings) == (True, {"suspected-cut-prompt": 1})
    agent = ask(ollama, path, Said(read=256, arguments="{}"), stream, WORDS, tools=TOOLS, **fields)
    assert (agent.status, agent.warnings) == (200 if stream else 400, {"cut-prompt": 1})
    words = {MESSAGES: "prompt is too long", OLLAMA: "exceeds the context length"}.get(path, "context_length_exceeded")
    assert words in json.dumps(agent.events[-1])
    assert not any(ending in agent.text for ending in ('"stop"', "[DONE]", "response.completed", "end_turn"))


@streamed_or_not
def test_the_official_clients_raise_for_a_cut_prompt(ollama, stream):
    def create(kind, path, api):
        client = ollama.client(kind, Said(read=256).reply(path, stream))
        return list(api(client).create(**asking(path, WORDS, stream, limit=99, tools=TOOLS)))

    with pytest.raises(anthropic.APIStatusError, match="prompt is too long"):
        create(anthropic.Anthropic, MESSAGES, lambda client: client.messages)
    for path, api in [(CHAT, lambda client: client.chat.completions), (RESPONSES, lambda client: client.responses)]:
        with pytest.raises(openai.APIError, check=lambda error: error.code == "context_length_exceeded"):
            create(openai.OpenAI, path, api)


# Leaked markup


@each_dialect
@streamed_or_not
def test_only_the_models_own_markup_is_a_leak(path, stream):
    with rigged() as rig:

        def leaks(text, argument="", system="</think>"):
            said = Said(text, arguments=json.dumps({"a": argument}).replace("<", "\\u003c"), size=1)
            return ask(rig, path, said, stream, [{"role": "system", "content": system}]).warnings["leaked-markup"]

        assert leaks(hidden("a </think> b"), hidden("</think>")) == 0
        assert leaks("<think>\nA <tool_call>?\n</think>No.") == 0
        assert leaks(CALL, system=f"Call tools so: {CALL}") == 0
        assert [leaks(CALL), leaks(CALL), leaks("", "x<|im_end|>")] == [1, 1, 1]
        assert rig.last.is_untouched
    assert ["--tool-call-parser" in line for line in rig.log] == [True, False]


@pytest.mark.parametrize(
    ("text", "cause"), [("a </think> b", "reasoning parser"), ("a <|im_start|>user", "chat template or stop tokens")]
)
def test_a_leak_names_its_likely_cause(text, cause):
    with rigged() as rig:
        assert cause in ask(rig, CHAT, Said(text), False, [{"role": "user", "content": "Hi"}]).log


def test_a_reply_is_judged_though_its_connection_ends_badly_after_the_last_event():
    status, chunks, headers = Said("", "Hm").reply(CHAT, stream=True)
    with rigged() as rig:
        answer = rig.post(CHAT, asking(CHAT, stream=True), (status, [*chunks, broken_off("reset")], headers))
    assert answer.warnings == {"stopped-in-reasoning": 1}
