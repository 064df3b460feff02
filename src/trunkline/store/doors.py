"""Queries for the front doors."""

import time
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from trunkline.store.prepared import Prepared
from trunkline.store.tables.doors import bookmarks, prompt_replies
from trunkline.store.tables.threads import approvals, turns

MOST_ALIKE = 50

_KEYED = bookmarks.c.key == bindparam("of_key")
_MARKED = _KEYED & (bookmarks.c.mark == bindparam("of_mark"))
_ALIKE = Prepared(select(bookmarks).where(_KEYED).limit(MOST_ALIKE))
_EXACT = Prepared(select(bookmarks).where(_MARKED))
_NEW = Prepared(insert(bookmarks))
_CHANGE = Prepared(update(bookmarks).where(_MARKED, bookmarks.c.claimed == bindparam("was_claimed")))


class Bookmark(NamedTuple):
    key: str
    mark: str
    trail: str
    thread_id: str
    claimed: bool = False


def add_bookmark(connection: Connection, bookmark: Bookmark) -> None:
    _NEW(connection, bookmark._asdict())


def move_bookmark(connection: Connection, bookmark: Bookmark) -> None:
    _upsert(connection.dialect.name)(connection, bookmark._asdict())


@cache
def _upsert(dialect: str) -> Prepared:
    new = import_module(f"sqlalchemy.dialects.{dialect}").insert(bookmarks)
    moved = {"trail": new.excluded.trail, "thread_id": new.excluded.thread_id}
    return Prepared(new.on_conflict_do_update(index_elements=["key", "mark"], set_=moved))


def find_bookmarks(connection: Connection, key: str, mark: str | None) -> list[Bookmark]:
    """The one with that mark or, with no mark, up to `MOST_ALIKE`."""
    wanted = {"of_key": key}
    rows = _ALIKE(connection, wanted) if mark is None else _EXACT(connection, wanted | {"of_mark": mark})
    return [Bookmark(*row) for row in rows.fetchall()]


def set_claimed(connection: Connection, bookmark: Bookmark, claimed: bool) -> bool:
    """Whether this call was the one that changed it."""
    which = {"of_key": bookmark.key, "of_mark": bookmark.mark, "was_claimed": not claimed}
    return bool(_CHANGE(connection, which | {"claimed": claimed}).rowcount)


def waiting_in_thread(connection: Connection, thread_id: str) -> Sequence[str]:
    """The `approval` events that nobody has decided yet."""
    waiting = (approvals.c.state == "pending") & (approvals.c.expires > time.time())
    query = select(approvals.c.shown).where(approvals.c.thread_id == thread_id, waiting)
    return connection.scalars(query.order_by(approvals.c.expires)).all()


def thread_of_approval(connection: Connection, approval_id: str) -> str | None:
    return connection.scalars(select(approvals.c.thread_id).where(approvals.c.id == approval_id)).first()


def background_turns_after(connection: Connection, thread_id: str, turn_id: str) -> Sequence[str]:
    position = select(turns.c.position).where(turns.c.id == turn_id).scalar_subquery()
    later = (turns.c.thread_id == thread_id) & (turns.c.position > position)
    return connection.scalars(select(turns.c.id).where(later, turns.c.background)).all()


def expect_reply(connection: Connection, key: str, expires: float) -> None:
    connection.execute(delete(prompt_replies).where(prompt_replies.c.expires < time.time()))
    connection.execute(insert(prompt_replies).values(key=key, expires=expires))


def give_reply(connection: Connection, key: str, reply: str) -> None:
    """Only the first reply to a prompt that is expected counts."""
    unanswered = (prompt_replies.c.key == key) & prompt_replies.c.reply.is_(None)
    connection.execute(update(prompt_replies).where(unanswered).values(reply=reply))


def read_reply(connection: Connection, key: str) -> str | None:
    return connection.scalars(select(prompt_replies.c.reply).where(prompt_replies.c.key == key)).first()


def forget_reply(connection: Connection, key: str) -> None:
    connection.execute(delete(prompt_replies).where(prompt_replies.c.key == key))
