"""Queries on threads and their files. Whose a thread is gets decided here, and only here."""

from collections.abc import Sequence
from operator import gt, lt
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, select, update

from trunkline.core.askers import Asker
from trunkline.core.errors import NotFound
from trunkline.core.events import File, Json
from trunkline.core.translation import lazy
from trunkline.store.engine.prepared import Prepared
from trunkline.store.inserts import insert_new, upsert
from trunkline.store.tables.doors import bookmarks, deleted_bookmarks, digest_of
from trunkline.store.tables.feedback import cases, feedback
from trunkline.store.tables.threads import approvals, files, threads, turns

AnyRow = Row[*tuple[Any, ...]]

OWNED = (threads.c.tenant == bindparam("of_tenant")) & (threads.c.user_id == bindparam("of_user"))
OWNED_THREAD = OWNED & (threads.c.id == bindparam("thread"))
HIDDEN = (threads.c.tenant == "") & (threads.c.user_id == "")
"""A deleted thread belongs to nobody while it is being erased."""
_KEEP = Prepared(
    select(threads.c.id)
    .where(threads.c.id == bindparam("thread"), ~HIDDEN)
    .with_for_update(read=True, key_share=True)
)
_SHOWN = select(
    *turns.c["id", "background", "message", "job", "owner", "reply", "result", "created", "ended"]
)


def owner(user: Asker, thread_id: str | None = None) -> Json:
    """Return the parameters of `OWNED` and `OWNED_THREAD`."""
    whose = {"of_tenant": user.tenant, "of_user": user.id}
    return whose if thread_id is None else whose | {"thread": thread_id}


def no_such_thread() -> NotFound:
    return NotFound(lazy("There is no such thread. It may have been deleted, so start a new chat."))


def get_thread(connection: Connection, user: Asker, thread_id: str) -> AnyRow:
    if thread := connection.execute(select(threads).where(OWNED_THREAD), owner(user, thread_id)).first():
        return thread
    raise no_such_thread()


def list_threads(
    connection: Connection, user: Asker, before: float | None, limit: int | None
) -> Sequence[AnyRow]:
    query = select(threads).where(OWNED).order_by(threads.c.updated.desc())
    if before is not None:
        query = query.where(threads.c.updated < before)
    return connection.execute(query.limit(limit), owner(user)).all()


def thread_turns(connection: Connection, user: Asker, thread_id: str) -> tuple[AnyRow, Sequence[AnyRow]]:
    thread = get_thread(connection, user, thread_id)
    query = _SHOWN.where(turns.c.thread_id == thread_id).order_by(turns.c.position)
    return thread, connection.execute(query).all()


def turns_between(
    connection: Connection, thread_id: str, after: str | None, before: str | None, last: int | None
) -> Sequence[AnyRow]:
    """List turns that have a message or a reply, oldest first. The caller has checked the owner."""
    here = turns.c.thread_id == thread_id
    query = _SHOWN.where(here, (turns.c.message != "") | turns.c.result.is_not(None))
    for turn_id, compare in ((after, gt), (before, lt)):
        if turn_id:
            position = select(turns.c.position).where(here, turns.c.id == turn_id).correlate(None)
            query = query.where(compare(turns.c.position, position.scalar_subquery()))
    return connection.execute(query.order_by(turns.c.position.desc()).limit(last)).all()[::-1]


def running_turns(connection: Connection, thread_id: str) -> Sequence[AnyRow]:
    query = select(turns.c.id, turns.c.background).order_by(turns.c.position)
    return connection.execute(query.where(turns.c.thread_id == thread_id, turns.c.owner.is_not(None))).all()


def finished_turn(connection: Connection, user: Asker, thread_id: str, turn_id: str) -> AnyRow:
    get_thread(connection, user, thread_id)
    query = _SHOWN.where(turns.c.thread_id == thread_id, turns.c.id == turn_id, turns.c.result.is_not(None))
    if turn := connection.execute(query).first():
        return turn
    raise NotFound(lazy("That thread has no such answer."))


def rename_thread(connection: Connection, user: Asker, thread_id: str, title: str) -> None:
    get_thread(connection, user, thread_id)
    connection.execute(update(threads).where(threads.c.id == thread_id).values(title=title))


def delete_thread(connection: Connection, user: Asker, thread_id: str) -> None:
    """Hide one of the user's threads, for `erasure` to erase."""
    get_thread(connection, user, thread_id)
    hide_threads(connection, [thread_id])


def hide_threads(connection: Connection, thread_ids: Sequence[str]) -> None:
    """Take threads from their owners, so that nothing more is read or written. `erasure` does the rest."""
    unfinished = update(turns).where(turns.c.thread_id.in_(thread_ids), turns.c.owner.is_not(None))
    fence = unfinished.values(owner=None, fence=turns.c.fence + 1)
    # A running turn locks its own row and then its thread's, so the other order could deadlock.
    connection.execute(fence)
    these = update(threads).where(threads.c.id.in_(thread_ids))
    connection.execute(these.values(tenant="", user_id="", title=""))
    connection.execute(fence)  # for turns that were added meanwhile, as none can be from here on
    digest = digest_of(bookmarks.c.key, bookmarks.c.trail)
    digests = select(digest).where(bookmarks.c.thread_id.in_(thread_ids)).order_by(bookmarks.c.key)
    connection.execute(insert_new(connection, deleted_bookmarks).from_select(["digest"], digests)).close()
    for table in (approvals, bookmarks, feedback, cases):
        connection.execute(delete(table).where(table.c.thread_id.in_(thread_ids)))


def keep_thread(connection: Connection, thread_id: str) -> bool:
    """Return whether the thread exists. If so, erasing it waits for this transaction, and sees its rows."""
    return bool(_KEEP(connection, {"thread": thread_id}).fetchall())


def add_files(connection: Connection, thread_id: str, attached: Sequence[File]) -> None:
    for file in attached:
        row = {"name": file.name, "media_type": file.media_type, "content": file.content}
        upsert(connection, files, {"id": file.id}, row | {"thread_id": thread_id})


def _file(row: AnyRow) -> File:
    return File(row.name, row.media_type, row.content, row.id)


def get_file(connection: Connection, user: Asker, file_id: str) -> File:
    query = select(files).join(threads).where(OWNED, files.c.id == file_id)
    if row := connection.execute(query, owner(user)).first():
        return _file(row)
    raise NotFound(lazy("There is no such file."))


def find_file(connection: Connection, thread_id: str, name_or_id: str) -> File | None:
    """Return the thread's file with that id, or its latest file of that name."""
    is_meant = (files.c.id == name_or_id) | (files.c.name == name_or_id)
    query = select(files).where(files.c.thread_id == thread_id, is_meant)
    row = connection.execute(query.order_by(files.c.id.desc()).limit(1)).first()
    return _file(row) if row else None
