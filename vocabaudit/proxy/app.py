"""The proxy, as an ASGI application: admit a request, take it through the stages, send it on, relay the answer."""

from collections.abc import Sequence
from functools import partial
from http import HTTPStatus
from time import monotonic

import anyio
import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from ..wire import CHAT, dialect_of
from ..wire.document import Document, dump
from ..wire.interface import Dialect
from . import admission, heavy_work, open_files
from .client import Client
from .keys import KEY_REFUSED
from .log import Log
from .pipeline import Pipeline
from .refusal import RefusalError
from .relay import Relay
from .stages.interface import Exchange, Stage
from .status import MAX_NAME_LENGTH, STATUS_ROUTE, Activity, Status
from .upstream import UnreachableError, Upstream

# The ends of the paths at which servers generate text from a prompt that no dialect describes.
_UNSHIELDED_GENERATION = (
    "/completions", "/completion", "/infill", "/generate", "/generate_stream", "/generate/stream", "/invocations",
    ":generatecontent", ":streamgeneratecontent",
)  # fmt: skip
_INVALID_REQUEST = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)


class Proxy:
    """`is_local` says that it listens on loopback only, and `verbose` that it logs each request to a model."""

    def __init__(
        self, upstream: Upstream, stages: Sequence[Stage], log: Log, status: Status, *, is_local: bool, verbose: bool
    ) -> None:
        self.status = status
        self._upstream = upstream
        self._stages = stages
        self._log = log
        self._is_local = is_local
        self._verbose = verbose
        self._under_way: set[anyio.CancelScope] = set()
        self._warned: set[str] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = monotonic()
        if key := self._upstream.key:  # here, so that the stages' own requests never carry the client's login either
            scope = {**scope, "headers": key.headers(scope["headers"])}
        request = Request(scope, receive)
        dialect = dialect_of(scope["path"]) if request.method == "POST" else None
        client = Client(request, dialect or CHAT, send)
        activity = Activity()
        refusal = await self._answer_or_refusal(request, dialect, client, activity)
        if refusal:
            self._warn_of(refusal, client)
            await client.refuse(refusal)
        if dialect:
            activity.counts.requests = 1
            activity.counts.refused = 1 if refusal else 0
            self.status.add(activity)
            if self._verbose:
                self._log.note(_summary(activity, client, monotonic() - started))

    def interrupt(self) -> None:
        """Ends each request that is under way with an error that its client can read."""
        for scope in self._under_way:
            scope.cancel()

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._log.warn(message)

    async def _answer_or_refusal(
        self, request: Request, dialect: Dialect | None, client: Client, activity: Activity
    ) -> RefusalError | None:
        """Answers the request, or else says why not. No error leads to a request being sent on as it came."""
        with anyio.CancelScope() as interruption:
            self._under_way.add(interruption)
            try:
                await self._answer(request, dialect, client, activity)
            except ClientDisconnect:
                return None
            except Exception as error:
                return _refusal_for(error)
            finally:
                self._under_way.remove(interruption)
        if interruption.cancelled_caught:
            return RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, "The proxy is shutting down.")
        return None

    async def _answer(self, request: Request, dialect: Dialect | None, client: Client, activity: Activity) -> None:
        body = await admission.admit(request, self._is_local)
        if request.method == "GET" and request.scope["path"] == STATUS_ROUTE:
            await client.respond(HTTPStatus.OK, self.status.to_json().encode())
            return
        if not dialect and (own_answer := self._answer_of_a_stage(request)):
            await client.respond(HTTPStatus.OK, dump(own_answer))
            return
        if request.method == "POST" and not dialect:
            self._count_if_generating(request.scope["path"])
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_cancel_on_disconnect, request.receive, tasks.cancel_scope)
            await self._forward(request, body, dialect, client, activity)
            tasks.cancel_scope.cancel()

    def _answer_of_a_stage(self, request: Request) -> Document | None:
        for stage in self._stages:
            if answer := stage.answer(request):
                return answer
        return None

    def _count_if_generating(self, path: str) -> None:
        for route in _UNSHIELDED_GENERATION:
            if path.rstrip("/").lower().endswith(route):
                self.status.totals.unshielded += 1
                self.warn_once(f"Requests to a path that ends in {route} are NOT shielded. Use a chat API.")

    def _warn_of(self, refusal: RefusalError, client: Client) -> None:
        if str(refusal) == open_files.EXHAUSTED:  # it strikes hundreds of requests at once
            self.warn_once(open_files.EXHAUSTED)
        elif client.status is None:
            self._log.warn(f"Answered {refusal.status}: {refusal}")
        else:
            self._log.warn(f"Cut a reply short: {refusal}")

    async def _forward(
        self, request: Request, body: bytes, dialect: Dialect | None, client: Client, activity: Activity
    ) -> None:
        pipeline = None
        if dialect:
            document, body = await heavy_work.run(partial(admission.parse, request, body), body)
            exchange = Exchange(
                dialect,
                document,
                admission.credentials(request),
                activity,
                request.scope["path"],
                origin=request,
                is_small=len(body) <= heavy_work.LARGE,
            )
            activity.model = exchange.model[:MAX_NAME_LENGTH]
            try:
                pipeline = await Pipeline.start(self._stages, exchange)
                # A request that no stage changed goes on byte for byte.
                is_changed = pipeline is not None and pipeline.exchange.request != document
                del document, exchange  # they may be large, and the reply may take minutes
                if pipeline and is_changed:
                    outgoing = pipeline.exchange
                    body = await heavy_work.run(partial(dump, outgoing.request), outgoing.request, outgoing.is_small)
            except RecursionError:
                raise RefusalError(HTTPStatus.BAD_REQUEST, "The request is nested too deeply to be shielded.") from None
        answer = await self._send_upstream(request, body, pipeline)
        if pipeline and pipeline.second_tries and answer.status_code in _INVALID_REQUEST:
            await answer.aclose()
            plainer = pipeline.plainer_request()
            answer = await self._send_upstream(request, await heavy_work.run(partial(dump, plainer), plainer), pipeline)
        try:
            await self._relay(answer, pipeline, client)
        finally:
            with anyio.CancelScope(shield=True):
                await answer.aclose()
            if pipeline:
                pipeline.finish()

    async def _send_upstream(self, request: Request, body: bytes, pipeline: Pipeline | None) -> httpx2.Response:
        try:
            return await self._upstream.send(request, body, will_read_reply=pipeline is not None)
        except UnreachableError:
            for stage in self._stages:
                stage.upstream_lost()
            raise

    async def _relay(self, answer: httpx2.Response, pipeline: Pipeline | None, client: Client) -> None:
        if pipeline and answer.is_redirect:  # the client would follow it, and so go round the shield
            message = f"{self._upstream.root} redirects. Give --upstream the final URL."
            raise RefusalError(HTTPStatus.BAD_GATEWAY, message)
        if pipeline and self._upstream.key and answer.status_code == HTTPStatus.UNAUTHORIZED:
            self.warn_once(KEY_REFUSED)  # the agent would send its user to a login that is not used
        if pipeline and answer.is_error:
            for stage in self._stages:
                stage.upstream_refused(pipeline.exchange)
        relay = Relay(answer, client, self._log)
        if pipeline and answer.is_success:
            await relay.through(pipeline)
        else:
            await relay.untouched()


def _refusal_for(error: BaseException) -> RefusalError:
    if open_files.is_cause_of(error):
        return RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, open_files.EXHAUSTED)
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, RefusalError):
        return error
    # The error's own message may quote a body or a key.
    message = f"The proxy failed with {type(error).__name__}. This is a bug in vocabaudit."
    return RefusalError(HTTPStatus.INTERNAL_SERVER_ERROR, message)


def _summary(activity: Activity, client: Client, seconds: float) -> str:
    counts = activity.counts
    ending = f"status {client.status}" if client.status else "the client hung up"
    return (
        f"Model {activity.model!r}: {counts.encoded:,} encoded, {counts.decoded:,} decoded, {seconds:.2f} s, {ending}."
    )


async def _cancel_on_disconnect(receive: Receive, scope: anyio.CancelScope) -> None:
    """A client that hangs up must stop the model too."""
    while (await receive())["type"] != "http.disconnect":
        pass
    scope.cancel()
