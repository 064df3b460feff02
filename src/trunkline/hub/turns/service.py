"""Beginning, joining and stopping turns."""

import asyncio
import hashlib
import math
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from trunkline.core.answers import Answer
from trunkline.core.askers import Asker
from trunkline.core.errors import Conflict, Unavailable
from trunkline.core.events import Failure, File, Turn
from trunkline.core.requests import new_id
from trunkline.core.tracing import current_turn, mark_failed, note_exchange, span
from trunkline.hub.accounts.ledger import Meter
from trunkline.hub.fleet.registry import Registry
from trunkline.hub.metrics import ADDED, Metrics
from trunkline.hub.services import Services
from trunkline.hub.turns.assistant import Assistant
from trunkline.hub.turns.context import TurnContext
from trunkline.hub.turns.delegation import Delegation
from trunkline.hub.turns.journal import CallRecord
from trunkline.hub.turns.live import TurnStream
from trunkline.hub.turns.requests import TurnRequest
from trunkline.hub.turns.running import RunningTurn
from trunkline.hub.turns.stored import StoredTurn
from trunkline.models.tokens import CHARACTERS_PER_TOKEN_AT_MOST
from trunkline.models.usage import on_model_use
from trunkline.store import calls, threads, turns
from trunkline.store.schema import encode
from trunkline.store.threads import AnyRow

T = TypeVar("T")

MOST_TAKEOVERS = 20
RETRY_SECONDS = 0.5
_GIVEN_UP = Failure("internal", "it was interrupted again and again, and agents may have acted on it")


