"""The turns that run in this process: starting, resuming, joining and stopping them."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from sqlalchemy import Connection

from trunkline.core.answers import Answer
from trunkline.core.askers import Asker
from trunkline.core.errors import Unavailable
from trunkline.core.requests import new_id
from trunkline.core.tracing import current_turn, mark_failed, note_exchange, span
from trunkline.core.translation import _, best_language, current_language
from trunkline.hub.accounts.ledger import Meter
from trunkline.hub.fleet.registry import Registry
from trunkline.hub.services import Services
from trunkline.hub.turns import jobs
from trunkline.hub.turns.assistant import Assistant
from trunkline.hub.turns.context import TurnContext
from trunkline.hub.turns.delegation import Delegation, agent_attributes
from trunkline.hub.turns.journal import CallRecord
from trunkline.hub.turns.live import TurnStream
from trunkline.hub.turns.requests import TurnRequest
from trunkline.hub.turns.running import RunningTurn
from trunkline.hub.turns.stored import StoredTurn
from trunkline.hub.turns.work import TurnWork
from trunkline.store import calls, turns
from trunkline.store.threads import AnyRow


class Turns:
    def __init__(self, services: Services, registry: Registry, assistant: Assistant) -> None:
        self.services = services
        self.running: dict[str, RunningTurn] = {}
        self.expected: set[str] = set()
        """Turns that may be stored as this process's already, and are about to run."""
        self.closing = False
        services.metrics.turns_running.set_function(lambda: len(self.running))
        self.assistant = assistant
        self.registry = registry

    def start(self, context: TurnContext, thread: turns.ThreadState, meter: Meter) -> TurnStream:
        """Run a turn that this process has just stored."""
        turn = RunningTurn(context, meter=meter)
        self._launch(turn, lambda: self._work(turn).answer(thread))
        return turn.live

    def resume(self, row: AnyRow) -> None:
        """Run a turn that this process has taken over."""
        request = TurnRequest.load(row.job, row.message)
        claim = turns.TurnClaim(row.id, row.thread_id, row.fence, row.position)
        turn = RunningTurn(TurnContext(self.services, request, claim), row.background)
        if row.tool_calls:
            turn.draft.own_tools.load(row.tool_calls)
        if stale := self.running.get(row.id):
            stale.abandon()
        self.services.metrics.takeovers.inc()
        self._launch(turn, lambda: self._work(turn).carry_on(row.stopping))

    @contextmanager
    def expecting(self, turn_id: str) -> Iterator[None]:
        self.expected.add(turn_id)
        try:
            yield
        finally:
            self.expected.discard(turn_id)

    def _work(self, turn: RunningTurn) -> TurnWork:
        return TurnWork(turn, self.assistant, self.registry, self.running, self._move_to_background)

    def _launch(self, turn: RunningTurn, work: Callable[[], Awaitable[None]]) -> None:
        self.running[turn.live.turn_id] = turn
        turn.task = self.services.spawn(self._run(turn, work))

    async def _run(self, turn: RunningTurn, work: Callable[[], Awaitable[None]]) -> None:
        live = turn.live
        database = self.services.database
        current_turn.set(live.turn_id)
        current_language.set(best_language(turn.request.user.locale))
        database.current_thread.set(live.thread_id)
        turn.meter.attach()
        attributes = agent_attributes("trunkline", live.thread_id) | {"trunkline.turn.id": live.turn_id}
        try:
            with span("invoke_agent trunkline", attributes) as current:
                finished = await turn.perform(work)
                if turn.draft.own.failure:
                    mark_failed(current, turn.draft.own.failure.kind)
                if finished:
                    note_exchange(current, turn.request.message, finished.reply)
                    turn.count(finished)
                elif self.closing:
                    live.end(Unavailable(_("The hub is restarting. The answer will appear in the thread.")))
                else:
                    live.end(StoredTurn(database, turn.request.user, live.thread_id, live.turn_id))
        finally:
            turn.meter.release()
            if self.running.get(live.turn_id) is turn:
                del self.running[live.turn_id]
            live.end(Unavailable(_("The turn was interrupted. Its outcome will appear in the thread.")))

    async def _move_to_background(
        self, delegation: Delegation, sending: "asyncio.Task[None] | None"
    ) -> CallRecord:
        """Give a task a turn of its own. Return what the turn that began it keeps of the call.

        With no call still `sending`, the new turn watches a task that waits for a sign-in.
        """
        parent = delegation.sender.turn
        record = delegation.record
        kept = replace(record, outcome="background", answer=Answer()) if sending else replace(record)
        asked = parent.request
        decision = asked.decision_for_agent if jobs.is_inherited(parent, record) else None
        job_id = "" if record.relay == "direct" else parent.job_id
        request = TurnRequest(asked.user, route=asked.route, decision=decision, job_id=job_id)
        claim = turns.TurnClaim(new_id(), parent.live.thread_id)
        delegation.sender.relay = None

        def move(connection: Connection) -> None:
            claim.position = turns.extend_thread(connection, request.user, claim.thread_id)
            replica = self.services.replica
            turns.add_turn(
                connection, claim, "", request.dump(), replica, background=True, parent_id=parent.live.turn_id
            )
            reopened = {} if sending else {"outcome": None}
            calls.update_call(connection, record.id, {"turn_id": claim.turn_id, **reopened})

        try:
            with self.expecting(claim.turn_id):
                await parent.journal.write(move)
        except BaseException:
            if sending:
                sending.cancel()
            raise
        parent.journal.calls[parent.journal.calls.index(record)] = kept
        child = RunningTurn(TurnContext(self.services, request, claim), background=True)
        child.context.roster = parent.roster
        child.journal.calls = [record]
        delegation.sender.turn = child.context
        self._launch(child, lambda: self._work(child).finish(sending or delegation.follow()))
        return kept

    async def attach(self, user: Asker, turn_id: str) -> TurnStream:
        """Read a turn, whether it runs here, runs elsewhere, or is over."""
        row = await self.services.database.read(lambda db: turns.get_turn(db, user, turn_id))
        here = self.running.get(turn_id)
        return here.live if here else StoredTurn(self.services.database, user, row.thread_id, turn_id)

    async def stop(self, user: Asker, thread_id: str, turn_id: str | None = None) -> int:
        """Stop the thread's unfinished turns, or one of them. Returns how many there were."""
        marked = await self.services.database.write(
            lambda db: turns.ask_to_stop(db, user, thread_id, turn_id)
        )
        for each in marked:
            if turn := self.running.get(each):
                turn.stop()
        return len(marked)

    async def drain(self, seconds: float) -> None:
        """Take no more turns, let the running ones end, and leave the rest to be picked up."""
        self.closing = True
        deadline = time.monotonic() + seconds
        while self.expected and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        if foreground := [turn.task for turn in self.running.values() if not turn.background]:
            await asyncio.wait(foreground, timeout=max(0, deadline - time.monotonic()))

        async def leave(turn: RunningTurn) -> None:
            turn.abandon()
            await asyncio.wait([turn.task])
            with suppress(Unavailable):
                await turn.journal.flush()

        await asyncio.gather(*map(leave, self.running.values()))
