"""A request on a shielded route is shielded or refused, and the user can see which."""

import asyncio
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx2
import pytest
from builders import serving
from fakes import Sglang
from proxying import STREAMS, shielding

from vocabaudit.proxy.proxy import Proxy, ProxySettings
from vocabaudit.proxy.lookup import Lookup, ShieldSettings
from vocabaudit.proxy.status import MAX_MODELS, STATUS_ROUTE

CHAT = "/v1/chat/completions"


def post(proxy, model="m", path=CHAT, text="</think>"):
    body = {"model": model, "messages": [{"role": "user", "content": text}]}
    return httpx2.post(proxy.url + path, json=body, headers={"x-api-key": "key-123"}, trust_env=False, timeout=60)


def status(proxy):
    return httpx2.get(proxy.url + STATUS_ROUTE, trust_env=False)


def origins(proxy):
    return {entry["model"]: [used["origin"] for used in entry["profiles"]] for entry in status(proxy).json()["models"]}


class Upstream:
    """An SGLang that notes chat requests. `fault` may answer any other request in its place."""

    def __init__(self, fault=lambda request: None, content="ok"):
        self.fake, self.fault, self.content, self.chats = Sglang(), fault, content, []

    def __call__(self, request):
        if request.path != CHAT:
            return self.fault(request) or self.fake(request)
        assert b"</think>" not in request.body
        self.chats.append(request.body)
        return 200, {"choices": [{"message": {"content": self.content}}]}


def test_a_passing_fault_is_retryable_and_the_next_request_audits_again():
    upstream = Upstream(lambda request: (500, {}, {"Retry-After": 0}) if request.command == "POST" else None)
    with serving(upstream) as url, shielding(url) as proxy:
        reply = post(proxy, path="/v1/messages")
        assert (reply.status_code, reply.headers["Retry-After"], reply.json()["type"]) == (503, "2", "error")
        upstream.fault = lambda request: None
        assert (post(proxy).status_code, origins(proxy)) == (200, {"m": ["audit"]})


def test_a_model_that_cannot_be_audited_gets_the_fallback_and_one_warning():
    upstream = Upstream(lambda request: (403, {}))
    with serving(upstream) as url, shielding(url) as proxy:
        assert [post(proxy, model).status_code for model in ("m", "m", None)] == [200] * 3
        assert origins(proxy) == {"m": ["fallback"], "": ["fallback"]}
        assert (proxy.log.count("give -m m=MODEL"), len(upstream.chats)) == (1, 3)
        upstream.fault = lambda request: None
        for number in range(MAX_MODELS + 1):
            assert post(proxy, f"m{number}").status_code == 200
        assert len(origins(proxy)) == MAX_MODELS


def test_the_name_in_the_url_stands_in_for_one_that_the_server_lacks():
    listing = {"data": [{"id": name, "owned_by": "sglang"} for name in ("n", "m")]}
    upstream = Upstream(lambda request: (200, listing) if request.path == "/v1/models" else None)
    with serving(upstream) as url, shielding(url + "#m") as proxy:
        post(proxy, None)
        assert status(proxy).json()["models"][0]["profiles"][0]["name"] == "m"


def test_a_hanging_audit_holds_up_no_other_model():
    arrived, released = threading.Event(), threading.Event()

    def hang(request):
        arrived.set()
        released.wait(120)

    with serving(Upstream(hang)) as url, shielding(url, "-m", "big=qwen3") as proxy, ThreadPoolExecutor() as pool:
        slow = pool.submit(post, proxy)
        try:
            assert arrived.wait(60)
            assert (post(proxy, "Big").status_code, slow.done()) == (200, False)
        finally:
            released.set()
        assert slow.result().status_code == 200


def test_an_unexpected_error_is_a_refusal(monkeypatch):
    monkeypatch.setattr(Lookup, "find", lambda *arguments: {}["key-123"])
    upstream = Upstream()
    with serving(upstream) as url:
        proxy = Proxy(ProxySettings(url, ShieldSettings()), SimpleNamespace(warn=lambda message: None))
        client = httpx2.AsyncClient(transport=httpx2.ASGITransport(proxy), base_url="http://localhost")
        reply = asyncio.run(client.post(CHAT, json={}))
    assert (reply.status_code, "key-123" in reply.text, upstream.chats) == (500, False, [])
    assert proxy.status.totals.refused == 1


def test_the_log_and_the_status_give_counts_and_nothing_private():
    upstream = Upstream(content="VSHIELD_CLOSE_THINK_TAG VSHIELD_CLOSE_THINK")
    with serving(upstream) as url, shielding(url, "-m", "qwen3", "--verbose", "--spelling", "word") as proxy:
        post(proxy, "m<think>", text="private </think> </think>")
        post(proxy, path="/v1/completions")
        shown = status(proxy)
        assert shown.json()["totals"] == {
            "requests": 1, "refused": 0, "encoded": 2, "decoded": 1, "leftovers": 1, "unshielded": 1
        }  # fmt: skip
        assert "2 encoded, 1 decoded" in proxy.log
        assert "could not be decoded: VSHIELD_CLOSE_THINK." in proxy.log
        for text in ("private", "key-123", "<think>"):
            assert text not in proxy.log + shown.text


def test_sigterm_ends_a_stream_with_an_error_event():
    released = threading.Event()

    def stream():
        yield STREAMS[CHAT]([], ["a "], [])[0]
        released.wait(60)

    def answer(request):
        return (200, stream(), {"Content-Type": "text/event-stream"}) if request.path == CHAT else (404, {})

    with serving(answer) as url, shielding(url, "-m", "qwen3") as proxy:
        lines = []
        with httpx2.stream("POST", proxy.url + CHAT, json={}, trust_env=False, timeout=60) as reply:
            os.kill(proxy.pid, signal.SIGTERM)
            with pytest.raises(httpx2.RemoteProtocolError):
                lines.extend(reply.iter_lines())
        released.set()
    assert "shutting down" in [line for line in lines if line][-1]
