"""Queries on the outbox."""

import time
from collections.abc import Collection, Sequence

from sqlalchemy import Connection, delete, insert, select, update

from trunkline.core.requests import new_id
from trunkline.store.tables.outbox import outbox
from trunkline.store.threads import AnyRow


def add(connection: Connection, kind: str, tenant: str | None, sealed: str, delay: float) -> str:
    now = time.time()
    message_id = new_id()
    row = {"id": message_id, "kind": kind, "tenant": tenant, "sealed": sealed, "attempts": 0}
    connection.execute(insert(outbox), row | {"due": now + delay, "created": now})
    return message_id


def due(connection: Connection, kinds: Collection[str], limit: int) -> Sequence[AnyRow]:
    query = select(*outbox.c["id", "attempts"]).where(outbox.c.due <= time.time(), outbox.c.kind.in_(kinds))
    return connection.execute(query.order_by(outbox.c.due).limit(limit)).all()


def claim(connection: Connection, message_id: str, attempts: int, seconds: float) -> AnyRow | None:
    """Take the next attempt. Of the replicas that saw the same number of attempts, one gets it."""
    seen = update(outbox).filter_by(id=message_id, attempts=attempts)
    taken = seen.values(attempts=attempts + 1, due=time.time() + seconds)
    return connection.execute(taken.returning(outbox)).first()


def settle(connection: Connection, claimed: AnyRow, retry_in: float | None) -> bool:
    """Delete the message, or set its next attempt. Returns False if another replica has taken it over."""
    change = delete(outbox) if retry_in is None else update(outbox).values(due=time.time() + retry_in)
    return connection.execute(change.filter_by(id=claimed.id, attempts=claimed.attempts)).rowcount == 1
