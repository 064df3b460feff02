"""Giving each of a hub's turns the agents, tools and facts of its own case."""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from trunkline.core.askers import Asker, replayed_time
from trunkline.evaluation.answers.stand_ins import ReplayedServer, ReplayedTool, replayed_agent
from trunkline.hub.cases.format import Case, RecordedCard, Surroundings
from trunkline.hub.cases.recording import entry_id, recorded_surroundings
from trunkline.hub.fleet.entries import AgentEntry
from trunkline.hub.fleet.extensions import Extensions
from trunkline.hub.fleet.registry import Registry, may_ask
from trunkline.hub.fleet.rosters import Roster, listing
from trunkline.hub.fleet.schemas import CpuAllowance
from trunkline.hub.turns.assistant import Assistant
from trunkline.hub.turns.service import Turns

_roster: ContextVar[Roster] = ContextVar("roster")
_assistant: ContextVar[Assistant] = ContextVar("assistant")


class _CaseRegistry(Registry):
    async def roster(self, user: Asker, revision: int | None = None) -> Roster:
        return _roster.get()


class _CaseAssistant(Assistant):
    async def answer(self, *arguments: Any) -> None:
        await _assistant.get().answer(*arguments)


class Replay:
    """Takes the real agents and tools away from a hub's turns, for good."""

    def __init__(self, turns: Turns, entries: Sequence[AgentEntry], warnings: dict[str, None]) -> None:
        self._services = turns.services
        self._real = turns.assistant
        self._entries = entries
        self._warnings = warnings
        self._functions = list(map(ReplayedTool, self._real.tools))
        self._as_now: dict[Roster, Surroundings] = {}
        self._built: dict[tuple[object, ...], tuple[Roster, ReplayedServer]] = {}
        turns.registry = _CaseRegistry(turns.services)
        turns.assistant = _CaseAssistant(self._real.prompts, (), (), ())

    def begin(self, case: Case, real: Roster | None) -> Roster:
        """Make this task's turns those of the case. One that has recorded no cards needs the `real` ones."""
        user = case.asker
        surroundings = self._current(real) if real else case.hub
        assert surroundings
        key = (real or surroundings.model_dump_json(), user.role, user.groups, user.tenant)
        if key not in self._built:
            taken = {tool.name for tool in self._functions}
            listed = ReplayedServer([tool for tool in surroundings.tools if tool.name not in taken])
            self._built[key] = self._roster_of(surroundings, user, is_recorded=real is None), listed
        roster, server = self._built[key]

        facts = self._real.facts
        if case.facts is not None or case.hub:
            if facts and case.facts is None:
                self._warnings["A case has recorded no `facts`, so it is replayed without any."] = None
            facts = list(map(_giving, case.facts or ()))
        _roster.set(roster)
        _assistant.set(replace(self._real, tools=self._functions, facts=facts, mcp=[server]))
        replayed_time.set(case.asked_at)
        return roster

    def _current(self, real: Roster) -> Surroundings:
        if real not in self._as_now:
            self._warnings["A case has recorded no `hub`, so the agents' own cards were read for it."] = None
            found = recorded_surroundings(real, self._real)
            unavailable = [
                RecordedCard(name=agent.name, description=agent.member.entry.description or "")
                for agent in real.listed
                if agent.card is None
            ]
            self._as_now[real] = found.model_copy(update={"cards": [*found.cards, *unavailable]})
        return self._as_now[real]

    def _roster_of(self, surroundings: Surroundings, user: Asker, is_recorded: bool) -> Roster:
        serving = [entry for entry in self._entries if not entry.tenants or user.tenant in entry.tenants]
        unrecorded = {entry.name or entry_id(entry): entry for entry in serving if is_recorded}
        agents = []
        for card in surroundings.cards:
            entry = unrecorded.pop(card.name, None) or unrecorded.pop(card.id, None)
            if entry is None or may_ask(user, entry):
                agents.append(replayed_agent(self._services, card, entry))
        for entry in unrecorded.values():
            if entry.name and may_ask(user, entry):
                self._warnings[f"A case has no card for {entry.name}, so its replay goes without it."] = None
        extensions = Extensions(self._services.config.extensions, CpuAllowance())
        return Roster(listing(agents), surroundings.instructions, extensions)


def _giving(fact: Any) -> Any:
    async def provider(user: Asker) -> Any:
        return fact

    return provider
