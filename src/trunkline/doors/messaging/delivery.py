"""Sending the messages of one answer in order, so that a retry goes on where the last attempt ended."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass

from trunkline.core.errors import RateLimited, TrunklineError
from trunkline.core.events import Approval, File, Json, Notice
from trunkline.core.text import plain
from trunkline.doors.messaging.context import DoorContext, load_place
from trunkline.doors.messaging.events import Place
from trunkline.doors.messaging.prompts import keep_current, prompt_for
from trunkline.doors.messaging.replies import Reply
from trunkline.hub.messaging.conversations import Conversation
from trunkline.hub.outbox import Postponed, Undeliverable

ATTEMPT_SECONDS = 8.0
"""After this long no further message is begun, so that the outbox's own limit does not cut one short."""
BURST_PARTS = 3
"""This many parts go at once. Slack may drop the messages of a longer burst, and not say so."""

Content = Reply | File | Approval


@dataclass(frozen=True, slots=True)
class Part:
    place: Place
    content: Content


def with_draft(place: Place, message: Json | None) -> Json:
    """Return the progress of a delivery that has a draft to replace. With no `message`, it may have one."""
    return {"draft": {"place": asdict(place), "message": message}}


class Delivery:
    def __init__(self, door: DoorContext, job_id: str, progress: Json) -> None:
        self._door = door
        self._job_id = job_id
        self.progress = progress

    @property
    def draft_place(self) -> Place | None:
        draft = self.progress.get("draft")
        return load_place(draft["place"]) if draft else None

    async def find_draft(self, since: float) -> None:
        """A kill may have come between the first draft and its record. The answer does not wait for this."""
        if not (place := self.draft_place) or self.progress["draft"]["message"]:
            return
        del self.progress["draft"]
        with suppress(TrunklineError):
            if message := await self._door.platform.find_draft(place, self._job_id, since):
                self.progress |= with_draft(place, message)

    async def end_draft(self, text: str) -> None:
        """Replace the draft, if there is one, by a note."""
        if self.draft_place:
            await self._replace_draft(Reply(notices=[Notice("warning", text)]))
            await self._save()

    async def send(self, parts: Sequence[Part], conversation: Conversation) -> None:
        deadline = time.monotonic() + ATTEMPT_SECONDS
        first = self.progress.get("sent", 0)
        for number in range(first, len(parts)):
            try:
                await self._send(parts[number], conversation)
            except RateLimited as limit:
                if number == first:
                    raise
                # A long answer meets the limit again and again. As a failure, each wait would be doubled.
                raise Postponed(limit.retry_after) from None
            if number + 1 == len(parts):
                return  # The outbox records that the whole is delivered.
            await self.note_sent(number + 1)
            if number + 1 >= BURST_PARTS:
                await asyncio.sleep(self._door.platform.part_seconds)
            is_gone = await self._door.messaging.conversations.get(conversation.thread_id) is None
            if is_gone or time.monotonic() > deadline:
                raise Postponed(0)

    async def note_sent(self, count: int) -> None:
        self.progress["sent"] = count
        await self._save()

    async def _send(self, part: Part, conversation: Conversation) -> None:
        content = part.content
        if isinstance(content, Reply):
            door = self._door
            message = await self._say(part.place, content)
            if message and content.thumbs and (message_id := door.platform.id_for_thumbs(message)):
                await door.messaging.conversations.note_thumbs(
                    door.name, message_id, conversation.thread_id, content.thumbs
                )
        elif isinstance(content, File):
            await self._upload(part.place, content, conversation)
        else:
            await self._prompt(part.place, content.id, conversation.owner.account_id)

    async def _say(self, place: Place, reply: Reply) -> Json | None:
        if self.draft_place and (message := await self._replace_draft(reply)):
            return message
        return await self._door.post(place, reply)

    async def _replace_draft(self, reply: Reply) -> Json | None:
        draft = self.progress["draft"]
        message = None
        with suppress(Undeliverable):
            await self._door.update(load_place(draft["place"]), draft["message"], reply)
            message = draft["message"]
        del self.progress["draft"]
        return message

    async def _upload(self, place: Place, named: File, conversation: Conversation) -> None:
        door = self._door
        file = await door.hub.threads.file(conversation.owner, named.id)
        link = door.hub.file_links(conversation.thread_id).url(file.id)
        try:
            await door.paced(place, lambda: door.platform.upload(place, file, link))
        except Undeliverable:
            await door.post(place, Reply(notices=[Notice("file", f"[{plain(file.name)}]({link})")]))

    async def _prompt(self, place: Place, approval_id: str, user_id: str) -> None:
        if view := await self._door.messaging.prompts.view(user_id, approval_id):
            message = await self._say(place, prompt_for(self._door, view))
            await keep_current(self._door, user_id, approval_id, place, message, view.status)

    async def _save(self) -> None:
        await self._door.messaging.jobs.save_progress(self._job_id, self.progress)
