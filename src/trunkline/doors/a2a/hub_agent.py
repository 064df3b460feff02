"""The hub's assistant, or one of its agents, as an `Agent` for another program to call."""

from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from typing import cast, get_args

from trunkline.core.agents import Agent, Events
from trunkline.core.answers import Answer
from trunkline.core.askers import Asker
from trunkline.core.cards import Card, Extension, Skill
from trunkline.core.errors import Conflict, NotFound, Unavailable
from trunkline.core.events import (
    Accepted,
    CallEnded,
    CallStarted,
    Effect,
    EffectOutcome,
    Event,
    NoticeKind,
    Progress,
    Question,
    Replace,
    Text,
    Turn,
)
from trunkline.core.extensions import DATA_CONTEXT, OWN_EXTENSIONS
from trunkline.core.failures import Failure
from trunkline.core.requests import Request
from trunkline.core.translation import _
from trunkline.doors.common.agents import ABOUT, ASSISTANT, describe_assistant
from trunkline.hub.external_threads import ClientMessage
from trunkline.hub.fleet.rosters import NamedAgent, Roster
from trunkline.hub.hub import Hub
from trunkline.hub.turns.late_cancel import with_late_cancel
from trunkline.hub.turns.live import TurnStream

MAX_SKILLS = 200

_PUBLIC = Card(ASSISTANT, ABOUT, (), version("trunkline"), tuple(map(Extension, OWN_EXTENSIONS)))


def public_card(name: str) -> Card:
    """The card is the same whether or not there is an agent of that name."""
    return replace(_PUBLIC, name=name, description="An agent behind a Trunkline hub.") if name else _PUBLIC


def fleet_card(roster: Roster) -> Card:
    """Make a card with a skill for each agent that the assistant may choose."""
    about = describe_assistant(roster)
    return replace(_PUBLIC, description=about, skills=tuple(map(_as_skill, roster.automatic[:MAX_SKILLS])))


def agent_card(agent: NamedAgent) -> Card:
    card = agent.card or public_card(agent.name)
    return replace(card, name=agent.name, extensions=_PUBLIC.extensions)


def _as_skill(agent: NamedAgent) -> Skill:
    # The first example of every skill comes before the second of any.
    examples = [skill.examples[at] for at in range(3) for skill in agent.skills if at < len(skill.examples)]
    about = agent_card(agent).description[:500]
    return Skill(agent.name, about, tuple(example[:200] for example in examples[:10]))


