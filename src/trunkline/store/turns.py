"""Queries on the life of a turn."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from trunkline.core.askers import Asker
from trunkline.core.errors import NotFound, Unavailable
from trunkline.core.events import Json
from trunkline.store.agents import fleet_revision
from trunkline.store.prepared import Prepared
from trunkline.store.tables.threads import threads, turns, usage
from trunkline.store.threads import OWNED, OWNED_THREAD, AnyRow, get_thread, no_such_thread, owner

TITLE_LENGTH = 80
RECENT_TURNS = 50

_NEW_THREAD = Prepared(insert(threads))
_EXTEND_THREAD = Prepared(
    update(threads)
    .where(OWNED_THREAD)
    .values(length=threads.c.length + 1, updated=bindparam("now"))
    .returning(threads.c.length, threads.c.has_files)
)
_NEW_TURN = Prepared(insert(turns))
_EARLIER = Prepared(
    select(turns.c.id, turns.c.owner, turns.c.background, turns.c.transcript)
    .where(turns.c.thread_id == bindparam("thread"), turns.c.position < bindparam("position"))
    .order_by(turns.c.position.desc())
    .limit(RECENT_TURNS)
)
_HELD = (turns.c.id == bindparam("turn")) & (turns.c.fence == bindparam("held_fence"))
_CHECK_HOLD = Prepared(select(turns.c.id).where(_HELD).with_for_update())
_FINISH = Prepared(update(turns).where(_HELD, turns.c.owner.is_not(None)))
_NEW_USAGE = Prepared(insert(usage))


class Superseded(Unavailable):
    """The turn is no longer this process's to write: it was taken over, or its thread was deleted."""


@dataclass(slots=True)
class Hold:
    """A process's right to write one turn."""

    turn_id: str
    thread_id: str
    fence: int = 0
    position: int = 0


@dataclass(slots=True)
class Setting:
    """What a turn needs to know of its thread and its tenant."""

    fleet_revision: int
    has_files: bool = False
    transcripts: list[str] = field(default_factory=list)
    """Of the latest turns, oldest first."""
    waits_for: str | None = None
    """An earlier turn that has not finished."""


def new_thread(connection: Connection, user: Asker, thread_id: str, message: str, length: int = 0) -> None:
    now, title = time.time(), " ".join(message[: TITLE_LENGTH * 2].split())[:TITLE_LENGTH]
    row = {"id": thread_id, "tenant": user.tenant, "user_id": user.id, "title": title, "length": length}
    _NEW_THREAD(connection, row | {"has_files": False, "created": now, "updated": now})


def extend_thread(connection: Connection, user: Asker, thread_id: str) -> tuple[int, bool]:
    """The next position, and whether the thread has files. It locks the thread, which orders its turns."""
    if row := _EXTEND_THREAD(connection, owner(user, thread_id) | {"now": time.time()}).fetchall():
        return row[0][0], bool(row[0][1])
    raise no_such_thread()


def add_turn(
    connection: Connection, hold: Hold, message: str, job: str, replica: str, background: bool
) -> None:
    row = {"id": hold.turn_id, "thread_id": hold.thread_id, "position": hold.position, "fence": hold.fence}
    row |= {
        "message": message,
        "job": job,
        "owner": replica,
        "background": background,
        "created": time.time(),
    }
    _NEW_TURN(connection, row)


def read_setting(
    connection: Connection, user: Asker, hold: Hold, has_files: bool, characters: int
) -> Setting:
    """Reads about `characters` of history, however long the thread is."""
    setting = Setting(fleet_revision(connection, user.tenant), has_files)
    if hold.position > 1:
        with closing(_EARLIER(connection, {"thread": hold.thread_id, "position": hold.position})) as rows:
            for turn_id, running, background, transcript in rows:
                if running and not background:
                    setting.waits_for = turn_id
                    break
                if transcript and characters > 0:
                    setting.transcripts.append(transcript)
                    characters -= len(transcript)
        setting.transcripts.reverse()
    return setting


def check_hold(connection: Connection, hold: Hold) -> None:
    if not _CHECK_HOLD(connection, {"turn": hold.turn_id, "held_fence": hold.fence}).fetchall():
        raise Superseded


def finish_turn(connection: Connection, hold: Hold, values: Json) -> bool:
    """False if this hold finished it already, in a commit that was never acknowledged."""
    ended = {
        "turn": hold.turn_id,
        "held_fence": hold.fence,
        "owner": None,
        "snapshot": None,
        "ended": time.time(),
    }
    if _FINISH(connection, values | ended).rowcount:
        return True
    check_hold(connection, hold)
    return False


def add_usage(connection: Connection, user: Asker, turn_id: str, model: str, tokens: Sequence[int]) -> None:
    row = {
        "tenant": user.tenant,
        "user_id": user.id,
        "key_id": user.key_id,
        "turn_id": turn_id,
        "model": model,
    }
    _NEW_USAGE(connection, row | {"at": time.time(), "input_tokens": tokens[0], "output_tokens": tokens[1]})


def find_turn(connection: Connection, user: Asker, turn_id: str) -> AnyRow | None:
    shown = turns.c["id", "thread_id", "message", "owner", "watched", "snapshot", "reply", "result"]
    return connection.execute(
        select(*shown).join(threads).where(OWNED, turns.c.id == turn_id), owner(user)
    ).first()


def get_turn(connection: Connection, user: Asker, turn_id: str) -> AnyRow:
    if turn := find_turn(connection, user, turn_id):
        return turn
    raise NotFound("There is no such turn.")


def ask_to_stop(connection: Connection, user: Asker, thread_id: str, turn_id: str | None) -> Sequence[str]:
    """Mark the thread's unfinished turns, or just one, for their owners to stop. Returns their ids."""
    get_thread(connection, user, thread_id)
    which = update(turns).where(turns.c.thread_id == thread_id, turns.c.owner.is_not(None))
    if turn_id:
        which = which.where(turns.c.id == turn_id)
    return connection.scalars(which.values(stopping=True).returning(turns.c.id)).all()


def ask_for_snapshots(connection: Connection, turn_id: str) -> None:
    connection.execute(update(turns).where(turns.c.id == turn_id).values(watched=True))


def save_snapshot(connection: Connection, hold: Hold, snapshot: str) -> None:
    _FINISH(connection, {"turn": hold.turn_id, "held_fence": hold.fence, "snapshot": snapshot})


def drop_background_turn(connection: Connection, turn_id: str) -> None:
    unfinished = turns.c.background & turns.c.owner.is_not(None)
    connection.execute(delete(turns).where(turns.c.id == turn_id, unfinished))
