"""The A2A door: the assistant at /a2a, and each agent at /a2a/NAME."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPMethod
from typing import Any

from fastapi import APIRouter, FastAPI, Request

from trunkline.a2a.server.server import CARD_PATH
from trunkline.doors.a2a.door import PREFIX, A2aDoor


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    """The door opens after the app's hub has started, and closes before it."""
    app.state.a2a = A2aDoor(app.state.hub)
    try:
        yield
    finally:
        await app.state.a2a.server.drain(app.state.hub.config.drain_seconds)


async def _respond(request: Request) -> Any:
    """The door is an ASGI app, as any response is."""
    return request.app.state.a2a


router = APIRouter(lifespan=_lifespan)
for path in (CARD_PATH, PREFIX, PREFIX + "/{a2a_path:path}"):
    router.add_route(path, _respond, list(HTTPMethod), include_in_schema=False)
