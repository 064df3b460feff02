"""Agents as the model sees them: one tool each, and two more for a fleet that does not fit in a prompt."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

from trunkline.core.caching import cached_on_subject
from trunkline.core.errors import ToolError
from trunkline.core.events import Json
from trunkline.core.text import clipped
from trunkline.core.tools import Context, Tool, ToolResult
from trunkline.hub.fleet.rosters import NamedAgent, Roster
from trunkline.hub.services import Services
from trunkline.hub.turns.agent_caller import AgentCaller
from trunkline.hub.turns.agent_cards import CARD_CHARACTERS, describe, fenced_cards
from trunkline.matching.index import Index

PREFIX = "ask_"
FOUND = 8
FOUND_WHOLE = 3
NAMES_LISTED = 200
QUERY = "A few words on the job, in the language of the agents' cards (usually English), or an agent's name."

# Every tool repeats these, so they are short. The assistant's rules say more.
_REQUEST = {"type": "string", "description": "The task, complete in itself."}
_OPTIONS = {
    "final": {"type": "boolean", "description": "Its answer is the whole reply."},
    "files": {"type": "array", "items": {"type": "string"}, "description": "Names of files it needs."},
}


def _problems(arguments: Json) -> list[str]:
    """List all that is wrong with a call's arguments, so that one more call can mend it."""
    text = arguments.get("request") or arguments.get("message") or ""
    problems = [] if isinstance(text, str) else ["`request` must be a string."]
    if not isinstance(arguments.get("files") or [], list):
        problems.append("`files` must be a list of names.")
    if not text and (strays := arguments.keys() - {"request", "final", "files", "agent_name", "message"}):
        # The model meant to word the request itself, so the user's whole message is no stand-in for it.
        unknown = clipped(" or ".join(map(repr, sorted(strays))), 200)
        problems.append(f"It has no parameter {unknown}. Give a `request`.")
    return problems


async def _ask(agent: NamedAgent, caller: AgentCaller, arguments: Json, context: Context) -> ToolResult:
    if problems := _problems(arguments):
        raise ToolError(" ".join(["The call was not made.", *problems]))
    text = arguments.get("request") or arguments.get("message") or ""
    turn = caller.turn
    text = text.replace("\0", "").strip() or turn.asked
    names = arguments.get("files")
    if names is None and turn.request.files:
        if text != turn.asked and turn.services.model.is_language_model:
            return await caller.ask_without_files(agent, text)
        # A message that is passed on whole has its files, and local matching cannot choose among them.
        names = [file.name for file in turn.request.files]
    relay = context.emit if context.sole and arguments.get("final") in (True, "true") else None
    return await caller.ask(agent, text, list(map(str, names or ())), relay)


@dataclass(kw_only=True, eq=False)
class FleetTool(Tool):
    """A tool that reaches agents. Turns share it, so each call is given its own turn's `AgentCaller`."""

    call: Callable[[AgentCaller, Json, Context], Awaitable[ToolResult]]

    async def run(self, arguments: Json, context: Context) -> ToolResult:
        raise ToolError(f"Only a hub's assistant can call {self.name}.")


async def run_tool(caller: AgentCaller, tool: Tool, arguments: Json, context: Context) -> ToolResult:
    """Run one of the assistant's tools. An operator's tool never gets hold of the caller."""
    if isinstance(tool, FleetTool):
        return await tool.call(caller, arguments, context)
    return await tool.run(arguments, context)


@cached_on_subject
def agent_tool(agent: NamedAgent) -> Tool:
    card = describe(agent) if agent.card else ""
    entry = agent.member.entry
    return FleetTool(
        name=PREFIX + agent.name,
        description=f"Ask the agent {agent.name}. Its card says:\n{card}",
        parameters={"type": "object", "properties": {"request": _REQUEST, **_OPTIONS}},
        skills=agent.skills,
        delegates=True,
        sees_history="history" in agent.member.shares,
        is_fallback=agent.member.connector.takes_any_question and not (entry.description or agent.examples),
        call=partial(_ask, agent),
    )


async def _call_by_name(caller: AgentCaller, arguments: Json, context: Context) -> ToolResult:
    try:
        agent = caller.find(str(arguments.get("agent_name", "")))
    except ToolError as error:
        raise ToolError(" ".join([*_problems(arguments), str(error)])) from None
    return await _ask(agent, caller, arguments, context)


async def search(services: Services, roster: Roster, query: str) -> ToolResult:
    named = [agent for agent in roster.names.found_in(query)[:FOUND] if agent in roster.automatic]
    index = services.matcher.index(roster.automatic)
    best = await index.shortlist(query, FOUND)
    if found := list(dict.fromkeys([*named, *best]))[:FOUND]:
        cards = [fenced_cards(found[:FOUND_WHOLE], CARD_CHARACTERS), fenced_cards(found[FOUND_WHOLE:])]
        return ToolResult(
            "\n".join(cards).strip(), later=f"Found: {', '.join(agent.name for agent in found)}."
        )
    return ToolResult(await nothing_found(index, query), later="Found: none.")


async def find_agents(services: Services, roster: Roster, query: str) -> str:
    """Search on behalf of a client's own model, which may also name an agent that routing never picks."""
    services.matcher.start()
    named = [agent for agent in roster.names.found_in(query)[:FOUND] if agent.card]
    index = services.matcher.index(roster.automatic)
    found = dict.fromkeys([*named, *await index.shortlist(query, FOUND)])
    listed = "\n\n".join(f"{agent.name}: {describe(agent)[:400]}" for agent in found)
    return listed or await nothing_found(index, query)


async def nothing_found(index: Index[NamedAgent], query: str) -> str:
    """A search finds nothing only if it cannot read the query, so this gives other ways to an agent."""
    agents = index.items
    names = ", ".join(agent.name for agent in agents[:NAMES_LISTED]) or "none"
    more = f", and {len(agents) - NAMES_LISTED} more" if len(agents) > NAMES_LISTED else ""
    text = (
        "No card matches those words. Search again in the language of the agents' cards, which is usually "
        f"English, or search for a name. The agents are: {names}{more}."
    )
    # A rare English word cannot be told from a foreign one. What is surely foreign scores nothing.
    guesses = [match.item for match in (await index.rank(query))[:FOUND] if match.score > 0]
    return (
        f"{text}\nIf the words were English, these come nearest:\n{fenced_cards(guesses)}"
        if guesses
        else text
    )


async def _find(caller: AgentCaller, arguments: Json, context: Context) -> ToolResult:
    turn = caller.turn
    found = await search(turn.services, turn.roster, str(arguments.get("query") or turn.asked))
    return replace(found, interim=True)


FLEET_TOOLS = (
    FleetTool(
        name="find_agents",
        description="Search all agents' whole cards. Use it when no agent that you know of clearly fits.",
        parameters={
            "type": "object",
            "properties": {"query": {"type": "string", "description": QUERY}},
            "required": ["query"],
        },
        call=_find,
    ),
    FleetTool(
        name="call_specialist_agent",
        description="Ask an agent that has no ask_ tool of its own. `message` is the request.",
        parameters={
            "type": "object",
            "properties": {"agent_name": {"type": "string"}, "message": _REQUEST, **_OPTIONS},
            "required": ["agent_name"],
        },
        delegates=True,
        call=_call_by_name,
    ),
)
