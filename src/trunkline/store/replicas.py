"""Queries on which process runs which turn. Leases go by the database's clock, which all replicas share."""

import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Double, bindparam, delete, insert, select, update
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from trunkline.store.engine.notices import notify
from trunkline.store.engine.prepared import Prepared
from trunkline.store.inserts import insert_new
from trunkline.store.tables.threads import replicas, turns
from trunkline.store.threads import AnyRow

LEFT = "a replica left"
"""The topic of the notice that there may be turns to take over."""
TAKEN_AT_ONCE = 100


class _Now(ColumnElement[float]):
    type = Double()
    inherit_cache = True


@compiles(_Now)
def _spell_now(_: _Now, compiler: SQLCompiler, **__: Any) -> str:
    if compiler.dialect.name == "sqlite":
        return "((julianday('now') - 2440587.5) * 86400)"
    return "date_part('epoch', clock_timestamp())"


class Unfinished(NamedTuple):
    id: str
    fence: int
    stopping: bool | None
    watched: bool | None


_ME = bindparam("replica", type_=replicas.c.id.type)
ALIVE = select(replicas.c.id).where(replicas.c.expires > _Now())
# A range, unlike IS NOT NULL, makes both databases use the index.
_ORPHANED = (turns.c.owner > "") & (turns.c.owner != _ME) & turns.c.owner.not_in(ALIVE)
_UNFINISHED = select(*turns.c[Unfinished._fields])
_OWNED = Prepared(_UNFINISHED.where(turns.c.owner == _ME))
_ORPHANS = Prepared(_UNFINISHED.where(_ORPHANED))
_OVERLONG = Prepared(select(replicas.c.id).where(replicas.c.expires > _Now() + bindparam("seconds")))
_RENEW = Prepared(update(replicas).where(replicas.c.id == _ME).values(expires=_Now() + bindparam("seconds")))


def renew_lease(connection: Connection, replica: str, seconds: float) -> None:
    if not _RENEW(connection, {"replica": replica, "seconds": seconds}).rowcount:
        connection.execute(delete(replicas).where(replicas.c.expires < _Now() - 3600))
        connection.execute(insert_new(connection, replicas).values(id=replica, expires=_Now() + seconds))


def overlong_leases(connection: Connection, seconds: float) -> list[str]:
    """List the leases that end later than one of that length can, because the clock was set back."""
    return [replica for (replica,) in _OVERLONG(connection, {"seconds": 2 * seconds})]


def end_lease(connection: Connection, replica: str) -> None:
    connection.execute(delete(replicas).where(replicas.c.id == replica))
    notify(connection, LEFT)


def live_leases(connection: Connection) -> set[tuple[str, float]]:
    """Return each replica's id with the end of its lease."""
    return {(row.id, row.expires) for row in connection.execute(ALIVE.add_columns(replicas.c.expires))}


def try_out_room(connection: Connection) -> None:
    """Write half a megabyte, and take it back."""
    connection.execute(insert(replicas), [{"id": secrets.token_hex(400), "expires": 0} for _ in range(320)])
    connection.execute(delete(replicas).where(replicas.c.expires == 0))


def owned_turns(connection: Connection, replica: str) -> list[Unfinished]:
    return list(map(Unfinished._make, _OWNED(connection, {"replica": replica})))


def orphaned_turns(connection: Connection, replica: str) -> list[Unfinished]:
    return list(map(Unfinished._make, _ORPHANS(connection, {"replica": replica})))


def take_over(connection: Connection, found: Sequence[Unfinished], replica: str) -> list[AnyRow]:
    """Claim the turns, and return those that this replica got. Their last owners cannot write them."""
    free = (turns.c.owner == _ME) | _ORPHANED
    # One that is locked is being taken by another replica, or its paused owner will soon lose the lock.
    ids = select(turns.c.id, turns.c.fence).where(turns.c.id.in_([row.id for row in found]), free)
    locked = connection.execute(ids.with_for_update(skip_locked=True), {"replica": replica})
    unchanged = {(row.id, row.fence) for row in found} & {(row.id, row.fence) for row in locked}
    claim = update(turns).where(turns.c.id.in_([turn_id for turn_id, _ in unchanged]))
    taken = claim.values(owner=replica, fence=turns.c.fence + 1, snapshot=None).returning(turns)
    return list(connection.execute(taken))
