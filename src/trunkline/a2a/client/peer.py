"""Single calls to one agent, and what they have shown about how it must be called."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, aclosing, suppress
from dataclasses import replace
from typing import Literal

import orjson

from trunkline.a2a.client.assembly import TaskAssembly
from trunkline.a2a.client.cards import CardReport
from trunkline.a2a.client.dialects import Dialect, OutboundCall
from trunkline.a2a.client.failures import ErrorReply, error_reply, protocol_error
from trunkline.a2a.client.replies import A2aReply, read_reply, state_of
from trunkline.a2a.client.values import loads
from trunkline.core.errors import Failed
from trunkline.core.extensions import ERASE_METHOD, IDENTITY, OWN_EXTENSIONS, SIGNALS
from trunkline.core.requests import Request
from trunkline.core.translation import lazy
from trunkline.net.http import Access, Http, Response
from trunkline.net.sse import MAX_EVENT_BYTES, SseParser, too_large

MAX_STREAM_BYTES = 64 * 2**20
MAX_ERROR_BYTES = 2**16
# After its last status a stream should close. Waiting a moment for that keeps the connection for reuse.
LINGER_SECONDS = 0.1
_NO_SUCH_METHOD = -32601

Identify = Callable[[Request], Mapping[str, str]]
"""A function that returns the headers that say who is asking."""


def _dialects(claimed: Dialect) -> list[Dialect]:
    """Return the dialect that the card claims, then those that its server may speak instead."""
    binding = "JSONRPC" if claimed.binding == "plain" else claimed.binding
    others = [replace(claimed, binding=binding, version=version) for version in ("0.3", "1.0")]
    if claimed.guessed:
        others.append(replace(claimed, binding="plain", version="", tenant=None))
    return list(dict.fromkeys([claimed, *others]))


class A2aPeer:
    def __init__(
        self, report: CardReport, http: Http, access: Access, identify: Identify | None, pinned: bool
    ) -> None:
        declared = [extension.uri for extension in report.card.extensions]
        self.http = http
        self.access = access
        self.dialects = [report.dialect] if pinned else _dialects(report.dialect)
        self.streaming = report.streaming
        self.streamed = False
        self.keeps_tasks = True
        """Once the agent fails to find a task that it began, this is false, and sends wait for the end."""
        self.reads_signals = SIGNALS in declared
        self._own_extensions = [uri for uri in OWN_EXTENSIONS if uri in declared]
        self._identify = identify

    def ways_to_send(self) -> list[tuple[Dialect, bool]]:
        """List each dialect, with whether to ask for a stream, in the order in which to try them."""
        ways = [(dialect, True) for dialect in self.dialects if self.streaming and dialect.version]
        ways += [(dialect, False) for dialect in self.dialects]
        if not self.dialects[0].version:
            ways.sort(key=lambda way: bool(way[0].version))
        return ways

    def prefer(self, dialect: Dialect) -> None:
        if dialect is not self.dialects[0]:
            self.dialects = list(dict.fromkeys([dialect, *self.dialects]))

    def open(
        self, url: str, request: Request, body: bytes | None = None, headers: Mapping[str, str] | None = None
    ) -> AbstractAsyncContextManager[Response]:
        return self.http.request(
            "GET" if body is None else "POST",
            url,
            self.access,
            body=body,
            headers=headers,
            private_headers=self._identify(request) if self._identify else None,
            user=request.user,
        )

    async def about_task(self, verb: Literal["get", "cancel"], request: Request, task_id: str) -> A2aReply:
        refusals: list[ErrorReply] = []
        for dialect in self.dialects:
            if dialect.binding == "plain":
                continue
            try:
                async with self._call(dialect, dialect.about_task(verb, task_id), request) as response:
                    await _raise_for_status(response)
                    reply = _sole_reply(await response.read(MAX_EVENT_BYTES))
            except ErrorReply as refusal:
                if refusal.stale_task or not refusal.wrong_dialect:
                    raise
                refusals.append(refusal)
            else:
                self.prefer(dialect)
                return reply
        raise refusals[0] if refusals else protocol_error(lazy("it keeps no tasks"))

    async def erase_user(self, request: Request) -> bool:
        """Only an agent that lists the extension is asked, since another might take this for a message."""
        dialect = self.dialects[0]
        if IDENTITY not in self._own_extensions or dialect.binding != "JSONRPC":
            return False
        body = orjson.dumps({"jsonrpc": "2.0", "id": "erase", "method": ERASE_METHOD, "params": {}})
        try:
            async with self._call(dialect, OutboundCall(dialect.endpoint, body), request) as response:
                await _raise_for_status(response)
                raw = await response.read(MAX_ERROR_BYTES)
            with suppress(ValueError):
                if isinstance(reply := loads(raw), dict) and "error" in reply:
                    raise error_reply(reply, raw, response.status, response.retry_after)
                return isinstance(reply, dict) and reply.get("result") == {"erased": True}
        except ErrorReply as refusal:
            if refusal.code != _NO_SUCH_METHOD:
                raise
        return False

    async def read(
        self, dialect: Dialect, call: OutboundCall, request: Request, assembly: TaskAssembly
    ) -> AsyncGenerator[Response, None]:
        """Make the call and add its replies to `assembly`, yielding after each batch that has any."""
        async with self._call(dialect, call, request) as response:
            await _raise_for_status(response)
            if not response.is_event_stream:
                _add_whole(await response.read(MAX_EVENT_BYTES), assembly)
                yield response
                return
            self.streamed = True
            last_heard = time.monotonic()
            async with aclosing(response.events()) as batches:
                while True:
                    if not assembly.settled or response.is_whole:
                        batch = await anext(batches, None)
                    else:
                        batch = None
                        with suppress(TimeoutError, Failed):
                            async with asyncio.timeout(LINGER_SECONDS):
                                batch = await anext(batches, None)
                    if batch is None or (assembly.settled and not batch and not response.is_whole):
                        return
                    if response.received > MAX_STREAM_BYTES:
                        raise too_large(lazy("its stream"), MAX_STREAM_BYTES)
                    before = assembly.replies
                    assembly.feed(batch)
                    if (
                        assembly.replies == before
                        and time.monotonic() - last_heard > self.access.idle_timeout
                    ):
                        # Keep-alives show that the connection lives, not that the stream still does.
                        if assembly.bare_messages and assembly.state is None:
                            return
                        await self._poll_for_end(request, assembly)
                        last_heard = time.monotonic()
                    if assembly.replies > before:
                        yield response
                        last_heard = time.monotonic()

    async def _poll_for_end(self, request: Request, assembly: TaskAssembly) -> None:
        """The stream stays open meanwhile, since some servers cancel a task whose reader leaves."""
        if not assembly.task_id:
            return
        try:
            reply = await self.about_task("get", request, assembly.task_id)
        except Failed:
            return
        if state_of(reply[1].get("status")) != "working":
            assembly.add(reply)

    def _call(
        self, dialect: Dialect, call: OutboundCall, request: Request
    ) -> AbstractAsyncContextManager[Response]:
        extensions = ", ".join(dict.fromkeys([*request.extensions, *self._own_extensions]))
        return self.open(call.url, request, call.body, dialect.headers(call, extensions))


async def _raise_for_status(response: Response) -> None:
    if response.status < 300:
        return
    raw = b""
    body = None
    with suppress(Failed, ValueError):
        raw = await response.read(MAX_ERROR_BYTES)
        body = loads(raw)
    raise error_reply(body, raw, response.status, response.retry_after)


def _add_whole(body: bytes, assembly: TaskAssembly) -> None:
    if not body.lstrip().startswith((b"data:", b"event:", b"id:", b":")):
        assembly.add(_sole_reply(body))
        return
    # A stream under the wrong content type.
    parser = SseParser()
    for start in range(0, len(body), 2**16):
        assembly.feed(parser.feed(body[start : start + 2**16]))
    assembly.feed(parser.finish())


def _sole_reply(body: bytes) -> A2aReply:
    if reply := read_reply(body):
        return reply
    raise protocol_error(
        lazy("its reply was not a task or a message") if body.strip() else lazy("its reply was empty"), body
    )
