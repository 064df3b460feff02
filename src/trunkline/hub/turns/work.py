"""The steps of a turn's work: from its message, after a takeover, and on to the end of its job."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from sqlalchemy import Connection

from trunkline.core.errors import Forbidden, RateLimited
from trunkline.core.failures import Failure
from trunkline.core.translation import _, lazy
from trunkline.hub.fleet.registry import Registry
from trunkline.hub.turns import jobs, notices
from trunkline.hub.turns.agent_caller import MoveToBackground
from trunkline.hub.turns.assistant import Assistant
from trunkline.hub.turns.journal import CallRecord
from trunkline.hub.turns.relaying import can_stand
from trunkline.hub.turns.running import RunningTurn, patiently
from trunkline.store import calls, turns
from trunkline.store.jobs import bring_to_foreground
from trunkline.store.turns import ThreadState

T = TypeVar("T")

MOST_TAKEOVERS = 20
_GIVEN_UP = Failure("internal", lazy("it was interrupted again and again, and agents may have acted on it"))


@dataclass(slots=True)
class TurnWork:
    turn: RunningTurn
    assistant: Assistant
    registry: Registry
    running: Mapping[str, RunningTurn]
    """All the turns of this process."""
    move_to_background: MoveToBackground

    async def answer(self, thread: ThreadState) -> None:
        """Work on a message or a decision from its start."""
        turn = self.turn
        context = turn.context
        request = turn.request
        thread = await self._when_first(thread)
        is_by_another = request.decision and request.decision.by.id != request.user.id
        if not request.decision_for_agent and (is_by_another or turn.journal.claim.fence):
            try:
                await jobs.renew_rights(context)
            except Forbidden:
                turn.draft.reply.emit(
                    Failure("denied", lazy("the account of the user who asked is disabled"))
                )
                return
        context.roster = await self.registry.roster(context.request.user, thread.fleet_revision)
        if request.job_id:
            await self._take_up_job()
        await self.assistant.answer(context, turn.draft, thread, self.move_to_background)
        if request.decision_for_agent and jobs.is_left_to_model(context, turn.draft):
            await self._go_on()

    async def carry_on(self, was_stopping: bool) -> None:
        """Work on a turn that another process began."""
        turn = self.turn
        claim = turn.journal.claim
        if claim.fence > MOST_TAKEOVERS:  # The turn itself may be what ends its owners.
            turn.draft.reply.emit(_GIVEN_UP)
            return
        # Until its calls are known, it cannot be said to have failed: the user would send it again.
        made = await self._read(lambda db: calls.calls_of_turn(db, claim.thread_id, claim.turn_id))
        turn.journal.calls = list(map(CallRecord.load, made))
        turn.draft.knows_calls = True
        if turn.journal.calls or turn.draft.own_tools.calls:
            # If it is to stop, the replica's next look says so, and its tasks are canceled.
            turn.context.roster = await patiently(partial(self.registry.roster, turn.request.user))
            await self.finish(turn.follow_calls(), was_stopping)
            if not (turn.background or turn.context.services.model.is_language_model):
                turn.draft.notices.append(notices.RESTARTED)
        elif was_stopping:
            turn.stopping = True
        else:  # Nothing was sent yet, so it is safe to begin again.
            await self.answer(await self._read(self._thread_state))

    async def finish(self, calls_ended: Awaitable[None], was_stopping: bool = False) -> None:
        """Wait for calls that no model waits for, and then have the model do whatever is left."""
        await calls_ended
        turn = self.turn
        request = turn.request
        if request.job_id or (request.message and not request.decision):
            await self._take_up_job()
        if not jobs.is_left_to_model(turn.context, turn.draft):
            turn.report()
        elif was_stopping:
            turn.report()
            turn.stopping = True
        else:
            if turn.background and can_stand(turn.context, turn.journal.calls[0].answer):
                turn.report()
            await self._go_on()

    async def _take_up_job(self) -> None:
        context = self.turn.context
        context.job = await self._read(partial(jobs.read_job, turn=context))
        if context.job:
            first = context.job.request
            context.request = replace(context.request, instructions=first.instructions, route=first.route)
        context.is_reworded = self.assistant.rewords(context)

    async def _go_on(self) -> None:
        """Take the job back to the model, with the rights and the budget that the asker has by now."""
        turn = self.turn
        context = turn.context
        last_loop = turn.draft.loop
        try:
            await self._come_to_foreground()
            thread = await self._when_first(await self._read(self._thread_state))
            await patiently(partial(jobs.renew_rights, context))
            turn.meter.release()
            await patiently(partial(turn.meter.reserve, context.asked))
            context.roster = await patiently(partial(self.registry.roster, context.request.user))
            await self._take_up_job()
            limit = context.services.config.turns.tool_calls
            if context.job and len(context.job.sent) > limit:  # Background tasks could chain for ever.
                raise Forbidden(_("A request may make {limit} calls.", limit=limit))
            if context.job:
                await self.assistant.answer(context, turn.draft, thread, self.move_to_background)
        except (Forbidden, RateLimited) as error:
            turn.draft.notices.append(notices.not_continued(str(error)))
        finally:
            if turn.draft.loop is last_loop:
                turn.report()

    async def _come_to_foreground(self) -> None:
        """A turn that calls agents must be its thread's one writer, and know all that was said meanwhile."""
        turn = self.turn
        if turn.background:
            move = partial(bring_to_foreground, user=turn.request.user, claim=turn.journal.claim)
            turn.journal.claim.position = await patiently(partial(turn.journal.write, move))
            turn.background = False

    async def _when_first(self, thread: ThreadState) -> ThreadState:
        """Wait until the thread's earlier turns have ended."""
        while thread.waits_for:
            thread = await patiently(partial(self._after, thread.waits_for))
        return thread

    async def _after(self, turn_id: str) -> ThreadState:
        """Read the thread's state once that earlier turn has ended or left this process."""
        database = self.turn.context.services.database
        if earlier := self.running.get(turn_id):
            await asyncio.wait([earlier.task])
            return await database.read(self._thread_state)
        with database.notices.expecting(turn_id) as changed:
            await database.write(lambda db: turns.ask_for_notice(db, turn_id))
            while (thread := await database.read(self._thread_state)).waits_for == turn_id:
                await changed(math.inf)
        return thread

    def _thread_state(self, connection: Connection) -> ThreadState:
        return turns.read_thread_state(connection, self.turn.request.user, self.turn.journal.claim)

    async def _read(self, query: Callable[[Connection], T]) -> T:
        return await patiently(partial(self.turn.context.services.database.read, query))
