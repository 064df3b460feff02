"""Queries on the outbox."""

import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from trunkline.core.requests import new_id
from trunkline.store.engine.prepared import Prepared
from trunkline.store.records import DAY
from trunkline.store.tables.outbox import outbox
from trunkline.store.threads import AnyRow
from trunkline.store.users import address_of

KEPT_DAYS = 14
"""How long a message is kept after it was given up."""
UNTRIED_DAYS = 45
"""How long one is kept that no replica has a sender for."""


class Claimed(NamedTuple):
    id: str
    kind: str
    tenant: str
    sealed: str
    attempts: int
    created: float
    problem: str | None


_AS_SEEN = (outbox.c.id == bindparam("message")) & (outbox.c.attempts == bindparam("seen_attempts"))
_ADD = Prepared(insert(outbox))
_CHANGE = Prepared(update(outbox).where(_AS_SEEN).returning(*outbox.c[Claimed._fields]))
_DELETE = Prepared(delete(outbox).where(_AS_SEEN).returning(outbox.c.id))
_ANY_DUE = Prepared(select(outbox.c.id).where(outbox.c.due <= bindparam("now")).limit(1))
_FAILED = outbox.c.problem.is_not(None)


def add(connection: Connection, delay: float, **values: str | None) -> str:
    now = time.time()
    message_id = new_id()
    row = {"id": message_id, "attempts": 0, "due": now + delay, "created": now}
    _ADD(connection, values | row)
    return message_id


def due(connection: Connection, kinds: Collection[str], limit: int) -> Sequence[AnyRow]:
    now = time.time()
    if not _ANY_DUE(connection, {"now": now}).fetchall():  # Every hub polls, and nearly always in vain.
        return []
    query = select(*outbox.c["id", "kind", "attempts"])
    query = query.where(outbox.c.due <= now, outbox.c.kind.in_(kinds))
    return connection.execute(query.order_by(outbox.c.due).limit(limit)).all()


def claim(connection: Connection, message_id: str, attempts: int, seconds: float) -> Claimed | None:
    """Take the next attempt. Of the replicas that saw the same number of attempts, one gets it."""
    seen = {"message": message_id, "seen_attempts": attempts}
    rows = _CHANGE(connection, seen | {"attempts": attempts + 1, "due": time.time() + seconds}).fetchall()
    return Claimed(*rows[0]) if rows else None


def settle(connection: Connection, claimed: Claimed, problem: str | None, retry_in: float | None) -> bool:
    """Delete the message, or note its failure. Returns False if another replica has taken it over."""
    seen = {"message": claimed.id, "seen_attempts": claimed.attempts}
    if problem is None and retry_in is None:
        return bool(_DELETE(connection, seen).fetchall())
    now = time.time()
    failure = {
        "due": None if retry_in is None else now + retry_in,
        "problem": problem,
        "failed": problem and now,
    }
    return bool(_CHANGE(connection, seen | failure).fetchall())


def failures(connection: Connection, tenant: str | None, limit: int) -> Sequence[AnyRow]:
    """List the messages whose last attempt failed, newest first, each with its `recipient`."""
    query = select(outbox, address_of(outbox.c.user_id).label("recipient"))
    query = query.where(_FAILED, outbox.c.tenant == tenant).order_by(outbox.c.created.desc(), outbox.c.id)
    return connection.execute(query.limit(limit)).all()


def count_failures(connection: Connection, tenant: str | None) -> int:
    return connection.scalar(select(func.count()).where(_FAILED, outbox.c.tenant == tenant)) or 0


def retry(connection: Connection, tenant: str | None, message_id: str | None) -> int:
    """Make one failed message due, or with None all of the tenant's. Returns how many there were."""
    change = update(outbox).where(_FAILED).filter_by(tenant=tenant).values(due=time.time())
    return connection.execute(change if message_id is None else change.filter_by(id=message_id)).rowcount


def discard(connection: Connection, tenant: str | None, message_id: str) -> bool:
    failed = delete(outbox).where(_FAILED).filter_by(tenant=tenant, id=message_id)
    return connection.execute(failed).rowcount == 1


def drop_old_failures(connection: Connection) -> None:
    now = time.time()
    given_up = outbox.c.due.is_(None) & (outbox.c.failed < now - KEPT_DAYS * DAY)
    connection.execute(delete(outbox).where(given_up | (outbox.c.due < now - UNTRIED_DAYS * DAY)))
