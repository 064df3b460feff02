"""Sessions with an MCP server. Each belongs to one conversation of one user."""

import asyncio
import time
from collections.abc import AsyncIterator, Hashable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from typing import Any

import httpx2
import mcp_types as types
from mcp import Client
from mcp.client import Transport
from mcp.client.sse import sse_client

from trunkline.a2a.client.failures import failure_of_status
from trunkline.a2a.client.values import line
from trunkline.connectors.base import AgentReport, Link, OfferedTool
from trunkline.connectors.mcp.document import ServerDocument
from trunkline.connectors.settings import ConnectorSettings
from trunkline.core.askers import Asker
from trunkline.core.errors import Failed
from trunkline.core.events import Json
from trunkline.core.failures import Failure, FailureKind
from trunkline.core.requests import Request
from trunkline.net.http import Access, Http, SignInNeeded
from trunkline.net.transport import cause_behind
from trunkline.tools.mcp.connection import MAX_REPLY_BYTES, Connection, reason_of
from trunkline.tools.mcp.settings import McpServer

IDLE_SECONDS = 600
HOLD_SECONDS = 1800
MAX_SESSIONS = 200
MAX_LISTED = 5000
LIST_SECONDS = 10


class Unauthorized(Exception):
    def __init__(self, challenge: str) -> None:
        self.challenge = challenge


