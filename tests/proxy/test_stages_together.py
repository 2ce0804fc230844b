"""All stages on one reply, through the real proxy and the official clients. The upstream is scripted."""

import json
from types import SimpleNamespace

import anthropic
import httpx2
import openai
import pytest
from builders import serving
from fakes import Sglang
from proxying import shielding, sse

from vocabaudit.proxy.refusal import RefusalError
from vocabaudit.proxy.stages.history.replay import replay
from vocabaudit.proxy.store import Key, Turn

MARKER, SENTINEL = "</think>", "</VSHIELD_think>"
HI = [{"role": "user", "content": "Hi"}]
STREAM = {"Content-Type": "text/event-stream"}
streamed_or_not = pytest.mark.parametrize("stream", [False, True])


def message(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}


def call(arguments):
    return {"type": "function_call", "id": "fc_1", "call_id": "c", "name": "f", "arguments": arguments}


def response(*items, **fields):
    usage = {"input_tokens": 9, "output_tokens": 20}
    return {"id": "resp_1", "status": "completed", "store": False, "output": list(items), "usage": usage} | fields


def events_of(whole):
    events = [{"type": "response.created", "response": whole | {"status": "in_progress", "output": []}}]
    for index, item in enumerate(whole["output"]):
        events += [
            {"type": f"response.output_item.{step}", "output_index": index, "item": item} for step in ("added", "done")
        ]
    events.append({"type": f"response.{whole['status']}", "response": whole})
    return sse(({"sequence_number": number, **event} for number, event in enumerate(events)), named=True)


@pytest.fixture(scope="module")
def rig():
    """`rig.answer` makes the upstream's reply of a request's body, and `rig.seen` lists those bodies."""
    rig = SimpleNamespace(seen=[])

    def upstream(request):
        if request.path == "/v1/responses/resp_kept":
            return 200, response(id="resp_kept")
        if request.path.partition("?")[0] not in ("/v1/responses", "/v1/messages", "/v1/chat/completions"):
            return 404, {}
        rig.seen.append(json.loads(request.body))
        return rig.answer(rig.seen[-1])

    with serving(upstream) as url, shielding(url, "-m", "qwen3") as rig.proxy:
        rig.openai = openai.OpenAI(base_url=f"{rig.proxy.url}/v1", api_key="k", max_retries=0)
        rig.anthropic = anthropic.Anthropic(base_url=rig.proxy.url, api_key="k", max_retries=0)
        yield rig


def ask(rig, reply, model="m", input="Hi", **fields):
    rig.answer = lambda body: (200, iter(events_of(reply)), STREAM) if body.get("stream") else (200, reply)
    answer = rig.openai.responses.create(model=model, input=input, **fields)
    return list(answer) if fields.get("stream") else answer


@streamed_or_not
def test_a_cut_reply_with_markers_is_decoded_marked_stored_and_encoded_again(rig, stream):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": f"Hm {SENTINEL}"}]}
    reply = response(thought, message(f"a {SENTINEL}"))
    first = ask(rig, reply, input=f"q {MARKER}", instructions="Be brief.", max_output_tokens=20, stream=stream)
    if stream:
        assert [event.sequence_number for event in first] == list(range(6))
        assert (first[-2].item.status, first[-1].type) == ("incomplete", "response.incomplete")
        assert first[0].response.id == first[-1].response.id
        first = first[-1].response
    assert (first.status, first.output_text, first.id[:7]) == ("incomplete", f"a {MARKER}", "resp_va")
    assert rig.openai.responses.retrieve(first.id).to_dict() == first.to_dict()

    assert ask(rig, response(message("b")), previous_response_id=first.id).previous_response_id == first.id
    sent = rig.seen[-1]
    assert sent.keys() == {"model", "input"}
    assert [item["type"] for item in sent["input"]] == ["message", "reasoning", "message", "message"]
    assert (json.dumps(sent).count(SENTINEL), json.dumps(sent).count(MARKER)) == (3, 0)


def test_a_call_with_no_arguments_stays_in_the_history(rig):
    first = ask(rig, response(call("")))
    result = {"type": "function_call_output", "call_id": "c", "output": "42"}
    ask(rig, response(message("b")), input=[result], previous_response_id=first.id)
    assert rig.seen[-1]["input"][1:] == [call("{}"), result]


@pytest.mark.parametrize(
    "chunks",
    [
        events_of(response(message("a"), status="failed", error={"code": "server_error", "message": "No."})),
        events_of(response(message("a")))[:-1],
        events_of(response(call('{"a": "'))),
    ],
    ids=["failed", "broken", "half a call"],
)
def test_a_stream_that_went_wrong_cannot_be_continued(rig, chunks):
    rig.answer = lambda body: (200, iter(chunks), STREAM)
    with rig.openai.responses.create(model="m", input="Hi", stream=True) as events:
        first_id = next(events).response.id
        try:
            last = list(events)[-1].type
        except openai.APIError:
            last = "error"
    assert last in ("error", "response.failed")
    with pytest.raises(openai.BadRequestError, match="Previous response with id"):
        ask(rig, response(message("b")), previous_response_id=first_id)


