"""Queries on delegations."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, bindparam, func, insert, select, update

from trunkline.core.events import Json
from trunkline.core.requests import HistoryMessage
from trunkline.store.engine.prepared import Prepared
from trunkline.store.tables.threads import calls, turns
from trunkline.store.threads import AnyRow
from trunkline.store.turns import TurnClaim

_EARLIER_ROWS = 200
_CUT = "… [the rest is left out]"  # Local matching would take a count for an order's number or the like.
_WITH_AGENT = (calls.c.thread_id == bindparam("thread")) & (calls.c.agent_key == bindparam("key"))
_LAST = Prepared(
    select(*calls.c["turn_id", "context_id", "epoch", "waiting_task", "outcome", "updated"])
    .where(_WITH_AGENT)
    .order_by(calls.c.updated.desc())
    .limit(1)
)
_NEW = Prepared(insert(calls))
_UPDATE = Prepared(update(calls).where(calls.c.id == bindparam("call")))
_RECENT_MESSAGES = Prepared(
    select(*(func.substr(column, 1, bindparam("characters")) for column in (turns.c.reply, turns.c.message)))
    .where(turns.c.thread_id == bindparam("thread"), turns.c.position < bindparam("position"))
    .order_by(turns.c.position.desc())
    .limit(bindparam("count"))
)


class LastCall(NamedTuple):
    turn_id: str
    context_id: str | None
    epoch: int
    waiting_task: str | None
    outcome: str | None
    updated: float


def last_call(connection: Connection, thread_id: str, agent_key: str) -> LastCall | None:
    rows = _LAST(connection, {"thread": thread_id, "key": agent_key}).fetchall()
    return LastCall(*rows[0]) if rows else None


def add_call(connection: Connection, row: Json) -> None:
    _NEW(connection, row)


def update_call(connection: Connection, call_id: str, values: Json) -> None:
    _UPDATE(connection, values | {"call": call_id})


def latest_calls(
    connection: Connection, thread_id: str, agent_key: str, outcomes: Sequence[str], count: int
) -> Sequence[AnyRow]:
    """Return the latest exchanges with one agent that ended in one of these ways, oldest first."""
    query = select(calls.c.request, calls.c.answer).where(_WITH_AGENT, calls.c.outcome.in_(outcomes))
    latest = query.order_by(calls.c.updated.desc()).limit(count)
    return connection.execute(latest, {"thread": thread_id, "key": agent_key}).all()[::-1]


def calls_of_turn(connection: Connection, thread_id: str, turn_id: str) -> Sequence[AnyRow]:
    query = select(calls).where(calls.c.thread_id == thread_id, calls.c.turn_id == turn_id)
    return connection.execute(query.order_by(calls.c.started)).all()


def earlier_answers(connection: Connection, claim: TurnClaim, characters: int) -> list[AnyRow]:
    """Return about that much of what agents answered in the thread's other turns, latest first."""
    query = select(calls.c.answer, calls.c.agent, calls.c.updated)
    query = query.where(calls.c.thread_id == claim.thread_id, calls.c.turn_id != claim.turn_id)
    return _up_to(connection, query.order_by(calls.c.updated.desc()), characters)


def earlier_transcripts(connection: Connection, claim: TurnClaim, characters: int) -> list[AnyRow]:
    query = select(turns.c.transcript).where(turns.c.thread_id == claim.thread_id)
    return _up_to(connection, query.order_by(turns.c.position.desc()), characters)


def _up_to(connection: Connection, query: Select[Any], characters: int) -> list[AnyRow]:
    """Read rows until their first column has given that many characters."""
    rows: list[AnyRow] = []
    with connection.execute(query.limit(_EARLIER_ROWS)) as result:
        for row in result:
            rows.append(row)
            characters -= len(row[0] or "")
            if characters <= 0:
                break
    return rows


def calls_of_last_turn(connection: Connection, claim: TurnClaim) -> Sequence[AnyRow]:
    """Return the calls of the last turn that ended, with those that it left running in the background."""
    is_earlier = (turns.c.thread_id == claim.thread_id) & (turns.c.position < claim.position)
    has_ended = select(turns.c.position).where(is_earlier, turns.c.owner.is_(None))
    last = has_ended.order_by(turns.c.position.desc()).limit(1).correlate(None).scalar_subquery()
    last_turns = select(turns.c.id).where(is_earlier, turns.c.position >= last)
    query = select(calls.c.agent_key, calls.c.answer)
    query = query.where(calls.c.thread_id == claim.thread_id, calls.c.turn_id.in_(last_turns))
    return connection.execute(query.order_by(calls.c.started.desc())).all()


def conversation(
    connection: Connection, claim: TurnClaim, count: int, characters: int
) -> list[HistoryMessage]:
    """Return the last `count` messages before this turn, each cut to `characters`, oldest first."""
    wanted = {"thread": claim.thread_id, "position": claim.position, "count": count}
    messages: list[HistoryMessage] = []
    for reply, message in _RECENT_MESSAGES(connection, wanted | {"characters": characters + 1}):
        if reply:
            messages.append(HistoryMessage("assistant", _start_of(reply, characters)))
        if message:
            messages.append(HistoryMessage("user", _start_of(message, characters)))
    return messages[:count][::-1]


def _start_of(text: str, characters: int) -> str:
    """Cut between words where that loses little, since half a figure reads as another figure."""
    if len(text) <= characters:
        return text
    whole_words = text.rpartition(" ")[0]
    return (whole_words if len(whole_words) > characters * 0.9 else text[:characters]) + _CUT
