"""Which agents the model sees in a turn, and which are called without asking it."""

from collections.abc import Sequence
from dataclasses import dataclass

from trunkline.core.events import Failure
from trunkline.core.requests import new_id
from trunkline.core.tools import Tool
from trunkline.hub.fleet.names import mentions_any, opening_mention
from trunkline.hub.fleet.rosters import NamedAgent, Roster, no_such_agent
from trunkline.hub.services import Services
from trunkline.hub.turns.agent_caller import unavailable
from trunkline.hub.turns.agent_tools import PREFIX, agent_tool, fleet_tools
from trunkline.hub.turns.requests import TurnRequest
from trunkline.models.base import Message, ToolCall
from trunkline.models.tokens import estimate_tool

SHORTLIST = 16


@dataclass(slots=True)
class Plan:
    tools: Sequence[Tool] = ()
    invited: Sequence[NamedAgent] = ()
    """Agents that the user named, or that wait for the user's reply."""
    first: Sequence[ToolCall] = ()
    """Calls to make before, or instead of, asking the model."""
    direct: bool = False
    """The user chose the agent, so its answer or its failure is the whole reply."""
    refusal: str = ""
    failure: Failure | None = None


def straight_to(agent: NamedAgent, job: TurnRequest, text: str) -> Plan:
    if agent.card is None:
        return Plan(failure=Failure("unreachable", unavailable(agent), retryable=True, agent=agent.name))
    return Plan(invited=[agent], first=[_call(agent, job, text)], direct=True)


async def plan_turn(
    services: Services,
    roster: Roster,
    job: TurnRequest,
    history: Sequence[Message],
    first_turn: bool,
    has_files: bool,
) -> Plan:
    message = job.message
    addressed = None if job.agent else opening_mention(message, roster.find)
    if name := job.agent or (addressed and addressed.name):
        if (agent := roster.find(name)) is None:
            return Plan(refusal=no_such_agent(name, roster.ready))
        rest = addressed.rest if addressed else message
        if job.agent or not mentions_any(rest, roster.find):
            return straight_to(agent, job, rest or message)

    recent, waiting = _last_asked(roster, history)
    await services.model.prepare()
    room = _room(services, roster)
    large = services.model.is_language_model and room < len(roster.automatic)
    named = roster.names.found_in(message) if large or len(roster.listed) > len(roster.automatic) else []
    named = named[:SHORTLIST]
    invited = [agent for agent in dict.fromkeys([*named, *waiting]) if not agent.member.entry.auto_route]
    if not services.model.is_language_model and (called := [agent for agent in invited if agent in named]):
        return straight_to(called[0], job, message)

    offered: Sequence[NamedAgent] = roster.automatic
    if large:
        services.matcher.start()
        best = await services.matcher.index(offered).shortlist(message, min(SHORTLIST, room))
        offered = [agent for agent in (*best, *named, *recent) if agent.member.entry.auto_route]
    if large or invited:
        offered = sorted(
            {agent for agent in (*offered, *invited) if agent.card}, key=lambda agent: agent.name
        )
    tools: list[Tool] = [agent_tool(agent, first_turn, has_files) for agent in offered]
    plan = Plan([*fleet_tools(has_files), *tools] if large else tools, invited)

    if services.config.routing.shortcut and services.model.is_language_model and not (invited or job.files):
        previous = recent[0] if len(recent) == 1 else None
        if certain := await services.matcher.index(roster.automatic).certain(message, previous, first_turn):
            plan.first = [_call(certain, job, message)]
    return plan


def _call(agent: NamedAgent, job: TurnRequest, text: str) -> ToolCall:
    files = {"files": [file.name for file in job.files]} if job.files else {}
    return ToolCall(new_id(), PREFIX + agent.name, {"request": text, "final": True, **files})


def _room(services: Services, roster: Roster) -> int:
    """How many agents' tools fit well in a prompt."""
    most, window = services.config.routing.max_agents, services.model.window
    if window is None or not roster.automatic:
        return most
    sample = roster.automatic[:most]
    average = sum(estimate_tool(agent_tool(agent)) for agent in sample) / len(sample)
    return max(1, min(most, int(window / 2 / average)))


def _last_asked(roster: Roster, history: Sequence[Message]) -> tuple[list[NamedAgent], list[NamedAgent]]:
    """The agents of the last turn, and those among them that asked the user something."""
    asked: list[NamedAgent] = []
    waiting: list[NamedAgent] = []
    questions = set()
    for message in reversed(history):
        if message.role == "user":
            break
        if message.role == "tool" and message.extra:
            questions.add(message.call_id)
        for call in message.calls:
            if agent := roster.find(str(call.arguments.get("agent_name") or call.name.removeprefix(PREFIX))):
                asked.append(agent)
                waiting += [agent] if call.id in questions else []
    return asked, waiting
