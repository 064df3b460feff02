"""One call to one agent: its context, the asker's identity, the deadline, retries and the breaker."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from trunkline.core.agents import OUTCOME_UNKNOWN, Agent, Events
from trunkline.core.answers import Answer
from trunkline.core.errors import Failed, Unavailable
from trunkline.core.events import (
    Accepted,
    CallEnded,
    CallStarted,
    Effect,
    Emit,
    Event,
    Failure,
    File,
    Progress,
    Question,
    Replace,
    Text,
    load_events,
)
from trunkline.core.extensions import APPROVAL, SIGNALS
from trunkline.core.requests import Decision, HistoryMessage, Request, new_id
from trunkline.core.tracing import mark_failed, span
from trunkline.hub.fleet.health import Attempt
from trunkline.hub.fleet.members import Member, RemoteMember
from trunkline.hub.turns.journal import CallRecord
from trunkline.hub.turns.late_cancel import with_late_cancel
from trunkline.hub.turns.requests import Verdict
from trunkline.loop.history import shortened
from trunkline.store import calls, turns

if TYPE_CHECKING:
    from trunkline.hub.turns.running import RunningTurn

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 0.25
LONGEST_RETRY_AFTER = 60
CANCEL_SECONDS = 5
RECAP_EXCHANGES, RECAP_CHARACTERS = 4, 600


class Delegation:
    def __init__(self, turn: "RunningTurn", member: Member, record: CallRecord) -> None:
        self.turn = turn
        """The turn that it reports to, which changes when it goes on in the background."""
        self.record = record
        self.relay: Emit | None = None
        """Gets the answer's text as it arrives."""
        self.accepted = asyncio.Event()
        """Set once the agent has named its task."""
        self._member = member
        # A call that was taken over has used some of its time, though never less than none.
        self._deadline = time.monotonic() + member.timeout - max(0, time.time() - record.started)
        self._attempt = Attempt()
        self._resumed_task: str | None = None
        self._history: Sequence[HistoryMessage] = ()

    async def send(self, files: Sequence[File], verdict: Verdict | None, may_resume: bool) -> None:
        """Store the intent, and only then send. `may_resume` says that this can answer an open question."""
        record, journal = self.record, self.turn.journal
        self._history = await journal.write(self._store_intent)
        journal.calls.append(record)
        request = replace(self._request(), files=files, task_id=record.waiting_task if may_resume else None)
        if verdict:
            held = verdict.held
            # The agent checks the role of whoever decides, even when it is told nothing else about them.
            by = self._member.shown(verdict.by)
            by = by if by.id == request.asker.id else replace(by, role=verdict.by.role)
            decision = Decision(held.action_id, held.digest, verdict.approve, by)
            request = replace(request, context_id=held.context_id, task_id=held.task_id, decision=decision)
        await self._run(lambda: self._send_in_turn(request))
        failure = record.answer.failure
        if request.task_id == record.waiting_task and not (failure and failure.was_turned_away):
            record.waiting_task = None
        self._note_waiting()

    async def follow(self) -> None:
        """Take up a task that was sent before. Nothing is sent again."""
        record, agent = self.record, self._member.agent
        record.outcome, record.answer, record.waiting_task = None, Answer(), None
        # A task may have ended in time while no process was there to hear of it.
        self._deadline = max(self._deadline, time.monotonic() + CANCEL_SECONDS)

        async def listen() -> Failure | None:
            if agent is None or record.task_id is None:
                return Failure("disconnected", OUTCOME_UNKNOWN)
            return await self._listen(agent.follow(self._request()))

        await self._run(listen)
        self._note_waiting()

    def _store_intent(self, connection: Connection) -> Sequence[HistoryMessage]:
        record, journal, sharing = self.record, self.turn.journal, self.turn.services.config.delegation
        hold = journal.hold
        is_first = hold.position == 1 and not journal.calls
        if last := None if is_first else calls.last_call(connection, hold.thread_id, record.agent_key):
            record.context_id, record.epoch, record.waiting_task = (
                last.context_id,
                last.epoch,
                last.waiting_task,
            )
            if last.updated > time.time():  # the clock was set back, and calls are ordered by these times
                record.started = record.updated = last.updated + 0.001
            if last.waiting_task and last.outcome in (None, "auth_required"):
                # This message resumes the task, so the turn that watched for the sign-in is not needed.
                turns.drop_background_turn(connection, last.turn_id)
        journal.add_call(connection, record)
        if hold.position > 1 and "history" in self._member.shares:
            return calls.conversation(connection, hold, sharing.history_messages, sharing.history_characters)
        return ()

    def _request(self) -> Request:
        turn, record, member = self.turn, self.record, self._member
        return Request(
            record.request,
            member.shown(turn.job.user),
            record.context_id,
            record.task_id,
            self._history,
            extensions=turn.roster.extensions.uris,
            route=(*turn.job.route, turn.services.hub_id),
            message_id=record.id,
            user=turn.job.user if isinstance(member, RemoteMember) else None,
        )

    async def _run(self, attempt: Callable[[], Awaitable[Failure | None]]) -> None:
        record = self.record
        self.turn.live.emit(CallStarted(record.id, record.agent, record.request))
        attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": record.agent}
        attributes["gen_ai.conversation.id"] = self.turn.live.thread_id
        with span(f"invoke_agent {record.agent}", attributes, kind="CLIENT") as current:
            try:
                async with asyncio.timeout(self._deadline - time.monotonic()):
                    failure = await attempt()
            except TimeoutError:
                failure = Failure("timeout", f"it timed out after {self._member.timeout:g} s")
            except asyncio.CancelledError:
                if not self.turn.journal.abandoned:
                    self._cancel()
                    record.outcome, record.waiting_task = "stopped", None
                    self._report_end()
                raise
            if failure:
                self._note_error(failure)
                record.answer.failure = replace(failure, agent=record.agent)
                self.turn.live.emit(record.answer.failure)
                mark_failed(current, failure.kind)
                if failure.was_abandoned:
                    self._cancel()
        record.outcome = record.answer.outcome
        self._report_end()

    async def _send_in_turn(self, request: Request) -> Failure | None:
        health = self._member.health
        if refusal := health.refusal():
            return refusal
        if health.slots.locked():
            self._take(Progress("Waiting its turn: the agent is busy."))
        async with health.slots:
            with health.watching(self._deadline - time.monotonic(), self._member.timeout) as self._attempt:
                self._attempt.failure = await self._send_until_settled(request)
        return self._attempt.failure

    async def _send_until_settled(self, request: Request) -> Failure | None:
        record, agent = self.record, self._member.agent
        assert agent
        retries, renewed = 0, False
        while True:
            if request.context_id is None:
                request = await self._in_new_context(request)
            failure = await self._listen(self._ask(agent, request))
            if failure is None:
                return None
            answer = record.answer
            untouched = not (answer.text or answer.files or answer.tools or answer.approvals)
            if failure.needs_new_context and request.context_id and not renewed:
                record.context_id, record.waiting_task, record.epoch = None, None, record.epoch + 1
                if not untouched or request.decision:
                    return failure
                request, renewed = replace(request, context_id=None, task_id=None), True
            elif untouched and (wait := self._retry_wait(failure, retries)) is not None:
                self._take(Progress(f"Trying again in {wait:.1f} s: {failure.text}."))
                await asyncio.sleep(wait)
                retries += 1
            else:
                return failure
            self._note_error(failure)
            if record.task_id or renewed:
                # That task is over. What follows is a new message, not a repeat of one that never arrived.
                request, record.task_id, record.answer = replace(request, message_id=new_id()), None, Answer()
                self.turn.journal.touch(record)
                await self.turn.journal.flush()

    def _ask(self, agent: Agent, request: Request) -> Events:
        """A remote agent works on when its reader leaves, so a stop must reach it however early it comes."""
        if not isinstance(self._member, RemoteMember):
            return agent.ask(request)
        self._resumed_task = request.task_id
        if request.task_id:
            return agent.ask(request)

        async def cancel(named: Accepted) -> None:
            await agent.cancel(replace(request, context_id=named.context_id, task_id=named.task_id))

        def is_needed() -> bool:
            # Without its credential the message has not left, and it must not leave after the stop.
            return not (self.turn.journal.abandoned or self._attempt.lacks_credential)

        return with_late_cancel(agent.ask(request), cancel, self.turn.services.spawn, is_needed)

    def _retry_wait(self, failure: Failure, retries: int) -> float | None:
        if not failure.resendable or retries >= self.turn.services.config.delegation.retries:
            return None
        wait = max(failure.retry_after or 0, FIRST_RETRY_SECONDS * 2**retries) * random.uniform(1, 1.2)
        return wait if wait < min(LONGEST_RETRY_AFTER, self._deadline - time.monotonic()) else None

    async def _in_new_context(self, request: Request) -> Request:
        record, thread_id, asker = self.record, self.turn.journal.hold.thread_id, request.asker
        if template := self._member.entry.context_id:
            parts = {"app": record.agent, "tenant": asker.tenant or "", "user": asker.email or asker.id}
            for name, value in (parts | {"session": thread_id}).items():
                template = template.replace(f"{{{name}}}", value.replace("/", "_"))
            record.context_id = f"{template}-{record.epoch}" if record.epoch else template
            request = replace(request, context_id=record.context_id)
        if not record.epoch:
            return request
        earlier = await self.turn.services.database.read(
            lambda db: calls.answered_calls(db, thread_id, record.agent_key, RECAP_EXCHANGES)
        )
        lines = [
            "This continues a conversation with you that had to start afresh. A recap, for context only:"
        ]
        for asked, answered in earlier:
            events = load_events(answered)
            said = "".join(event.delta for event in events if isinstance(event, Text))
            said += "".join(f" {event.text}" for event in events if isinstance(event, Question))
            lines += [f"You were asked: {shortened(asked, RECAP_CHARACTERS)}"]
            lines += [f"You said: {shortened(said.strip(), RECAP_CHARACTERS)}"]
        return (
            replace(request, text="\n".join([*lines, "", f"The new request: {record.request}"]))
            if earlier
            else request
        )

    async def _listen(self, events: Events) -> Failure | None:
        failure = None
        try:
            async with aclosing(events):
                async for event in events:
                    if isinstance(event, Failure):
                        failure = event
                    else:
                        self._attempt.heard = True
                        self._take(event)
        except Failed as error:
            return error.failure
        except Unavailable as error:
            return Failure("storage", "its database is unavailable", detail=str(error))
        except Exception as error:
            log.exception("The agent %r raised an exception", self.record.agent)
            return Failure("internal", "it hit an internal error", detail=type(error).__name__)
        return failure

    def _take(self, event: Event) -> None:
        record, turn = self.record, self.turn
        match event:
            case Text() | Replace():
                record.answer.add(event)
                if self.relay:
                    self.relay(event)
            case Accepted():
                record.context_id = event.context_id or record.context_id
                record.task_id = event.task_id or record.task_id
                turn.journal.touch(record)
                if record.task_id:
                    self.accepted.set()
            case Progress():
                turn.live.emit(Progress(event.text, record.agent, record.id))
            case CallStarted():
                turn.live.emit(Progress(f"Using {event.name}", record.agent, record.id))
            case _:
                turn.gather(event, record.answer, record.agent)

    def _note_error(self, failure: Failure) -> None:
        cause = f"{failure.kind}: {failure.text}" + (f" ({failure.detail[:2000]})" if failure.detail else "")
        log.warning("A call to %r failed: %r", self.record.agent, cause)
        self.record.errors.append(cause)

    def _note_waiting(self) -> None:
        if self.record.outcome in ("input_required", "auth_required") or self.record.answer.question:
            self.record.waiting_task = self.record.task_id or self.record.waiting_task

    def _report_end(self) -> None:
        record = self.record
        if self._may_have_written_unseen():
            record.answer.add(Effect("unknown"))
        self.turn.journal.touch(record)
        seconds = round(record.updated - record.started, 3)
        self.turn.live.emit(
            CallEnded(record.id, record.agent, record.outcome or "unknown", seconds, record.answer.tools)
        )

    def _may_have_written_unseen(self) -> bool:
        """Only a specialist reports its writes, and only if its answer arrives."""
        record, agent = self.record, self._member.agent
        declared = [extension.uri for extension in agent.card.extensions] if agent else []
        if isinstance(self._member, RemoteMember) and SIGNALS not in declared:
            return record.outcome != "failed" or bool(record.answer.tools)
        return APPROVAL in declared and record.outcome in ("unknown", "stopped")

    def _cancel(self) -> None:
        """Pass the stop on, without making the user wait for the agent to agree."""
        agent, request = self._member.agent, self._request()
        request = replace(request, task_id=request.task_id or self._resumed_task)

        async def cancel() -> None:
            with suppress(TimeoutError, Failed):
                async with asyncio.timeout(CANCEL_SECONDS):
                    assert agent
                    await agent.cancel(request)

        if agent and request.task_id:
            self.turn.services.spawn(cancel())
