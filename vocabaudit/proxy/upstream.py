"""Sends requests on to the model server."""

from collections.abc import AsyncIterator, Iterable
from http import HTTPStatus

import httpx2
from starlette.requests import Request

from ..servers.address import Address
from ..servers.connection import CONNECT_SECONDS
from . import open_files
from .keys import LentKey
from .refusal import RefusalError

Headers = list[tuple[bytes, bytes]]

# These belong to one connection, so a proxy does not pass them on.
_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authorization proxy-connection te trailer transfer-encoding upgrade".split()
)
_IDLE_TLS_CONNECTIONS = 20
_BLOCK = 256 * 1024  # bytes


class UnreachableError(RefusalError):
    """The upstream gave no answer at all."""


class Upstream:
    """`key`, if given, is what it gets in place of each client's own."""

    def __init__(self, address: Address, key: LentKey | None = None) -> None:
        self.key = key
        self.root = address.root
        self._query = address.query.encode()
        self._url = httpx2.URL(address.root)
        # llama.cpp drops connections that are used again. Only TLS makes a new one costly.
        idle = _IDLE_TLS_CONNECTIONS if self._url.scheme == "https" else 0
        self._client = httpx2.AsyncClient(
            auth=address.login,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=idle),
            # A model may think for long. The client decides when to give up, by hanging up.
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            trust_env=not address.is_loopback,
        )

    async def send(self, request: Request, body: bytes, will_read_reply: bool) -> httpx2.Response:
        """Send the client's request with this body. The caller reads the answer as a stream, and closes it."""
        dropped = [b"host", b"content-length", b"expect"]
        if will_read_reply:
            dropped.append(b"accept-encoding")  # the client may accept a compression that we cannot read
        headers = forwarded(request.headers.raw, *dropped)
        content: bytes | AsyncIterator[bytes] = body
        if len(body) > _BLOCK:
            headers.append((b"content-length", str(len(body)).encode()))
            content = _in_blocks(body)
        outgoing = httpx2.Request(
            request.method,
            self._url_for(request),
            headers=headers,
            content=content,
            extensions={"timeout": self._client.timeout.as_dict()},
        )
        try:
            return await self._client.send(outgoing, stream=True)
        except httpx2.HTTPError as error:
            if open_files.is_cause_of(error):
                raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, open_files.EXHAUSTED) from None
            message = f"No answer from {self.root} ({type(error).__name__}). Is it running?"
            raise UnreachableError(HTTPStatus.BAD_GATEWAY, message) from None

    def _url_for(self, request: Request) -> httpx2.URL:
        path = self._url.raw_path.rstrip(b"/") + request.scope["raw_path"]
        queries = [query for query in (request.scope["query_string"], self._query) if query]
        if queries:
            path += b"?" + b"&".join(queries)
        try:
            return self._url.copy_with(raw_path=path)
        except (httpx2.InvalidURL, ValueError):
            raise RefusalError(HTTPStatus.BAD_REQUEST, "The path is not valid.") from None


async def _in_blocks(body: bytes) -> AsyncIterator[bytes]:
    """What is sent at once is copied several times on its way, and other streams wait for that."""
    for start in range(0, len(body), _BLOCK):
        yield body[start : start + _BLOCK]


def forwarded(headers: Iterable[tuple[bytes, bytes]], *dropped: bytes) -> Headers:
    """The headers that go on to the other side."""
    lowered = [(name.lower(), value) for name, value in headers]
    return [(name, value) for name, value in lowered if name not in _HOP_BY_HOP and name not in dropped]
