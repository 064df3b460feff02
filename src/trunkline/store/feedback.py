"""Queries on ratings, and on the consent that may come with one."""

import time
from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, delete, exists, select

from trunkline.core.askers import Asker
from trunkline.core.errors import Conflict, NotFound
from trunkline.core.events import Json
from trunkline.core.translation import lazy
from trunkline.store.inserts import upsert
from trunkline.store.records import Position, older_than
from trunkline.store.tables.feedback import cases, feedback
from trunkline.store.tables.threads import calls, threads, turns
from trunkline.store.threads import OWNED, AnyRow, owner

_consent = feedback.alias("consent")
IS_SHARED = exists().where(
    _consent.c.thread_id == turns.c.thread_id,
    _consent.c.shared,
    _consent.c.position >= turns.c.position,
    _consent.c.answered >= turns.c.ended,  # A background task may begin earlier and answer later.
)
"""Whether the asker has opened a row of `turns` to admins."""
OF_RATED_TURN = (calls.c.thread_id == feedback.c.thread_id) & (calls.c.turn_id == feedback.c.turn_id)

_GIVEN = select(*feedback.c["turn_id", "rating", "comment", "shared"])


def lock_own_answer(connection: Connection, user: Asker, turn_id: str) -> AnyRow:
    """Lock the turn's thread, which orders a rating with its deletion and with the making of cases."""
    query = select(*turns.c["id", "thread_id", "position", "ended"]).join(threads)
    locked = query.where(OWNED, turns.c.id == turn_id).with_for_update(of=threads)
    turn = connection.execute(locked, owner(user)).first()
    if turn is None:
        raise NotFound(lazy("There is no such answer of yours. Its thread may have been deleted."))
    if turn.ended is None:
        raise Conflict(lazy("That answer is not finished yet."))
    return turn


def of_turn(connection: Connection, turn_id: str) -> Json | None:
    row = connection.execute(_GIVEN.where(feedback.c.turn_id == turn_id)).first()
    return _given(row) if row else None


def of_own_turn(connection: Connection, user: Asker, turn_id: str) -> Json | None:
    query = _GIVEN.where(feedback.c.turn_id == turn_id, feedback.c.thread_id == threads.c.id, OWNED)
    row = connection.execute(query, owner(user)).first()
    return _given(row) if row else None


def of_thread(connection: Connection, thread_id: str) -> dict[str, Json]:
    rows = connection.execute(_GIVEN.where(feedback.c.thread_id == thread_id))
    return {row.turn_id: _given(row) for row in rows}


def _given(row: AnyRow) -> Json:
    return {"rating": row.rating, "comment": row.comment, "share": row.shared}


def save(
    connection: Connection, tenant: str | None, turn: AnyRow, rating: str, comment: str, shared: bool
) -> None:
    place = {"thread_id": turn.thread_id, "tenant": tenant, "position": turn.position, "answered": turn.ended}
    given = {"rating": rating, "comment": comment, "shared": shared, "rated": time.time()}
    upsert(connection, feedback, {"turn_id": turn.id, **place}, given)


def remove(connection: Connection, turn_id: str) -> None:
    connection.execute(delete(feedback).where(feedback.c.turn_id == turn_id))


def drop_unshared_cases(connection: Connection, turn: AnyRow) -> None:
    """Delete the cases that this turn's consent covered, unless another consent still does."""
    closed = select(turns.c.id).where(
        turns.c.thread_id == turn.thread_id, turns.c.position <= turn.position, ~IS_SHARED
    )
    connection.execute(delete(cases).where(cases.c.turn_id.in_(closed)))


def latest(
    connection: Connection, tenant: str, rating: str, agent_key: str, after: Position, limit: int
) -> Sequence[AnyRow]:
    """List rated turns, the last rated first. An empty `rating` or `agent_key` matches any."""
    wanted: list[ColumnElement[bool]] = [feedback.c.tenant == tenant]
    if rating:
        wanted.append(feedback.c.rating == rating)
    if agent_key:
        wanted.append(exists().where(OF_RATED_TURN, calls.c.agent_key == agent_key))
    query = select(
        *feedback.c["rating", "comment", "rated"],
        *turns.c["id", "thread_id", "job", "result", "created", "ended"],
        IS_SHARED.label("shared"),
        exists().where(cases.c.turn_id == turns.c.id).label("has_case"),
    ).join_from(feedback, turns)
    query = query.where(*wanted, older_than(feedback.c.rated, feedback.c.turn_id, after))
    newest_first = query.order_by(feedback.c.rated.desc(), feedback.c.turn_id.desc())
    return connection.execute(newest_first.limit(limit)).all()
