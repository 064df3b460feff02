"""The hub as an ASGI app."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.types import ASGIApp, Receive, Scope, Send

from trunkline.core.blocking import compute
from trunkline.doors.api.essentials import ROUTES
from trunkline.doors.common.errors import ERROR_HANDLERS
from trunkline.hub.hub import Hub
from trunkline.net.telemetry import ContinueTraces, start_tracing


class _OtherRoutes:
    """All but the essentials, loaded when first asked for: they would add a third to the start-up time."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._life: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._life is None:
            self._api: asyncio.Future[ASGIApp] = asyncio.get_running_loop().create_future()
            self._closing = asyncio.Event()
            self._life = asyncio.create_task(self._live())
        api = self._api.result() if self._api.done() else await asyncio.shield(self._api)
        await api(scope, receive, send)

    async def close(self) -> None:
        if life := self._life:
            self._closing.set()
            await life
            self._life = None

    async def _live(self) -> None:
        try:
            api = await compute(self._load)
            async with api.router.lifespan_context(api):
                self._api.set_result(api)
                await self._closing.wait()
        except Exception as error:
            if self._api.done():
                raise
            self._api.set_exception(error)

    def _load(self) -> Starlette:
        from trunkline.doors.routes import create_api

        return create_api(self._hub)


def create_app(hub: Hub) -> Starlette:
    """Every door of the hub. The app starts and closes the hub with its own lifespan."""
    others = _OtherRoutes(hub)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with hub:
            try:
                yield
            finally:
                await others.close()

    app = Starlette(routes=ROUTES, exception_handlers=ERROR_HANDLERS, lifespan=lifespan)
    app.router.default = others
    app.state.hub = hub
    if start_tracing("trunkline"):
        app.add_middleware(ContinueTraces)
    return app
