"""Evaluating a hub's own agents, or its language model."""

from collections.abc import Sequence
from pathlib import Path

from trunkline.core.agents import Agent, Events
from trunkline.core.askers import LOCAL_USER
from trunkline.core.cards import Card
from trunkline.core.errors import ConfigError
from trunkline.core.failures import Failure
from trunkline.core.requests import Request
from trunkline.evaluation.asking import ModelRouter
from trunkline.evaluation.run import Evaluation
from trunkline.evaluation.trials import RoutableAgent
from trunkline.hub.config import load_config
from trunkline.hub.fleet.rosters import NamedAgent
from trunkline.hub.hub import Hub
from trunkline.store.database import IN_MEMORY


class CardOnly(Agent):
    """An agent that is known only from a file, so that a hub can offer it to its model."""

    def __init__(self, card: Card) -> None:
        self.card = card

    async def ask(self, request: Request) -> Events:
        yield Failure("blocked", "only its card is known")


def hub_to_evaluate(
    path: Path | None, cards: Sequence[Card], urls: Sequence[str], model: str | None, use_model: bool
) -> Hub:
    """`cards` take the place of the config's agents. Its language model is used only on request."""
    config = load_config(path)
    if use_model and not (model or config.model):
        raise ConfigError("--use-model needs a `model` in the config. Set one, or give --model M.")
    changes: dict[str, object] = {"model": config.model if use_model else None}
    if cards:
        changes["agents"] = []
    if cards or config.file is None:
        changes["database"] = IN_MEMORY
    agents: list[Agent | str] = [*map(CardOnly, cards), *urls]
    return Hub(config.model_copy(update=changes), agents=agents, model=model, takes_over=False)


async def evaluation_of(hub: Hub) -> Evaluation:
    """Evaluate the agents that a started hub may choose by itself, with its language model if it has one."""
    for agent in (await hub.registry.roster(LOCAL_USER)).listed:
        await agent.member.tried.wait()
    roster = await hub.registry.roster(LOCAL_USER)
    for agent in roster.listed:
        if agent.card is None and agent.member.entry.auto_route:
            raise ConfigError(f"The agent {agent.name} cannot be evaluated: {agent.member.problem}")
    listed = {_name_of(agent): agent for agent in roster.automatic}
    agents = [
        RoutableAgent(name, agent.card, agent.skills[len(agent.card.topics) :])
        for name, agent in listed.items()
        if agent.card
    ]
    if not agents:
        fix = "Give --agents FILE, --agent URL or --config FILE."
        raise ConfigError(f"There are no agents to route to. {fix}")
    model = ModelRouter(hub, roster, listed) if hub.has_language_model else None
    return Evaluation(agents, hub.services.matcher, model)


def _name_of(listed: NamedAgent) -> str:
    agent = listed.member.agent
    return agent.card.name if isinstance(agent, CardOnly) else listed.name
