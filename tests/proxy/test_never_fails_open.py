"""A request on a shielded route is shielded or refused, the user can see which, and finding markers costs no quota."""

import asyncio
import gzip
import json
import threading

import anthropic
import openai
import pytest
from builders import PATIENCE
from dialects import CHAT, MESSAGES, RESPONSES, Said, asking, each_dialect
from fakes import Generic, Sglang, Vllm
from in_process import hidden, ollama_server, profile, rigged

from vocabaudit.proxy import lookup

MARKER = "</think>"


def post(rig, model="m", path=CHAT, text=MARKER, key="key-123"):
    return rig.post(path, asking(path, text, model=model), Said().reply(path), {"Authorization": f"Bearer {key}"})


def shown(answer):
    return answer.seen["messages"][0]["content"]


def origins(rig):
    models = rig.get("/vocabaudit/status").json["models"]
    return {entry["model"]: [used["origin"] for used in entry["profiles"]] for entry in models}


class Faulty:
    """An SGLang, in whose place `fault` may answer."""

    def __init__(self, fault):
        self.fake, self.fault = Sglang(), fault

    def __call__(self, request):
        return self.fault(request) or self.fake(request)


def fails_to_tokenize(request):
    return (500, {}, {"Retry-After": 0}) if request.command == "POST" else None


@each_dialect
@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b'{"messages": "</think>', {}, 400),
        (b"[]", {}, 400),
        (b"", {}, 400),
        ('{"input": "</think>"}'.encode("utf-16"), {}, 400),
        (b'{"messages": ' + b"[" * 900 + b"]" * 900 + b"}", {}, 400),
        (gzip.compress(b"{}"), {"Content-Encoding": "gzip"}, 415),
    ],
    ids=["cut", "list", "empty", "UTF-16", "deep", "gzip"],
)
def test_what_cannot_be_shielded_is_not_sent(rig, path, body, headers, status):
    answer = rig.post(path, body, headers=headers)
    assert (answer.status, answer.requests, "vocabaudit shield" in str(answer.json["error"])) == (status, [], True)


def test_an_unexpected_error_is_a_refusal(monkeypatch):
    monkeypatch.setattr(lookup.Lookup, "find", lambda *arguments: {}["key-123"])
    with rigged() as rig:
        answer = post(rig)
    assert (answer.status, "key-123" in answer.text + answer.log, answer.requests) == (500, False, [])
    assert rig.status.totals.refused == 1


@pytest.mark.parametrize(
    "path", ["/api/v1/chat", "/v1/messages/batches", "/v1/completions", "/api/generate", "/invented/tomorrow"]
)
def test_a_marker_on_any_other_route_goes_on_and_is_counted(path):
    bodies = [b'{"input": "plain"}', b'{"input": "</think>"}', b'{"a": [{"b": "\\u003c\\/think>"}]}', b"\xff</think>"]
    with rigged() as rig:
        for count, body in enumerate(bodies):
            answer = rig.post(path, body, (200, {"text": hidden(MARKER)}))
            assert (answer.requests[0].body, answer.is_untouched, rig.status.totals.unshielded) == (body, True, count)
    assert ["NOT shielded" in line for line in rig.log] == [True]


def test_a_passing_fault_is_retryable_and_the_next_request_audits_again():
    with rigged(upstream := Faulty(fails_to_tokenize), models=()) as rig:
        answer = post(rig, path=MESSAGES)
        assert (answer.status, answer.headers["retry-after"], answer.json["type"]) == (503, "2", "error")
        assert answer.requests == []
        upstream.fault = lambda request: None
        assert (shown(post(rig)), origins(rig)) == (hidden(MARKER), {"m": ["audit"]})


@pytest.mark.parametrize("kind", [openai.OpenAI, anthropic.Anthropic])
def test_the_official_clients_retry_after_a_failed_audit(kind, monkeypatch):
    monkeypatch.setattr("vocabaudit.proxy.proxy._RETRY_AFTER_SECONDS", b"0.01")
    with rigged(Faulty(lambda request: not rig.status.totals.refused and fails_to_tokenize(request)), ()) as rig:
        client = rig.client(kind, (200, {"id": "answer"})).with_options(max_retries=1)
        api = client.chat.completions if kind is openai.OpenAI else client.messages
        assert api.create(**asking(CHAT, limit=9)).id == "answer"
    assert (rig.status.totals.requests, rig.status.totals.refused) == (2, 1)


def test_a_model_that_cannot_be_audited_gets_the_fallback_and_one_warning():
    with rigged(lambda request: (403, {}), models=()) as rig:
        assert [shown(post(rig, model)) for model in ("m", "m", None)] == [hidden(MARKER)] * 3
        assert origins(rig) == {"m": ["fallback"], "": ["fallback"]}
        assert "".join(rig.log).count("give -m m=MODEL") == 1


def test_only_so_many_models_are_remembered(monkeypatch):
    monkeypatch.setattr("vocabaudit.proxy.status.MAX_MODELS", 3)
    with rigged() as rig:
        for number in range(4):
            assert post(rig, f"m{number}").status == 200
        assert list(origins(rig)) == ["m1", "m2", "m3"]


