"""Queries on the threads that were begun on a platform, and on its open channels."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from trunkline.core.events import Json
from trunkline.store.engine.prepared import Prepared
from trunkline.store.inserts import insert_new, upsert
from trunkline.store.tables.accounts import users
from trunkline.store.tables.messaging import conversations, open_channels, thumbs
from trunkline.store.tables.threads import threads, turns
from trunkline.store.threads import HIDDEN, AnyRow, keep_thread
from trunkline.store.turns import TITLE_LENGTH


class Stored(NamedTuple):
    thread_id: str
    door: str
    person: str
    address: str
    is_open: bool
    tenant: str
    user_id: str
    length: int


_STORED = (
    select(
        *conversations.c["thread_id", "door", "person", "address", "is_open"],
        *threads.c["tenant", "user_id", "length"],
    )
    .join_from(conversations, threads)
    .where(~HIDDEN)
)
_HAS_KEY = conversations.c.key == bindparam("of_key")
_WITH_KEY = Prepared(_STORED.where(_HAS_KEY))
_OF_THREAD = Prepared(_STORED.where(conversations.c.thread_id == bindparam("thread")))
_DISABLED = Prepared(select(users.c.id).where(users.c.id == bindparam("account"), users.c.disabled))
_ADD = Prepared(insert(conversations))
_LEAVE = Prepared(update(conversations).where(_HAS_KEY))
_FIRST_MESSAGE = Prepared(select(turns.c.message).filter_by(thread_id=bindparam("thread"), position=1))
_ENTITLE = Prepared(update(threads).filter_by(id=bindparam("thread"), title=bindparam("untitled")))


def with_key(connection: Connection, key: str) -> Stored | None:
    rows = _WITH_KEY(connection, {"of_key": key}).fetchall()
    return Stored(*rows[0]) if rows else None


def of_thread(connection: Connection, thread_id: str) -> Stored | None:
    rows = _OF_THREAD(connection, {"thread": thread_id}).fetchall()
    return Stored(*rows[0]) if rows else None


def is_disabled(connection: Connection, account_id: str) -> bool:
    return bool(_DISABLED(connection, {"account": account_id}).fetchall())


def add(connection: Connection, row: Json) -> None:
    leave(connection, row["key"])  # A deleted thread may still have the key.
    _ADD(connection, row)


def leave(connection: Connection, key: str) -> None:
    _LEAVE(connection, {"of_key": key, "key": None})


def end(connection: Connection, thread_id: str) -> None:
    connection.execute(update(conversations).filter_by(thread_id=thread_id).values(key=None))


def drop_all(connection: Connection, door: str, person: str) -> None:
    connection.execute(delete(conversations).filter_by(door=door, person=person))


def entitle(connection: Connection, thread_id: str, untitled: str) -> None:
    """Name a thread after its first message, as middleware has left that, unless it has a title by now."""
    rows = _FIRST_MESSAGE(connection, {"thread": thread_id}).fetchall()
    if rows and (title := " ".join(rows[0][0].split())[:TITLE_LENGTH]):
        _ENTITLE(connection, {"thread": thread_id, "untitled": untitled, "title": title})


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
