"""Showing an answer as it is written: by Slack's streaming where it is had, or else by editing a message."""

import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from trunkline.core.errors import RateLimited
from trunkline.core.events import Json
from trunkline.doors.messaging.events import Place
from trunkline.doors.messaging.platform import StoppedByUser
from trunkline.doors.messaging.replies import Draft
from trunkline.doors.slack.api import SlackApi, SlackRefusal
from trunkline.doors.slack.escaping import inert_markdown
from trunkline.doors.slack.messages import begun_message, draft_message, marked, task_update
from trunkline.doors.slack.posting import Poster

MAX_STREAMS = 1000
# Slack allows a workspace 50 edits and 100 appends a minute. Finished answers need some of the edits.
EDITS_A_MINUTE = 30
APPENDS_A_MINUTE = 90
CLOCK_SKEW_SECONDS = 60


class _Allowance:
    def __init__(self, per_minute: int) -> None:
        self._times: deque[float] = deque(maxlen=per_minute)

    def take(self) -> bool:
        now = time.monotonic()
        if len(self._times) == self._times.maxlen and now - self._times[0] < 60:
            return False
        self._times.append(now)
        return True


@dataclass
class _Streamed:
    """What a stream holds so far."""

    text: str = ""
    tasks: list[Json] = field(default_factory=list)

    @classmethod
    def of(cls, draft: Draft) -> "_Streamed":
        return cls(inert_markdown(draft.text), [task_update(step) for step in draft.steps])

    def chunks_after(self, earlier: "_Streamed") -> list[Json]:
        chunks = [task for task in self.tasks if task not in earlier.tasks]
        if more := self.text[len(earlier.text) :]:
            chunks.append({"type": "markdown_text", "text": more})
        return chunks


class Drafts:
    def __init__(self, api: SlackApi, poster: Poster) -> None:
        self._api = api
        self._poster = poster
        self._streams: dict[tuple[str, str], _Streamed] = {}
        self._edits = _Allowance(EDITS_A_MINUTE)
        self._appends = _Allowance(APPENDS_A_MINUTE)

    async def show(self, place: Place, message: Json | None, draft: Draft) -> Json | None:
        if message is None:
            begun = await self._begin(place, draft)
            return begun and begun | {"is_draft": True}
        if message.get("is_streaming"):
            if await self._append(message, draft):
                return message
            await self.end_stream(message)
            message = message | {"is_streaming": False}
        if self._edits.take():
            # Slack may unfurl a link that an edit adds, so links wait for the finished answer.
            shown = Draft(inert_markdown(draft.text), draft.steps)
            await self._poster.edit(message, draft_message(shown))
        return message

    async def find(self, place: Place, key: str, since: float) -> Json | None:
        """The app may read back only its direct conversations."""
        if not place.is_direct:
            return None
        span = {"oldest": f"{since - CLOCK_SKEW_SECONDS:.6f}", "limit": 200}
        if place.thread:
            page = await self._api.call(
                "conversations.replies", channel=place.channel, ts=place.thread, **span
            )
        else:
            page = await self._api.call("conversations.history", channel=place.channel, **span)
        for message in page["messages"]:
            if any(block.get("block_id") == key for block in message.get("blocks", ())):
                return {"channel": place.channel, "ts": message["ts"], "is_streaming": True, "is_draft": True}
        return None

    async def end_stream(self, message: Json) -> None:
        """Slack refuses if it has ended the stream itself, as it does after some minutes."""
        self._streams.pop(_key(message), None)
        with suppress(SlackRefusal):
            await self._api.call("chat.stopStream", channel=message["channel"], ts=message["ts"])

    async def _begin(self, place: Place, draft: Draft) -> Json | None:
        if place.only_for and not place.is_direct:
            # An ephemeral message cannot be changed, so it only says once that the work has begun.
            await self._poster.post(place, begun_message(draft))
            return None
        # Slack streams only into a thread.
        if place.thread and "asker" in place.details:
            with suppress(SlackRefusal):
                return await self._start_stream(place, draft)
        return await self._poster.post(place, marked(draft_message(draft), draft.key))

    async def _start_stream(self, place: Place, draft: Draft) -> Json:
        content = _Streamed.of(draft)
        opening = {"type": "blocks", "blocks": marked(begun_message(Draft("")), draft.key)["blocks"]}
        started = await self._api.call(
            "chat.startStream",
            channel=place.channel,
            thread_ts=place.thread,
            recipient_user_id=place.details["asker"],
            recipient_team_id=(await self._api.installation()).team_id,
            chunks=[opening, *content.chunks_after(_Streamed())],
        )
        message = {"channel": place.channel, "ts": started["ts"], "is_streaming": True}
        self._streams[_key(message)] = content
        if len(self._streams) > MAX_STREAMS:  # Another replica has ended the oldest.
            del self._streams[next(iter(self._streams))]
        return message

    async def _append(self, message: Json, draft: Draft) -> bool:
        """Return whether the stream goes on. After a restart, nobody knows what it holds."""
        content, earlier = _Streamed.of(draft), self._streams.get(_key(message))
        if earlier is None or not content.text.startswith(earlier.text):
            return False
        chunks = content.chunks_after(earlier)
        if not (chunks and self._appends.take()):
            return True
        # If the call fails, it may yet have arrived. The stream is then given up, so that no text is doubled.
        del self._streams[_key(message)]
        try:
            await self._api.call(
                "chat.appendStream", channel=message["channel"], ts=message["ts"], chunks=chunks
            )
        except RateLimited:
            content = earlier
        except SlackRefusal as refusal:
            if refusal.code == "stopped_by_user":
                raise StoppedByUser from None
            return False
        self._streams[_key(message)] = content
        return True


def _key(message: Json) -> tuple[str, str]:
    return message["channel"], message["ts"]
