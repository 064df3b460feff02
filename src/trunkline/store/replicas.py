"""Queries on which process runs which turn. Leases go by the database's clock, which all replicas share."""

import secrets
import time
from collections.abc import Sequence

from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    delete,
    insert,
    literal,
    literal_column,
    select,
    update,
)

from trunkline.store.notices import notify
from trunkline.store.schema import upsert
from trunkline.store.tables.threads import replicas, turns
from trunkline.store.threads import AnyRow

LEFT = "a replica left"
"""The topic of the notice that there may be turns to take over."""
TAKEN_AT_ONCE = 100


def _now(connection: Connection) -> ColumnElement[float]:
    if connection.dialect.name == "sqlite":
        return literal(time.time())
    return literal_column("date_part('epoch', clock_timestamp())", Double)


def renew_lease(connection: Connection, replica: str, seconds: float) -> None:
    now = _now(connection)
    lease = {"expires": now + seconds}
    if not connection.execute(update(replicas).where(replicas.c.id == replica).values(lease)).rowcount:
        connection.execute(delete(replicas).where(replicas.c.expires < now - 3600))
        upsert(connection, replicas, {"id": replica}, lease)


def end_lease(connection: Connection, replica: str) -> None:
    connection.execute(delete(replicas).where(replicas.c.id == replica))
    notify(connection, LEFT)


def any_alive(connection: Connection) -> bool:
    return connection.scalar(select(replicas.c.id).where(replicas.c.expires > _now(connection))) is not None


def try_out_room(connection: Connection) -> None:
    """Write half a megabyte, and take it back."""
    connection.execute(insert(replicas), [{"id": secrets.token_hex(400), "expires": 0} for _ in range(320)])
    connection.execute(delete(replicas).where(replicas.c.expires == 0))


def owned_turns(connection: Connection, replica: str) -> Sequence[AnyRow]:
    mine = select(*turns.c["id", "fence", "stopping", "watched"]).where(turns.c.owner == replica)
    return connection.execute(mine).all()


def _orphaned(connection: Connection, replica: str) -> ColumnElement[bool]:
    alive = select(replicas.c.id).where(replicas.c.expires > _now(connection))
    # A range, unlike IS NOT NULL, makes both databases use the index.
    return (turns.c.owner > "") & (turns.c.owner != replica) & turns.c.owner.not_in(alive)


def orphaned_turns(connection: Connection, replica: str) -> Sequence[AnyRow]:
    orphans = select(turns.c.id, turns.c.fence).where(_orphaned(connection, replica))
    return connection.execute(orphans).all()


def take_over(connection: Connection, found: Sequence[AnyRow], replica: str) -> list[AnyRow]:
    """Those of the turns that this replica was the one to get. Their last owners can no longer write them."""
    free = (turns.c.owner == replica) | _orphaned(connection, replica)
    # One that is locked is being taken by another replica, or its paused owner will soon lose the lock.
    ids = select(turns.c.id, turns.c.fence).where(turns.c.id.in_([row.id for row in found]), free)
    locked = connection.execute(ids.with_for_update(skip_locked=True))
    unchanged = {(row.id, row.fence) for row in found} & {(row.id, row.fence) for row in locked}
    claim = update(turns).where(turns.c.id.in_([turn_id for turn_id, _ in unchanged]))
    taken = claim.values(owner=replica, fence=turns.c.fence + 1, snapshot=None).returning(turns)
    return list(connection.execute(taken))
