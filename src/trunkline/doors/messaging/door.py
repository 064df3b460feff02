"""A messaging door: a platform, joined to the hub."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module

from trunkline.config.extras import missing_extra
from trunkline.core.periodic import repeat
from trunkline.doors.messaging.answers import AnswerSender, ShareSender
from trunkline.doors.messaging.context import DoorContext
from trunkline.doors.messaging.events import PlatformEvent
from trunkline.doors.messaging.inbox import Inbox
from trunkline.doors.messaging.notes import NoteSender
from trunkline.doors.messaging.notifications import DirectMessages
from trunkline.doors.messaging.platform import Platform
from trunkline.doors.messaging.prompts import PromptSender
from trunkline.hub.hub import Hub

SWEEP_SECONDS = 3600


class MessagingDoor:
    def __init__(self, hub: Hub, platform_class: type[Platform]) -> None:
        self.platform = platform_class(hub, self._receive)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Enter this once the hub has started."""
        door = DoorContext(self.platform)
        self._inbox = Inbox(door)
        door.hub.notifications.register(DirectMessages(door))
        senders = [self._inbox, AnswerSender(door), ShareSender(door), PromptSender(door), NoteSender(door)]
        async with self.platform.running(), door.messaging.jobs.done_by(senders):
            door.hub.spawn(repeat(door.messaging.jobs.drop_old, lambda: SWEEP_SECONDS))
            yield

    async def _receive(self, event: PlatformEvent) -> None:
        await self._inbox.receive(event)


def open_door(hub: Hub, name: str) -> MessagingDoor:
    """Import a door that the config names, and with it its SDK."""
    try:
        module = import_module(f"trunkline.doors.{name}.platform")
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("trunkline"):
            raise
        raise missing_extra(name, f"doors.{name}") from None
    return MessagingDoor(hub, getattr(module, f"{name.title()}Platform"))
