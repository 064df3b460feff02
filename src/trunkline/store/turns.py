"""Queries on the life of a turn."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field

from sqlalchemy import Connection, Update, bindparam, delete, exists, false, func, insert, select, update

from trunkline.core.askers import Asker
from trunkline.core.errors import NotFound, Unauthenticated, Unavailable
from trunkline.core.events import Approval, Json
from trunkline.core.translation import lazy
from trunkline.store.agents import fleet_revision
from trunkline.store.approvals import waiting_in_thread
from trunkline.store.engine.notices import notify
from trunkline.store.engine.prepared import Prepared
from trunkline.store.search import folded_copy
from trunkline.store.tables.threads import approvals, threads, turns
from trunkline.store.threads import HIDDEN, OWNED, OWNED_THREAD, AnyRow, get_thread, no_such_thread, owner
from trunkline.store.users import NOT_REMOVED, acts_through

TITLE_LENGTH = 80
RECENT_TURNS = 400
_TURNS_IN_A_BLOCK = 100

_THREAD_ROW = select(*(bindparam(column.name, type_=column.type) for column in threads.c))
_NEW_THREAD = Prepared(insert(threads).from_select(threads.c.keys(), _THREAD_ROW.where(NOT_REMOVED)))
_EXTEND_THREAD = Prepared(
    update(threads)
    .where(OWNED_THREAD)
    .values(length=threads.c.length + 1, updated=bindparam("now"))
    .returning(threads.c.length)
)
_NEW_TURN = Prepared(insert(turns))
_IS_EARLIER = (turns.c.thread_id == bindparam("thread")) & (turns.c.position < bindparam("position"))
_UNFINISHED = turns.c.owner.is_not(None)
_ANY_PENDING = exists().where(approvals.c.thread_id == bindparam("thread"), approvals.c.state == "pending")
_EARLIER = Prepared(
    select(*turns.c["id", "owner", "background", "stopping", "transcript"], _ANY_PENDING)
    .where(_IS_EARLIER, turns.c.position > bindparam("skipped"))
    .order_by(turns.c.position.desc())
)
_LAST_JOB = Prepared(
    select(turns.c.job)
    .join(threads)
    .where(OWNED, turns.c.thread_id == bindparam("thread"))
    .order_by(turns.c.position.desc())
    .limit(1)
)
_OWNED_TURN = (
    select(*turns.c["id", "thread_id", "position", "message", "job", "reply", "result"])
    .add_columns(*turns.c["owner", "fence", "watched", "snapshot"])
    .join(threads)
    .where(OWNED, turns.c.id == bindparam("turn"))
)
_CLAIMED = (turns.c.id == bindparam("turn")) & (turns.c.fence == bindparam("claimed_fence"))
_CHECK_CLAIM = Prepared(select(turns.c.owner).where(_CLAIMED).with_for_update())
_WRITE = Prepared(update(turns).where(_CLAIMED, _UNFINISHED).returning(turns.c.watched))


class Superseded(Unavailable):
    """The turn is no longer this process's to write: it was taken over, or its thread was deleted."""


@dataclass(slots=True)
class TurnClaim:
    """A process's right to write one turn."""

    turn_id: str
    thread_id: str
    fence: int = 0
    position: int = 0


@dataclass(slots=True)
class ThreadState:
    """What a turn needs to know of its thread and its tenant."""

    fleet_revision: int
    transcripts: list[str] = field(default_factory=list)
    """The transcripts of the latest turns, oldest first."""
    skipped: int = 0
    """How many turns before those were not read."""
    waits_for: str | None = None
    """An earlier turn that has not finished."""
    approvals: Sequence[Approval] = ()
    """The actions that wait in the thread."""


def new_thread(connection: Connection, user: Asker, thread_id: str, message: str, length: int = 0) -> None:
    now = time.time()
    title = " ".join(message[: TITLE_LENGTH * 2].split())[:TITLE_LENGTH]
    row: Json = {"id": thread_id, "tenant": user.tenant, "user_id": user.id, "title": title, "length": length}
    row |= {"created": now, "updated": now, "account": user.account_id}
    if not _NEW_THREAD(connection, row).rowcount:
        raise Unauthenticated("This user was removed.")


def extend_thread(connection: Connection, user: Asker, thread_id: str) -> int:
    """Lock the thread, which orders its turns. Return the next position."""
    if row := _EXTEND_THREAD(connection, owner(user, thread_id) | {"now": time.time()}).fetchall():
        return int(row[0][0])
    raise no_such_thread()


def add_turn(
    connection: Connection,
    claim: TurnClaim,
    message: str,
    job: str,
    replica: str,
    background: bool,
    parent_id: str | None = None,
) -> None:
    place = {"thread_id": claim.thread_id, "position": claim.position, "parent_id": parent_id}
    content = {"message": message, "folded_message": folded_copy(message), "job": job}
    running = {"owner": replica, "fence": claim.fence, "background": background, "created": time.time()}
    _NEW_TURN(connection, {"id": claim.turn_id, **place, **content, **running})


