"""One turn in this process, from its stored message to its stored reply."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from sqlalchemy import Connection

from trunkline.core.agents import OUTCOME_UNKNOWN
from trunkline.core.answers import Answer
from trunkline.core.errors import Unavailable
from trunkline.core.events import (
    Approval,
    CallEnded,
    Effect,
    Event,
    Failure,
    File,
    Notice,
    Question,
    SignIn,
    Source,
)
from trunkline.core.requests import new_id
from trunkline.hub.accounts.ledger import Meter
from trunkline.hub.approvals.offers import Offer, thread_offers
from trunkline.hub.fleet.rosters import Roster
from trunkline.hub.services import Services
from trunkline.hub.turns import notices
from trunkline.hub.turns.delegation import Delegation
from trunkline.hub.turns.ending import Ending
from trunkline.hub.turns.journal import CallRecord, Journal
from trunkline.hub.turns.live import LiveTurn
from trunkline.hub.turns.own_tools import OwnTools
from trunkline.hub.turns.requests import TurnRequest
from trunkline.hub.turns.stored import StoredTurn, text_events
from trunkline.loop.reply import ReplyWriter
from trunkline.loop.run import ToolLoop
from trunkline.store import calls, turns

if TYPE_CHECKING:
    from trunkline.hub.turns.service import Turns

log = logging.getLogger(__name__)

T = TypeVar("T")

MAX_SOURCES = 20  # from one call
PATIENCE_SECONDS = 5.0


class RunningTurn:
    roster: Roster
    task: "asyncio.Task[None]"

    def __init__(
        self,
        owner: "Turns",
        job: TurnRequest,
        hold: turns.TurnClaim,
        background: bool = False,
        meter: Meter | None = None,
    ) -> None:
        self.services: Services = owner.services
        self.job, self.background = job, background
        self.live = LiveTurn(hold.thread_id, hold.turn_id)
        self.journal = Journal(self.services, job.user, hold)
        self.meter = meter or Meter(self.services.ledger, job.user, hold.turn_id)
        self.reply = ReplyWriter(self.live.emit)
        self.notices: list[Notice] = []
        """What the user must be told of the turn itself. `Ending` adds those of its calls."""
        self.own = Answer()
        """What the assistant's own tools, and the loop itself, came up with."""
        self.own_tools = OwnTools(self.journal, self.own)
        self.knows_calls = hold.fence == 0
        """False from a takeover until the calls that were made before it have been read."""
        self.dropped: list[str] = []
        """The agent of each envelope that was dropped."""
        self.loop: ToolLoop | None = None
        self.started = time.time()
        self.stopping = False
        self.working = False
        """It has begun, and its end is not being stored yet."""
        self._owner = owner

    def stop(self) -> None:
        if self.working and not self.stopping:
            self.task.cancel()
        self.stopping = True

    def abandon(self) -> None:
        """Leave the turn to whichever process takes it over."""
        self.journal.abandoned = True
        self.task.cancel()

    async def perform(self, work: Callable[[], Awaitable[None]]) -> Ending | None:
        """Do the work and store how it ended. Only then do readers hear `done`."""
        ending = None
        try:
            await self._work(work)
            ending = Ending(self, await self._earlier_offers())
            await self._persist(partial(self.journal.write, ending.write, checks_hold=True))
        except (turns.Superseded, asyncio.CancelledError):
            if ending:
                self.meter.give_back(ending.unwritten_uses)
            hold, self.journal.abandoned = self.journal.hold, True
            if self._owner.closing:
                self.live.end(Unavailable("The hub is restarting. The answer will appear in the thread."))
            self.live.end(StoredTurn(self.services.database, self.job.user, hold.thread_id, hold.turn_id))
            return None
        # The notices' text goes out in one batch with `done`, so a door that has its own way can skip it.
        rest = text_events(self.reply.text.replace("\0", ""), ending.turn.reply)
        for event in (*rest, *ending.turn.files, *ending.turn.pending):
            self.live.emit(event)
        self.live.end(ending.turn)
        return ending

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
            self.gather(Failure("storage", "its database was unavailable", retryable=True), self.own, "")
        except Exception:
            log.exception("The turn %s raised an exception", self.live.turn_id)
            self.gather(Failure("internal", "it hit an internal error"), self.own, "")
        finally:
            self.working = False

    async def _earlier_offers(self) -> Sequence[Offer]:
        """The thread's approvals, if this turn has to do with any."""
        if not (
            self.job.verdict or self.own.approvals or any(c.answer.approvals for c in self.journal.calls)
        ):
            return ()
        read = partial(thread_offers, thread_id=self.live.thread_id)
        return await self._persist(partial(self.services.database.read, read))

    async def _persist(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Keep trying, so that the answer is not lost, but do not leave readers waiting for long."""
        give_up, wait = time.monotonic() + PATIENCE_SECONDS, 0.1
        while True:
            try:
                return await attempt()
            except turns.Superseded:
                raise
            except Unavailable:
                if time.monotonic() > give_up:
                    text = (
                        "The database is unavailable. The answer will appear in the thread once it is back."
                    )
                    self.live.end(Unavailable(text))
                await asyncio.sleep(wait := min(wait * 2, 2))

    def gather(self, event: Event, answer: Answer, agent: str) -> None:
        """Take in what is not text. Files and approvals are announced later, once they are stored."""
        if isinstance(event, Source | File | Approval | Question | SignIn):
            event = replace(event, agent=agent)
        if isinstance(event, Source):
            if (checked := self.roster.extensions.checked(event)) is None or len(
                answer.sources
            ) >= MAX_SOURCES:
                self.dropped.append(agent)
                return
            event = checked
        elif isinstance(event, File):
            event = self.journal.keep(event)
        answer.add(event)
        if not isinstance(event, File | Approval | Effect) and not (agent and isinstance(event, CallEnded)):
            self.live.emit(event)

    async def hand_over(self, delegation: Delegation, sending: "asyncio.Task[None] | None") -> CallRecord:
        """Give a task a turn of its own, in the background. Returns what this turn keeps of the call.

        With no call still `sending`, the new turn watches a task that waits for a sign-in.
        """
        record, user, thread_id = delegation.record, self.job.user, self.live.thread_id
        kept = replace(record, outcome="background", answer=Answer()) if sending else replace(record)
        verdict = self.job.verdict if self.job.verdict and self.job.verdict.held.agent_key else None
        job, hold = (
            TurnRequest(user, route=self.job.route, verdict=verdict),
            turns.TurnClaim(new_id(), thread_id),
        )
        heir = RunningTurn(self._owner, job, hold, background=True)
        heir.roster, delegation.relay = self.roster, None

        def move(connection: Connection) -> None:
            hold.position, _ = turns.extend_thread(connection, user, thread_id)
            turns.add_turn(
                connection,
                hold,
                "",
                job.dump(),
                self.services.replica,
                background=True,
                parent_id=self.live.turn_id,
            )
            calls.update_call(
                connection, record.id, {"turn_id": hold.turn_id, **({} if sending else {"outcome": None})}
            )

        try:
            with self._owner.expecting(hold.turn_id):
                await self.journal.write(move)
        except BaseException:
            if sending:
                sending.cancel()
            raise
        self.journal.calls[self.journal.calls.index(record)] = kept
        delegation.turn, heir.journal.calls = heir, [record]
        self._owner.launch(heir, lambda: heir.report([sending or delegation.follow()]))
        return kept

    async def take_up(self) -> None:
        """Finish a turn whose process ended after it had called agents or tools."""
        for call in self.own_tools.calls.values():
            if call.result:
                self.reply.new_paragraph()
                self.reply.write(f"**{call.tool}:**\n\n{call.result}")
        if self.own_tools.interrupted:
            self.gather(Failure("disconnected", "the hub restarted while one of its tools ran"), self.own, "")
        following = []
        for record in self.journal.calls:
            if record.outcome is None and (agent := self.roster.by_key.get(record.agent_key)):
                following.append(Delegation(self, agent.member, record).follow())
            elif record.outcome is None:
                record.outcome = "unknown"
                record.answer.failure = Failure("disconnected", OUTCOME_UNKNOWN, agent=record.agent)
                self.journal.touch(record)
        await self.report(following)
        if not self.background:
            self.notices.append(notices.RESTARTED)

    async def report(self, following: Sequence[Awaitable[None]]) -> None:
        """Reply with the agents' own answers, once the calls that are being followed end."""
        await asyncio.gather(*following)
        for record in self.journal.calls:
            if text := record.answer.text.strip():
                self.reply.new_paragraph()
                self.reply.write(f"**{record.agent}:**\n\n{text}")
