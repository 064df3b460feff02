"""Queries on the messaging doors' jobs."""

import time

from sqlalchemy import Connection, bindparam, delete, exists, select, update

from trunkline.store.engine.prepared import Prepared
from trunkline.store.inserts import insert_new
from trunkline.store.tables.messaging import jobs
from trunkline.store.tables.outbox import outbox

KEPT_SECONDS = 7 * 24 * 3600

_ITS_MESSAGE = outbox.c.id == jobs.c.message_id
_THE_JOB = jobs.c.id == bindparam("job")
_CHANGE = Prepared(update(jobs).where(_THE_JOB))
_PROGRESS = Prepared(select(jobs.c.sealed).where(_THE_JOB))
_own = jobs.alias()
_EARLIER = Prepared(
    select(jobs.c.id)
    .where(_own.c.id == bindparam("job"), jobs.c.queue == _own.c.queue, jobs.c.created < _own.c.created)
    .where(_ITS_MESSAGE, outbox.c.problem.is_(None))
    .limit(1)
)
_SET_DUE = Prepared(
    update(outbox)
    .where(outbox.c.id == select(jobs.c.message_id).where(_THE_JOB).scalar_subquery(), outbox.c.attempts == 0)
    .returning(outbox.c.id)
)


def add(connection: Connection, job_id: str, queue: str | None) -> bool:
    """Return whether the job is new."""
    row = {"id": job_id, "queue": queue, "created": time.time()}
    return connection.execute(insert_new(connection, jobs), row).first() is not None


def change(connection: Connection, job_id: str, **values: str | None) -> None:
    _CHANGE(connection, values | {"job": job_id})


def is_known(connection: Connection, job_id: str) -> bool:
    return connection.scalar(select(jobs.c.id).filter_by(id=job_id)) is not None


def progress(connection: Connection, job_id: str) -> str | None:
    rows = _PROGRESS(connection, {"job": job_id}).fetchall()
    return rows[0][0] if rows else None


def has_earlier(connection: Connection, job_id: str) -> bool:
    """Tell whether an earlier job of its queue is still to be done. One that has failed holds up no other."""
    return bool(_EARLIER(connection, {"job": job_id}).fetchall())


def set_due(connection: Connection, job_id: str, seconds: float) -> str | None:
    """Move a job's first attempt, and return its message's id. Returns None if it has been made already."""
    rows = _SET_DUE(connection, {"job": job_id, "due": time.time() + seconds}).fetchall()
    return rows[0][0] if rows else None


def drop_old(connection: Connection) -> None:
    is_old = jobs.c.created < time.time() - KEPT_SECONDS
    connection.execute(delete(jobs).where(is_old, ~exists().where(_ITS_MESSAGE)))
