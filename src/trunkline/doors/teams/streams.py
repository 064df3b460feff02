"""Streaming an answer into a personal chat. The state of a stream is kept under `stream` in its message."""

import asyncio
import time
from typing import Literal

from microsoft_teams.api.activities.message.message import MessageActivityInput
from microsoft_teams.api.activities.typing import TypingActivityInput
from microsoft_teams.api.models.channel_data.channel_data import ChannelData

from trunkline.core.events import Json
from trunkline.doors.messaging.platform import StoppedByUser
from trunkline.doors.messaging.replies import Draft, Reply
from trunkline.doors.teams import messages
from trunkline.doors.teams.connector import Connector, Conversation, Refusal
from trunkline.doors.teams.places import conversation_of, message_ref
from trunkline.doors.teams.text import escaped, settled_text

GAP_SECONDS = 1.0
"""Teams takes one request a second for a stream."""
MAX_STATUS_BYTES = 1000


class Streams:
    def __init__(self, connector: Connector) -> None:
        self._connector = connector

    async def begin(self, conversation: Conversation, draft: Draft) -> Json | None:
        """Return None if Teams allows no stream, as while another answer is streaming in the chat."""
        unsent = message_ref(conversation, "") | {"stream": {"sequence": 0, "text": "", "sent": 0}}
        try:
            return await self._send(unsent, draft)
        except Refusal:
            return None

    async def extend(self, message: Json, draft: Draft) -> Json:
        """Once the stream has run out of time, the result has none, and names a plain message."""
        try:
            return await self._send(message, draft)
        except Refusal as refusal:
            if "cancel" in refusal.reason:
                raise StoppedByUser from None
            if "exceeded streaming time" in refusal.reason:
                return message_ref(conversation_of(message), message["id"])
            raise

    async def finish(self, message: Json, reply: Reply) -> None:
        conversation = conversation_of(message)
        streamed = message["stream"]["text"]
        last = messages.last_of_stream(reply)
        if (last.text or "").startswith(streamed) and messages.fits(last):
            if await self._close(message, last):
                return
        else:  # A stream cannot take back its text, but its message can be changed once it is closed.
            await self._close(message, MessageActivityInput(text=streamed or "…", text_format="markdown"))
        try:
            await self._connector.replace(conversation, message["id"], messages.message(reply), False)
        except Refusal:
            await self._connector.delete(conversation, message["id"])  # The answer will be posted anew.
            raise

    async def _send(self, message: Json, draft: Draft) -> Json:
        stream = message["stream"]
        text = settled_text(draft.text)
        if not text.startswith(stream["text"]):
            text = stream["text"]  # Sent again, since only the reply tells whether Stop was pressed.
        kind: Literal["streaming", "informative"] = "streaming" if text else "informative"
        activity = TypingActivityInput(
            id=message["id"] or None,
            text=text or _status(draft),
            text_format="markdown",
            channel_data=ChannelData(stream_type=kind),
        )
        sequence = stream["sequence"] + 1
        await _wait_out_gap(stream)
        new_id = await self._connector.post(conversation_of(message), activity.add_stream_update(sequence))
        stream = {"sequence": sequence, "text": text, "sent": time.time()}
        return message | {"id": message["id"] or new_id, "stream": stream}

    async def _close(self, message: Json, activity: MessageActivityInput) -> bool:
        """Return False if it is too late, or if a process that was killed had streamed other text."""
        await _wait_out_gap(message["stream"])
        activity.id = message["id"]
        try:
            await self._connector.post(conversation_of(message), activity.add_stream_final())
        except Refusal:
            return False
        return True


async def _wait_out_gap(stream: Json) -> None:
    await asyncio.sleep(min(stream["sent"] + GAP_SECONDS - time.time(), GAP_SECONDS))


def _status(draft: Draft) -> str:
    text = escaped(" · ".join(messages.progress_lines(draft)))
    return text.encode()[:MAX_STATUS_BYTES].decode(errors="ignore")