def test_the_name_in_the_url_stands_in_for_one_that_the_server_lacks():
    listing = {"data": [{"id": name, "owned_by": "sglang"} for name in ("n", "m")]}
    upstream = Faulty(lambda request: (200, listing) if request.path == "/v1/models" else None)
    with rigged(upstream, models=(), fragment="#m") as rig:
        post(rig, None)
        assert rig.get("/vocabaudit/status").json["models"][0]["profiles"][0]["name"] == "m"


def test_a_hanging_audit_holds_up_no_other_model(monkeypatch):
    monkeypatch.setattr(lookup, "PATIENCE_SECONDS", 0.05)
    released = threading.Event()

    def status_for(model):
        return rig.status_of(CHAT, asking(CHAT, model=model))

    async def both():
        slow = asyncio.create_task(status_for("m"))
        try:
            assert (await status_for("Big"), slow.done()) == (200, False)
        finally:
            released.set()
        assert await slow == 200

    upstream = Faulty(lambda request: not released.wait(PATIENCE))
    with rigged(upstream, models=(), by_model_name={"big": [profile("qwen3")]}) as rig:
        asyncio.run(both())


def test_without_a_model_the_upstream_is_audited_with_the_clients_key():
    fake = Vllm()

    def upstream(request):
        return fake(request) if request.headers.get("Authorization") == "Bearer right" else (401, {})

    with rigged(upstream, models=()) as rig:
        assert (shown(post(rig, key="wrong")), origins(rig)) == (hidden(MARKER), {"m": ["fallback"]})
        assert [shown(post(rig, model, key="right")) for model in ("m", "other")] == [hidden(MARKER)] * 2
        assert origins(rig) == {"m": ["audit"], "other": ["fallback"]}


def test_a_model_that_comes_late_or_changes_is_audited_then(monkeypatch):
    fake, now, listing = Sglang(["<think>"]), [0], []
    monkeypatch.setattr(lookup, "monotonic", lambda: now[0])

    def upstream(request):
        return (200, {"data": listing}) if request.path == "/v1/models" else fake(request)

    with rigged(upstream, models=()) as rig:
        assert (shown(post(rig)), origins(rig)) == (hidden(MARKER), {"m": ["fallback"]})
        listing.append({"id": "m", "owned_by": "sglang", "root": "one"})
        assert shown(post(rig)) == MARKER
        now[0] += lookup.FRESH_SECONDS
        assert (shown(post(rig)), "".join(rig.log).count("Shielding")) == (MARKER, 1)
        fake, listing[0]["root"] = Sglang(), "two"
        now[0] += lookup.FRESH_SECONDS
        assert shown(post(rig)) == hidden(MARKER)


@pytest.mark.parametrize("model", ["m", "an unlisted alias"])
def test_a_gateway_gets_no_chat_request_but_the_clients(model):
    with rigged(gateway := Generic(), models=()) as rig:
        answers = [post(rig, model) for _ in range(3)]
        assert [(len(answer.requests), shown(answer)) for answer in answers] == [(1, hidden(MARKER))] * 3
    assert {request.command for request in gateway.requests} == {"GET"}
    assert len(gateway.requests) < 10


@pytest.mark.parametrize(("server", "expected"), [(Generic, ["config"]), (Sglang, ["audit", "config"])])
def test_the_configs_models_serve_beside_what_the_server_shows_where_no_option_applies(server, expected):
    with rigged(server(), models=(), configured=[profile("mistral")]) as rig:
        assert "[INST]" not in shown(post(rig, text="[INST]"))
        assert origins(rig) == {"m": expected}
    with rigged(server(), configured=[profile("mistral")]) as rig:
        assert shown(post(rig, text="[INST]")) == "[INST]"


@pytest.mark.parametrize("server", [Generic, Sglang])
def test_the_totals_count_every_request_that_the_upstream_saw(server):
    def refuses_five_stops(request):
        return (400, {}) if len(json.loads(request.body)["stop"]) > 4 else Said().reply(CHAT)

    with rigged(fake := server(), models=()) as rig:
        answers = [
            post(rig),
            rig.get("/v1/models"),
            rig.get("/vocabaudit/status"),
            rig.post(CHAT, b"refused"),
            rig.post(CHAT, asking(CHAT, MARKER, stop=["a", "b", "c", MARKER]), refuses_five_stops),
            rig.post(RESPONSES, asking(RESPONSES, previous_response_id="resp_1"), Said().reply(RESPONSES)),
        ]
    assert [len(answer.requests) for answer in answers] == [1, 1, 0, 0, 2, 2]
    trials = 1  # of whether the server keeps responses
    assert (rig.status.totals.forwarded, rig.status.totals.own) == (5, len(fake.requests) + trials)


def test_a_server_that_hides_a_route_is_recognised_once():
    asked = []

    def without_show(request):
        asked.append(request.path)
        return ollama_server(request)

    with rigged(without_show) as rig:
        for _ in range(3):
            rig.post(CHAT, asking(CHAT, MARKER), Said().reply(CHAT))
    assert asked == ["/v1/models", "/api/version", "/api/show"]
