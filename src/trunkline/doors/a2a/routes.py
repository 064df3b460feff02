"""The A2A door: the assistant at /a2a, and each agent at /a2a/NAME."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.types import ASGIApp

from trunkline.a2a.server.server import CARD_PATH
from trunkline.doors.a2a.door import PREFIX, A2aDoor
from trunkline.doors.common.mounting import door_router
from trunkline.hub.hub import Hub


@asynccontextmanager
async def _opened(hub: Hub) -> AsyncIterator[ASGIApp]:
    door = A2aDoor(hub)
    try:
        yield door
    finally:
        await door.server.drain(hub.config.drain_seconds)


router = door_router("a2a", [CARD_PATH, PREFIX, PREFIX + "/{a2a_path:path}"], _opened)
