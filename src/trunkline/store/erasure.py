"""Queries that erase hidden threads and removed users, a batch at a time."""

import time
from collections.abc import Sequence
from itertools import accumulate

from sqlalchemy import ColumnElement, Connection, Table, delete, func, select, tuple_, update

from trunkline.store.tables.accounts import removed_users
from trunkline.store.tables.outbox import outbox
from trunkline.store.tables.specialists import actions, memories, served_tasks
from trunkline.store.tables.threads import calls, files, threads, turns
from trunkline.store.threads import HIDDEN, AnyRow
from trunkline.store.users import acts_through

BATCH_THREADS = 100
BATCH_ROWS = 100
BATCH_BYTES = 4 * 2**20


def hidden_threads(connection: Connection) -> Sequence[str]:
    return connection.scalars(select(threads.c.id).where(HIDDEN).limit(BATCH_THREADS)).all()


def threads_of(connection: Connection, tenant: str | None, user_id: str) -> Sequence[str]:
    theirs = select(threads.c.id).where(threads.c.tenant == tenant, acts_through(threads.c.user_id, user_id))
    return connection.scalars(theirs.limit(BATCH_THREADS)).all()


def erase_batch(connection: Connection, thread_ids: Sequence[str]) -> bool:
    """Erase a bounded part of those threads, if they are hidden. Returns whether more may be left."""
    # The lock waits for whoever still writes about a thread, and orders replicas that erase the same one.
    locked = select(threads.c.id).where(threads.c.id.in_(thread_ids), HIDDEN).order_by(threads.c.id)
    ids = connection.scalars(locked.with_for_update()).all()
    if not ids:
        return False
    # Specialists in the hub's process, the assistant and the A2A door keep records of their own.
    if (
        drop_rows(connection, outbox, outbox.c.thread_id.in_(ids))
        or drop_rows(connection, turns, turns.c.thread_id.in_(ids))
        or _blank_calls(connection, ids)
        or _drop_files(connection, ids)
        or drop_rows(connection, memories, memories.c.thread_id.in_(ids))
        or drop_rows(connection, actions, actions.c.thread_id.in_(ids) | actions.c.task_id.in_(ids))
        or drop_rows(connection, served_tasks, served_tasks.c.inner_context_id.in_(ids))
    ):
        return True
    connection.execute(delete(threads).where(threads.c.id.in_(ids)))
    return False


def _blank_calls(connection: Connection, ids: Sequence[str]) -> bool:
    """That a call was made stays on record. Only a blanked one has no list of errors."""
    unblanked = select(*calls.c["id", "context_id", "task_id"]).where(calls.c.errors.is_not(None))
    found = connection.execute(unblanked.where(calls.c.thread_id.in_(ids)).limit(BATCH_ROWS)).all()
    if found:
        # A row names no thread if version 0.1 stored it, and only the latest if threads share its context.
        connection.execute(delete(memories).where(memories.c.context_id.in_([it.context_id for it in found])))
        connection.execute(delete(actions).where(actions.c.task_id.in_([it.task_id for it in found])))
        blank = dict.fromkeys(("answer", "errors", "context_id", "task_id", "waiting_task"))
        batch = update(calls).where(calls.c.id.in_([it.id for it in found]))
        outcome = func.coalesce(calls.c.outcome, "stopped")
        connection.execute(batch.values(request="", outcome=outcome, **blank))
    return len(found) == BATCH_ROWS


def _drop_files(connection: Connection, ids: Sequence[str]) -> bool:
    sized = select(files.c.id, func.length(files.c.content).label("size")).where(files.c.thread_id.in_(ids))
    found = connection.execute(sized.limit(BATCH_ROWS)).all()
    bytes_before = accumulate((file.size for file in found), initial=0)
    batch = [file.id for file, before in zip(found, bytes_before, strict=False) if before < BATCH_BYTES]
    if batch:
        connection.execute(delete(files).where(files.c.id.in_(batch)))
    return bool(batch)


def drop_rows(
    connection: Connection, table: Table, which: ColumnElement[bool], limit: int = BATCH_ROWS
) -> bool:
    """Delete one batch of the rows that match. Returns whether more may be left."""
    batch = select(*table.primary_key).where(which).limit(limit)
    return connection.execute(delete(table).where(tuple_(*table.primary_key).in_(batch))).rowcount == limit


def drop_served_tasks(connection: Connection, user_id: str) -> bool:
    """Delete a batch of a user's tasks at the A2A door, where a refused message has no thread."""
    return drop_rows(connection, served_tasks, acts_through(served_tasks.c.asker, user_id))


def drop_deliveries(connection: Connection, user_id: str) -> bool:
    return drop_rows(connection, outbox, outbox.c.user_id == user_id)


def drop_askers_rows(connection: Connection, asker: str) -> bool:
    """Delete a batch of what a served agent holds for one asker. Returns whether more may be left."""
    tables = (served_tasks, actions, memories)
    return any(drop_rows(connection, table, table.c.asker == asker) for table in tables)


def agents_called(connection: Connection, tenant: str | None, user_id: str) -> Sequence[AnyRow]:
    """List each agent that the user has called, once for each id under which they did."""
    pairs = calls.c["agent_key", "user_id"]
    query = select(*pairs, func.max(calls.c.agent).label("agent")).group_by(*pairs)
    return connection.execute(
        query.where(calls.c.tenant == tenant, acts_through(calls.c.user_id, user_id))
    ).all()


def unerased_users(connection: Connection) -> Sequence[AnyRow]:
    return connection.execute(select(removed_users).where(~removed_users.c.erased)).all()


def mark_erased(connection: Connection, user_id: str, settle_seconds: float) -> None:
    """Mark a user erased once the removal is that old, since earlier requests may still store things."""
    settled = func.abs(removed_users.c.removed - time.time()) >= settle_seconds
    connection.execute(update(removed_users).filter_by(id=user_id).where(settled).values(erased=True))
