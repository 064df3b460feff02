"""How the doors name and describe the assistant and its agents."""

from trunkline.core.errors import NotFound
from trunkline.hub.fleet.rosters import NamedAgent, Roster, names_of, no_such_agent

ASSISTANT = "trunkline"
ABOUT = "One assistant in front of many agents. It asks the right ones, and gives one answer."


def describe_assistant(roster: Roster) -> str:
    return f"{ABOUT} Its agents: {names_of(roster.automatic)}."


def agent_named(roster: Roster, name: str) -> NamedAgent:
    if agent := roster.find(name):
        return agent
    raise NotFound(no_such_agent(name, roster, roster.ready))
