"""Staying connected to one MCP server, and knowing its tools."""

import asyncio
import logging
import re
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from typing import Any

import httpx2
import mcp_types as types
from mcp import Client, ClientSession, StdioServerParameters
from mcp.client import MCPMessage, SendNext, Transport
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError

from trunkline.core.askers import Asker
from trunkline.core.errors import Failed
from trunkline.core.events import Json
from trunkline.core.failures import Failure
from trunkline.core.periodic import until_set
from trunkline.core.translation import lazy
from trunkline.net.http import Access, Http, SignInNeeded
from trunkline.net.transport import GuardedTransport, cause_behind, failure_behind
from trunkline.tools.mcp.encoding import MENDING_UTF8, MendingDecoder
from trunkline.tools.mcp.listing import CONNECTION_LOST, list_tools, valid_page
from trunkline.tools.mcp.results import wrapped_result
from trunkline.tools.mcp.settings import McpServer

log = logging.getLogger(__name__)

MAX_REPLY_BYTES = 16 * 2**20
RELIST_SECONDS = 60
_GOODBYE_SECONDS = 3
_MAX_WARNINGS = 100
_SESSION_STATUSES = (400, 401, 410, 422)
_ABOUT_SESSION = re.compile(rb"session|initiali[sz]", re.IGNORECASE)


class _HttpTransport(GuardedTransport):
    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        """Ending a session is a courtesy, for which a server that hangs is not waited for."""
        try:
            async with asyncio.timeout(_GOODBYE_SECONDS if request.method == "DELETE" else None):
                response = await super().handle_async_request(request)
        except TimeoutError as error:
            raise httpx2.ReadTimeout("the session was not ended in time", request=request) from error
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _MendedBody(response.stream)
        return response


@dataclass
class _MendedBody(httpx2.AsyncByteStream):
    body: httpx2.AsyncByteStream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        decoder = MendingDecoder()
        async for chunk in self.body:
            yield decoder.decode(chunk).encode()
        yield decoder.decode(b"", final=True).encode()

    async def aclose(self) -> None:
        await self.body.aclose()