class HubAgent(Agent):
    """Its contexts are threads and its tasks are turns. A model may have written what it is asked."""

    def __init__(self, hub: Hub, name: str, user: Asker, approver: Asker | None) -> None:
        self.card = public_card(name)
        self.screens_messages = hub.screens_messages
        self._hub = hub
        self._name = name
        self._user = user
        self._approver = approver

    def ask(self, request: Request) -> Events:
        async def cancel(named: Accepted) -> None:
            await self.cancel(replace(request, context_id=named.context_id, task_id=named.task_id))

        return with_late_cancel(self._ask(request), cancel, self._hub.spawn)

    async def _ask(self, request: Request) -> Events:
        try:
            stream = await self._begin(request)
        except (NotFound, Conflict) as refusal:
            if not (request.decision and request.context_id):
                raise
            yield Failure("rejected", str(refusal))
            for approval in await self._hub.decisions.waiting_in(request.context_id):
                yield approval
            return
        yield Accepted(stream.thread_id, stream.turn_id)
        try:
            async for event in self._relay(stream, request):
                yield event
        except Unavailable as error:
            yield Failure("disconnected", str(error))

    async def cancel(self, request: Request) -> None:
        if request.context_id and request.task_id:
            turn_ids = [request.task_id]
            for turn_id in turn_ids:
                turn_ids += await self._hub.threads.background_turns(request.context_id, turn_id)
                await self._hub.stop(self._user, request.context_id, turn_id)
            turn = await (await self._hub.attach(self._user, request.task_id)).result()
            for approval in turn.pending:
                with suppress(Conflict):
                    await self._hub.decisions.withdraw(self._user, approval.id)

    async def _begin(self, request: Request) -> TurnStream:
        decision = request.decision
        if decision is None:
            earlier = [ClientMessage(said.role, said.text.replace("\0", "")) for said in request.history]
            messages = [*earlier, ClientMessage("user", request.text, request.files)]
            options = {"agent": self._name or None, "from_person": False, "route": request.route}
            return await self._hub.submit_conversation(
                messages, thread_id=request.context_id, user=request.asker, **options
            )
        decided = await self._hub.decisions.decide(
            self._approver or request.asker,
            decision.approval_id,
            decision.approve,
            decision.digest,
            thread_id=request.context_id or "",
        )
        return await self._hub.attach(self._user, decided.turn_id)

    async def _relay(self, stream: TurnStream, request: Request) -> Events:
        sent = Answer()
        async for batch in stream.batches():
            last = batch[-1] if batch else None
            for event in batch:
                if isinstance(event, Progress):
                    yield event
                elif isinstance(event, CallStarted) and not isinstance(last, Turn):
                    yield Progress(_("Asking {agent}", agent=event.name))
                # The last batch holds the notices as text, and A2A has other ways to say most of them.
                elif isinstance(event, Text | Replace) and not isinstance(last, Turn):
                    sent.add(event)
                    yield event
            if isinstance(last, Turn):
                turns = [last]
                if any(call.outcome == "background" for call in last.calls):
                    yield Progress(_("A slow agent is working on it."))
                    for turn in turns:  # A turn that goes on with the job may begin more tasks.
                        for turn_id in await self._hub.threads.background_turns(turn.thread_id, turn.turn_id):
                            turns.append(await (await self._hub.attach(self._user, turn_id)).result())
                for event in await self._ending(turns, sent.text, request):
                    yield event

    async def _ending(self, turns: list[Turn], sent: str, request: Request) -> list[Event]:
        as_events: list[NoticeKind] = ["approval", "question", "file", "sign_in", "background"]
        if DATA_CONTEXT in request.extensions:  # A caller that reads provenance words its own caveat.
            as_events.append("caveat")
        text = "\n\n".join(filter(None, (turn.reply_without(*as_events) for turn in turns)))
        events: list[Event] = []
        if text != sent:
            events.append(Text(text[len(sent) :]) if text.startswith(sent) else Replace(text))
        for turn in turns:
            events += [CallEnded("", tool, "completed") for call in turn.calls for tool in call.tools]
            events += [await self._hub.threads.file(self._user, file.id) for file in turn.files]
            events += [*turn.data, *turn.sources, *turn.sign_ins, *_effects(turn)]
        if questions := [question.text for turn in turns for question in turn.questions]:
            events.append(Question("\n\n".join(questions)))
        pending = [approval for turn in turns for approval in turn.pending]
        # A task that was resumed stays open for as long as any action waits.
        events += await self._hub.decisions.waiting_in(turns[0].thread_id) if request.task_id else pending
        if failure := _failure(turns[-1]):
            events.append(failure)
        return events


def _effects(turn: Turn) -> list[Effect]:
    decision = turn.decision or {}
    outcome = "refused" if decision.get("outcome") == "failed" else decision.get("outcome")
    if outcome in get_args(EffectOutcome):
        return [Effect(cast(EffectOutcome, outcome), decision["id"], decision["reason"])]
    return [Effect("unknown")] if turn.wrote else []


def _failure(turn: Turn) -> Failure | None:
    if turn.outcome == "stopped":
        return Failure("canceled", "the turn was stopped")
    if turn.outcome == "completed":
        return None
    # The caller must not send it again by itself, since other agents of the turn may have acted.
    cause = turn.failures[-1]
    kind = "failed" if cause.needs_new_context else cause.kind
    return Failure(kind, cause.text, cause.retryable, agent=cause.agent)
