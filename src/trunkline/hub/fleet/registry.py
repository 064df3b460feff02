"""Every agent that the hub knows: the operator's, and each tenant's own."""

import asyncio
import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from trunkline.core.agents import Agent
from trunkline.core.askers import Asker
from trunkline.core.errors import ConfigError
from trunkline.core.imports import import_object
from trunkline.hub.fleet.entries import AgentEntry
from trunkline.hub.fleet.extensions import Extensions
from trunkline.hub.fleet.members import LocalMember, Member, RemoteMember
from trunkline.hub.fleet.rosters import FleetSettings, Listed, Roster, listing
from trunkline.hub.services import Services
from trunkline.specialist.agent import Specialist
from trunkline.store import agents as stored

FIRST_FETCH_WAIT = 2.0

Registration = tuple[AgentEntry, Agent | Specialist | None]
"""An entry, and the agent itself when a program hands it over as an object."""


@dataclass(slots=True)
class Fleet:
    """One tenant's view."""

    revision: int = 0
    settings: FleetSettings = field(default_factory=FleetSettings)
    members: dict[str, Member] = field(default_factory=dict)
    listed: list[Listed] | None = None
    rosters: dict[str | None, Roster] = field(default_factory=dict)
    loading: asyncio.Lock = field(default_factory=asyncio.Lock)

    def changed(self) -> None:
        self.listed = None
        self.rosters.clear()


class Registry:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._operators: dict[str, Member] = {}
        self._fleets: dict[str, Fleet] = {}
        self._keepers: dict[Member, asyncio.Task[None]] = {}

    async def configure(self, registrations: Sequence[Registration]) -> None:
        """Make these the operator's agents. It waits for start-up hooks, but never for a card."""
        wanted = _by_key(registrations)
        cards = await self._services.database.read(lambda db: stored.load_cards(db, wanted))
        members = {}
        for key, (entry, given) in wanted.items():
            known = self._operators.get(key)
            members[key] = (
                known if known and known.entry == entry else self._new(key, entry, given, cards.get(key))
            )
        self._swap(self._operators, members)
        self._operators = members
        self._all_changed()
        for member in members.values():
            if isinstance(member, LocalMember):
                await member.tried.wait()
                if member.problem:
                    raise ConfigError(f"The agent {member.entry.import_} did not start: {member.problem}")

    async def roster(self, user: Asker, revision: int | None = None) -> Roster:
        """The agents that this user may ask. It waits briefly for cards that are on their first way here."""
        tenant = user.tenant or ""
        fleet = await self.fleet(tenant, revision)
        if (roster := fleet.rosters.get(user.role)) is None:
            arriving = [member for member in self._members(tenant, fleet) if not member.tried.is_set()]
            with suppress(TimeoutError):
                async with asyncio.timeout(FIRST_FETCH_WAIT):
                    for member in arriving:
                        await member.tried.wait()
            allowed = [item for item in self.listed(tenant, fleet) if _may_ask(user, item.member.entry)]
            extensions = Extensions([*fleet.settings.extensions, *self._services.config.extensions])
            roster = fleet.rosters[user.role] = Roster(allowed, fleet.settings.instructions, extensions)
        return roster

    async def fleet(self, tenant: str, revision: int | None = None) -> Fleet:
        """The tenant's fleet, no older than `revision` or, without one, than the database."""
        database = self._services.database
        if revision is None:
            revision = await database.read(lambda db: stored.fleet_revision(db, tenant))
        fleet = self._fleets.get(tenant) or self._fleets.setdefault(tenant, Fleet())
        if fleet.revision < revision:
            async with fleet.loading:
                if fleet.revision < revision:
                    self._load(fleet, await database.read(lambda db: stored.load_fleet(db, tenant)))
        return fleet

    def listed(self, tenant: str, fleet: Fleet) -> list[Listed]:
        """All of a tenant's agents, whoever may ask them."""
        if fleet.listed is None:
            fleet.listed = listing(self._members(tenant, fleet))
        return fleet.listed

    def _members(self, tenant: str, fleet: Fleet) -> list[Member]:
        serving = [m for m in self._operators.values() if not m.entry.tenants or tenant in m.entry.tenants]
        return [*serving, *fleet.members.values()]

    def _load(self, fleet: Fleet, loaded: stored.StoredFleet) -> None:
        members: dict[str, Member] = {}
        for key, sealed in loaded.entries.items():
            entry = AgentEntry.model_validate_json(self._services.keyring.vault.unseal(sealed))
            known, card = fleet.members.get(key), loaded.cards.get(key)
            unchanged = isinstance(known, RemoteMember) and known.entry == entry and not known.proposed
            members[key] = (unchanged and known) or RemoteMember(
                self._services, key, entry, fleet.changed, by_operator=False, last_good=card
            )
        self._swap(fleet.members, members)
        fleet.revision, fleet.members = loaded.revision, members
        fleet.settings = FleetSettings.model_validate_json(loaded.settings)
        fleet.changed()

    def _new(
        self, key: str, entry: AgentEntry, given: Agent | Specialist | None, card: stored.StoredCard | None
    ) -> Member:
        services = self._services
        if not entry.import_:
            return RemoteMember(services, key, entry, self._all_changed, by_operator=True, last_good=card)
        agent = given or import_object(entry.import_, services.config.folder)
        if not isinstance(agent, Agent | Specialist):
            raise ConfigError(
                f"{entry.import_} is a {type(agent).__name__}, and not a Specialist or an Agent."
            )
        return LocalMember(services, key, entry, self._all_changed, agent)

    def _swap(self, old: dict[str, Member], new: dict[str, Member]) -> None:
        for member in set(old.values()) - set(new.values()):
            if keeper := self._keepers.pop(member, None):
                keeper.cancel()
        for member in new.values():
            if not member.entry.enabled:
                member.tried.set()
            elif member not in self._keepers:
                self._keepers[member] = self._services.spawn(member.keep())

    def _all_changed(self) -> None:
        for fleet in self._fleets.values():
            fleet.changed()


def _may_ask(user: Asker, entry: AgentEntry) -> bool:
    return entry.enabled and (not entry.roles or user.has_role(*entry.roles))


def _by_key(registrations: Sequence[Registration]) -> dict[str, Registration]:
    """An operator's agent is known by where it is. One that is listed again needs a name of its own."""
    keyed: dict[str, Registration] = {}
    for entry, given in registrations:
        place = entry.import_ or entry.url.rstrip("/")
        for identity in (place, f"{place} {entry.name} {entry.tenants}"):
            key = hashlib.sha256(identity.encode()).hexdigest()[:24]
            if key not in keyed:
                keyed[key] = (entry, given)
                break
            if keyed[key][0] == entry and keyed[key][1] is given:
                break
        else:
            raise ConfigError(f"{place} is listed more than twice under agents. Give each a different name.")
    return keyed