class Connection:
    """One task, `stay_connected`, opens and closes the SDK's client. Calls come from any task."""

    relists_unasked = True

    def __init__(
        self,
        server: McpServer,
        http: Http,
        access: Access,
        on_listed: Callable[[list[types.Tool]], None],
        on_tried: Callable[[str | None], None],
        user: Asker | None = None,
    ) -> None:
        self.server = server
        self.problem: str | None = None
        self.error: Exception | None = None
        """What lies behind `problem`."""
        self.calls_under_way = 0
        self._user = user
        self._http = http
        self._access = access
        self._on_listed = on_listed
        self._on_tried = on_tried
        self._client: Client | None = None
        self._listed: list[types.Tool] | None = None
        self._warned: set[str] = set()
        self._wake = asyncio.Event()
        self._checked = asyncio.Event()

    async def client(self, *, check: bool) -> Client | None:
        """Return None if the server is down. `check` first makes sure that it answers, or connects anew."""
        if check or self._client is None:
            checked = self._checked
            self._wake.set()
            with suppress(TimeoutError):
                await asyncio.wait_for(checked.wait(), self.server.connect_timeout)
        return self._client

    async def stay_connected(self) -> None:
        failures = 0
        while True:
            try:
                async with AsyncExitStack() as stack:
                    async with asyncio.timeout(self.server.connect_timeout):
                        client = await self.connect(stack)
                    stack.callback(setattr, self, "_client", None)
                    self._client = client
                    failures = -1  # a connection that worked is first made again, at once
                    await self._watch(client)
            except Exception as error:
                if (task := asyncio.current_task()) and task.cancelling():
                    raise asyncio.CancelledError from None
                failures += 1
                if failures:
                    self._report(reason_of(error), error)
                    await until_set(self._wake, min(2 ** min(failures - 1, 6), RELIST_SECONDS))

    async def connect(self, stack: AsyncExitStack) -> Client:
        """Open a client that lasts as long as `stack`, and list the tools."""
        client = await stack.enter_async_context(self._new_client(await self._transport(stack)))
        await self._list(client)
        return client

    def _http_client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            transport=_HttpTransport(self._http, self._access, MAX_REPLY_BYTES, self._user),
            event_hooks={"response": [_notice_lost_session, _notice_refusal]},
            trust_env=False,
        )

    async def _transport(self, stack: AsyncExitStack) -> Transport:
        server = self.server
        if server.url:
            return streamable_http_client(
                server.url,
                http_client=await stack.enter_async_context(self._http_client()),
                max_sse_event_size=MAX_REPLY_BYTES,
                keep_open_on_network_error=True,
            )
        env = {name: value.get_secret_value() for name, value in server.env.items()}
        program = StdioServerParameters(
            command=server.command or "", args=server.args, env=env, encoding=MENDING_UTF8
        )
        return stdio_client(program, sys.__stderr__ or sys.stderr)

    def _new_client(self, transport: Transport, **options: Any) -> Client:
        # A result that strays from its schema is still the result of something that was done.
        return Client(
            transport,
            message_handler=self._on_message,
            middleware=[self._repair_reply],
            cache=None,
            validate_tool_results=False,
            **options,
        )

    async def _repair_reply(self, request: MCPMessage[ClientSession], send: SendNext) -> Json:
        reply = await send(request)
        if request.method == "tools/list":
            return valid_page(reply, self._warn)
        return wrapped_result(reply) if request.method == "tools/call" else reply

    async def _watch(self, client: Client) -> None:
        while True:
            self._report(None)
            await until_set(self._wake, RELIST_SECONDS if self.relists_unasked else None)
            try:
                async with asyncio.timeout(self.server.connect_timeout):
                    await self._list(client)
            except (TimeoutError, MCPError) as error:
                # Some servers do one thing at a time. Hanging up would cut that call short.
                if not self.calls_under_way or isinstance(error, CONNECTION_LOST):
                    raise

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            asyncio.get_running_loop().call_later(0.2, self._wake.set)

    async def _list(self, client: Client) -> None:
        listed = await list_tools(client, self._warn)
        if listed != self._listed:
            self._listed = listed
            self._on_listed(listed)

    def _warn(self, flaw: str) -> None:
        """Log a flaw once, although the list is read every minute."""
        if flaw not in self._warned and len(self._warned) < _MAX_WARNINGS:
            self._warned.add(flaw)
            log.warning("The MCP server %r %s.", self.server.label, flaw)

    def _report(self, problem: str | None, error: Exception | None = None) -> None:
        if problem and problem != self.problem and not isinstance(cause_behind(error), SignInNeeded):
            failure = failure_behind(error)
            cause = failure.detail if failure else repr(error)[:500]
            log.warning("The MCP server %r cannot be used: %s. %r", self.server.label, problem, cause)
        self.problem = problem
        self.error = error
        self._checked.set()
        self._checked = asyncio.Event()
        self._on_tried(problem)


async def _notice_lost_session(response: httpx2.Response) -> None:
    """The protocol's status for an unknown session is 404, but many servers answer with another."""
    in_doubt = "mcp-session-id" in response.request.headers and response.status_code in _SESSION_STATUSES
    if in_doubt and _ABOUT_SESSION.search(await response.aread()):
        response.status_code = 404


async def _notice_refusal(response: httpx2.Response) -> None:
    """The SDK reports every status as an internal error, which would hide a wrong credential."""
    if response.status_code in (401, 403):
        text = lazy("it refused our credentials (HTTP {status})", status=response.status_code)
        raise httpx2.RequestError(text) from Failed(Failure("denied", text))


def reason_of(error: BaseException) -> str:
    if failure := failure_behind(error):
        return failure.text
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return lazy("it did not answer in time")
    if isinstance(error, OSError):
        return lazy("its command could not be started ({reason})", reason=error.strerror)
    return lazy("it did not answer as an MCP server")
