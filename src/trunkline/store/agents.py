"""Queries on tenants' agents, and on the last good cards."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, select

from trunkline.store.prepared import Prepared
from trunkline.store.schema import upsert
from trunkline.store.tables.agents import agents, cards, fleets

StoredCard = tuple[bytes, str]
"""A card as it was sent, and the URL that it came from."""

_REVISION = Prepared(select(fleets.c.revision).where(fleets.c.tenant == bindparam("tenant")))


@dataclass(slots=True)
class StoredFleet:
    revision: int
    settings: str
    entries: dict[str, str]
    cards: dict[str, StoredCard]


def fleet_revision(connection: Connection, tenant: str | None) -> int:
    return next((revision for (revision,) in _REVISION(connection, {"tenant": tenant}).fetchall()), 0)


def load_fleet(connection: Connection, tenant: str) -> StoredFleet:
    # The revision is read first, so a change made meanwhile causes another load.
    fleet = connection.execute(select(fleets).where(fleets.c.tenant == tenant)).first()
    listed = select(agents.c.id, agents.c.entry).where(agents.c.tenant == tenant).order_by(agents.c.created)
    entries = {row.id: row.entry for row in connection.execute(listed)}
    revision, settings = (fleet.revision, fleet.settings) if fleet else (0, "{}")
    return StoredFleet(revision, settings, entries, load_cards(connection, entries))


def load_cards(connection: Connection, keys: Collection[str]) -> dict[str, StoredCard]:
    rows = connection.execute(select(cards).where(cards.c.agent_key.in_(list(keys))))
    return {row.agent_key: (row.raw, row.source) for row in rows}


def save_card(connection: Connection, key: str, raw: bytes, source: str) -> None:
    upsert(connection, cards, {"agent_key": key}, {"raw": raw, "source": source})