class Session(Connection):
    """It makes one call at a time, since an elicitation does not say which call it is about."""

    relists_unasked = False

    def __init__(
        self,
        url: str,
        uses_sse: bool,
        settings: ConnectorSettings,
        http: Http,
        access: Access,
        user: Asker | None = None,
    ) -> None:
        seconds = settings.connect_timeout + LIST_SECONDS
        server = McpServer(url=url, connect_timeout=seconds, timeout=settings.idle_timeout)
        # A call is silent for as long as its question is open.
        access = replace(access, idle_timeout=max(HOLD_SECONDS, settings.idle_timeout))
        super().__init__(server, http, access, lambda _: None, lambda _: None, user)
        self.challenge: str | None = None
        self.elicitations: asyncio.Queue[tuple[Json, asyncio.Future[Json]]] | None = None
        """Where the server's questions go while a call is under way."""
        self.users = 0
        self.last_used = time.monotonic()
        self._uses_sse = uses_sse

    @property
    def listed(self) -> list[types.Tool]:
        return self._listed or []

    @property
    def offered(self) -> list[OfferedTool]:
        return [
            OfferedTool(tool.name, line(tool.description or tool.title, 500), tool.annotations is not None)
            for tool in sorted(self.listed, key=lambda tool: tool.name)[:MAX_LISTED]
        ]

    @property
    def is_wanted(self) -> bool:
        return bool(self.users) or (not self.error and time.monotonic() < self.last_used + IDLE_SECONDS)

    async def check(self) -> None:
        """Wait for a fresh list of tools. Raises `Failed` or `SignInNeeded`, and no tool has run by then."""
        checked = self._checked
        if self._listed is not None:
            self._wake.set()
        await checked.wait()
        if self.error:
            raise _before_any_call(self.error)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self.users += 1
        try:
            yield
        finally:
            self.users -= 1
            self.last_used = time.monotonic()

    def _http_client(self) -> httpx2.AsyncClient:
        client = super()._http_client()
        client.event_hooks["response"].insert(0, self._notice_status)
        return client

    async def _notice_status(self, response: httpx2.Response) -> None:
        status = response.status_code
        if status == 401:
            self.challenge = response.headers.get("WWW-Authenticate", "")
        elif status in (429, 502, 503, 504):
            wait = response.headers.get("Retry-After", "")
            failure = failure_of_status(status, float(wait[:12]) if wait.isdecimal() else None)
            raise httpx2.RequestError(failure.text) from Failed(failure)

    async def _transport(self, stack: AsyncExitStack) -> Transport:
        if not self._uses_sse:
            return await super()._transport(stack)
        return sse_client(
            str(self.server.url),
            httpx_client_factory=lambda *_, **__: self._http_client(),
            max_sse_event_size=MAX_REPLY_BYTES,
        )

    def _new_client(self, transport: Transport, **options: Any) -> Client:
        mode = "legacy" if self._uses_sse else "auto"
        return super()._new_client(transport, mode=mode, elicitation_callback=self._elicit, **options)

    async def _elicit(self, context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        if self.elicitations is None:
            return types.ElicitResult(action="cancel")
        reply: asyncio.Future[Json] = asyncio.Future()
        self.elicitations.put_nowait((as_sent(params), reply))
        return types.ElicitResult.model_validate(await reply)


def as_sent(params: types.ElicitRequestParams) -> Json:
    return params.model_dump(mode="json", by_alias=True, include={"message", "requested_schema", "url"})


def _before_any_call(error: Exception) -> Failed | SignInNeeded:
    """Connecting changes nothing, so its outcome is never in doubt."""
    cause = cause_behind(error)
    if cause is None:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        kind: FailureKind = "unreachable" if isinstance(error, TimeoutError) else "protocol"
        return Failed(Failure(kind, reason_of(error), retryable=True, detail=repr(error)[:500]))
    if isinstance(cause, Failed) and cause.failure.may_have_acted:
        return Failed(Failure("unreachable", reason_of(error), retryable=True, detail=cause.failure.detail))
    return cause


async def describe(
    url: str, settings: ConnectorSettings, http: Http, access: Access
) -> ServerDocument | None:
    """List a server's tools for no user, or return None if it is not one. May raise `Unauthorized`."""
    for uses_sse in (False, True):
        if uses_sse and not await _opens_stream(url, http, access):
            break
        session = Session(url, uses_sse, settings, http, access)
        try:
            async with AsyncExitStack() as stack:
                client = await session.connect(stack)
                # A name may be that of a package, such as `@acme/crm`.
                name = line(client.server_info and client.server_info.name, 100).rpartition("/")[2] or "tools"
                return ServerDocument(name, client.protocol_version, uses_sse, session.offered)
        except Exception as error:
            if session.challenge is not None:
                raise Unauthorized(session.challenge) from None
            if isinstance(cause := cause_behind(error), Failed):
                raise cause from None
    return None


async def _opens_stream(url: str, http: Http, access: Access) -> bool:
    async with http.request("GET", url, access, headers={"Accept": "text/event-stream"}) as response:
        if response.status == 401:
            raise Unauthorized(response.headers.get("WWW-Authenticate", ""))
        return response.status == 200 and response.is_event_stream


class Sessions:
    """One agent's sessions in this process. A server may keep state in one, so it outlasts a turn."""

    def __init__(self, report: AgentReport, link: Link) -> None:
        self._report = report
        self._link = link
        self._open: dict[Hashable, tuple[Session, asyncio.Future[None]]] = {}

    @asynccontextmanager
    async def of(self, request: Request) -> AsyncIterator[Session]:
        # A forwarded token is the session's credential, so a new token needs a new session.
        token = request.user and (request.user.token or request.user.exchange_only_token)
        key = request.asker.id, request.context_id, token
        if key not in self._open:
            self._start(key, request.user)
        session = self._open[key][0]
        with session.in_use():
            try:
                await session.check()
            except BaseException:
                if session.users == 1:
                    self._close(key)
                raise
            yield session

    def _start(self, key: Hashable, user: Asker | None) -> None:
        link = self._link
        if len(self._open) >= MAX_SESSIONS:
            idle = {other: each.last_used for other, (each, _) in self._open.items() if not each.users}
            if idle:
                self._close(min(idle, key=idle.__getitem__))
        uses_sse = self._report.parsed.uses_sse
        session = Session(self._report.endpoint, uses_sse, link.settings, link.host.http, link.access, user)
        self._open[key] = session, link.spawn(self._keep(key, session))

    async def _keep(self, key: Hashable, session: Session) -> None:
        async with asyncio.TaskGroup() as group:
            connected = group.create_task(session.stay_connected())
            while session.is_wanted:
                await asyncio.sleep(IDLE_SECONDS / 10)
            del self._open[key]
            connected.cancel()

    def _close(self, key: Hashable) -> None:
        self._open.pop(key)[1].cancel()
