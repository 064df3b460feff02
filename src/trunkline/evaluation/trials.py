"""Putting each case to a router. No agent is ever called."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from trunkline.core.cards import Card, Skill
from trunkline.evaluation.files import Case
from trunkline.matching.matcher import Matcher


@dataclass(frozen=True, eq=False)
class RoutableAgent:
    """An agent, as far as routing knows it."""

    name: str
    card: Card
    added: Sequence[Skill] = ()
    """What an admin has added to the card."""

    @cached_property
    def skills(self) -> tuple[Skill, ...]:
        return (*self.card.topics, *self.added)


@dataclass(frozen=True, slots=True)
class Trial:
    case: Case
    agents: Sequence[RoutableAgent]


@dataclass(frozen=True, slots=True)
class TrialResult:
    case: Case
    ranked: list[str]
    chosen: list[str]
    shortcut: str | None
    """The agent that the shortcut would send it to."""

    @property
    def right(self) -> bool:
        return set(self.chosen) == set(self.case.agents)


def leave_each_out(agents: Sequence[RoutableAgent]) -> Iterator[Trial]:
    """Make a trial of each example, in a fleet where its own card lacks it."""
    for at, agent in enumerate(agents):
        for example in (example for skill in agent.card.skills for example in skill.examples):
            skills = tuple(
                replace(skill, examples=tuple(other for other in skill.examples if other != example))
                for skill in agent.card.skills
            )
            without = replace(agent, card=replace(agent.card, skills=skills))
            yield Trial(Case(example, (agent.name,)), [*agents[:at], without, *agents[at + 1 :]])


async def match_locally(matcher: Matcher, trial: Trial) -> TrialResult:
    index = matcher.index(trial.agents)
    message = trial.case.message
    ranked = [match.item.name for match in await index.rank(message)]
    chosen = dict.fromkeys(choice.item.name for choice in await index.choose(message))
    certain = await index.certain(message)
    return TrialResult(trial.case, ranked, list(chosen), certain.name if certain else None)
