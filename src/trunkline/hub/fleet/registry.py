"""Every agent that the hub knows: the operator's, and each tenant's own."""

import asyncio
import hashlib
import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import orjson

from trunkline.config.settings import checked
from trunkline.connectors.imported import ImportConnector
from trunkline.core.agents import Agent
from trunkline.core.askers import ADMIN, Asker
from trunkline.core.errors import ConfigError, Unavailable
from trunkline.hub.fleet.entries import AgentEntry
from trunkline.hub.fleet.extensions import Extensions
from trunkline.hub.fleet.members import LocalMember, Member, RemoteMember
from trunkline.hub.fleet.rosters import (
    FleetSettings,
    NamedAgent,
    Roster,
    as_listed,
    listing,
    with_tenant_examples,
)
from trunkline.hub.fleet.schemas import CpuAllowance
from trunkline.hub.services import Services
from trunkline.specialist.agent import Specialist
from trunkline.store import agents as stored

MAX_ROSTERS = 1000
FIRST_FETCH_WAIT = 2.0
WAIT_FOR_EACH_FETCH = 0.05
LONGEST_FETCH_WAIT = 15.0
FOLLOW_SECONDS = 30
HOOK_STOP_SECONDS = 10
FETCHES_A_SECOND = 20

AgentSpec = str | Agent | Specialist | Mapping[str, Any]
"""A URL, an agent object, or an entry as under `agents:`, where `agent` may hold the object."""
Registration = tuple[AgentEntry, Agent | Specialist | None]
"""An entry, and the agent itself when a program hands it over as an object."""


@dataclass(slots=True)
class TenantFleet:
    """One tenant's own agents and settings, and the rosters that are cached from them."""

    revision: int = 0
    settings: FleetSettings = field(default_factory=FleetSettings)
    members: dict[str, RemoteMember] = field(default_factory=dict)
    examples: dict[str, list[str]] = field(default_factory=dict)
    """What its admins have added to the operator's agents, by key."""
    stored_settings: str = "{}"
    listed: list[NamedAgent] | None = None
    rosters: dict[frozenset[str], Roster] = field(default_factory=dict)
    """By the restricted agents that they hold, so that users with the same agents share one."""
    opened_by: dict[str, set[str]] = field(default_factory=dict)
    """The keys of the restricted agents that each role or group may ask."""
    allowance: CpuAllowance = field(default_factory=CpuAllowance)
    loading: asyncio.Lock = field(default_factory=asyncio.Lock)

    def changed(self) -> None:
        self.listed = None
        self.rosters.clear()

    def opened_to(self, user: Asker) -> frozenset[str]:
        return frozenset(key for role in user.roles for key in self.opened_by.get(role, ()))


