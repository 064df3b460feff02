"""Running one case once."""

import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pydantic_core import to_jsonable_python

from trunkline.core.errors import Refused, TrunklineError
from trunkline.core.events import CallEnded, Turn
from trunkline.evaluation.answers.checks import agent_problems, failure_problems, reply_problems
from trunkline.evaluation.answers.hubs import CaseHub, model_replies
from trunkline.evaluation.answers.judge import Judge
from trunkline.evaluation.answers.recordings import Recordings
from trunkline.evaluation.answers.stand_ins import current_recordings
from trunkline.hub.accounts.settings import Prices
from trunkline.hub.cases.format import Case, CaseTurn, RecordedCall
from trunkline.hub.cases.recording import recorded_calls, recorded_surroundings
from trunkline.hub.external_threads import ClientMessage
from trunkline.hub.fleet.rosters import Roster
from trunkline.models.base import ModelReply
from trunkline.models.local.words import YES
from trunkline.specialist.prompts import facts_from

_NO_CONSENT = "The message was not sent: it says yes to an agent's question, and --live approves nothing."


@dataclass(slots=True)
class Run:
    problems: list[str] = field(default_factory=list)
    replies: list[str] = field(default_factory=list)
    called: list[str] = field(default_factory=list)
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0
    """None if a model that was used has no price."""
    seconds: float = 0
    recorded: Case | None = None

    @property
    def passed(self) -> bool:
        return not self.problems

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class Trial:
    """Run it in a task of its own, since it sets that task's context variables."""

    _roster: Roster

    def __init__(self, hub: CaseHub, case: Case, judge: Judge, records: bool) -> None:
        self._hub = hub
        self._case = case
        self._judge = judge
        self._records = records
        self._run = Run()
        self._conversation: list[tuple[str, str]] = [(each.role, each.text) for each in case.history]
        self._last: Turn | None = None
        self._recorded_turns: list[CaseTurn] = []

    async def run(self) -> Run:
        run = self._run
        turns = self._case.turns
        replies: list[ModelReply] = []
        model_replies.set(replies)
        self._roster = await self._hub.roster_for(self._case)
        for number, expected in enumerate(turns, 1):
            problems, is_sound = await self._take_turn(expected)
            run.problems += [f"Turn {number}: {each}" if len(turns) > 1 else each for each in problems]
            if not is_sound:
                break
        run.input_tokens = sum(reply.input_tokens for reply in replies)
        run.output_tokens = sum(reply.output_tokens for reply in replies)
        run.cost = cost_of(replies, self._hub.config.prices)
        if self._records:
            # What was recorded before must not be lost to a model or an agent that is down.
            run.recorded = await self._recorded_case() if is_sound else self._case
        return run

    async def _take_turn(self, expected: CaseTurn) -> tuple[list[str], bool]:
        """Return the turn's problems, and whether the conversation is sound enough to go on."""
        if self._would_consent(expected.message):
            return [_NO_CONSENT], False
        recordings = Recordings(list(map(self._under_current_name, expected.calls)), expected.message)
        current_recordings.set(recordings)
        expect = expected.expect
        calls: list[RecordedCall] = []
        started = time.monotonic()
        try:
            turn, failed_tools = await self._ask(expected)
        except TrunklineError as error:
            if not (isinstance(error, Refused) and expect.fails):
                return [f"The message was refused: {error}"], False
            turn = Turn("", "", str(error))
            failures = []
        else:
            self._last = turn
            failures = recordings.problems or failure_problems(turn, failed_tools, expect.fails)
        self._run.seconds += time.monotonic() - started
        if turn.turn_id and (self._records or expect.judge):
            read = self._hub.services.database.read
            calls = await read(lambda db: recorded_calls(db, turn.thread_id, turn.turn_id))

        called = list(dict.fromkeys(call.agent for call in turn.calls))
        self._run.called += called
        self._run.replies.append(turn.reply)
        self._recorded_turns.append(expected.model_copy(update={"calls": calls, "reply": turn.reply}))
        self._conversation.append(("user", expected.message))
        problems = [*dict.fromkeys(failures), *agent_problems(expected.agents, called, self._roster)]
        if not failures:
            problems += reply_problems(expect, turn.reply)
            if expect.judge:
                problems += await self._judge.problems(expect.judge, self._conversation, calls, turn.reply)
        self._conversation.append(("assistant", turn.reply))
        return problems, not failures

    async def _ask(self, expected: CaseTurn) -> tuple[Turn, list[str]]:
        """Return the turn, and those of the assistant's own tools whose last call failed."""
        messages = [ClientMessage(each.role, each.text) for each in self._case.history]
        stream = await self._hub.submit_conversation(
            [*messages, ClientMessage("user", expected.message)],
            thread_id=self._last.thread_id if self._last else None,
            user=self._case.asker,
            agent=expected.to,
            instructions=expected.instructions,
            from_person=False,  # This is what keeps `approve CODE` from being a decision.
        )
        outcomes = {event.name: event.outcome async for event in stream if isinstance(event, CallEnded)}
        turn = await stream.result()
        agents = {call.agent for call in turn.calls}
        return turn, [
            name for name, outcome in outcomes.items() if outcome == "failed" and name not in agents
        ]

    def _would_consent(self, message: str) -> bool:
        """An agent that knows nothing of approvals asks for one with a plain question."""
        if self._hub.replay or not (self._conversation and YES.match(message)):
            return False
        _role, said = self._conversation[-1]
        return bool(self._last and self._last.questions) or said.rstrip("*_ \n").endswith(("?", "\uff1f"))

    def _under_current_name(self, call: RecordedCall) -> RecordedCall:
        agent = self._roster.find(call.agent) if call.agent else None
        return call.model_copy(update={"agent": agent.name}) if agent else call

    async def _recorded_case(self) -> Case:
        case = self._case
        assistant = self._hub.turns.assistant
        facts = [await facts_from(provider, case.asker) for provider in assistant.facts]
        changes: dict[str, Any] = {
            "asked_at": datetime.now(UTC).replace(microsecond=0),
            "turns": self._recorded_turns,
            "facts": to_jsonable_python(facts, fallback=str) or None,
            "hub": recorded_surroundings(self._roster, assistant),
        }
        return case.model_copy(update=changes)


def cost_of(replies: list[ModelReply], prices: Prices) -> float | None:
    total = 0.0
    for reply in replies:
        if price := prices.models.get(reply.model):
            total += price.of(reply.input_tokens, reply.cached_tokens, reply.output_tokens)
        elif reply.input_tokens or reply.output_tokens:
            return None
    return total
