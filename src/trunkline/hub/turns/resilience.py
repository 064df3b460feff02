"""The hub's own middleware for an agent that is slow, sick or busy. Each instance serves one call."""

import asyncio
import random
import time
from dataclasses import dataclass

from trunkline.core.answers import Answer
from trunkline.core.failures import Failure
from trunkline.core.translation import _, lazy
from trunkline.hub.turns.sender import Sender
from trunkline.middleware.base import AgentCall, CallAgent, Middleware

FIRST_RETRY_SECONDS = 0.25
LONGEST_RETRY_AFTER = 60


class Deadline(Middleware):
    """Ends a call that takes too long, with all of its waiting and its retries."""

    def __init__(self, timeout: float, seconds_left: float) -> None:
        self.timeout = timeout
        self._ends = time.monotonic() + seconds_left

    @property
    def seconds_left(self) -> float:
        return self._ends - time.monotonic()

    async def call_agent(self, call: AgentCall, proceed: CallAgent) -> Answer:
        try:
            async with asyncio.timeout(self.seconds_left):
                return await proceed(call)
        except TimeoutError:
            return Answer(
                failure=Failure("timeout", lazy("it timed out after {seconds:g} s", seconds=self.timeout))
            )


@dataclass
class Breaker(Middleware):
    """Spares an agent that cannot be reached, and keeps to its limit on concurrent calls."""

    sender: Sender
    deadline: Deadline

    async def call_agent(self, call: AgentCall, proceed: CallAgent) -> Answer:
        health = self.sender.member.health
        if refusal := health.refusal():
            return Answer(failure=refusal)
        if health.slots.locked():
            self.sender.progress(_("Waiting its turn: the agent is busy."))
        async with health.slots:
            with health.watching(self.deadline.seconds_left, self.deadline.timeout) as attempt:
                self.sender.attempt = attempt
                answer = await proceed(call)
                attempt.failure = answer.failure
        return answer


@dataclass
class Retry(Middleware):
    """Sends a request again, after a growing pause, if it surely had no effect."""

    sender: Sender
    deadline: Deadline

    async def call_agent(self, call: AgentCall, proceed: CallAgent) -> Answer:
        sender = self.sender
        answer = await proceed(call)
        for retry in range(sender.turn.services.config.delegation.retries):
            failure = answer.failure
            if failure is None or not failure.resendable or answer.shows_work:
                break
            pause = max(failure.retry_after or 0, FIRST_RETRY_SECONDS * 2**retry) * random.uniform(1, 1.2)
            if pause >= min(LONGEST_RETRY_AFTER, self.deadline.seconds_left):
                break
            is_held = sender.middleware.holds_agents or sender.middleware.holds_answers
            sender.progress(
                _(
                    "Trying again in {seconds:.1f} s: {cause}.",
                    seconds=pause,
                    cause=failure.kind if is_held else failure.text,
                )
            )
            await asyncio.sleep(pause)
            sender.note_error(failure)
            if sender.record.task_id:
                await sender.start_over()
            answer = await proceed(call)
        return answer
