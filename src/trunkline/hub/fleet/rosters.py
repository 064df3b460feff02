"""The agents that one user may ask, under the names that they go by."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakValueDictionary

from pydantic import Field

from trunkline.config.settings import Settings
from trunkline.core.caching import cached_on_subject
from trunkline.core.cards import Card, Skill, as_skills
from trunkline.core.translation import _, lazy
from trunkline.hub.fleet.extensions import Extensions, TenantExtension
from trunkline.hub.fleet.members import Member
from trunkline.hub.fleet.names import NameIndex, name_for, spelled, spellings, suffixed

NAMES_SHOWN = 40


class FleetSettings(Settings):
    """What a tenant's admin sets for the whole tenant."""

    instructions: str = Field("", max_length=20_000)
    """Added to the operator's instructions for the assistant."""
    extensions: list[TenantExtension] = Field(default_factory=list, max_length=20)
    """A2A extensions to opt in to."""
    inspect_content: bool = False
    """Whether admins may read other users' messages in the turn inspector. Each look is audited."""


@dataclass(eq=False)
class NamedAgent:
    name: str
    member: Member
    card: Card | None
    """There is no card while the agent cannot be asked."""
    tenant_examples: Sequence[str] = ()
    """What one tenant's admins have added to an agent of the operator's."""

    @cached_property
    def examples(self) -> list[str]:
        """Return all the examples that were added to its card."""
        return [*self.member.entry.examples, *self.tenant_examples]

    @property
    def editable_examples(self) -> Sequence[str]:
        return self.tenant_examples if self.member.by_operator else self.member.entry.examples

    @cached_property
    def spelling(self) -> str:
        return spelled(self.name)

    @cached_property
    def claims(self) -> set[str]:
        """Return the names that no tenant's agent may take from it."""
        if not self.member.by_operator:
            return {self.spelling}
        return spellings(self.name) | spellings(self.card.name if self.card else self.name)

    @cached_property
    def skills(self) -> Sequence[Skill]:
        """Return what a message is matched against."""
        return (*(self.card.topics if self.card else ()), *as_skills(self.examples))


def as_listed(member: Member, known: NamedAgent | None = None) -> NamedAgent:
    """List a member under the name that it would have alone. `known` is reused unless the card changed."""
    card = member.agent.card if member.agent else None
    if known and known.member is member and known.card is card:
        return known
    name = member.entry.name or name_for(card.name if card else "", member.entry.url)
    return NamedAgent(name, member, card)


def with_tenant_examples(agent: NamedAgent, by_key: Mapping[str, Sequence[str]]) -> NamedAgent:
    """Tenants share the operator's agents, so one that adds examples gets a copy."""
    examples = by_key.get(agent.member.key)
    return replace(agent, tenant_examples=examples) if examples else agent


def listing(agents: Iterable[NamedAgent]) -> list[NamedAgent]:
    """Give each a name of its own. The operator's come first, then chosen names, then the earliest."""
    listed: list[NamedAgent] = []
    taken: set[str] = set()
    claimed: set[str] = set()
    for agent in sorted(agents, key=lambda one: (not one.member.by_operator, one.member.entry.name is None)):
        clashes = agent.spelling in (taken if agent.member.by_operator else claimed)
        item = _renamed(agent) if clashes else agent
        listed.append(item)
        taken.add(item.spelling)
        claimed |= item.claims
    return sorted(listed, key=lambda item: item.name)


@cached_on_subject
def _renamed(agent: NamedAgent) -> NamedAgent:
    renamed = replace(agent, name=suffixed(agent.name, agent.member.key))
    renamed.skills = agent.skills  # The matcher knows shared skills by their identity.
    return renamed


# Tenants and roles that have the same agents use the same table.
_names: WeakValueDictionary[tuple[NamedAgent, ...], NameIndex[NamedAgent]] = WeakValueDictionary()


@dataclass(eq=False)
class Roster:
    """The agents that some of a tenant's users may ask. It is cached until any of them changes."""

    listed: Sequence[NamedAgent]
    instructions: str
    extensions: Extensions
    disabled: Sequence[str] = ()
    """The names of those that these users could ask if they were enabled."""
    ready: Sequence[NamedAgent] = field(init=False)
    automatic: Sequence[NamedAgent] = field(init=False)
    """Those that the assistant may choose unasked."""

    def __post_init__(self) -> None:
        self.ready = tuple(item for item in self.listed if item.card)
        self.automatic = tuple(item for item in self.ready if item.member.entry.auto_route)

    @cached_property
    def names(self) -> NameIndex[NamedAgent]:
        operators = tuple(item for item in self.listed if item.member.by_operator)
        if (shared := _names.get(operators)) is None:
            titles = [(item.card.name, item) for item in operators if item.card]
            shared = _names[operators] = NameIndex([(item.name, item) for item in operators] + titles)
        own = [item for item in self.listed if not item.member.by_operator]
        # A tenant's card can call itself anything, so its title must not catch what is meant for another.
        claimed = {name for item in self.listed for name in item.claims} if own else set()
        titles = [(item.card.name, item) for item in own if item.card]
        titles = [(title, item) for title, item in titles if spelled(title) not in claimed]
        return NameIndex([(item.name, item) for item in own] + titles, shared) if own else shared

    @cached_property
    def most_examples(self) -> int:
        return max((len(item.examples) for item in self.automatic), default=0)

    @cached_property
    def by_key(self) -> dict[str, NamedAgent]:
        return {item.member.key: item for item in self.listed}

    @cached_property
    def by_name(self) -> dict[str, NamedAgent]:
        return {item.name: item for item in self.listed}

    def find(self, name: str) -> NamedAgent | None:
        found = self.names.get(name)
        return found if found and found.name == name else self.by_name.get(name, found)

    @cached_property
    def missing(self) -> str:
        """Return a sentence on the agents that cannot be asked now, if there are any."""
        names = [item for item in self.listed if not item.card]
        return (
            lazy("These agents are unavailable right now: {names}.", names=names_of(names)) if names else ""
        )


def names_of(agents: Sequence[NamedAgent]) -> str:
    names = ", ".join(item.name for item in agents[:NAMES_SHOWN])
    if len(agents) > NAMES_SHOWN:
        return lazy("{names}, and {count} more", names=names, count=len(agents) - NAMES_SHOWN)
    return names or lazy("none")


def no_such_agent(name: str, roster: Roster, available: Sequence[NamedAgent]) -> str:
    if disabled := NameIndex((each, each) for each in roster.disabled).get(name):
        return _(
            "The agent {name} is disabled. The available agents are: {names}.",
            name=disabled,
            names=names_of(available),
        )
    return _(
        "There is no agent named {name}. The available agents are: {names}.",
        name=repr(name[:100]),
        names=names_of(available),
    )
