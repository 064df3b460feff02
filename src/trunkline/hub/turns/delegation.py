"""One call to one agent, from its stored intent to its recorded outcome.

The call passes through the operator's middleware, is stored, and then passes through the hub's own:
`Deadline`, `Breaker`, `ContextRenewal` and `Retry`. The `Sender` sends it.
"""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from trunkline.core.answers import Answer
from trunkline.core.errors import TrunklineError, Unavailable
from trunkline.core.events import CallEnded, CallStarted, Effect, Emit, File, Replace
from trunkline.core.extensions import APPROVAL, SIGNALS
from trunkline.core.failures import Failure
from trunkline.core.requests import HistoryMessage, Request
from trunkline.core.tracing import mark_failed, span
from trunkline.hub.fleet.members import Member, RemoteMember
from trunkline.hub.turns.agent_data import dropping_masked_data
from trunkline.hub.turns.context import TurnContext
from trunkline.hub.turns.journal import CallRecord
from trunkline.hub.turns.renewal import ANSWERED, ContextRenewal, spoken
from trunkline.hub.turns.requests import ApprovalDecision
from trunkline.hub.turns.resilience import Breaker, Deadline, Retry
from trunkline.hub.turns.sender import CANCEL_SECONDS, Sender
from trunkline.loop.history import shortened
from trunkline.middleware.base import AgentCall, CallAgent
from trunkline.middleware.chain import wrapped
from trunkline.store import calls, turns

SPECIALIST_MESSAGES = 200
OWN_EXCHANGES = 20
OWN_CHARACTERS = 64_000


def agent_attributes(agent: str, thread_id: str) -> dict[str, str]:
    names = {"gen_ai.agent.name": agent, "gen_ai.conversation.id": thread_id}
    return {"gen_ai.operation.name": "invoke_agent", **names}


