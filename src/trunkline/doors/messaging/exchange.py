"""One event from a known user, and the ways to respond to it."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from trunkline.core.askers import Asker
from trunkline.core.events import Notice
from trunkline.doors.messaging.context import DoorContext, only_for
from trunkline.doors.messaging.events import Click, IncomingMessage
from trunkline.doors.messaging.replies import Button, Reply
from trunkline.hub.messaging.links import Person

EventT = TypeVar("EventT", IncomingMessage, Click)


class Refusal(Exception):
    """Ends the handling of an event. The message is told to its user alone."""


@dataclass(frozen=True, slots=True)
class Exchange(Generic[EventT]):
    door: DoorContext
    event: EventT
    key: str
    """Names the event, whichever replica handles it."""
    attempt: int
    person: Person
    user: Asker

    async def tell(self, text: str) -> None:
        await tell(self.door, self.event, self.key, text)


async def tell(
    door: DoorContext, event: IncomingMessage | Click, key: str, text: str, *buttons: Button
) -> None:
    """Say something, in Markdown, that only the event's user sees."""
    reply = Reply(notices=[Notice("warning", text[: door.platform.max_characters])], buttons=list(buttons))
    await door.post(only_for(event.user, event.place), reply, key)
