"""Which agents the model sees in a turn, and which are called without asking it."""

from collections.abc import Sequence
from dataclasses import dataclass

from trunkline.core.event_json import load_events
from trunkline.core.events import Question
from trunkline.core.failures import Failure
from trunkline.core.requests import new_id
from trunkline.core.tools import Tool
from trunkline.hub.fleet.names import mentions_any, opening_mention
from trunkline.hub.fleet.rosters import NamedAgent, Roster, no_such_agent
from trunkline.hub.services import Services
from trunkline.hub.turns.agent_caller import unavailable
from trunkline.hub.turns.agent_cards import (
    BRIEF_EXAMPLES,
    CARD_EXAMPLES,
    directory_within,
    fenced_cards,
    fenced_example,
)
from trunkline.hub.turns.agent_tools import FLEET_TOOLS, PREFIX, agent_tool
from trunkline.hub.turns.requests import TurnRequest
from trunkline.models.base import ToolCall
from trunkline.models.tokens import estimate_tool
from trunkline.store import calls
from trunkline.store.turns import TurnClaim

SHORTLIST = 16
FITTING_EXAMPLES = 3
_LIKELY = "Of many agents, these may fit the user's next message. Ask them with call_specialist_agent."
_ALSO = "These agents' cards have further examples, which are like the user's next message."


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
    directory: str = ""
    """Every agent in brief, for a fleet too large for a tool each. It is the same on every turn."""
    shortlist: str = ""
    """What fits this message, of the cards and examples that the tools and the directory have no room for."""


def straight_to(agent: NamedAgent, request: TurnRequest, text: str) -> Plan:
    if agent.card is None:
        return Plan(failure=Failure("unreachable", unavailable(agent), retryable=True, agent=agent.name))
    return Plan(invited=[agent], first=[_call(agent, request, text)], direct=True)


async def plan_turn(
    services: Services,
    roster: Roster,
    request: TurnRequest,
    claim: TurnClaim | None = None,
) -> Plan:
    """Plan a turn. Without a `claim`, the message is taken as the first of a thread."""
    message = request.message
    mention = None if request.agent else opening_mention(message, roster.find)
    name, rest = mention or (request.agent, message)
    if name:
        if (agent := roster.find(name)) is None:
            return Plan(refusal=no_such_agent(name, roster, roster.ready))
        if request.agent or not mentions_any(rest, roster.find):
            return straight_to(agent, request, rest or message)

    first_turn = claim is None or claim.position == 1
    is_keyless = not services.model.is_language_model
    await services.model.prepare()
    room = _room(services, roster)
    large = not is_keyless and room < len(roster.automatic)
    shortcut = not is_keyless and services.config.routing.shortcut
    is_many = large and len(roster.automatic) > services.config.routing.max_agents
    directory = directory_within(roster, services.model.window) if is_many else ""
    needs_shortlist = large and not directory
    needs_names = needs_shortlist or len(roster.listed) > len(roster.automatic)
    named = roster.names.found_in(message)[:SHORTLIST] if needs_names else []
    reads_last_turn = not first_turn and (needs_names or shortcut)
    asked, waiting = await _last_turn(services, roster, claim) if claim and reads_last_turn else ([], [])
    invited = [agent for agent in dict.fromkeys([*named, *waiting]) if not agent.member.entry.auto_route]
    if is_keyless and (called := [agent for agent in invited if agent in named]):
        return straight_to(called[0], request, message)

    plan = Plan(invited=invited, directory=directory)
    offered: Sequence[NamedAgent] = () if large else roster.automatic
    if large:
        services.matcher.start()
    if needs_shortlist:
        best = await services.matcher.index(roster.automatic).shortlist(message, min(SHORTLIST, room))
        likely = [
            it for it in dict.fromkeys([*best, *named, *asked]) if it.card and it.member.entry.auto_route
        ]
        if (
            room < services.config.routing.max_agents
        ):  # A model with so small a window does better with tools.
            offered = sorted(likely, key=lambda agent: agent.name)
        elif likely:
            plan.shortlist = f"{_LIKELY}\n{fenced_cards(likely)}"
    listed = BRIEF_EXAMPLES if large else CARD_EXAMPLES
    has_unlisted = not is_keyless and roster.most_examples > listed
    if has_unlisted and (examples := await _fitting_examples(services, roster, message, listed)):
        plan.shortlist = "\n".join([plan.shortlist, _ALSO, *examples]).strip()
    tools = [agent_tool(agent) for agent in (*offered, *invited) if agent.card]
    plan.tools = [*FLEET_TOOLS, *tools] if large else tools

    if shortcut and not (invited or request.files):
        previous = asked[0] if len(asked) == 1 else None
        if certain := await services.matcher.index(roster.automatic).certain(message, previous, first_turn):
            plan.first = [_call(certain, request, message)]
    return plan


async def _fitting_examples(services: Services, roster: Roster, message: str, listed: int) -> list[str]:
    """Find the added examples that the message is most like, of those after each agent's first `listed`."""
    services.matcher.start()
    best = (await services.matcher.index(roster.automatic).rank(message))[:FITTING_EXAMPLES]
    return [
        fenced_example(match.item, match.skill.name)
        for match in best
        if match.score > best[0].score / 2 and match.skill.name in match.item.examples[listed:]
    ]


def _call(agent: NamedAgent, request: TurnRequest, text: str) -> ToolCall:
    files = {"files": [file.name for file in request.files]} if request.files else {}
    return ToolCall(new_id(), PREFIX + agent.name, {"request": text, "final": True, **files}, by_model=False)


def _room(services: Services, roster: Roster) -> int:
    """Estimate how many agents' tools fit well in a prompt."""
    most = services.config.routing.max_agents
    window = services.model.window
    if window is None or not roster.automatic:
        return most
    sample = roster.automatic[:most]
    average = sum(estimate_tool(agent_tool(agent)) for agent in sample) / len(sample)
    return max(1, min(most, int(window / 2 / average)))


async def _last_turn(services: Services, roster: Roster, claim: TurnClaim) -> tuple[list[NamedAgent], ...]:
    """Return the agents that the thread's last turn asked, and those that wait for the user's reply."""
    asked = []
    waiting = []
    for call in await services.database.read(lambda db: calls.calls_of_last_turn(db, claim)):
        if agent := roster.by_key.get(call.agent_key):
            asked.append(agent)
            if any(isinstance(event, Question) for event in load_events(call.answer)):
                waiting.append(agent)
    return asked, waiting