def read_thread_state(connection: Connection, user: Asker, claim: TurnClaim) -> ThreadState:
    state = ThreadState(fleet_revision(connection, user.tenant))
    if claim.position <= 1:
        return state
    place = {"thread": claim.thread_id, "position": claim.position}
    # The start moves by blocks, so that most turns begin with the same history as the one before.
    state.skipped = max(0, claim.position - RECENT_TURNS) // _TURNS_IN_A_BLOCK * _TURNS_IN_A_BLOCK
    one_ran = has_pending = False
    with closing(_EARLIER(connection, place | {"skipped": state.skipped})) as rows:
        for turn_id, running, background, stopping, transcript, any_pending in rows:
            has_pending = any_pending
            if running and not background:
                state.waits_for = turn_id
                return state
            one_ran = one_ran or not (background or stopping)
            if transcript:
                state.transcripts.append(transcript)
    state.transcripts.reverse()
    if has_pending:
        state.approvals = waiting_in_thread(connection, claim.thread_id)
    # A turn that ran has waited for all before it. One that was stopped, or in the background, has not.
    if not one_ran and state.skipped:
        older = select(turns.c.id).where(_IS_EARLIER, _UNFINISHED, ~turns.c.background).limit(1)
        state.waits_for = connection.scalar(older, place)
    return state


def _is_unfinished(connection: Connection, claim: TurnClaim) -> bool:
    rows = _CHECK_CLAIM(connection, {"turn": claim.turn_id, "claimed_fence": claim.fence}).fetchall()
    if not rows:
        raise Superseded
    return rows[0][0] is not None


def check_claim(connection: Connection, claim: TurnClaim) -> None:
    """Raise `Superseded` if the turn was taken over, or its own last write has overtaken this one."""
    if not _is_unfinished(connection, claim):
        raise Superseded


def write_turn(connection: Connection, claim: TurnClaim, **values: object) -> bool:
    rows = _WRITE(connection, values | {"turn": claim.turn_id, "claimed_fence": claim.fence}).fetchall()
    if rows and rows[0][0] is not None:
        notify(connection, claim.turn_id)
    return bool(rows)


def finish_turn(connection: Connection, claim: TurnClaim, values: Json) -> bool:
    """Store the turn's end. Return False if this claim already did, in an unacknowledged commit."""
    ended = {"owner": None, "snapshot": None, "ended": time.time()}
    searched = {"folded_reply": folded_copy(values.get("reply"))}
    return write_turn(connection, claim, **values | ended | searched) or _is_unfinished(connection, claim)


def last_job(connection: Connection, user: Asker, thread_id: str) -> str | None:
    rows = _LAST_JOB(connection, owner(user, thread_id)).fetchall()
    return rows[0][0] if rows else None


def find_turn(connection: Connection, user: Asker, turn_id: str) -> AnyRow | None:
    return connection.execute(_OWNED_TURN, owner(user) | {"turn": turn_id}).first()


def get_turn(connection: Connection, user: Asker, turn_id: str) -> AnyRow:
    if turn := find_turn(connection, user, turn_id):
        return turn
    raise NotFound(lazy("There is no such turn."))


def ask_to_stop(connection: Connection, user: Asker, thread_id: str, turn_id: str | None) -> Sequence[str]:
    """Mark the thread's unfinished turns, or just one, for their owners to stop. Returns their ids."""
    get_thread(connection, user, thread_id)
    which = update(turns).where(turns.c.thread_id == thread_id, _UNFINISHED)
    if turn_id:
        which = which.where(turns.c.id == turn_id)
    return _mark_stopping(connection, which)


def ask_to_stop_all(connection: Connection, tenant: str | None, user_id: str) -> None:
    """Mark all of a user's unfinished turns for their owners to stop."""
    theirs = select(threads.c.id).where(threads.c.tenant == tenant, acts_through(threads.c.user_id, user_id))
    _mark_stopping(connection, update(turns).where(_UNFINISHED, turns.c.thread_id.in_(theirs)))


def _mark_stopping(connection: Connection, which: Update) -> Sequence[str]:
    marked = connection.execute(which.values(stopping=True).returning(turns.c.id, turns.c.owner)).all()
    for replica in {row.owner for row in marked}:
        notify(connection, replica)
    return [row.id for row in marked]


def ask_for_snapshots(connection: Connection, turn_id: str) -> None:
    watch = update(turns).where(turns.c.id == turn_id, _UNFINISHED).values(watched=True)
    if replica := connection.scalar(watch.returning(turns.c.owner)):
        notify(connection, replica)


def ask_for_notice(connection: Connection, turn_id: str) -> None:
    """Ask to be notified when this turn ends."""
    # `watched` is null if nobody waits for a turn, and true if they want its snapshots too.
    watch = update(turns).where(turns.c.id == turn_id, _UNFINISHED)
    connection.execute(watch.values(watched=func.coalesce(turns.c.watched, false())))


def existing_threads(connection: Connection, thread_ids: Sequence[str]) -> set[str]:
    return set(connection.scalars(select(threads.c.id).where(threads.c.id.in_(thread_ids), ~HIDDEN)))


def background_turns_of(connection: Connection, thread_id: str, turn_id: str) -> Sequence[str]:
    query = select(turns.c.id).where(turns.c.thread_id == thread_id, turns.c.parent_id == turn_id)
    return connection.scalars(query.order_by(turns.c.position)).all()


def drop_background_turn(connection: Connection, turn_id: str) -> None:
    connection.execute(delete(turns).where(turns.c.id == turn_id, turns.c.background, _UNFINISHED))
