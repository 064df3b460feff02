"""The innermost step of a call to an agent: sending the request once, and listening to the answer."""

import asyncio
import logging
from contextlib import aclosing, suppress
from dataclasses import replace

from trunkline.core.agents import OUTCOME_UNKNOWN, Agent, Events
from trunkline.core.answers import Answer
from trunkline.core.errors import Failed, Unavailable
from trunkline.core.events import Accepted, CallStarted, Emit, Event, Progress, Replace, Text
from trunkline.core.failures import Failure
from trunkline.core.requests import Request, new_id
from trunkline.core.translation import _, lazy
from trunkline.hub.fleet.health import WatchedCall
from trunkline.hub.fleet.members import Member, RemoteMember
from trunkline.hub.turns.context import TurnContext
from trunkline.hub.turns.journal import CallRecord
from trunkline.hub.turns.late_cancel import with_late_cancel
from trunkline.middleware.base import AgentCall

log = logging.getLogger(__name__)

CANCEL_SECONDS = 5


class Sender:
    """Talks to the agent for one call, and tells the turn what the agent says."""

    def __init__(self, turn: TurnContext, member: Member, record: CallRecord, relay: Emit | None) -> None:
        self.turn = turn
        """The turn that it reports to, which changes when the call goes on in the background."""
        self.member = member
        self.record = record
        self.relay = relay
        """Gets the answer's text as it arrives."""
        self.middleware = turn.services.middleware
        self.received = Answer() if self.middleware.holds_agents else record.answer
        """What the agent has said. It is the record's answer itself, unless middleware must see it first."""
        self.accepted = asyncio.Event()
        """Set once the agent has named its task, or as the call is sent to one that never does."""
        self.attempt = WatchedCall()
        self.request = Request(
            "",
            member.shown(turn.request.user),
            extensions=turn.roster.extensions.uris,
            route=(*turn.request.route, turn.services.hub_id),
            message_id=record.id,
            user=turn.request.user if isinstance(member, RemoteMember) else None,
        )
        """Who asks, and in which context and task. The call supplies what is asked."""
        self._resumed_task: str | None = None

    async def send(self, call: AgentCall) -> Answer:
        agent = self.member.agent
        assert agent
        if self.member.connector.is_stateless:
            self.accepted.set()
        request = replace(self.request, text=call.text, files=call.files, history=call.history)
        return await self._listen(self._ask(agent, request))

    async def follow(self, call: AgentCall) -> Answer:
        """Listen to a task that was sent before."""
        agent = self.member.agent
        if agent is None or self.record.task_id is None:
            return Answer(failure=Failure("disconnected", OUTCOME_UNKNOWN))
        return await self._listen(agent.follow(self._about_task()))

    async def start_over(self) -> None:
        """Forget a task that is over. What follows is a new message, not a repeat of one."""
        self.request = replace(self.request, message_id=new_id())
        self.record.task_id = None
        effects = self.received.effects
        self.forget_answer()
        self.received.effects = effects  # What that task changed stays changed.
        self.turn.journal.touch(self.record)
        await self.turn.journal.flush()

    def forget_answer(self) -> None:
        self.record.answer = Answer()
        self.received = Answer() if self.middleware.holds_agents else self.record.answer

    def cancel(self) -> None:
        """Pass a stop on, without making the user wait for the agent to agree."""
        request = self._about_task()
        if self.member.agent and request.task_id:
            self.turn.services.spawn(cancel_quietly(self.member.agent, request))

    def progress(self, text: str) -> None:
        self.turn.live.emit(Progress(text, self.record.agent, self.record.id))

    def note_error(self, failure: Failure) -> None:
        cause = f"{failure.kind}: {failure.text}" + (f" ({failure.detail[:2000]})" if failure.detail else "")
        log.warning("A call to %r failed: %r", self.record.agent, cause)
        # The cause may quote what middleware would hide.
        self.record.errors.append(f"{failure.kind}: see the log" if self.middleware.holds_agents else cause)

    def deliver(self, event: Event) -> None:
        """Add a part of the answer to the record, and show it."""
        if isinstance(event, Text | Replace):
            self.record.answer.add(event)
            if self.relay:
                self.relay(event)
        else:
            self.turn.gather(event, self.record.answer, self.record.agent)

    def _about_task(self) -> Request:
        record = self.record
        task_id = record.task_id or self._resumed_task
        return replace(
            self.request, text=record.request, context_id=record.context_id, task_id=task_id, decision=None
        )

    def _ask(self, agent: Agent, request: Request) -> Events:
        """A remote agent works on when its reader leaves, so a stop must reach it however early it comes."""
        if not self.member.connector.has_tasks:
            return agent.ask(request)
        self._resumed_task = request.task_id
        if request.task_id:
            return agent.ask(request)

        async def cancel(named: Accepted) -> None:
            await agent.cancel(replace(request, context_id=named.context_id, task_id=named.task_id))

        def is_needed() -> bool:
            # Without its credential the message has not left, and it must not leave after the stop.
            return not (self.turn.journal.abandoned or self.attempt.lacks_credential)

        return with_late_cancel(agent.ask(request), cancel, self.turn.services.spawn, is_needed)

    async def _listen(self, events: Events) -> Answer:
        failure = None
        try:
            async with aclosing(events):
                async for event in events:
                    if isinstance(event, Failure):
                        failure = event
                    else:
                        self.attempt.heard = True
                        self._receive(event)
        except Failed as error:
            failure = error.failure
        except Unavailable as error:
            failure = Failure("storage", lazy("its database is unavailable"), detail=str(error))
        except Exception as error:
            log.exception("The agent %r raised an exception", self.record.agent)
            failure = Failure("internal", lazy("it hit an internal error"), detail=type(error).__name__)
        return replace(self.received, failure=failure)

    def _receive(self, event: Event) -> None:
        record = self.record
        if isinstance(event, Accepted):
            record.context_id = event.context_id or record.context_id
            record.task_id = event.task_id or record.task_id
            self.turn.journal.touch(record)
            if record.task_id:
                self.accepted.set()
        elif isinstance(event, CallStarted):
            self.progress(_("Using {tool}", tool=event.name))
        elif self.received is not record.answer:
            self.received.add(event)  # This drops the agent's progress notes, which may quote its answer.
        elif not isinstance(event, Progress):
            self.deliver(event)
        elif not self.middleware.holds_answers:
            self.progress(event.text)


async def cancel_quietly(agent: Agent, request: Request) -> None:
    with suppress(TimeoutError, Failed):
        async with asyncio.timeout(CANCEL_SECONDS):
            await agent.cancel(request)
