"""Sending the messages of one answer in order, so that a retry goes on where the last attempt ended."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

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

Content = Reply | File | Approval


@dataclass(frozen=True, slots=True)
class Part:
    place: Place
    content: Content


class Delivery:
    def __init__(self, door: DoorContext, job_id: str, progress: Json) -> None:
        self._door = door
        self._job_id = job_id
        self.progress = progress

    @property
    def draft_place(self) -> Place | None:
        draft = self.progress.get("draft")
        return load_place(draft["place"]) if draft else None

    async def end_draft(self, text: str) -> None:
        """Replace the draft, if there is one, by a note."""
        if self.draft_place:
            await self._replace_draft(Reply(notices=[Notice("warning", text)]))
            await self._save()

    async def send(self, parts: Sequence[Part], conversation: Conversation, thread_id: str) -> None:
        deadline = time.monotonic() + ATTEMPT_SECONDS
        for number in range(self.progress.get("sent", 0), len(parts)):
            await self._send(parts[number], conversation, thread_id, f"{self._job_id}-{number}")
            self.progress["sent"] = number + 1
            await self._save()
            if number + 1 == len(parts):
                return
            is_gone = await self._door.messaging.conversations.get(conversation.thread_id) is None
            if is_gone or time.monotonic() > deadline:
                raise Postponed(0)

    async def _send(self, part: Part, conversation: Conversation, thread_id: str, key: str) -> None:
        content = part.content
        if isinstance(content, Reply):
            door = self._door
            message = await self._say(part.place, content, key)
            if message and content.thumbs and (message_id := door.platform.id_for_thumbs(message)):
                await door.messaging.conversations.note_thumbs(
                    door.name, message_id, thread_id, content.thumbs
                )
        elif isinstance(content, File):
            await self._upload(part.place, content, conversation, thread_id, key)
        else:
            await self._prompt(part.place, content.id, conversation.owner.account_id, key)

    async def _say(self, place: Place, reply: Reply, key: str) -> Json | None:
        if self.draft_place and (message := await self._replace_draft(reply)):
            return message
        return await self._door.post(place, reply, key)

    async def _replace_draft(self, reply: Reply) -> Json | None:
        draft = self.progress["draft"]
        message = None
        with suppress(Undeliverable):
            await self._door.update(load_place(draft["place"]), draft["message"], reply)
            message = draft["message"]
        del self.progress["draft"]
        return message

    async def _upload(
        self, place: Place, named: File, conversation: Conversation, thread_id: str, key: str
    ) -> None:
        door = self._door
        file = await door.hub.threads.file(conversation.owner, named.id)
        link = door.hub.file_links(thread_id).url(file.id)
        try:
            await door.paced(place, lambda: door.platform.upload(place, file, link))
        except Undeliverable:
            await door.post(place, Reply(notices=[Notice("file", f"[{plain(file.name)}]({link})")]), key)

    async def _prompt(self, place: Place, approval_id: str, user_id: str, key: str) -> None:
        if view := await self._door.messaging.prompts.view(user_id, approval_id):
            message = await self._say(place, prompt_for(self._door, view), key)
            await keep_current(self._door, user_id, approval_id, place, message, view.status)

    async def _save(self) -> None:
        await self._door.messaging.jobs.save_progress(self._job_id, self.progress)
