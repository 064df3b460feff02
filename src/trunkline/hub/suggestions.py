"""The questions that an empty thread offers."""

from itertools import chain, zip_longest

from trunkline.core.askers import Asker
from trunkline.hub.config import Config
from trunkline.hub.fleet.registry import Registry

FROM_CARDS = 6
MAX_LENGTH = 120


async def suggestions(config: Config, registry: Registry, user: Asker) -> list[str]:
    """The operator's for this user's role, or else examples from each of their agents in turn."""
    given = config.assistant.suggestions
    if chosen := [*given.get(user.role or "", ()), *given.get("everyone", ())]:
        return list(dict.fromkeys(chosen))
    by_agent = [
        [text for skill in agent.skills for text in skill.examples if len(text) <= MAX_LENGTH][:FROM_CARDS]
        for agent in (await registry.roster(user)).automatic
    ]
    return list(dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*by_agent)))))[:FROM_CARDS]
