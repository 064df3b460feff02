"""One event from a known user, and the ways to respond to it."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from trunkline.core.askers import Asker
from trunkline.core.events import Json, Notice
from trunkline.doors.messaging.context import DoorContext, only_for
from trunkline.doors.messaging.events import Click, IncomingMessage, Place
from trunkline.doors.messaging.notes import add_note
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
        """Say something, in Markdown, that only this user sees."""
        reply = note(self.door, Notice("outcome", text))
        await self.respond(reply, only_for(self.event.user, self.event.place))

    async def respond(self, reply: Reply, place: Place, replaces: Json | None = None) -> None:
        await add_note(self.door, self.key, place, reply, replaces, self.user.id)


def note(door: DoorContext, notice: Notice, *buttons: Button) -> Reply:
    shortened = Notice(notice.kind, notice.text[: door.platform.max_characters])
    return Reply(notices=[shortened], buttons=list(buttons))
