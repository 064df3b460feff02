"""Queries for the front doors."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from trunkline.core.events import File, Json
from trunkline.store.engine.prepared import Prepared
from trunkline.store.inserts import upsert
from trunkline.store.tables.doors import bookmarks, deleted_bookmarks, digest_of, prompt_replies
from trunkline.store.tables.threads import files, threads, turns
from trunkline.store.threads import HIDDEN

_KEYED = bookmarks.c.key == bindparam("of_key")
_NOTED = bookmarks.c.trail != ""
_MARKED = Prepared(select(bookmarks).where(_KEYED, bookmarks.c.mark == bindparam("of_mark")))
# Two are enough to show that a history is in doubt.
_FITS = select(bookmarks).where(_KEYED, bookmarks.c.trail.like(bindparam("ending"))).limit(2)
_FITS_TURN = _FITS.join(turns, turns.c.id == bookmarks.c.mark)
_FITTING = Prepared(_FITS)
_BY_MESSAGE = Prepared(
    _FITS_TURN.where(func.replace(turns.c.message, bindparam("text"), "") != turns.c.message)
)
_REPLY_START = func.substr(turns.c.reply, 1, bindparam("characters"))
_BY_REPLY = Prepared(_FITS_TURN.where(turns.c.reply.is_(None) | (bindparam("text") == _REPLY_START)))
_DIGEST = digest_of(bindparam("of_key"), bindparam("of_hashes"))
_DELETED = Prepared(select(deleted_bookmarks).where(deleted_bookmarks.c.digest == _DIGEST))
_NEW = Prepared(insert(bookmarks))
_OF_TURN = (
    (bookmarks.c.thread_id == bindparam("of_thread"))
    & (bookmarks.c.mark == bindparam("of_mark"))
    & (bookmarks.c.claimed == bindparam("was_claimed"))
)
_CHANGE = Prepared(update(bookmarks).where(_OF_TURN))


class Bookmark(NamedTuple):
    key: str
    mark: str
    """The id of the turn that left it, or the invisible mark that version 0.1 gave its reply."""
    hashes: str
    """A short hash of each of the latest messages, stored in the column `trail`."""
    thread_id: str
    claimed: bool = False


def add_bookmark(connection: Connection, bookmark: Bookmark) -> None:
    _NEW(connection, dict(zip(bookmarks.c.keys(), bookmark, strict=True)))


def move_bookmark(connection: Connection, bookmark: Bookmark) -> None:
    fixed = {"key": bookmark.key, "mark": bookmark.mark, "claimed": bookmark.claimed}
    upsert(connection, bookmarks, fixed, {"trail": bookmark.hashes, "thread_id": bookmark.thread_id})


def update_bookmark(connection: Connection, bookmark: Bookmark) -> None:
    """Replace its note. One that was emptied stays so."""
    this = update(bookmarks).filter_by(key=bookmark.key, mark=bookmark.mark)
    connection.execute(this.where(_NOTED).values(trail=bookmark.hashes))


def has_noted_bookmark(connection: Connection, key: str, thread_id: str) -> bool:
    noted = select(bookmarks.c.mark).filter_by(key=key, thread_id=thread_id).where(_NOTED)
    return connection.scalar(noted.limit(1)) is not None


def jobs_without_bookmark(connection: Connection, key: str, thread_id: str) -> Sequence[str]:
    """List the jobs of its messages that have no bookmark under the key, after the first that has."""
    is_marked = turns.c.id.in_(select(bookmarks.c.mark).filter_by(key=key, thread_id=thread_id))
    first = connection.scalar(select(func.min(turns.c.position)).where(is_marked)) or 0
    later = select(turns.c.job).filter_by(thread_id=thread_id).where(turns.c.position > first)
    return connection.scalars(later.where(turns.c.message != "", ~turns.c.background, ~is_marked)).all()


def find_bookmarks(connection: Connection, key: str, mark: str) -> list[Bookmark]:
    return [Bookmark(*row) for row in _MARKED(connection, {"of_key": key, "of_mark": mark})]


def fitting_bookmarks(connection: Connection, key: str, hashes: str) -> list[Bookmark]:
    """Find up to two bookmarks whose hashes end with these."""
    return [Bookmark(*row) for row in _FITTING(connection, {"of_key": key, "ending": f"%{hashes}"})]


def bookmarks_by_message(connection: Connection, key: str, hashes: str, text: str) -> list[Bookmark]:
    """Find up to two fitting bookmarks whose turn's message contains the text."""
    wanted = {"of_key": key, "ending": f"%{hashes}", "text": text}
    return [Bookmark(*row) for row in _BY_MESSAGE(connection, wanted)]


def bookmarks_by_reply(connection: Connection, key: str, hashes: str, text: str) -> list[Bookmark]:
    """Find up to two fitting bookmarks whose turn's reply starts with the text, or is unfinished."""
    wanted = {"of_key": key, "ending": f"%{hashes}", "text": text, "characters": len(text)}
    return [Bookmark(*row) for row in _BY_REPLY(connection, wanted)]


def has_deleted_twin(connection: Connection, bookmark: Bookmark) -> bool:
    return bool(_DELETED(connection, {"of_key": bookmark.key, "of_hashes": bookmark.hashes}).fetchall())


def set_claimed(connection: Connection, bookmark: Bookmark, claimed: bool) -> bool:
    """Change all the bookmarks of its turn. Returns whether this call was the one that changed them."""
    return bool(_CHANGE(connection, _of_turn(bookmark, not claimed) | {"claimed": claimed}).rowcount)


def drop_unclaimed(connection: Connection, bookmark: Bookmark) -> bool:
    """Delete all the bookmarks of its turn. Returns False if the conversation has gone on from there."""
    return bool(connection.execute(delete(bookmarks).where(_OF_TURN), _of_turn(bookmark, False)).rowcount)


def _of_turn(bookmark: Bookmark, claimed: bool) -> Json:
    return {"of_thread": bookmark.thread_id, "of_mark": bookmark.mark, "was_claimed": claimed}


def message_of_turn(connection: Connection, turn_id: str) -> str | None:
    return connection.scalars(select(turns.c.message).where(turns.c.id == turn_id)).first()


def file_with_thread(connection: Connection, file_id: str) -> tuple[File, str] | None:
    """Find a file and its thread, whoever owns them. The caller must check the right to it."""
    row = connection.execute(select(files).join(threads).where(files.c.id == file_id, ~HIDDEN)).first()
    return (File(row.name, row.media_type, row.content, row.id), row.thread_id) if row else None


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
