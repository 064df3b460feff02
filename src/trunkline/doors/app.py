"""The hub as an ASGI app."""

import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI

from trunkline.core.errors import ConfigError
from trunkline.doors.a2a import routes as a2a
from trunkline.doors.agui import routes as agui
from trunkline.doors.api import routes as api
from trunkline.doors.common.callers import by_bearer_token, by_locality, by_session
from trunkline.doors.common.errors import ERROR_HANDLERS
from trunkline.doors.common.languages import SpeakCallersLanguage
from trunkline.doors.mcp import routes as mcp
from trunkline.doors.openai import routes as openai
from trunkline.doors.scim import routes as scim
from trunkline.doors.web import routes as web
from trunkline.doors.web.embedding import add_embedding
from trunkline.doors.web.sample_users import as_sample_user
from trunkline.hub.hub import Hub
from trunkline.net.listening import is_loopback, serve_app, url_of
from trunkline.net.telemetry import ContinueTraces, start_tracing


def create_app(hub: Hub) -> FastAPI:
    """Make an app with every door of the hub. The app starts and closes the hub with its own lifespan."""
    messaging_doors = []
    for name in hub.config.doors.messaging:
        from trunkline.doors.messaging.door import open_door  # A hub without one loads none of this.

        messaging_doors.append(open_door(hub, name))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with hub, AsyncExitStack() as stack:
            for door in messaging_doors:
                await stack.enter_async_context(door.running())
            yield

    app = FastAPI(
        title="Trunkline",
        summary="One assistant in front of all your agents.",
        version=version("trunkline"),
        routes=api.router.routes,  # Routes that are given here cost less to reach than included ones.
        lifespan=lifespan,
        exception_handlers=ERROR_HANDLERS,
        docs_url=None,  # FastAPI's page would load scripts from a CDN.
        redoc_url=None,
        # FastAPI's telemetry would record exceptions, whose text may quote content.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.hub = hub
    app.state.authenticators = [by_locality, by_bearer_token, by_session, as_sample_user]
    for door in (web, openai, a2a, mcp, agui, scim):
        app.include_router(door.router)
    for messaging_door in messaging_doors:
        app.include_router(messaging_door.platform.router)
    add_embedding(app, hub.config.doors.embed.origins)
    app.add_middleware(SpeakCallersLanguage)
    if start_tracing("trunkline"):
        app.add_middleware(ContinueTraces)
    return app


async def serve_hub(hub: Hub, listener: socket.socket, announce: Callable[[], Awaitable[None]]) -> None:
    """Serve the hub's app until the process is told to stop."""
    if hub.config.auth.mode == "none" and not is_loopback(listener.getsockname()[0]):
        raise ConfigError(
            "With auth: {mode: none} the hub listens on loopback only. Use accounts, or drop --host."
        )
    if not hub.config.public_url:
        hub.public_url = url_of(listener)
    app = create_app(hub)
    async with hub:
        await announce()
        await serve_app(app, listener, drain=lambda: hub.turns.drain(hub.config.drain_seconds))
