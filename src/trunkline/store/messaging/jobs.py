"""Queries on the messaging doors' jobs."""

import time

from sqlalchemy import Connection, delete, exists, select, update

from trunkline.store.inserts import insert_new
from trunkline.store.tables.messaging import jobs
from trunkline.store.tables.outbox import outbox

KEPT_SECONDS = 7 * 24 * 3600

_ITS_MESSAGE = outbox.c.id == jobs.c.message_id


def add(connection: Connection, job_id: str, queue: str | None) -> bool:
    """Return whether the job is new."""
    row = {"id": job_id, "queue": queue, "created": time.time()}
    return connection.execute(insert_new(connection, jobs), row).first() is not None


def change(connection: Connection, job_id: str, **values: str | None) -> None:
    connection.execute(update(jobs).filter_by(id=job_id).values(values))


def is_known(connection: Connection, job_id: str) -> bool:
    return connection.scalar(select(jobs.c.id).filter_by(id=job_id)) is not None


def progress(connection: Connection, job_id: str) -> str | None:
    sealed: str | None = connection.scalar(select(jobs.c.sealed).filter_by(id=job_id))
    return sealed


def has_earlier(connection: Connection, job_id: str) -> bool:
    """Tell whether an earlier job of its queue is still to be done. One that has failed holds up no other."""
    own = jobs.alias()
    earlier = (jobs.c.queue == own.c.queue) & (jobs.c.created < own.c.created)
    query = select(jobs.c.id).where(own.c.id == job_id, earlier, _ITS_MESSAGE, outbox.c.problem.is_(None))
    return connection.scalar(query.limit(1)) is not None


def set_due(connection: Connection, job_id: str, seconds: float) -> bool:
    """Move a job's first attempt. Returns False if it has been made already."""
    message_id = select(jobs.c.message_id).filter_by(id=job_id).scalar_subquery()
    unattempted = update(outbox).where(outbox.c.id == message_id, outbox.c.attempts == 0)
    return connection.execute(unattempted.values(due=time.time() + seconds)).rowcount == 1


def drop_old(connection: Connection) -> None:
    is_old = jobs.c.created < time.time() - KEPT_SECONDS
    connection.execute(delete(jobs).where(is_old, ~exists().where(_ITS_MESSAGE)))
