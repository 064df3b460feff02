"""Queries on the tasks of agents that are served over A2A."""

import time
from collections.abc import Mapping

from sqlalchemy import Connection, bindparam, delete, func, insert, or_, select, tuple_, update

from trunkline.core.events import Json
from trunkline.store.erasure import drop_rows
from trunkline.store.inserts import insert_new
from trunkline.store.tables.specialists import served_messages, served_tasks
from trunkline.store.threads import AnyRow

SWEEP_ROWS = 2000

TaskRow = AnyRow

Owner = Mapping[str, str]
"""An `agent` and an `asker`. Every task is read through one."""

_task = served_tasks.c
_OWNED = (_task.agent == bindparam("agent")) & (_task.asker == bindparam("asker"))
_FIND = select(served_tasks).where(_OWNED, _task.id == bindparam("id"))
_FIND_CHANGED = _FIND.where(
    or_(_task.saved != bindparam("saved"), ~_task.lease.between(bindparam("now"), bindparam("latest")))
)
_ADD = insert(served_tasks)
_THIS = update(served_tasks).where(_task.id == bindparam("of_id"))
_SAVE = _THIS.where(_task.run == bindparam("of_run"))
_IN_CONTEXT = select(_task.inner_context_id).where(_OWNED, _task.context_id == bindparam("context_id"))
_NAMED_IN_CONTEXT = _IN_CONTEXT.where(_task.inner_context_id.is_not(None))
_INNER_CONTEXT = _NAMED_IN_CONTEXT.order_by(_task.status_at.desc()).limit(1)
_EARLIER_RUN = _IN_CONTEXT.where(_task.id < bindparam("id"), _task.lease > bindparam("now")).limit(1)


def find_task(connection: Connection, owner: Owner, task_id: str) -> TaskRow | None:
    return connection.execute(_FIND, {**owner, "id": task_id}).first()


def find_changed(connection: Connection, owner: Owner, seen: TaskRow, longest_lease: float) -> TaskRow | None:
    """Return the task, if it was written since `seen`, or its lease has ended or is too long to be true."""
    now = time.time()
    known = {"id": seen.id, "saved": seen.saved, "now": now, "latest": now + longest_lease}
    return connection.execute(_FIND_CHANGED, {**owner, **known}).first()


def inner_context(connection: Connection, owner: Owner, context_id: str) -> str | None:
    return connection.scalars(_INNER_CONTEXT, {**owner, "context_id": context_id}).first()


def has_earlier_run(connection: Connection, owner: Owner, context_id: str, task_id: str) -> bool:
    known = {"context_id": context_id, "id": task_id, "now": time.time()}
    return connection.execute(_EARLIER_RUN, {**owner, **known}).first() is not None


def task_of_message(connection: Connection, digest: str) -> str | None:
    return connection.scalars(select(served_messages.c.task_id).filter_by(digest=digest)).first()


def claim_message(connection: Connection, digest: str, task_id: str) -> bool:
    """Return whether this is the first time that the message is seen."""
    row = {"digest": digest, "task_id": task_id, "saved": time.time()}
    return connection.execute(insert_new(connection, served_messages), row).first() is not None


def release_message(connection: Connection, digest: str) -> None:
    connection.execute(delete(served_messages).where(served_messages.c.digest == digest))


def add_task(connection: Connection, row: Json) -> None:
    connection.execute(_ADD, row)


def save_run(connection: Connection, task_id: str, run: str, values: Json) -> bool:
    """Write a task, unless it was taken from this run."""
    return connection.execute(_SAVE, values | {"of_id": task_id, "of_run": run}).rowcount == 1


def change_task(connection: Connection, seen: TaskRow, values: Json) -> bool:
    """Write a task, unless somebody else has since it was `seen`."""
    unchanged = _THIS.where(_task.saved == seen.saved, _task.lease.is_not_distinct_from(seen.lease))
    return connection.execute(unchanged, values | {"of_id": seen.id}).rowcount == 1


def renew_runs(connection: Connection, runs: Mapping[str, str], lease: float) -> set[str]:
    """Extend the leases of these runs, by task id. Returns the runs that still hold their tasks."""
    held = update(served_tasks).where(_task.id.in_(list(runs)), _task.run.in_(list(runs.values())))
    return set(connection.scalars(held.values(lease=lease).returning(_task.run)))


def list_tasks(
    connection: Connection,
    owner: Owner,
    *,
    context_id: str,
    state: int,
    since: float,
    after: tuple[float, str] | None,
    limit: int,
) -> tuple[list[TaskRow], int]:
    """Return a page, latest status first, and the total. An empty filter matches everything."""
    wanted = _OWNED & (_task.status_at >= since)
    if context_id:
        wanted &= _task.context_id == context_id
    if state:
        wanted &= _task.state == state
    page = select(served_tasks).where(wanted).order_by(_task.status_at.desc(), _task.id.desc()).limit(limit)
    if after:
        page = page.where(tuple_(_task.status_at, _task.id) < after)
    total = connection.scalar(select(func.count()).where(wanted), owner)
    return list(connection.execute(page, owner)), total or 0


def drop_task(connection: Connection, task_id: str) -> None:
    connection.execute(delete(served_tasks).where(_task.id == task_id))


def forget_before(connection: Connection, moment: float) -> bool:
    """Delete one batch of what is that old. Returns whether more may be left."""
    tables = (served_messages, served_tasks)
    return any(drop_rows(connection, table, table.c.saved < moment, SWEEP_ROWS) for table in tables)
