"""Queries on tenants' agents, and on the last good cards."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, delete, func, insert, select, text, update

from trunkline.core.errors import Conflict, TooLarge
from trunkline.store.engine.prepared import Prepared
from trunkline.store.inserts import upsert
from trunkline.store.secrets import forget_links
from trunkline.store.tables.agents import agent_tests, agents, cards, fleets

StoredCard = tuple[bytes, str, str]
"""The document that describes an agent, the URL that it came from, and the agent's kind."""

MAX_FLEET_BYTES = 64 * 2**20

_REVISION = Prepared(select(fleets.c.revision).where(fleets.c.tenant == bindparam("tenant")))
_REVISE = text(
    "INSERT INTO fleets (tenant, revision, settings) VALUES (:tenant, 1, '{}') "
    "ON CONFLICT (tenant) DO UPDATE SET revision = fleets.revision + 1 RETURNING settings"
)


@dataclass(slots=True)
class StoredFleet:
    revision: int
    settings: str
    entries: dict[str, str]
    cards: dict[str, StoredCard]


def fleet_revision(connection: Connection, tenant: str | None) -> int:
    return next((revision for (revision,) in _REVISION(connection, {"tenant": tenant}).fetchall()), 0)


def load_fleet(connection: Connection, tenant: str, known: Mapping[str, str]) -> StoredFleet:
    """Load a tenant's entries, with the cards of only those that are not `known` already."""
    # The revision is read first, so a change made meanwhile causes another load.
    fleet = connection.execute(select(fleets).where(fleets.c.tenant == tenant)).first()
    listed = select(agents.c.id, agents.c.entry).where(agents.c.tenant == tenant).order_by(agents.c.created)
    entries = {row.id: row.entry for row in connection.execute(listed)}
    revision, settings = (fleet.revision, fleet.settings) if fleet else (0, "{}")
    changed = [key for key, sealed in entries.items() if known.get(key) != sealed]
    return StoredFleet(revision, settings, entries, load_cards(connection, changed))


def load_cards(connection: Connection, keys: Collection[str]) -> dict[str, StoredCard]:
    rows = connection.execute(select(cards).where(cards.c.agent_key.in_(list(keys))))
    return {row.agent_key: (row.raw, row.source, row.kind) for row in rows}


def load_listings(connection: Connection, key: str, sealed: str) -> list[StoredCard]:
    """Return a tenant's card and then the one that waits for approval, if the entry is still `sealed`."""
    current = select(cards).join(agents, agents.c.id == cards.c.agent_key)
    rows = connection.execute(current.where(agents.c.id == key, agents.c.entry == sealed))
    return [(raw, row.source, row.kind) for row in rows for raw in (row.raw, row.proposed) if raw]


def save_card(connection: Connection, key: str, raw: bytes, source: str, kind: str) -> None:
    values = {"raw": raw, "source": source, "kind": kind, "proposed": None}
    upsert(connection, cards, {"agent_key": key}, values)


def save_test(connection: Connection, tenant: str, key: str, cause: str | None) -> None:
    upsert(connection, agent_tests, {"tenant": tenant, "agent_key": key}, {"at": time.time(), "cause": cause})


def renew_card(connection: Connection, key: str, sealed: str, card: StoredCard, waits: bool = False) -> None:
    """Save a tenant's card, unless its agent was edited or removed since the entry was `sealed`."""
    current = select(agents.c.tenant).where(agents.c.id == key, agents.c.entry == sealed)
    if tenant := connection.scalar(current.with_for_update()):
        if waits:
            connection.execute(update(cards).filter_by(agent_key=key).values(proposed=card[0]))
        else:
            save_card(connection, key, *card)
        check_size(connection, tenant)


def check_size(connection: Connection, tenant: str) -> None:
    """Every replica holds a tenant's entries and cards in memory. Raising undoes the write."""
    proposed = func.coalesce(func.length(cards.c.proposed), 0)
    size = func.sum(func.length(agents.c.entry) + func.length(cards.c.raw) + proposed)
    held = select(size).join_from(agents, cards, cards.c.agent_key == agents.c.id)
    if (connection.scalar(held.where(agents.c.tenant == tenant)) or 0) > MAX_FLEET_BYTES:
        limit = f"{MAX_FLEET_BYTES // 2**20} MB"
        raise TooLarge(f"A tenant's entries and cards may take {limit} in all. Remove an agent first.")


def revise(connection: Connection, tenant: str) -> str:
    """Begin a change, which makes a tenant's changes take turns. Return its settings."""
    return str(connection.execute(_REVISE, {"tenant": tenant}).scalar_one())


def save_settings(connection: Connection, tenant: str, settings: str) -> None:
    connection.execute(update(fleets).where(fleets.c.tenant == tenant).values(settings=settings))


def add_agent(connection: Connection, tenant: str, key: str, name: str, sealed: str, limit: int) -> None:
    revise(connection, tenant)
    if connection.execute(select(func.count()).where(agents.c.tenant == tenant)).scalar_one() >= limit:
        raise Conflict(f"A tenant may have {limit:,} agents of its own. Remove one first.")
    _check_name(connection, tenant, key, name)
    row = {"id": key, "tenant": tenant, "name": name, "entry": sealed, "created": time.time()}
    connection.execute(insert(agents), row)


def replace_agent(connection: Connection, tenant: str, key: str, seen: str, name: str, sealed: str) -> None:
    _begin_change(connection, tenant, key, seen)
    _check_name(connection, tenant, key, name)
    connection.execute(update(agents).filter_by(id=key).values(name=name, entry=sealed))


def remove_agent(connection: Connection, tenant: str, key: str, seen: str) -> None:
    _begin_change(connection, tenant, key, seen)
    connection.execute(delete(agents).filter_by(id=key))
    connection.execute(delete(cards).filter_by(agent_key=key))
    connection.execute(delete(agent_tests).filter_by(tenant=tenant, agent_key=key))
    forget_links(connection, key, None)


def _begin_change(connection: Connection, tenant: str, key: str, seen: str) -> None:
    revise(connection, tenant)
    if not connection.scalar(select(agents.c.id).filter_by(tenant=tenant, id=key, entry=seen)):
        raise Conflict("Someone else has just changed this agent. Look at it again, and then retry.")


def _check_name(connection: Connection, tenant: str, key: str, name: str) -> None:
    other = select(agents.c.id).where(agents.c.tenant == tenant, agents.c.name == name, agents.c.id != key)
    if connection.scalar(other):
        raise Conflict("Another agent has just been given that name. Choose a different one.")