class Delegation:
    def __init__(
        self, turn: TurnContext, member: Member, record: CallRecord, relay: Emit | None = None
    ) -> None:
        self.record = record
        self.sender = Sender(turn, member, record, relay)
        self._services = turn.services
        self._member = member
        self._is_stored = False
        self._was_sent = False

    async def send(self, files: Sequence[File], decision: ApprovalDecision | None, may_resume: bool) -> None:
        """Store the intent, and only then send. `may_resume` says that this can answer an open question."""
        sender = self.sender
        record = self.record
        deadline = Deadline(self._member.timeout, self._member.timeout)
        own_middleware = [
            deadline,
            Breaker(sender, deadline),
            ContextRenewal(sender),
            Retry(sender, deadline),
        ]
        send = wrapped(sender.send, [each.call_agent for each in own_middleware])
        resumed_task = None

        async def store_and_send(call: AgentCall) -> Answer:
            nonlocal resumed_task
            await self._store(call.text)
            sender.request = self._addressed(decision, may_resume)
            resumed_task = sender.request.task_id
            return await self._traced(send, call)

        call = AgentCall(record.agent, record.request, sender.turn.request.user, files, await self._history())
        await self._run(call, store_and_send)
        failure = record.answer.failure
        if resumed_task == record.waiting_task and not (failure and failure.was_turned_away):
            record.waiting_task = None
        self._note_waiting()

    async def follow(self) -> None:
        """Wait for a task that was sent before. Nothing is sent again."""
        record = self.record
        self._is_stored = True
        self._was_sent = True
        record.outcome = None
        record.waiting_task = None
        self.sender.forget_answer()
        # The call has used some of its time, and may have ended in time while no process was listening.
        seconds_left = self._member.timeout - max(0, time.time() - record.started)
        deadline = Deadline(self._member.timeout, max(seconds_left, CANCEL_SECONDS))
        follow = wrapped(self.sender.follow, [deadline.call_agent])
        call = AgentCall(record.agent, record.request, self.sender.turn.request.user, was_sent=True)
        await self._run(call, lambda call: self._traced(follow, call))
        self._note_waiting()

    async def _run(self, call: AgentCall, proceed: CallAgent) -> None:
        """Make the call through the operator's middleware, and record what comes back."""
        record = self.record
        hooks = self._services.middleware.agent_hooks
        if self._services.middleware.holds_agents:
            hooks = list(map(dropping_masked_data, hooks))
        try:
            answer = await wrapped(proceed, hooks)(call)
        except asyncio.CancelledError:
            if self._is_stored and not self.sender.turn.journal.abandoned:
                self.sender.cancel()
                record.outcome = "stopped"
                record.waiting_task = None
                self._report_end()
            raise
        except Unavailable:
            raise
        except TrunklineError as error:
            answer = self._refusal(error)
        if not self._is_stored:
            await self._store("")  # Middleware has answered or refused, so nothing was sent.
        self._deliver(answer)
        record.outcome = record.answer.outcome
        self._report_end()

    async def _traced(self, proceed: CallAgent, call: AgentCall) -> Answer:
        """Announce and trace the call. Return all that the agent said, even if it then failed."""
        sender = self.sender
        record = self.record
        self._was_sent = True
        # A model that words a request may quote an answer which is still held back.
        shown = "" if self._services.middleware.holds_answers else record.request
        sender.turn.live.emit(CallStarted(record.id, record.agent, shown))
        attributes = agent_attributes(record.agent, sender.turn.live.thread_id)
        with span(f"invoke_agent {record.agent}", attributes, kind="CLIENT") as current:
            failure = (await proceed(call)).failure
            if failure:
                sender.note_error(failure)
                mark_failed(current, failure.kind)
                if failure.was_abandoned:
                    sender.cancel()
        sender.received.failure = failure
        return sender.received

    def _refusal(self, error: TrunklineError) -> Answer:
        if not self._was_sent:
            return Answer(failure=Failure("blocked", str(error)))
        # The agent has run, so the turn must not look as if nothing could have changed.
        effects = [] if self.sender.received.effects else [Effect("unknown")]
        return Answer(failure=Failure("failed", str(error)), effects=effects)

    def _deliver(self, answer: Answer) -> None:
        """Give the turn whatever of the answer it has not had yet."""
        sender = self.sender
        record = self.record
        if answer is not record.answer:
            if record.answer.text:
                sender.deliver(Replace(""))
            record.answer = Answer()
            for event in replace(answer, failure=None).events():
                sender.deliver(event)
        if answer.failure:
            sender.deliver(replace(answer.failure, agent=record.agent))

    async def _history(self) -> Sequence[HistoryMessage]:
        journal = self.sender.turn.journal
        claim = journal.claim
        if claim.position == 1 or "history" not in self._member.shares:
            is_first = claim.position == 1 and not journal.calls
            return () if is_first or not self._member.connector.is_stateless else await self._own_exchanges()
        limits = self._services.config.delegation
        count = limits.history_messages
        # A specialist drops what it has seen, so it can also be sent what the user said before that.
        is_longer = self._declares(SIGNALS) and "history_messages" not in limits.model_fields_set
        most = SPECIALIST_MESSAGES if is_longer else count
        messages = await self._services.database.read(
            lambda db: calls.conversation(db, claim, most, limits.history_characters)
        )
        recent = len(messages) - count
        return [each for at, each in enumerate(messages) if each.role == "user" or at >= recent]

    async def _own_exchanges(self) -> list[HistoryMessage]:
        journal = self.sender.turn.journal
        await journal.flush()  # An earlier call of this turn may not be stored yet.
        # The user may ask it to go on from an answer that broke off.
        ended = (*ANSWERED, "failed", "stopped", "unknown")
        exchanges = await self._services.database.read(
            lambda db: calls.latest_calls(db, journal.claim.thread_id, self._member.key, ended, OWN_EXCHANGES)
        )
        history: list[HistoryMessage] = []
        room = OWN_CHARACTERS
        for asked, answered in reversed(exchanges):
            asked = shortened(asked, OWN_CHARACTERS // 2)
            said = shortened(spoken(answered or "[]"), OWN_CHARACTERS // 2)
            if not (asked and said):  # Nothing was asked if middleware answered in the agent's place.
                continue
            room -= len(asked) + len(said)
            if room < 0 and history:
                break
            history[:0] = [HistoryMessage("user", asked), HistoryMessage("assistant", said)]
        return history

    async def _store(self, text: str) -> None:
        journal = self.sender.turn.journal
        self.record.request = text
        if self._is_stored:  # Middleware is sending the call once more.
            await journal.write(lambda db: calls.update_call(db, self.record.id, {"request": text}))
            await self.sender.start_over()
        else:
            await journal.write(self._store_intent)
            journal.calls.append(self.record)
            self._is_stored = True

    def _store_intent(self, connection: Connection) -> None:
        """Add the call's row, which goes on from the thread's last call to this agent."""
        record = self.record
        journal = self.sender.turn.journal
        is_first = journal.claim.position == 1 and not journal.calls
        last = None if is_first else calls.last_call(connection, journal.claim.thread_id, record.agent_key)
        if last:
            record.context_id = last.context_id
            record.epoch = last.epoch
            record.waiting_task = last.waiting_task
            if last.updated > time.time():  # The clock was set back, and calls are ordered by these times.
                record.started = record.updated = last.updated + 0.001
            if last.waiting_task and last.outcome in (None, "auth_required"):
                # This message resumes the task, so the turn that watched for the sign-in is not needed.
                turns.drop_background_turn(connection, last.turn_id)
        journal.add_call(connection, record)

    def _addressed(self, decision: ApprovalDecision | None, may_resume: bool) -> Request:
        """Return the request with the context and the task that it continues."""
        request = self.sender.request
        if decision is None:
            task_id = self.record.waiting_task if may_resume else None
            return replace(request, context_id=self.record.context_id, task_id=task_id)
        # The agent checks the role of whoever decides, even when it is told nothing else about them.
        by = self._member.shown(decision.by)
        if by.id != request.asker.id:
            needed = [group for group in decision.by.groups if group == decision.role]
            by = replace(by, role=decision.by.role, groups=needed)
        action = decision.action
        passed_on = decision.passed_on(by)
        return replace(request, context_id=action.context_id, task_id=action.task_id, decision=passed_on)

    def _note_waiting(self) -> None:
        if self.record.outcome in ("input_required", "auth_required") or self.record.answer.question:
            self.record.waiting_task = self.record.task_id or self.record.waiting_task

    def _report_end(self) -> None:
        record = self.record
        turn = self.sender.turn
        if not record.answer.effects:
            # What the agent changed stays known, even if its answer was withheld or replaced.
            record.answer.effects = [replace(each, reason="") for each in self.sender.received.effects]
        if self._may_have_written_unseen():
            record.answer.add(Effect("unknown"))
        turn.journal.touch(record)
        seconds = round(record.updated - record.started, 3)
        outcome = record.outcome or "unknown"
        turn.live.emit(CallEnded(record.id, record.agent, outcome, seconds, record.answer.tools))

    def _may_have_written_unseen(self) -> bool:
        """Only a specialist reports its writes, and only if its answer arrives."""
        outcome = self.record.outcome
        if isinstance(self._member, RemoteMember) and not self._declares(SIGNALS):
            return self._was_sent and (outcome != "failed" or bool(self.record.answer.tools))
        return self._declares(APPROVAL) and outcome in ("unknown", "stopped")

    def _declares(self, uri: str) -> bool:
        agent = self._member.agent
        return agent is not None and any(extension.uri == uri for extension in agent.card.extensions)
