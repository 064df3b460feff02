"""Showing an answer while it is written. This is best effort: the outbox delivers the answer itself."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial

from trunkline.core.errors import TrunklineError
from trunkline.core.events import (
    Approval,
    CallEnded,
    CallStarted,
    Event,
    Json,
    Progress,
    Replace,
    SignIn,
    Text,
    Turn,
)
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
        self,
        door: DoorContext,
        conversation: Conversation,
        stream: TurnStream,
        place: Place,
        shows_drafts: bool,
    ) -> None:
        self._door = door
        self._conversation = conversation
        self._stream = stream
        self._place = place
        self._is_public = not (place.is_direct or place.only_for)
        self._shows_drafts = shows_drafts
        self._due = time.monotonic() + HOLD_SECONDS
        self._text = ""
        self._steps: dict[str, Step] = {}
        self._message: Json | None = None
        self._shown: Draft | None = None

    async def run(self) -> None:
        reading = asyncio.create_task(self._read())
        try:
            with suppress(TrunklineError):
                await self._draft_until(reading)
                await self._put_off(0)
        finally:
            reading.cancel()

    async def _draft_until(self, reading: "asyncio.Task[None]") -> None:
        pause = FIRST_DRAFT_SECONDS
        while not (await asyncio.wait([reading], timeout=pause))[0]:
            pause = self._door.platform.draft_seconds
            if self._due - time.monotonic() < CALL_SECONDS + 2:
                if not await self._put_off(HOLD_SECONDS):
                    return
                if self._shows_drafts and not await self._may_go_on():
                    self._shows_drafts = False
            if self._shows_drafts:
                await self._show()

    async def _put_off(self, seconds: float) -> bool:
        """Return False if the delivery has begun all the same."""
        self._due = time.monotonic() + seconds
        progress = (
            {"draft": {"place": asdict(self._place), "message": self._message}} if self._message else {}
        )
        return await self._door.messaging.jobs.set_due(self._stream.turn_id, seconds, progress)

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
        needs_asker = isinstance(event, CallEnded) and event.outcome in ("approval_required", "auth_required")
        if self._is_public and (needs_asker or isinstance(event, Approval | SignIn)):
            self._shows_drafts = False  # What follows may quote an approval's code or a sign-in link.

    async def _show(self) -> None:
        is_first = self._message is None
        # A kill may keep the first draft from being stored, and so from being replaced. It has no text.
        text = "" if is_first else self._text[: self._door.platform.max_characters]
        draft = Draft(text, list(self._steps.values())[-MAX_STEPS:])
        if draft == self._shown:
            return
        show = partial(self._door.platform.show_draft, self._place, self._message, draft)
        try:
            async with asyncio.timeout(CALL_SECONDS):
                self._message = await self._door.paced(self._place, show) or self._message
            self._shown = draft
        except StoppedByUser:
            self._shows_drafts = False
            await self._door.hub.stop(self._conversation.owner, self._stream.thread_id, self._stream.turn_id)
        except TimeoutError:
            self._shows_drafts &= not is_first  # It may have been posted, and another would stand beside it.
        except TrunklineError as error:
            log.debug("A draft for %s was skipped: %r", self._door.platform.title, error)
        if is_first and self._message:
            await self._put_off(HOLD_SECONDS)
