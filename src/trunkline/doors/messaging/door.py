"""A messaging door: a platform, joined to the hub."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module

from trunkline.config.extras import missing_extra
from trunkline.doors.messaging.events import PlatformEvent
from trunkline.doors.messaging.platform import Platform
from trunkline.hub.hub import Hub


class MessagingDoor:
    def __init__(self, hub: Hub, platform_class: type[Platform]) -> None:
        self.platform = platform_class(hub, self._receive)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self.platform.running():
            yield

    async def _receive(self, event: PlatformEvent) -> None:
        raise NotImplementedError


def open_door(hub: Hub, name: str) -> MessagingDoor:
    """Import a door that the config names, and with it its SDK."""
    try:
        module = import_module(f"trunkline.doors.{name}.platform")
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("trunkline"):
            raise
        raise missing_extra(name, f"doors.{name}") from None
    return MessagingDoor(hub, getattr(module, f"{name.title()}Platform"))
