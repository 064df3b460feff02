"""Queries on which process runs which turn. Leases go by the database's clock, which all replicas share."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, delete, select, text, update

from trunkline.store.schema import upsert
from trunkline.store.tables.threads import replicas, turns
from trunkline.store.threads import AnyRow

_RENEW = update(replicas).where(replicas.c.id == bindparam("replica"))
_MINE = select(turns.c.id, turns.c.fence, turns.c.stopping, turns.c.watched).where(
    turns.c.owner == bindparam("replica")
)
_ALIVE = select(replicas.c.id).where(replicas.c.expires > bindparam("now"))
_ORPHANS = select(turns.c.id, turns.c.fence).where(turns.c.owner > "", turns.c.owner.not_in(_ALIVE))


def _now(connection: Connection) -> float:
    if connection.dialect.name == "sqlite":
        return time.time()
    return float(connection.scalar(text("SELECT extract(epoch FROM clock_timestamp())")))


def renew_lease(connection: Connection, replica: str, seconds: float) -> None:
    now = _now(connection)
    if not connection.execute(_RENEW, {"replica": replica, "expires": now + seconds}).rowcount:
        connection.execute(delete(replicas).where(replicas.c.expires < now - 3600))
        upsert(connection, replicas, {"id": replica}, {"expires": now + seconds})


def end_lease(connection: Connection, replica: str) -> None:
    connection.execute(delete(replicas).where(replicas.c.id == replica))


def owned_turns(connection: Connection, replica: str) -> Sequence[AnyRow]:
    return connection.execute(_MINE, {"replica": replica}).all()


def orphaned_turns(connection: Connection) -> Sequence[AnyRow]:
    return connection.execute(_ORPHANS, {"now": _now(connection)}).all()


def take_over(connection: Connection, turn_id: str, fence: int, replica: str) -> AnyRow | None:
    """The turn, if this replica was the one to get it. Its last owner can no longer write it."""
    claim = update(turns).where(turns.c.id == turn_id, turns.c.fence == fence, turns.c.owner.is_not(None))
    return connection.execute(claim.values(owner=replica, fence=fence + 1).returning(turns)).first()
