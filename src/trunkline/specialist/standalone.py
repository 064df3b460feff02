"""One agent as a service of its own."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request as HttpRequest
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from trunkline.a2a.server.cards import Listing, bearer, header_key
from trunkline.a2a.server.server import A2aServer, refusal
from trunkline.config.settings import checked
from trunkline.core.agents import Agent
from trunkline.core.errors import ConfigError, NotFound, Unavailable
from trunkline.core.events import Json
from trunkline.core.extensions import IDENTITY_HEADER
from trunkline.identity.gate import ANONYMOUS, Caller, Gate, Trust
from trunkline.identity.plain import SECRET_HEADER
from trunkline.models.scripted import ScriptedModel
from trunkline.net.origins import check_local
from trunkline.net.telemetry import start_tracing
from trunkline.net.urls import is_web_url
from trunkline.specialist.host import Host, own_host

AgentLifespan = Callable[[], AbstractAsyncContextManager[tuple[Host, Agent]]]


def standalone_app(
    started: AgentLifespan,
    *,
    url: str | None,
    hub: str | None,
    trust: Trust | Mapping[str, Any] | None,
    plain: bool,
) -> Starlette:
    """Build the app. `app.state.drain()` lets running tasks end, and the lifespan does that too."""
    trusted = checked(Trust, {**dict(trust or {}), **({"hub": hub} if hub else {})}, "trust")
    if url is not None and not is_web_url(url):
        raise ConfigError("url: write it as an http or https URL, such as https://agents.example.com/orders.")
    if trusted.hub and not url:
        raise ConfigError(
            "To trust a hub, give the url by which it reaches this agent: its tokens name that."
        )
    service = _StandaloneApp(started, url, trusted, plain)
    routes = [Route("/health", service.health), Route("/{a2a_path:path}", service)]
    app = Starlette(routes=routes, lifespan=service.lifespan)
    app.state.drain = service.drain
    return app


def agent_app(
    agent: Agent,
    *,
    database: str,
    url: str | None = None,
    hub: str | None = None,
    trust: Mapping[str, Any] | None = None,
) -> Starlette:
    """Build an ASGI app that serves the agent over A2A. The options are those of `Specialist.app`."""

    @asynccontextmanager
    async def started() -> AsyncIterator[tuple[Host, Agent]]:
        # Such an agent never asks its host's model, so none is loaded.
        async with own_host(ScriptedModel([]), database) as host:
            yield host, agent

    return standalone_app(started, url=url, hub=hub, trust=trust, plain=False)


@dataclass(eq=False)
class _StandaloneApp:
    started: AgentLifespan
    url: str | None
    trust: Trust
    plain: bool
    _agent: Agent = field(init=False)
    _gate: Gate = field(init=False)
    _server: A2aServer | None = None
    _draining: bool = False

    @asynccontextmanager
    async def lifespan(self, _: Starlette) -> AsyncIterator[None]:
        async with self.started() as (host, self._agent):
            start_tracing(self._agent.card.name)
            self._draining = False
            self._gate = Gate(self.trust, host.http, [self.url] if self.url else [])
            self._server = A2aServer(
                host.database,
                authenticate=self._authenticate,
                agent_for=self._agent_for,
                listing=self._listing,
                plain=self.plain,
            )
            try:
                await self._server.prepare()
                yield
            finally:
                await self.drain()
                self._server = None

    async def drain(self) -> None:
        self._draining = True
        if self._server:
            await self._server.drain()

    async def health(self, _: HttpRequest) -> Response:
        if self._draining:
            return refusal(Unavailable("The agent is shutting down."))
        return JSONResponse({"status": "ok"}) if self._server else _not_running()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._server or _not_running())(scope, receive, send)

    async def _authenticate(self, request: HttpRequest) -> Caller:
        caller = await self._gate.admit(request.headers)
        if caller.asker == ANONYMOUS:
            check_local(request)
        return caller

    async def _agent_for(self, _: Caller | None, name: str) -> Agent:
        if name:
            raise NotFound("That is not an A2A operation. The card lists this agent's interfaces.")
        return self._agent

    async def _listing(self, request: HttpRequest, name: str) -> Listing:
        here = str(request.url.replace(path=request.scope.get("root_path", ""), query=""))
        return Listing((await self._agent_for(None, name)).card, self.url or here, _security(self.trust))


def _not_running() -> Response:
    return refusal(Unavailable("The agent is not running. An app that mounts it must run its lifespan too."))


def _security(trust: Trust) -> dict[str, Json]:
    if trust.open:
        return {}
    ways = {}
    if trust.hub or not (trust.issuer or trust.shared_secret):
        ways["hub"] = header_key(IDENTITY_HEADER, "A token that a trusted hub signs for each call.")
    if trust.issuer:
        ways["user"] = bearer(f"The user's own JWT, from {trust.issuer.issuer}.")
    if trust.shared_secret:
        ways["secret"] = header_key(SECRET_HEADER, "The shared secret, with x-user-email and x-user-role.")
    return ways
