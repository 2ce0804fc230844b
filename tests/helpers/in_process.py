"""The proxy in the test's own process, with a scripted upstream in place of the network."""

import asyncio
import json
from collections import Counter
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from functools import cache
from unittest import mock

import httpx2
from builders import PATIENCE, serving

from vocabaudit import Codec, load_profile
from vocabaudit.proxy import lookup
from vocabaudit.proxy.http import BrokenOffError, Head, HttpRequest
from vocabaudit.proxy.proxy import Proxy, ProxySettings
from vocabaudit.proxy.structure import parse_exemption

profile = cache(load_profile)
hidden = Codec(profile("qwen3")).encode


# What the proxy's lookup finds at the upstream's address


def unknown_server(request):
    return 404, {}


def ollama_server(request):
    routes = {"/v1/models": {"data": [{"id": "m"}]}, "/api/version": {"version": "1"}}
    return (200, routes[request.path]) if request.path in routes else (404, {})


def vllm_server(request):
    return (200, {"data": [{"id": "m", "owned_by": "vllm"}]}) if request.path == "/v1/models" else (404, {})


class Lines(list):
    """A log."""

    def note(self, message, profiles=()):
        self.append(message)

    warn = note


@dataclass
class Answer:
    """One request, as the client and the upstream saw it."""

    status: int = 0
    headers: dict = field(default_factory=dict)
    content: bytes = b""
    is_broken_off: bool = False
    requests: list = field(default_factory=list)  # that the upstream got
    sent: bytes = b""  # by the upstream, in answer to the last of those
    so_far: list = field(default_factory=list)  # what the client had after each of the upstream's chunks
    repairs: Counter = field(default_factory=Counter)
    warnings: Counter = field(default_factory=Counter)
    log: str = ""

    @property
    def text(self):
        return self.content.decode()

    @property
    def json(self):
        return json.loads(self.content)

    @property
    def events(self):
        lines = [line.removeprefix(b"data:").strip() for line in self.content.splitlines()]
        return [json.loads(line) for line in lines if line.startswith(b"{")]

    @property
    def seen(self):
        """The body of the upstream's last request."""
        return json.loads(self.requests[-1].body)

    @property
    def is_untouched(self):
        return (self.status, self.content, self.is_broken_off) == (200, self.sent, False)

    @asynccontextmanager
    async def scripted(self, reply, request):
        self.requests.append(request)
        self.sent = b""
        status, body, *rest = reply(request) if callable(reply) else reply
        headers = rest[0] if rest else {}
        if isinstance(body, dict):
            body, headers = json.dumps(body).encode(), {"content-type": "application/json", **headers}
        if isinstance(body, bytes):
            body, headers = [body], {"content-length": str(len(body)), **headers}
        yield Head(status, _raw(headers)), self._chunks(body)

    async def _chunks(self, chunks):
        for chunk in chunks:
            if isinstance(chunk, Exception):
                raise chunk
            self.sent += chunk
            yield chunk
            self.so_far.append(self.content)


def broken_off(why):
    """The chunk at which the upstream's connection breaks."""
    return BrokenOffError(why)


def _raw(headers):
    return [(name.lower().encode(), value.encode()) for name, value in headers.items()]


class Rig:
    """A `reply` is (status, body) or (status, body, headers), or a function that makes that of a request.

    A body is an object, bytes, or a list of chunks, in which `broken_off` breaks the connection.
    """

    def __init__(self, settings):
        self.log = Lines()
        self.proxy = Proxy(settings, self.log)
        self.status = self.proxy.status
        self.last = None

    def post(self, path, body, reply=(200, {}), headers=None, method="POST"):
        path, _, query = path.partition("?")
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        repairs, warnings, lines = self.status.repairs.copy(), self.status.warnings.copy(), len(self.log)
        self.last = answer = Answer()
        with mock.patch.object(lookup, "PATIENCE_SECONDS", PATIENCE):  # a busy machine must not hide the server's kind
            asyncio.run(self._run(HttpRequest(method, path, query, _raw(headers or {}), data), reply, answer))
        answer.repairs, answer.warnings = self.status.repairs - repairs, self.status.warnings - warnings
        answer.log = "\n".join(self.log[lines:])
        return answer

    def get(self, path, reply=(404, {}), headers=None):
        return self.post(path, b"", reply, headers, "GET")

    def client(self, kind, reply, key="k"):
        """An official client, whose requests all get this reply."""

        def handle(request):
            path = request.url.raw_path.decode()
            answer = self.post(path, request.read(), reply, request.headers, request.method)
            return httpx2.Response(answer.status, headers=answer.headers, content=answer.content)

        http = httpx2.Client(transport=httpx2.MockTransport(handle), trust_env=False)
        base = "http://127.0.0.1/v1" if kind.__name__ == "OpenAI" else "http://127.0.0.1"
        return kind(api_key=key, base_url=base, http_client=http, max_retries=0)

    async def status_of(self, path, body):
        """For requests that run side by side, in the test's own loop. The upstream accepts each."""
        request = HttpRequest("POST", path, "", [], json.dumps(body).encode())
        head, *_ = [
            part async for part in self.proxy.answer(request, lambda sent, _: Answer().scripted((200, {}), sent))
        ]
        return head.status

    async def _run(self, request, reply, answer):
        failures = []
        asyncio.get_running_loop().set_exception_handler(lambda loop, context: failures.append(context))
        try:
            async for part in self.proxy.answer(request, lambda sent, will_read: answer.scripted(reply, sent)):
                if isinstance(part, Head):
                    answer.status = part.status
                    answer.headers = {name.decode(): value.decode() for name, value in part.headers}
                else:
                    answer.content += part
        except BrokenOffError:
            answer.is_broken_off = True
        await asyncio.sleep(0)  # a request is counted one turn of the loop after its end
        assert not failures, failures
        assert int(answer.headers.get("content-length", len(answer.content))) == len(answer.content)


@contextmanager
def rigged(server=unknown_server, models=("qwen3",), repair=True, fragment="", keep=(), **shield):
    """`models` stand for -m, `keep` for --keep, and the other keywords are those of ShieldSettings."""
    with serving(server) as url:
        settings = lookup.ShieldSettings(
            list(map(profile, models)), exemptions=list(map(parse_exemption, keep)), **shield
        )
        yield Rig(ProxySettings(url + fragment, settings, repair=repair))
