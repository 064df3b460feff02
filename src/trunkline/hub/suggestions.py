"""Helping a user to find what to ask, and whom."""

from itertools import chain, zip_longest

from trunkline.core.askers import Asker
from trunkline.hub.config import Config
from trunkline.hub.fleet.rosters import Roster
from trunkline.hub.turns.agent_tools import FOUND, describe, nothing_found
from trunkline.matching.matcher import Matcher

FROM_CARDS = 6
MAX_LENGTH = 120


def suggestions(config: Config, roster: Roster, user: Asker) -> list[str]:
    """Give the operator's questions for this user's role, or else examples from each agent in turn."""
    given = config.assistant.suggestions
    if chosen := [*given.get(user.role or "", ()), *given.get("everyone", ())]:
        return list(dict.fromkeys(chosen))
    by_agent = [
        [text for skill in agent.skills for text in skill.examples if len(text) <= MAX_LENGTH][:FROM_CARDS]
        for agent in roster.automatic
    ]
    return list(dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*by_agent)))))[:FROM_CARDS]


async def find_agents(matcher: Matcher, roster: Roster, query: str) -> str:
    matcher.start()
    named = [agent for agent in roster.names.found_in(query)[:FOUND] if agent.card]
    index = matcher.index(roster.automatic)
    found = dict.fromkeys([*named, *await index.shortlist(query, FOUND)])
    listed = "\n\n".join(f"{agent.name}: {describe(agent)[:400]}" for agent in found)
    return listed or await nothing_found(index, query)
