"""Showing an answer while it is written. This is best effort: the outbox delivers the answer itself."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import asdict, replace

from trunkline.core.errors import TrunklineError
from trunkline.core.events import CallEnded, CallStarted, Event, Json, Progress, Replace, Text, Turn
from trunkline.core.text import clipped
from trunkline.doors.messaging.context import DoorContext
from trunkline.doors.messaging.events import Place
from trunkline.doors.messaging.platform import StoppedByUser
from trunkline.doors.messaging.replies import Draft, Step
from trunkline.hub.messaging.conversations import Conversation
from trunkline.hub.turns.live import TurnStream

log = logging.getLogger(__name__)

FIRST_DRAFT_SECONDS = 0.8
HOLD_SECONDS = 10.0
"""How far ahead the delivery is put off. It comes this much later if the process is killed."""
CALL_SECONDS = 5.0
MAX_STEPS = 10


class Drafter:
    """Keeps putting the turn's delivery off while it shows drafts, so that no draft can follow the answer."""

    def __init__(
        self, door: DoorContext, conversation: Conversation, stream: TurnStream, place: Place | None
    ):
        self._door = door
        self._jobs = door.messaging.jobs
        self._conversation = conversation
        self._stream = stream
        self._place = place
        self._text = ""
        self._steps: dict[str, Step] = {}
        self._is_withheld = False
        self._message: Json | None = None
        self._shown: Draft | None = None

    async def run(self) -> None:
        reading = asyncio.create_task(self._read())
        try:
            with suppress(TrunklineError):
                await self._draft_until(reading)
                await self._jobs.set_due(self._stream.turn_id, 0)
        finally:
            reading.cancel()

    async def _draft_until(self, reading: "asyncio.Task[None]") -> None:
        held_until = time.monotonic() + HOLD_SECONDS
        pause = FIRST_DRAFT_SECONDS
        while not (await asyncio.wait([reading], timeout=pause))[0]:
            pause = self._door.platform.draft_seconds
            if held_until - time.monotonic() < CALL_SECONDS + 2:
                held_until = time.monotonic() + HOLD_SECONDS
                if not await self._jobs.set_due(self._stream.turn_id, HOLD_SECONDS):
                    return
                if not await self._may_go_on():
                    self._place = None
            await self._show()
        if self._message:
            await self._save()

    async def _may_go_on(self) -> bool:
        conversation = await self._door.messaging.conversations.get(self._conversation.thread_id)
        if conversation and conversation.is_open:
            return await self._door.answers_in_public(conversation)
        return conversation is not None

    async def _read(self) -> None:
        with suppress(TrunklineError):  # The delivery finds out what has become of the turn.
            async for batch in self._stream.batches():
                if batch and isinstance(batch[-1], Turn):  # This batch has the notices as text.
                    return
                for event in batch:
                    self._take(event)

    def _take(self, event: Event) -> None:
        if isinstance(event, Text):
            self._text += event.delta
        elif isinstance(event, Replace):
            self._text = event.text
        elif isinstance(event, CallStarted):
            self._steps[event.call_id] = Step(event.call_id, event.name)
        elif isinstance(event, Progress) and (step := self._steps.get(event.call_id)):
            self._steps[step.id] = replace(step, progress=clipped(event.text, 200))
        elif isinstance(event, CallEnded) and (step := self._steps.get(event.call_id)):
            self._steps[step.id] = replace(step, outcome=event.outcome)
            # What follows may quote an approval's code or a sign-in link.
            self._is_withheld |= self._conversation.is_open and event.outcome.endswith("_required")

    async def _show(self) -> None:
        platform = self._door.platform
        place = self._place
        # A kill may keep the first draft from being stored, and so from being replaced. It has no text.
        text = self._text[: platform.max_characters] if self._message else ""
        draft = Draft(text, list(self._steps.values())[-MAX_STEPS:])
        if place is None or self._is_withheld or draft == self._shown:
            return
        try:
            async with asyncio.timeout(CALL_SECONDS):
                message = await self._door.paced(
                    place, lambda: platform.show_draft(place, self._message, draft)
                )
        except StoppedByUser:
            self._place = None
            await self._door.hub.stop(self._conversation.owner, self._stream.thread_id, self._stream.turn_id)
            return
        except (TrunklineError, TimeoutError) as error:
            log.debug("A draft for %s was skipped: %r", platform.title, error)
            if isinstance(error, TimeoutError) and not self._message:  # It may have been posted all the same.
                self._place = None
            return
        is_first = self._message is None
        self._shown = draft
        if message is None:
            self._place = None
            return
        self._message = message
        self._draft_place = place
        if is_first:
            await self._save()

    async def _save(self) -> None:
        draft = {"place": asdict(self._draft_place), "message": self._message}
        await self._jobs.save_progress(self._stream.turn_id, {"draft": draft})