class Registry:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._operators: dict[str, Member] = {}
        self._listed: dict[str, NamedAgent] = {}
        """The operator's agents as last listed, which all tenants share."""
        self._stale = False
        self._fleets: defaultdict[str, TenantFleet] = defaultdict(TenantFleet)
        self._tasks: dict[Member, asyncio.Task[None]] = {}

    async def configure(self, registrations: Sequence[Registration]) -> None:
        """Make these the operator's agents, or raise and change nothing. It waits for hooks, not cards."""
        wanted = _by_key(registrations)
        cards = await self._services.database.read(lambda db: stored.load_cards(db, wanted))
        members = {
            key: self._reusable(key, entry) or self._new(key, entry, given, cards.get(key))
            for key, (entry, given) in wanted.items()
        }
        await self._start_hooks(members.values())
        for key, (entry, _) in wanted.items():
            if members[key].entry != entry:
                members[key].entry = entry
                self._listed.pop(key, None)
        self._swap(self._operators, members)
        self._operators = members
        self._all_changed()
        self._operators_listed()

    async def roster(self, user: Asker, revision: int | None = None) -> Roster:
        """Return the agents that this user may ask, after a brief wait for cards that are on their way."""
        tenant = user.tenant or ""
        fleet = await self.fleet(tenant, revision)
        if roster := fleet.rosters.get(fleet.opened_to(user)):
            return roster
        serving = [member for member in self._operators.values() if _serves(member.entry, tenant)]
        await _wait_for_first_cards([*serving, *fleet.members.values()])
        listed = self.listed(tenant, fleet)
        opened = fleet.opened_to(user)
        theirs = [item for item in listed if not item.member.entry.roles or item.member.key in opened]
        allowed = [item for item in theirs if item.member.entry.enabled]
        disabled = [item.name for item in theirs if not item.member.entry.enabled]
        known = [*fleet.settings.extensions, *self._services.config.extensions]
        roster = Roster(allowed, fleet.settings.instructions, Extensions(known, fleet.allowance), disabled)
        if len(fleet.rosters) >= MAX_ROSTERS:
            del fleet.rosters[next(iter(fleet.rosters))]
        fleet.rosters[opened] = roster
        return roster

    async def fleet(self, tenant: str, revision: int | None = None) -> TenantFleet:
        """Return the tenant's fleet, no older than `revision` or, without one, than the database."""
        database = self._services.database
        if revision is None:
            revision = await database.read(lambda db: stored.fleet_revision(db, tenant))
        fleet = self._fleets[tenant]
        if fleet.revision < revision:
            async with fleet.loading:
                if fleet.revision < revision:
                    known = {key: member.sealed for key, member in fleet.members.items()}
                    loaded = await database.read(lambda db: stored.load_fleet(db, tenant, known))
                    is_first = not fleet.revision
                    self._load(fleet, loaded)
                    if is_first:
                        self._services.spawn(self._follow(tenant))
        return fleet

    def listed(self, tenant: str, fleet: TenantFleet) -> list[NamedAgent]:
        """Return all of a tenant's agents, whoever may ask them."""
        if fleet.listed is None:
            serving = (item for item in self._operators_listed() if _serves(item.member.entry, tenant))
            operators = (with_tenant_examples(item, fleet.examples) for item in serving)
            fleet.listed = listing([*operators, *map(as_listed, fleet.members.values())])
            fleet.opened_by = _opened_by(item.member for item in fleet.listed)
        return fleet.listed

    def with_problems(self) -> list[tuple[NamedAgent, list[str]]]:
        """List the agents whose cards cannot be read, each with its tenants, or none if it serves all."""
        found = [(item, list(item.member.entry.tenants)) for item in self._operators_listed()]
        for tenant, fleet in self._fleets.items():
            if any(member.problem for member in fleet.members.values()):
                found += [(it, [tenant]) for it in self.listed(tenant, fleet) if not it.member.by_operator]
        return [
            (item, tenants) for item, tenants in found if item.member.problem and item.member.entry.enabled
        ]

    def _operators_listed(self) -> Iterable[NamedAgent]:
        if self._stale:
            self._stale = False
            self._listed = {
                key: as_listed(member, self._listed.get(key)) for key, member in self._operators.items()
            }
            self._services.matcher.share([item for item in self._listed.values() if item.card])
        return self._listed.values()

    async def _follow(self, tenant: str) -> None:
        """A replica that gets no turns must still stop using credentials that were removed."""
        while True:
            await asyncio.sleep(FOLLOW_SECONDS)
            with suppress(Unavailable):
                await self.fleet(tenant)

    def _load(self, fleet: TenantFleet, loaded: stored.StoredFleet) -> None:
        """An entry that was sealed anew gets a new member, which starts from the stored card."""
        members = {}
        for key, sealed in loaded.entries.items():
            if (known := fleet.members.get(key)) and known.sealed == sealed:
                members[key] = known
                continue
            entry = AgentEntry.model_validate_json(
                self._services.keyring.vault.unseal(sealed), extra="ignore"
            )
            card = loaded.cards.get(key)
            member = RemoteMember(self._services, key, entry, fleet.changed, card, sealed, by_operator=False)
            members[key] = member
            if known and known.card and member.card and known.card.digest == member.card.digest:
                member.proposed = known.proposed if known.entry.url == entry.url else None
        self._swap(fleet.members, members, spread=len(loaded.cards) / FETCHES_A_SECOND)
        if loaded.settings != fleet.stored_settings:
            settings = orjson.loads(loaded.settings)
            fleet.examples = settings.pop("examples", {})
            fleet.settings = FleetSettings.model_validate(settings, extra="ignore")
        fleet.revision = loaded.revision
        fleet.members = members
        fleet.stored_settings = loaded.settings
        fleet.changed()

    def _reusable(self, key: str, entry: AgentEntry) -> Member | None:
        """An agent in this process runs on through an edit, since its hook may hold what a second needs."""
        known = self._operators.get(key)
        runs_on = isinstance(known, LocalMember) and known.entry.enabled and entry.enabled
        return known if known and (runs_on or known.entry == entry) else None

    async def _start_hooks(self, members: Iterable[Member]) -> None:
        """Start the new agents of this process. If one fails, all of them are stopped again."""
        started = {
            member: self._services.spawn(member.keep())
            for member in members
            if isinstance(member, LocalMember) and member.entry.enabled and member not in self._tasks
        }
        try:
            for member in started:
                await member.tried.wait()
                if member.problem or member.agent is None:
                    problem = member.problem or "its hook was canceled"
                    raise ConfigError(f"The agent {member.entry.import_} did not start: {problem}")
        except BaseException:
            for task in started.values():
                task.cancel()
            await asyncio.wait(started.values(), timeout=HOOK_STOP_SECONDS)
            raise
        self._tasks.update(started.items())

    def _new(
        self, key: str, entry: AgentEntry, given: Agent | Specialist | None, card: stored.StoredCard | None
    ) -> Member:
        services = self._services
        if not entry.import_:
            return RemoteMember(services, key, entry, self._all_changed, by_operator=True, last_good=card)
        agent = given or ImportConnector.load(entry.import_, services.config.folder)
        return LocalMember(services, key, entry, self._all_changed, agent, by_operator=True)

    def _swap(self, old: Mapping[str, Member], new: Mapping[str, Member], spread: float = 0) -> None:
        """The first fetches of the new members' cards are spread over `spread` seconds."""
        for member in set(old.values()) - set(new.values()):
            if task := self._tasks.pop(member, None):
                task.cancel()
        for key, member in new.items():
            if known := old.get(key):
                member.health = known.health
                moved = (known.entry.url, known.entry.endpoint) != (member.entry.url, member.entry.endpoint)
                member.health.follow_edit(member.entry.concurrency, moved)
            if not member.entry.enabled:
                member.tried.set()
            elif member not in self._tasks:
                self._tasks[member] = self._services.spawn(_keep(member, random.uniform(0, spread)))

    def _all_changed(self) -> None:
        self._stale = True
        for fleet in self._fleets.values():
            fleet.changed()


