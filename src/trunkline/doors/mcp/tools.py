"""The assistant and its agents as MCP tools."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

from mcp_types import Tool, ToolAnnotations

from trunkline.core.errors import BadInput
from trunkline.core.events import Json
from trunkline.doors.common.agents import ASSISTANT, describe_assistant
from trunkline.hub.fleet.rosters import Roster
from trunkline.hub.turns.agent_cards import describe

MAX_AGENT_TOOLS = 32
FIND = "find_agents"
PREFIX = "ask_"

_MESSAGE = {"type": "string", "description": "The request, complete in itself."}
_THREAD = {"type": "string", "description": "For a follow-up, the thread_id of the earlier result."}
_QUERY = {"type": "string", "description": "A few words on the job, or an agent's name."}
_AGENT = {"type": "string", "description": f"To ask one agent alone, its name from {FIND}."}


def _schema(**properties: Json) -> Json:
    """The first property is the required one."""
    required = [next(iter(properties))]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


_FIND_TOOL = Tool(
    name=FIND,
    description="Search the agents behind the assistant.",
    input_schema=_schema(query=_QUERY),
    annotations=ToolAnnotations(read_only_hint=True),
)
# Weak, since a roster holds its agents' credentials.
_tools: WeakKeyDictionary[Roster, list[Tool]] = WeakKeyDictionary()


def tools_for(roster: Roster) -> list[Tool]:
    return _tools.get(roster) or _tools.setdefault(roster, _new_tools(roster))


def _new_tools(roster: Roster) -> list[Tool]:
    """A fleet that would crowd a client's prompt gets a search in place of a tool for each agent."""
    about = describe_assistant(roster)
    if len(roster.ready) <= MAX_AGENT_TOOLS:
        schema = _schema(message=_MESSAGE, thread_id=_THREAD)
        own = [
            Tool(name=PREFIX + agent.name, description=describe(agent), input_schema=schema)
            for agent in roster.ready
        ]
        return [Tool(name=ASSISTANT, description=about, input_schema=schema), *own]
    schema = _schema(message=_MESSAGE, thread_id=_THREAD, agent=_AGENT)
    return [Tool(name=ASSISTANT, description=about, input_schema=schema), _FIND_TOOL]


def text_arguments(given: Mapping[str, Any] | None, required: str, *optional: str) -> dict[str, str]:
    """Models often fill an optional argument with null or nothing, which counts as leaving it out."""
    arguments = {name: value for name, value in (given or {}).items() if value not in (None, "")}
    for name, value in arguments.items():
        if name != required and name not in optional:
            raise BadInput(f"There is no argument {name[:100]!r}. Use: {', '.join([required, *optional])}.")
        if not isinstance(value, str):
            raise BadInput(f"The argument {name} must be a string.")
    if required not in arguments:
        raise BadInput(f"The argument {required} is required.")
    return arguments
