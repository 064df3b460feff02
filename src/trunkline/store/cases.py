"""Queries on the turns that admins have made test cases of."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection, delete, func, select, update

from trunkline.core.errors import NotFound
from trunkline.store.feedback import IS_SHARED
from trunkline.store.inserts import insert_new
from trunkline.store.tables.feedback import cases
from trunkline.store.tables.threads import approvals, threads, turns
from trunkline.store.threads import AnyRow

_TURN = turns.c["id", "thread_id", "position", "message", "job", "reply", "result", "transcript", "created"]


def lock_thread_of(connection: Connection, tenant: str, turn_id: str) -> None:
    """Make a withdrawal of consent wait for this transaction, or this one for it."""
    query = select(threads.c.id).join(turns).where(threads.c.tenant == tenant, turns.c.id == turn_id)
    connection.execute(query.with_for_update(of=threads)).all()


def add(connection: Connection, tenant: str, turn: AnyRow, settings: str) -> bool:
    """Returns False if the turn has a case already."""
    row = {"turn_id": turn.id, "thread_id": turn.thread_id, "tenant": tenant, "settings": settings}
    return bool(connection.execute(insert_new(connection, cases), row | {"created": time.time()}).all())


def count(connection: Connection, tenant: str) -> int:
    return connection.scalar(select(func.count()).where(cases.c.tenant == tenant)) or 0


def settings_of(connection: Connection, tenant: str, turn_id: str) -> str:
    settings: str | None = connection.scalar(
        select(cases.c.settings).filter_by(tenant=tenant, turn_id=turn_id)
    )
    if settings is None:
        raise NotFound("There is no such case. It goes with its thread, and with its asker's consent.")
    return settings


def change(connection: Connection, turn_id: str, settings: str) -> None:
    connection.execute(update(cases).filter_by(turn_id=turn_id).values(settings=settings))


def remove(connection: Connection, turn_id: str) -> None:
    connection.execute(delete(cases).filter_by(turn_id=turn_id))


def of_tenant(connection: Connection, tenant: str) -> Sequence[AnyRow]:
    """List a tenant's cases, oldest first."""
    query = select(*cases.c["turn_id", "settings", "created"], turns.c.job, IS_SHARED.label("shared"))
    query = query.join_from(cases, turns).where(cases.c.tenant == tenant)
    return connection.execute(query.order_by(cases.c.created, cases.c.turn_id)).all()


def asking_turn(connection: Connection, turn_id: str) -> AnyRow:
    """Return the turn that holds this one's question: itself, or the one that began its background task."""
    query = select(*_TURN, turns.c.parent_id)
    turn = connection.execute(query.where(turns.c.id == turn_id)).one()
    if turn.message or not turn.parent_id:
        return turn
    return asking_turn(connection, turn.parent_id)


def turns_before(connection: Connection, turn: AnyRow, ended_by: float, limit: int) -> Sequence[AnyRow]:
    """Return the last turns before this one, oldest first."""
    earlier = (turns.c.thread_id == turn.thread_id) & (turns.c.position < turn.position)
    query = select(*_TURN).where(earlier, turns.c.ended <= ended_by).order_by(turns.c.position.desc())
    return connection.execute(query.limit(limit)).all()[::-1]


def approval_codes(connection: Connection, thread_id: str) -> Sequence[str]:
    return connection.scalars(select(approvals.c.code).filter_by(thread_id=thread_id)).all()
