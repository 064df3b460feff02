"""Queries on the threads that were begun on a platform, and on its open channels."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection, delete, insert, select, update

from trunkline.core.events import Json
from trunkline.store.inserts import insert_new, upsert
from trunkline.store.tables.messaging import conversations, open_channels, thumbs
from trunkline.store.tables.threads import threads, turns
from trunkline.store.threads import HIDDEN, AnyRow, keep_thread
from trunkline.store.turns import TITLE_LENGTH


def find(connection: Connection, **values: str) -> AnyRow | None:
    query = select(conversations, *threads.c["tenant", "user_id", "length"]).filter_by(**values)
    return connection.execute(query.join_from(conversations, threads).where(~HIDDEN)).first()


def add(connection: Connection, row: Json) -> None:
    leave(connection, key=row["key"])  # A deleted thread may still have the key.
    connection.execute(insert(conversations), row)


def leave(connection: Connection, **values: str) -> None:
    connection.execute(update(conversations).filter_by(**values).values(key=None))


def drop_all(connection: Connection, door: str, person: str) -> None:
    connection.execute(delete(conversations).filter_by(door=door, person=person))


def entitle(connection: Connection, thread_id: str, untitled: str) -> None:
    """Name a thread after its first message, as middleware has left that, unless it has a title by now."""
    if message := connection.scalar(select(turns.c.message).filter_by(thread_id=thread_id, position=1)):
        title = " ".join(message.split())[:TITLE_LENGTH]
        connection.execute(update(threads).filter_by(id=thread_id, title=untitled).values(title=title))


def channels(connection: Connection, tenant: str | None, **values: str) -> Sequence[AnyRow]:
    query = select(open_channels).filter_by(tenant=tenant, **values)
    return connection.execute(query.order_by(open_channels.c.opened)).all()


def open_channel(connection: Connection, **values: str | None) -> bool:
    """Return whether it was closed until now."""
    added = connection.execute(insert_new(connection, open_channels), values | {"opened": time.time()})
    return added.first() is not None


def close_channel(connection: Connection, **values: str | None) -> bool:
    """Return whether it was open until now."""
    return connection.execute(delete(open_channels).filter_by(**values)).rowcount == 1


def add_thumbs(connection: Connection, key: str, thread_id: str, value: str) -> None:
    if keep_thread(connection, thread_id):
        upsert(connection, thumbs, {"key": key}, {"thread_id": thread_id, "value": value})


def thumbs_of(connection: Connection, key: str) -> str | None:
    value: str | None = connection.scalar(select(thumbs.c.value).filter_by(key=key))
    return value
