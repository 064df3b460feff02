"""Putting each case to a router. No agent is ever called."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from trunkline.core.cards import Card, Skill
from trunkline.evaluation.files import Case
from trunkline.matching.matcher import Matcher


@dataclass(frozen=True, eq=False)
class Contender:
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
    agents: Sequence[Contender]


@dataclass(frozen=True, slots=True)
class Outcome:
    case: Case
    ranked: list[str]
    chosen: list[str]
    shortcut: str | None
    """The agent that the shortcut would send it to."""

    @property
    def right(self) -> bool:
        return set(self.chosen) == set(self.case.agents)


def count_examples(agents: Sequence[Contender]) -> int:
    return sum(len(skill.examples) for agent in agents for skill in agent.card.skills)


def leave_each_out(agents: Sequence[Contender]) -> Iterator[Trial]:
    """Each example as a message, for a fleet in which its own card no longer has it."""
    for at, agent in enumerate(agents):
        for example in (example for skill in agent.card.skills for example in skill.examples):
            skills = tuple(
                replace(skill, examples=tuple(other for other in skill.examples if other != example))
                for skill in agent.card.skills
            )
            without = replace(agent, card=replace(agent.card, skills=skills))
            yield Trial(Case(example, (agent.name,)), [*agents[:at], without, *agents[at + 1 :]])


async def match_locally(matcher: Matcher, trial: Trial) -> Outcome:
    index, message = matcher.index(trial.agents), trial.case.message
    ranked = [match.item.name for match in await index.rank(message)]
    chosen = dict.fromkeys(choice.item.name for choice in await index.choose(message))
    certain = await index.certain(message)
    return Outcome(trial.case, ranked, list(chosen), certain.name if certain else None)
