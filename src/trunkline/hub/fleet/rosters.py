"""The agents that one user may ask, under the names that they go by."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pydantic import Field

from trunkline.core.cards import Card, Skill
from trunkline.core.settings import Settings
from trunkline.hub.fleet.extensions import ExtensionEntry, Extensions
from trunkline.hub.fleet.members import Member
from trunkline.hub.fleet.names import Names, distinct, name_for

NAMES_SHOWN = 40


class FleetSettings(Settings):
    """What a tenant's admin sets for the whole tenant."""

    instructions: str = Field("", max_length=20_000)
    """Added to the operator's instructions for the assistant."""
    extensions: list[ExtensionEntry] = Field(default_factory=list, max_length=50)
    """A2A extensions to opt in to."""


@dataclass(eq=False)
class Listed:
    name: str
    member: Member
    card: Card | None
    """None while the agent cannot be asked."""

    @cached_property
    def skills(self) -> Sequence[Skill]:
        """What a message is matched against. Added examples need not be alike, so each stands alone."""
        added = (Skill(example, examples=(example,)) for example in self.member.entry.examples)
        return (*(self.card.topics if self.card else ()), *added)


def listing(members: Iterable[Member]) -> list[Listed]:
    """Give each a name of its own. Chosen names come first, then the order of registration."""
    listed: dict[str, Listed] = {}
    for member in sorted(members, key=lambda member: member.entry.name is None):
        card = member.agent.card if member.agent else None
        wanted = member.entry.name or name_for(card.name if card else "", member.entry.url)
        name = distinct(wanted, member.key, listed)
        listed[name.lower()] = Listed(name, member, card)
    return sorted(listed.values(), key=lambda item: item.name)


@dataclass(eq=False)
class Roster:
    """Shared by the users of a tenant who have one role, until anything about its agents changes."""

    listed: Sequence[Listed]
    instructions: str
    extensions: Extensions
    ready: Sequence[Listed] = field(init=False)
    automatic: Sequence[Listed] = field(init=False)
    """Those that the assistant may choose unasked."""

    def __post_init__(self) -> None:
        self.ready = tuple(item for item in self.listed if item.card)
        self.automatic = tuple(item for item in self.ready if item.member.entry.auto_route)

    @cached_property
    def names(self) -> Names[Listed]:
        own = [(item.name, item) for item in self.listed]
        return Names(own + [(item.card.name, item) for item in self.listed if item.card])

    @cached_property
    def by_key(self) -> dict[str, Listed]:
        return {item.member.key: item for item in self.listed}

    @cached_property
    def by_name(self) -> dict[str, Listed]:
        return {item.name: item for item in self.listed}

    def find(self, name: str) -> Listed | None:
        return self.by_name.get(name) or self.names.get(name)

    @cached_property
    def missing(self) -> str:
        """A sentence on the agents that cannot be asked now, if there are any."""
        names = [item for item in self.listed if not item.card]
        return f"These agents are unavailable right now: {names_of(names)}." if names else ""


def names_of(agents: Sequence[Listed]) -> str:
    more = f", and {len(agents) - NAMES_SHOWN} more" if len(agents) > NAMES_SHOWN else ""
    return ", ".join(item.name for item in agents[:NAMES_SHOWN]) + more or "none"


def no_such_agent(name: str, available: Sequence[Listed]) -> str:
    return f"There is no agent named {name[:100]!r}. The available agents are: {names_of(available)}."