class Turns:
    def __init__(self, services: Services, registry: Registry, assistant: Assistant) -> None:
        self.services = services
        self.running: dict[str, RunningTurn] = {}
        self.expected: set[str] = set()
        """Turns that may be stored as this process's already, and are about to run."""
        self.closing = False
        services.metrics.turns_running.set_function(lambda: len(self.running))
        self.assistant = assistant
        self._registry = registry

    async def begin(
        self,
        job: TurnRequest,
        thread_id: str | None,
        idempotency_key: str | None = None,
        also: Callable[[Connection], None] | None = None,
    ) -> TurnStream:
        """Store the message, together with whatever `also` writes, and start on it."""
        self._check_open()
        if earlier := await self.repeated(job, thread_id, idempotency_key):
            return earlier
        user = job.user
        turn_id = turn_id_for(job, idempotency_key)
        job = replace(job, files=[replace(file, id=new_id()) for file in job.files]) if job.files else job
        claim = turns.TurnClaim(turn_id, thread_id or new_id())

        def store(connection: Connection) -> turns.ThreadState:
            if thread_id is None:
                turns.new_thread(connection, user, claim.thread_id, job.message, length=1)
            claim.position, has_files = (
                turns.extend_thread(connection, user, thread_id) if thread_id else (1, False)
            )
            turns.add_turn(
                connection, claim, job.message, job.dump(), self.services.replica, background=False
            )
            threads.add_files(connection, claim.thread_id, job.files)
            if also:
                also(connection)
            return self._read_thread(connection, user, claim, has_files or bool(job.files))

        meter = Meter(self.services.ledger, user, turn_id)
        try:
            await self._admit(job, meter)
            # Should the caller go away just now, the turn is found and run as any orphan is.
            with self._expecting(turn_id):
                thread = await self.services.database.write(store)
        except BaseException as error:
            meter.release()
            if isinstance(error, IntegrityError) and idempotency_key:
                return await self.winner_of_key(job, thread_id, idempotency_key)
            raise
        turn = RunningTurn(TurnContext(self.services, job, claim), meter=meter)
        self._launch(turn, lambda: self._answer(turn, thread))
        return turn.live

    def resume(self, row: AnyRow) -> None:
        """Run a turn that this process has taken over."""
        job = TurnRequest.load(row.job, row.message)
        claim = turns.TurnClaim(row.id, row.thread_id, row.fence, row.position)
        turn = RunningTurn(TurnContext(self.services, job, claim), row.background)
        if row.tool_calls:
            turn.draft.own_tools.load(row.tool_calls)
        if stale := self.running.get(row.id):
            stale.abandon()
        self.services.metrics.takeovers.inc()

        def read(connection: Connection) -> tuple[list[CallRecord], turns.ThreadState]:
            has_files = threads.get_thread(connection, job.user, claim.thread_id).has_files
            made = calls.calls_of_turn(connection, claim.thread_id, claim.turn_id)
            return list(map(CallRecord.load, made)), self._read_thread(connection, job.user, claim, has_files)

        async def work() -> None:
            if claim.fence > MOST_TAKEOVERS:  # the turn itself may be what ends its owners
                turn.draft.reply.emit(_GIVEN_UP)
                return
            # Until its calls are known, it cannot be said to have failed: the user would send it again.
            made, thread = await _patiently(lambda: self.services.database.read(read))
            turn.journal.calls = made
            turn.draft.knows_calls = True
            if made or turn.draft.own_tools.calls:
                # If it is to stop, the replica's next look says so, and its tasks are canceled.
                turn.context.roster = await _patiently(lambda: self._registry.roster(job.user))
                await turn.resume()
            elif row.stopping:
                turn.stopping = True
            else:  # nothing was sent yet, so it is safe to begin again
                await self._answer(turn, thread)

        self._launch(turn, work)

    @contextmanager
    def _expecting(self, turn_id: str) -> Iterator[None]:
        self.expected.add(turn_id)
        try:
            yield
        finally:
            self.expected.discard(turn_id)

    def _launch(self, turn: RunningTurn, work: Callable[[], Awaitable[None]]) -> None:
        self.running[turn.live.turn_id] = turn
        turn.task = self.services.spawn(self._run(turn, work))

    async def _run(self, turn: RunningTurn, work: Callable[[], Awaitable[None]]) -> None:
        live = turn.live
        current_turn.set(live.turn_id)
        self.services.database.current_thread.set(live.thread_id)
        on_model_use.set(turn.meter.add)
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": "trunkline",
            "gen_ai.conversation.id": live.thread_id,
            "trunkline.turn.id": live.turn_id,
        }
        try:
            with span("invoke_agent trunkline", attributes) as current:
                finished = await turn.perform(work)
                if turn.draft.own.failure:
                    mark_failed(current, turn.draft.own.failure.kind)
                if finished:
                    note_exchange(current, turn.job.message, finished.reply)
                    _count(self.services.metrics, turn, finished)
                elif self.closing:
                    live.end(Unavailable("The hub is restarting. The answer will appear in the thread."))
                else:
                    live.end(StoredTurn(self.services.database, turn.job.user, live.thread_id, live.turn_id))
        finally:
            turn.meter.release()
            if self.running.get(live.turn_id) is turn:
                del self.running[live.turn_id]
            live.end(Unavailable("The turn was interrupted. Its outcome will appear in the thread."))

    async def _move_to_background(
        self, delegation: Delegation, sending: "asyncio.Task[None] | None"
    ) -> CallRecord:
        """Give a task a turn of its own. Return what the turn that began it keeps of the call.

        With no call still `sending`, the new turn watches a task that waits for a sign-in.
        """
        parent = delegation.sender.turn
        record = delegation.record
        kept = replace(record, outcome="background", answer=Answer()) if sending else replace(record)
        decision = parent.job.decision if parent.job.decision and parent.job.decision.held.agent_key else None
        job = TurnRequest(parent.job.user, route=parent.job.route, decision=decision)
        claim = turns.TurnClaim(new_id(), parent.live.thread_id)
        delegation.sender.relay = None

        def move(connection: Connection) -> None:
            claim.position, _ = turns.extend_thread(connection, job.user, claim.thread_id)
            replica = self.services.replica
            turns.add_turn(
                connection, claim, "", job.dump(), replica, background=True, parent_id=parent.live.turn_id
            )
            reopened = {} if sending else {"outcome": None}
            calls.update_call(connection, record.id, {"turn_id": claim.turn_id, **reopened})

        try:
            with self._expecting(claim.turn_id):
                await parent.journal.write(move)
        except BaseException:
            if sending:
                sending.cancel()
            raise
        parent.journal.calls[parent.journal.calls.index(record)] = kept
        child = RunningTurn(TurnContext(self.services, job, claim), background=True)
        child.context.roster = parent.roster
        child.journal.calls = [record]
        delegation.sender.turn = child.context
        self._launch(child, lambda: child.report([sending or delegation.follow()]))
        return kept

    async def attach(self, user: Asker, turn_id: str) -> TurnStream:
        """Read a turn, whether it runs here, runs elsewhere, or is over."""
        return self._stream(
            user, await self.services.database.read(lambda db: turns.get_turn(db, user, turn_id))
        )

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

    async def _admit(self, job: TurnRequest, meter: Meter) -> None:
        """Raise if the turn would pass a limit. Declining calls no model, so no limit stands in its way."""
        if job.decision and not job.decision.approve:
            return
        await meter.reserve(job.message)
        await self.services.rates.check(job.decision.by if job.decision else job.user)
        self._check_open()

    def _check_open(self) -> None:
        if self.closing:
            raise Unavailable("The hub is shutting down. Try again shortly.")

    async def _answer(self, turn: RunningTurn, thread: turns.ThreadState) -> None:
        user = turn.job.user
        claim = turn.journal.claim
        while thread.waits_for:
            read = partial(self._read_thread, user=user, claim=claim, has_files=thread.has_files)
            thread = await _patiently(partial(self._after, thread.waits_for, read))
        turn.context.roster = await self._registry.roster(user, thread.fleet_revision)
        await self.assistant.answer(turn.context, turn.draft, thread, self._move_to_background)

    async def _after(
        self, turn_id: str, read: Callable[[Connection], turns.ThreadState]
    ) -> turns.ThreadState:
        """Read the thread's state once that earlier turn has ended or left this process."""
        database = self.services.database
        if earlier := self.running.get(turn_id):
            await asyncio.wait([earlier.task])
            return await database.read(read)
        with database.notices.expecting(turn_id) as changed:
            await database.write(lambda db: turns.ask_for_notice(db, turn_id))
            while (thread := await database.read(read)).waits_for == turn_id:
                await changed(math.inf)
        return thread

    def _read_thread(
        self, connection: Connection, user: Asker, claim: turns.TurnClaim, has_files: bool
    ) -> turns.ThreadState:
        # Stored messages are longer than what the model is sent of them.
        characters = self.services.config.turns.history_tokens * CHARACTERS_PER_TOKEN_AT_MOST * 3 // 2
        return turns.read_thread_state(connection, user, claim, has_files, characters)

    async def repeated(self, job: TurnRequest, thread_id: str | None, key: str | None) -> TurnStream | None:
        """Find the turn that this idempotency key began, which must have been for the very same request."""
        if not key:
            return None

        def read(connection: Connection) -> AnyRow | None:
            row = turns.find_turn(connection, job.user, turn_id_for(job, key))
            if row and (part := _differing_part(connection, row, job, thread_id)):
                raise Conflict(f"That idempotency key was already used for another {part}.")
            return row

        row = await self.services.database.read(read)
        return self._stream(job.user, row) if row else None

    async def winner_of_key(self, job: TurnRequest, thread_id: str | None, key: str) -> TurnStream:
        """Find the turn that was stored first under this key. One in someone else's thread is a conflict."""
        if earlier := await self.repeated(job, thread_id, key):
            return earlier
        raise Conflict("That idempotency key was already used for another request.")

    def _stream(self, user: Asker, row: AnyRow) -> TurnStream:
        here = self.running.get(row.id)
        return here.live if here else StoredTurn(self.services.database, user, row.thread_id, row.id)


