"""The proxy still shields every route that the docs of c52f51e list."""

import json
from types import SimpleNamespace

import httpx2
import pytest
from builders import PATIENCE, serving
from proxying import STREAMS, read_stream, shielding

MARKER, SENTINEL = "</think>", "VSHIELD_CLOSE_THINK_TAG"

# The field of a request that holds the conversation, by the route's path.
ROUTES = {
    "/v1/chat/completions": "messages",
    "/v1/chat/completions/input_tokens": "messages",
    "/v1/responses": "input",
    "/v1/responses/compact": "input",
    "/v1/responses/input_tokens": "input",
    "/v1/messages": "messages",
    "/v1/messages/count_tokens": "messages",
    "/api/chat": "messages",
}


def replies(text):
    return {
        "/v1/chat/completions": {"choices": [{"message": {"role": "assistant", "content": text}}]},
        "/v1/responses": {"output": [{"type": "message", "content": [{"type": "output_text", "text": text}]}]},
        "/v1/messages": {"type": "message", "content": [{"type": "text", "text": text}]},
        "/api/chat": {"message": {"role": "assistant", "content": text}, "done": True},
    }


def asking(text, field="messages"):
    return {"model": "m", field: [{"role": "user", "content": text}]}


@pytest.fixture(scope="module")
def rig():
    """A client of the real proxy. The upstream answers with `rig.reply`, and notes its last request in `rig.seen`."""
    rig = SimpleNamespace()

    def answer(request):
        if request.command == "GET":  # the proxy asks which server this is
            return 404, {}
        rig.seen = request
        return rig.reply

    with (
        serving(answer) as upstream,
        shielding(upstream, "-m", "qwen3", "--spelling", "word") as proxy,
        httpx2.Client(base_url=proxy.url, trust_env=False, timeout=PATIENCE) as rig.client,
    ):
        yield rig


@pytest.mark.parametrize("prefix", ["", "/gateway"])
@pytest.mark.parametrize("path", ROUTES)
def test_a_request_is_encoded(rig, prefix, path):
    rig.reply = 200, {}
    assert rig.client.post(prefix + path, json=asking(MARKER, ROUTES[path])).status_code == 200
    assert rig.seen.path == prefix + path
    assert json.loads(rig.seen.body) == asking(SENTINEL, ROUTES[path])


@pytest.mark.parametrize("path", replies(""))
def test_a_reply_is_decoded(rig, path):
    rig.reply = 200, replies(SENTINEL)[path]
    assert rig.client.post(path, json=asking(MARKER, ROUTES[path])).json() == replies(MARKER)[path]


@pytest.mark.parametrize(
    ("path", "field", "content_type"),
    [
        ("/v1/chat/completions", "messages", "text/event-stream"),
        ("/api/codex/v1/responses", "input", "text/event-stream"),
        ("/v1/messages", "messages", "text/event-stream"),
        ("/api/chat", "messages", "application/x-ndjson"),
    ],
)
def test_a_stream_is_decoded(rig, path, field, content_type):
    pieces = [SENTINEL[:10], SENTINEL[10:]]
    events = STREAMS[path](pieces, pieces, [['{"old": "', *pieces, '"}']])
    rig.reply = 200, iter(events), {"Content-Type": content_type}
    reply = rig.client.post(path, json=asking(MARKER, field) | {"stream": True})
    thought = SENTINEL if path == "/v1/messages" else MARKER  # a server may sign that API's reasoning
    assert read_stream(reply.content) == [thought, MARKER, {"old": MARKER}]


def test_another_route_passes_through(rig):
    rig.reply = 200, {"data": [SENTINEL]}
    assert rig.client.post("/v1/embeddings", json={"input": MARKER}).json() == {"data": [SENTINEL]}
    assert json.loads(rig.seen.body) == {"input": MARKER}
