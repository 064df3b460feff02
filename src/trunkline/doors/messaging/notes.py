"""The hub's own short responses. Each is a job, so that a failure to send it does not repeat its event."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, replace

from trunkline.core.events import Json, Notice
from trunkline.core.records import load_record
from trunkline.core.translation import _, current_language, speaking
from trunkline.doors.messaging.context import DoorContext, DoorSender, load_place
from trunkline.doors.messaging.events import Place
from trunkline.doors.messaging.replies import Button, Reply, TextBox
from trunkline.hub.messaging.jobs import Job
from trunkline.hub.outbox import Message, Undeliverable


async def add_note(
    door: DoorContext,
    event_key: str,
    place: Place,
    reply: Reply,
    replaces: Json | None = None,
    user_id: str | None = None,
) -> None:
    """An event gets at most one note. It may have text, notices, buttons and a text box."""
    payload: Json = {"place": asdict(place), "reply": asdict(reply), "replaces": replaces}
    payload |= {"language": current_language.get()}
    job = Job(f"{door.name}.note", f"note-{event_key}", door.platform.tenant, payload, user_id=user_id)
    await door.messaging.jobs.add(job)


@asynccontextmanager
async def telling_failure(door: DoorContext, key: str, place: Place) -> AsyncIterator[None]:
    """If the platform refuses for good, say so where the user wrote, in words that anyone may read."""
    try:
        yield
    except Undeliverable:
        text = _("I could not send my reply. Write to me directly, or tell an admin.")
        reply = Reply(notices=[Notice("warning", text)])
        await add_note(door, f"{key}-failed", replace(place, only_for=None), reply)
        raise


class NoteSender(DoorSender):
    job = "note"
    give_up_seconds = 3600

    async def send(self, message: Message) -> None:
        payload = message.payload
        place = load_place(payload["place"])
        notices = [load_record(Notice, each) for each in payload["reply"]["notices"]]
        buttons = [load_record(Button, each) for each in payload["reply"]["buttons"]]
        box = payload["reply"]["text_box"] and load_record(TextBox, payload["reply"]["text_box"])
        reply = Reply(payload["reply"]["text"], notices, buttons=buttons, text_box=box)
        if payload["replaces"] is not None:
            with suppress(Undeliverable):  # The message keeps its buttons, which do nothing more.
                await self.door.update(place, payload["replaces"], reply)
        elif place.only_for:
            with speaking(payload["language"]):
                async with telling_failure(self.door, payload["job"], place):
                    await self.door.post(place, reply)
        else:
            await self.door.post(place, reply)