def turn_id_for(job: TurnRequest, idempotency_key: str | None) -> str:
    """A key belongs to whoever sent it, which for a decision need not be the thread's owner."""
    if not idempotency_key:
        return new_id()
    sender = job.decision.by if job.decision else job.user
    return hashlib.sha256(encode([sender.tenant, sender.id, idempotency_key]).encode()).hexdigest()[:32]


def _differing_part(
    connection: Connection, row: AnyRow, job: TurnRequest, thread_id: str | None
) -> str | None:
    first = TurnRequest.load(row.job, row.message)
    stored_files = [replace(threads.get_file(connection, job.user, file.id), id="") for file in first.files]
    is_same = {
        "message": first.message == job.message,
        "thread": thread_id == row.thread_id if thread_id else row.position == 1,
        "agent": first.agent == job.agent,
        "file": stored_files == [File(file.name, file.media_type, file.content) for file in job.files],
        "set of instructions": first.instructions == job.instructions,
    }
    return next((part for part, same in is_same.items() if not same), None)


async def _patiently(attempt: Callable[[], Awaitable[T]]) -> T:
    """Keep trying for as long as the database is away."""
    while True:
        with suppress(Unavailable):
            return await attempt()
        await asyncio.sleep(RETRY_SECONDS)


def _count(metrics: Metrics, running: RunningTurn, turn: Turn) -> None:
    metrics.turns.labels(turn.outcome).inc()
    if not running.background:
        metrics.turn_seconds.observe(time.time() - running.started)
        if running.live.first_text:
            metrics.first_text_seconds.observe(running.live.first_text - running.started)
    labels = {"": "(assistant)"}
    roster = getattr(running.context, "roster", None)  # A turn may be stopped before it has one.
    for record, call in zip(running.journal.calls, turn.calls, strict=True):
        if listed := roster and roster.by_key.get(record.agent_key):
            labels[call.agent] = listed.name if listed.member.by_operator else ADDED
            metrics.breakers[listed.member.health] = labels[call.agent]
        metrics.agent_calls.labels(labels.get(call.agent, ADDED), call.outcome).inc()
    for agent in running.context.dropped:
        metrics.dropped_envelopes.labels(labels.get(agent, ADDED)).inc()
