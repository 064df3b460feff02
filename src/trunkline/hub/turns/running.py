"""One turn in this process, from its stored message to its stored reply."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from trunkline.core.agents import OUTCOME_UNKNOWN
from trunkline.core.errors import Unavailable
from trunkline.core.events import Turn
from trunkline.core.failures import Failure
from trunkline.core.translation import lazy, translated
from trunkline.hub.accounts.ledger import Meter
from trunkline.hub.approvals.offers import Offer, thread_offers
from trunkline.hub.metrics import ADDED
from trunkline.hub.turns.context import TurnContext
from trunkline.hub.turns.delegation import Delegation
from trunkline.hub.turns.draft import ReplyDraft
from trunkline.hub.turns.ending import Ending
from trunkline.hub.turns.stored import text_events
from trunkline.store import turns

log = logging.getLogger(__name__)

T = TypeVar("T")

PATIENCE_SECONDS = 5.0
RETRY_SECONDS = 0.5
_NOT_STORED_YET = lazy("The database is unavailable. The answer will appear in the thread once it is back.")


async def patiently(attempt: Callable[[], Awaitable[T]], when_slow: Callable[[], None] = lambda: None) -> T:
    """Keep trying for as long as the database is away."""
    slow_from = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return await attempt()
        except turns.Superseded:
            raise
        except Unavailable:
            if time.monotonic() > slow_from:
                when_slow()
        await asyncio.sleep(RETRY_SECONDS)


class RunningTurn:
    """The task that does a turn's work and stores its end. It can be stopped, or left to another process."""

    task: "asyncio.Task[None]"

    def __init__(self, context: TurnContext, background: bool = False, meter: Meter | None = None) -> None:
        self.context = context
        self.draft = ReplyDraft(context)
        self.request = context.request
        self.live = context.live
        self.journal = context.journal
        self.background = background
        self.meter = meter or Meter(context.services.ledger, self.request.user, self.live.turn_id)
        self.started = time.time()
        self.stopping = False
        self.working = False
        """It has begun, and its end is not being stored yet."""

    def stop(self) -> None:
        if self.working and not self.stopping:
            self.task.cancel()
        self.stopping = True

    def abandon(self) -> None:
        """Leave the turn to whichever process takes it over."""
        self.journal.abandoned = True
        self.task.cancel()

    async def perform(self, work: Callable[[], Awaitable[None]]) -> Turn | None:
        """Do the work and store how it ended. Return None if the turn has passed to another process."""
        middleware = self.context.services.middleware
        ending = None
        try:
            await self._work(work)
            ending = Ending(self.context, self.draft, self.meter, self.stopping, await self._earlier_offers())
            if middleware.answer_hooks:
                await ending.screen()
            if ending.is_merged:
                await self._persist(ending.trace_figures)
            await self._persist(partial(self.journal.write, ending.write, checks_claim=True))
        except (turns.Superseded, asyncio.CancelledError):
            if ending:
                self.meter.give_back(ending.unwritten_uses)
            self.journal.abandoned = True
            return None
        turn = ending.turn
        # The notices' text goes out in one batch with `done`, so a door that has its own way can skip it.
        events = text_events(self.draft.shown_text.replace("\0", ""), turn.reply)
        if middleware.holds_answers:
            events += [*turn.sources, *turn.questions, *turn.sign_ins, *turn.failures]
        for event in (*events, *turn.files, *turn.pending):
            self.live.emit(event)
        self.live.end(turn)
        return turn

    async def _work(self, work: Callable[[], Awaitable[None]]) -> None:
        self.working = True
        try:
            if not self.stopping:
                await work()
        except asyncio.CancelledError:
            if self.journal.abandoned or not self.stopping:
                raise
            self.task.uncancel()
        except turns.Superseded:
            raise
        except Unavailable:
            self.draft.reply.emit(Failure("storage", lazy("its database was unavailable"), retryable=True))
        except Exception:
            log.exception("The turn %s raised an exception", self.live.turn_id)
            self.draft.reply.emit(Failure("internal", lazy("it hit an internal error")))
        finally:
            self.working = False

    async def _earlier_offers(self) -> Sequence[Offer]:
        """Read the thread's approvals, if this turn has to do with any."""
        answers = [self.draft.own, *(record.answer for record in self.journal.calls)]
        ends_one = any(effect.approval_id for answer in answers for effect in answer.effects)
        if not (self.request.decision or ends_one or any(answer.approvals for answer in answers)):
            return ()
        read = partial(thread_offers, thread_id=self.live.thread_id)
        return await self._persist(partial(self.context.services.database.read, read))

    async def _persist(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Keep trying, so that the answer is not lost, but do not leave readers waiting for long."""
        return await patiently(attempt, lambda: self.live.end(Unavailable(translated(_NOT_STORED_YET))))

    async def follow_calls(self) -> None:
        """Wait for the calls that a process made before it ended. None is sent again."""
        if self.draft.own_tools.interrupted:
            self.draft.reply.emit(
                Failure("disconnected", lazy("the hub restarted while one of its tools ran"))
            )
        following = []
        for record in self.journal.calls:
            if record.outcome is None and (agent := self.context.roster.by_key.get(record.agent_key)):
                following.append(Delegation(self.context, agent.member, record).follow())
            elif record.outcome is None:
                record.outcome = "unknown"
                record.answer.failure = Failure("disconnected", OUTCOME_UNKNOWN, agent=record.agent)
                self.journal.touch(record)
        await asyncio.gather(*following)

    def report(self) -> None:
        """Reply with the tools' and the agents' own answers, for want of a model that words them."""
        answers = [(call.tool, call.result) for call in self.draft.own_tools.calls.values()]
        answers += [(record.agent, record.answer.text.strip()) for record in self.journal.calls]
        shown = self.draft.reply.text
        for name, text in answers:
            if text and text not in shown:
                self.draft.reply.new_paragraph()
                self.draft.reply.write(f"**{name}:**\n\n{text}")

    def count(self, turn: Turn) -> None:
        """Add the finished turn to the metrics."""
        metrics = self.context.services.metrics
        metrics.turns.labels(turn.outcome).inc()
        if not self.background:
            metrics.turn_seconds.observe(time.time() - self.started)
            if self.live.first_text:
                metrics.first_text_seconds.observe(self.live.first_text - self.started)
        labels = {"": "(assistant)"}
        roster = getattr(self.context, "roster", None)  # A turn may be stopped before it has one.
        for record, call in zip(self.journal.calls, turn.calls, strict=True):
            if listed := roster and roster.by_key.get(record.agent_key):
                labels[call.agent] = listed.name if listed.member.by_operator else ADDED
                metrics.breakers[listed.member.health] = labels[call.agent]
            metrics.agent_calls.labels(labels.get(call.agent, ADDED), call.outcome).inc()
        for agent in self.context.dropped:
            metrics.dropped_envelopes.labels(labels.get(agent, ADDED)).inc()