def test_a_chain_that_is_too_long_is_refused(monkeypatch):
    monkeypatch.setattr("vocabaudit.proxy.stages.history.replay.MAX_BODY", 1000)
    turn = Turn(Key(b"", "r"), "", json.dumps([message("a" * 400)]).encode(), b"[]", b"{}", b"{}", ())
    assert replay({"input": "Hi"}, [turn], {}, False).earlier_items == 1
    with pytest.raises(RefusalError, match="Start a shorter conversation"):
        replay({"input": "Hi"}, [turn, turn], {}, False)


@pytest.mark.parametrize("place", ["key", "session=", "PHPSESSID=", "_oauth2_proxy="])
def test_a_key_in_the_query_or_a_cookie_has_its_own_history(rig, place):
    def keyed(key):
        return {"extra_query": {"key": key}} if place == "key" else {"extra_headers": {"Cookie": place + key}}

    reply = response(message("a"))
    first = ask(rig, reply, **keyed("a"))
    assert ask(rig, reply, previous_response_id=first.id, **keyed("a")).output_text == "a"
    with pytest.raises(openai.BadRequestError):
        ask(rig, reply, previous_response_id=first.id, **keyed("b"))


@streamed_or_not
def test_a_server_that_keeps_state_generates_nothing_extra_and_is_stopped_when_it_drops_an_id(rig, stream):
    kept = response(message("a"), store=True, previous_response_id="resp_kept")
    generated = []

    def answer(body):
        if body.get("previous_response_id") != "resp_kept":
            return 400, {}
        generated.append(body)
        return 200, kept

    rig.answer = answer
    fields = {"model": f"keeps {stream}", "previous_response_id": "resp_kept"}
    assert rig.openai.responses.create(input="Hi", **fields).id == "resp_1"
    assert generated == [{"input": "Hi", **fields}]
    with pytest.raises(openai.APIError, match="not found"):
        ask(rig, kept | {"previous_response_id": None}, stream=stream, **fields)


@pytest.mark.parametrize("tokens", [1, 100, 300])
def test_a_dummy_count_or_one_without_the_cache_is_no_error(rig, tokens):
    choice = {"index": 0, "message": {"role": "assistant", "content": "a"}, "finish_reason": "stop"}
    sent = json.dumps({"choices": [choice], "usage": {"prompt_tokens": tokens, "completion_tokens": 1}}, indent=1)
    rig.answer = lambda body: (200, sent.encode(), {"Content-Type": "application/json"})
    body = {"model": "m", "messages": [{"role": "system", "content": "word " * 1000}, *HI]}
    assert httpx2.post(f"{rig.proxy.url}/v1/chat/completions", json=body, trust_env=False).text == sent


def test_markup_in_a_whole_reply_is_named(rig):
    text = '<tool_call>{"name": "ls"}</tool_call>'
    assert ask(rig, response(message(text)), model="leaky").output_text == text
    ask(rig, response(message("a")))  # by its end, the check of the reply before it has run
    assert "(leaked-markup, model 'leaky')" in rig.proxy.log


def claude(rig, stream, input_tokens, prompt="Hi"):
    usage = {"input_tokens": input_tokens, "output_tokens": 20}
    block = {"type": "text", "text": f"a {SENTINEL}"}
    whole = {"id": "m", "type": "message", "role": "assistant", "content": [block], "usage": usage}
    events = [
        {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": block | {"text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": block | {"type": "text_delta"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]
    reply = (200, iter(sse(events, named=True)), STREAM) if stream else (200, whole | {"stop_reason": "end_turn"})
    rig.answer = lambda body: reply
    request = {"model": "m", "max_tokens": 20, "messages": [{"role": "user", "content": prompt}]}
    if not stream:
        return rig.anthropic.messages.create(**request)
    with rig.anthropic.messages.stream(**request) as received:
        return received.get_final_message()


@streamed_or_not
def test_the_anthropic_client_takes_a_repair_and_a_cut_prompt(rig, stream):
    reply = claude(rig, stream, input_tokens=9)
    assert (reply.stop_reason, reply.content[0].text) == ("max_tokens", f"a {MARKER}")
    with pytest.raises(anthropic.APIStatusError, match="prompt is too long"):
        claude(rig, stream, input_tokens=256, prompt="word " * 1000)


@pytest.mark.parametrize("client", ["openai", "anthropic"])
def test_the_official_clients_retry_after_a_failed_audit(client):
    server, statuses = Sglang(), []

    def upstream(request):
        if request.path in ("/v1/chat/completions", "/v1/messages"):
            return 200, {"id": "answer"}
        if request.command == "POST" and not statuses:
            return 500, {}, {"Retry-After": 0}
        return server(request)

    def note(reply):
        statuses.append(reply.status_code)
        if "retry-after" in reply.headers:
            reply.headers["retry-after"] = "0.01"

    with serving(upstream) as url, shielding(url) as proxy:
        settings = {"api_key": "k", "http_client": httpx2.Client(trust_env=False, event_hooks={"response": [note]})}
        if client == "openai":
            api = openai.OpenAI(base_url=f"{proxy.url}/v1", **settings).chat.completions
        else:
            api = anthropic.Anthropic(base_url=proxy.url, **settings).messages
        assert api.create(model="m", messages=HI, max_tokens=9).id == "answer"
    assert statuses == [503, 200]
