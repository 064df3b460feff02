"""Asking a hub's language model whom it would call, with the prompt and the tools of a real first turn."""

from collections.abc import Sequence
from dataclasses import replace

from trunkline.core.askers import LOCAL_USER
from trunkline.core.requests import Request
from trunkline.core.tools import Context
from trunkline.evaluation.trials import RoutableAgent, Trial
from trunkline.hub.fleet.rosters import NamedAgent, Roster
from trunkline.hub.hub import Hub
from trunkline.hub.turns.agent_tools import PREFIX, search
from trunkline.hub.turns.requests import TurnRequest
from trunkline.hub.turns.routing import plan_turn
from trunkline.models.base import Message, ModelRequest, ToolCall

MAX_SEARCHES = 3


class ModelRouter:
    def __init__(self, hub: Hub, roster: Roster, listed: dict[str, NamedAgent]) -> None:
        """`listed` holds the hub's agent for each name in the trials."""
        self._hub = hub
        self._roster = roster
        self._listed = listed
        self.name = hub.services.model.name

    async def choose(self, trial: Trial) -> list[str]:
        names = {self._as_listed(agent): agent.name for agent in trial.agents}
        roster = replace(self._roster, listed=list(names))
        calls = await self._calls(roster, trial.case.message)
        wanted = (call.arguments.get("agent_name") or call.name.removeprefix(PREFIX) for call in calls)
        return list(dict.fromkeys(names[agent] for name in wanted if (agent := roster.find(str(name)))))

    def _as_listed(self, agent: RoutableAgent) -> NamedAgent:
        listed = self._listed[agent.name]
        return listed if listed.card is agent.card else replace(listed, card=agent.card)

    async def _calls(self, roster: Roster, text: str) -> Sequence[ToolCall]:
        """Return the model's first calls that are not searches for agents."""
        services = self._hub.services
        assistant = self._hub.turns.assistant
        asked = TurnRequest(LOCAL_USER, text)
        plan = await plan_turn(services, roster, asked)
        if plan.first or plan.refusal:
            return plan.first
        instructions = await assistant.instructions(roster, asked, plan)
        messages = [Message("user", text)]
        context = Context(Request(text), lambda _: None)
        request = ModelRequest(instructions, messages, [*assistant.tools, *plan.tools], context)
        for _ in range(MAX_SEARCHES + 1):
            reply = (await services.model.reply(request, lambda _: None)).message
            if not reply.calls or any(call.name != "find_agents" for call in reply.calls):
                return reply.calls
            messages.append(reply)
            for call in reply.calls:
                found = await search(services, roster, str(call.arguments.get("query") or text))
                messages.append(Message("tool", found.text, call_id=call.id))
        return ()
