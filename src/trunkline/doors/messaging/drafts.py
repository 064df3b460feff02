"""Showing an answer while it is written. This is best effort: the outbox delivers the answer itself."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from trunkline.core.errors import RateLimited, TrunklineError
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
from trunkline.doors.messaging.channels import answers_in_public
from trunkline.doors.messaging.context import DoorContext
from trunkline.doors.messaging.delivery import with_draft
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
CHECK_SECONDS = 5.0
"""For how long drafts rely on the last check of who may read them."""
MAX_STEPS = 10
MAX_PROGRESS = 200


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
        self._has_begun = False
        """Whether a draft may have been posted, even if no `_message` came back."""
        self._check_at = 0.0

    async def run(self) -> None:
        reading = asyncio.create_task(self._read())
        try:
            with suppress(TrunklineError):
                await self._draft_until(reading)
                await self._hand_over()
        finally:
            reading.cancel()

    async def _draft_until(self, reading: "asyncio.Task[None]") -> None:
        pause = FIRST_DRAFT_SECONDS
        while not (await asyncio.wait([reading], timeout=pause))[0]:
            pause = self._door.platform.draft_seconds
            is_nearly_due = self._due - time.monotonic() < CALL_SECONDS + 2
            if is_nearly_due and not await self._put_off():
                return
            if self._shows_drafts:
                await self._show_news()

    async def _put_off(self) -> bool:
        """Return False if the delivery has begun all the same."""
        self._due = time.monotonic() + HOLD_SECONDS
        progress = with_draft(self._place, self._message)
        return await self._door.messaging.jobs.put_off(self._stream.turn_id, HOLD_SECONDS, progress)

    async def _hand_over(self) -> None:
        progress = with_draft(self._place, self._message) if self._has_begun else {}
        await self._door.messaging.jobs.start(f"{self._door.name}.answer", self._stream.turn_id, progress)

    async def _read(self) -> None:
        with suppress(TrunklineError):  # The delivery finds out what has become of the turn.
            async for batch in self._stream.batches():
                if batch and isinstance(batch[-1], Turn):  # This batch has the notices as text.
                    return
                for event in batch:
                    self._take(event)

    def _take(self, event: Event) -> None:
        limit = self._door.platform.max_characters
        if isinstance(event, Text):
            self._text = (self._text + event.delta)[:limit]
        elif isinstance(event, Replace):
            self._text = event.text[:limit]
        elif isinstance(event, CallStarted):
            self._steps[event.call_id] = Step(event.call_id, event.name)
        elif isinstance(event, Progress) and (step := self._steps.get(event.call_id)):
            self._steps[step.id] = replace(step, progress=clipped(" ".join(event.text.split()), MAX_PROGRESS))
        elif isinstance(event, CallEnded) and (step := self._steps.get(event.call_id)):
            self._steps[step.id] = replace(step, outcome=event.outcome)
        needs_asker = isinstance(event, CallEnded) and event.outcome in ("approval_required", "auth_required")
        if self._is_public and (needs_asker or isinstance(event, Approval | SignIn)):
            self._shows_drafts = False  # What follows may quote an approval's code or a sign-in link.

    async def _show_news(self) -> None:
        is_first = self._message is None
        # A kill may keep the first draft from being stored, and so from being replaced. It has no text.
        steps = list(self._steps.values())[-MAX_STEPS:]
        draft = Draft("" if is_first else self._text, steps, self._stream.turn_id)
        if draft == self._shown:
            return
        try:
            async with asyncio.timeout(CALL_SECONDS):
                await self._check_readers()
                if self._shows_drafts:
                    await self._show(draft)
        except StoppedByUser:
            self._shows_drafts = False
            await self._door.hub.stop(self._conversation.owner, self._stream.thread_id, self._stream.turn_id)
        except (TimeoutError, TrunklineError) as error:
            log.debug("A draft for %s was skipped: %r", self._door.platform.title, error)
        if is_first and self._message:
            await self._put_off()
        elif is_first and self._has_begun:
            self._shows_drafts = False  # It cannot be changed, so another would stand beside it.

    async def _check_readers(self) -> None:
        if time.monotonic() < self._check_at:
            return
        conversation = await self._door.messaging.conversations.get(self._conversation.thread_id)
        if conversation is None or (
            self._is_public and not await answers_in_public(self._door, conversation)
        ):
            self._shows_drafts = False
        self._check_at = time.monotonic() + CHECK_SECONDS

    async def _show(self, draft: Draft) -> None:
        show = partial(self._door.platform.show_draft, self._place, self._message, draft)
        self._has_begun = True
        try:
            self._message = await self._door.paced(self._place, show) or self._message
        except RateLimited:
            self._has_begun = self._message is not None
            raise
        self._shown = draft
