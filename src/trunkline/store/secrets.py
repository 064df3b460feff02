"""Queries on the hub's keys and on users' linked accounts. Secrets arrive here already sealed."""

import time
from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from trunkline.store.inserts import insert_new, upsert
from trunkline.store.tables.secrets import account_links, hub_keys, link_offers


def any_sealed_key(connection: Connection) -> str | None:
    """Return None for a database that no hub has opened yet."""
    return connection.scalars(select(hub_keys.c.sealed).limit(1)).first()


def settle_key(connection: Connection, name: str, offered: str) -> str:
    """Return the stored key, which is the offered one if there was none."""
    connection.execute(insert_new(connection, hub_keys), {"name": name, "sealed": offered}).close()
    return str(connection.scalars(select(hub_keys.c.sealed).where(hub_keys.c.name == name)).one())


def reseal_key(connection: Connection, name: str, sealed: str) -> None:
    connection.execute(update(hub_keys).where(hub_keys.c.name == name).values(sealed=sealed))


def add_offer(
    connection: Connection, state_hash: str, agent: str, owner: str, sealed: str, expires: float
) -> None:
    connection.execute(delete(link_offers).where(link_offers.c.expires < time.time()))
    row = {"state_hash": state_hash, "agent": agent, "owner": owner, "sealed": sealed, "expires": expires}
    connection.execute(insert(link_offers), row)


def take_offer(connection: Connection, state_hash: str, owner: str) -> tuple[str, str] | None:
    """Return the agent and the sealed offer, once, and only for its owner."""
    offer = delete(link_offers).filter_by(state_hash=state_hash, owner=owner)
    take = offer.where(link_offers.c.expires > time.time())
    row = connection.execute(take.returning(link_offers.c.agent, link_offers.c.sealed)).first()
    return (row.agent, row.sealed) if row else None


def _link(agent: str, owner: str) -> ColumnElement[bool]:
    return (account_links.c.agent == agent) & (account_links.c.owner == owner)


def find_link(connection: Connection, agent: str, owner: str) -> str | None:
    return connection.scalars(select(account_links.c.sealed).where(_link(agent, owner))).first()


def linked_agents(connection: Connection, owner: str) -> Sequence[str]:
    return connection.scalars(select(account_links.c.agent).where(account_links.c.owner == owner)).all()


def save_link(connection: Connection, agent: str, owner: str, sealed: str) -> None:
    upsert(connection, account_links, {"agent": agent, "owner": owner}, {"sealed": sealed, "busy_until": 0})


def claim_link(connection: Connection, agent: str, owner: str, seen: str, seconds: float) -> bool:
    """Return whether the caller alone may now refresh the link, which is still as it was `seen`."""
    now = time.time()
    # A claim that ends later than any can was made before the clock was set back.
    free = ~account_links.c.busy_until.between(now, now + 2 * seconds)
    claim = update(account_links).where(_link(agent, owner), account_links.c.sealed == seen, free)
    return connection.execute(claim.values(busy_until=now + seconds)).rowcount == 1


def release_link(connection: Connection, agent: str, owner: str, seen: str, sealed: str | None) -> None:
    """Replace a claimed link, or with None remove it. One that was forgotten or made anew is left alone."""
    unchanged = _link(agent, owner) & (account_links.c.sealed == seen)
    if sealed is None:
        connection.execute(delete(account_links).where(unchanged))
    else:
        connection.execute(update(account_links).where(unchanged).values(sealed=sealed, busy_until=0))


def forget_links(connection: Connection, agent: str | None, owner: str | None) -> Sequence[str]:
    """Delete the links and offers that match all that is given, and return those links."""
    wanted = {name: value for name, value in (("agent", agent), ("owner", owner)) if value is not None}
    connection.execute(delete(link_offers).filter_by(**wanted))
    links = delete(account_links).filter_by(**wanted)
    return connection.scalars(links.returning(account_links.c.sealed)).all()