async def _wait_for_first_cards(members: Iterable[Member]) -> None:
    """One agent that hangs costs little time, and a large fleet on a cold hub gets what it needs."""
    awaited = [member for member in members if not member.tried.is_set()]
    seconds = min(FIRST_FETCH_WAIT + WAIT_FOR_EACH_FETCH * len(awaited), LONGEST_FETCH_WAIT)
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            for member in awaited:
                await member.tried.wait()


async def _keep(member: Member, delay: float) -> None:
    if delay and member.tried.is_set():
        await asyncio.sleep(delay)
    await member.keep()


def _serves(entry: AgentEntry, tenant: str) -> bool:
    return not entry.tenants or tenant in entry.tenants


def may_ask(user: Asker, entry: AgentEntry) -> bool:
    return entry.enabled and (not entry.roles or user.has_role(*entry.roles))


def _opened_by(members: Iterable[Member]) -> dict[str, set[str]]:
    keys = defaultdict(set)
    for member in members:
        if member.entry.roles:
            for role in (ADMIN, *member.entry.roles):
                keys[role].add(member.key)
    return keys


def as_registration(given: AgentSpec) -> Registration:
    key = "url" if isinstance(given, str) else "agent"
    entry = dict(given) if isinstance(given, Mapping) else {key: given}
    if isinstance(agent := entry.pop("agent", None), Agent | Specialist):
        return checked(AgentEntry, entry | {"import": agent.card.name}, agent.card.name), agent
    return checked(AgentEntry, entry, "agent"), None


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
