"""Keeping the messages that have an approval's buttons up to date."""

from contextlib import suppress
from dataclasses import asdict

from trunkline.core.events import Json
from trunkline.core.translation import current_language, speaking
from trunkline.doors.messaging.composing import approval_message
from trunkline.doors.messaging.context import DoorContext, DoorSender, load_place
from trunkline.doors.messaging.events import Place
from trunkline.doors.messaging.replies import Reply
from trunkline.hub.messaging.prompts import ApprovalView
from trunkline.hub.outbox import Message, Undeliverable


def prompt_for(door: DoorContext, view: ApprovalView) -> Reply:
    return approval_message(view, door.platform.max_characters, door.hub.public_url)


async def keep_current(
    door: DoorContext, user_id: str, approval_id: str, place: Place, message: Json | None, status: str = ""
) -> None:
    """Have a message that shows this `status` of an approval changed whenever the approval changes."""
    if message is not None:
        stored = {"place": asdict(place), "message": message, "language": current_language.get()}
        await door.messaging.prompts.add(door.name, user_id, approval_id, stored, status)


class PromptSender(DoorSender):
    job = "prompts"

    async def send(self, message: Message) -> None:
        messaging = self.door.messaging
        await messaging.jobs.wait_in_queue(message.payload["job"])
        for prompt in await messaging.prompts.outdated(self.door.name, message.payload["thread_id"]):
            stored = prompt.message
            # The message may be gone. If it only cannot be changed, a click on it decides nothing.
            with speaking(stored["language"]), suppress(Undeliverable):
                reply = prompt_for(self.door, prompt.view)
                await self.door.update(load_place(stored["place"]), stored["message"], reply)
            await messaging.prompts.mark_shown(prompt)
