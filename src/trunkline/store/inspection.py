"""Queries for a tenant's admin. Each looks at a bounded stretch of an index, however long the history is."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from trunkline.core.errors import NotFound
from trunkline.store.records import Position, older_than
from trunkline.store.tables.threads import calls, threads, turns, usage
from trunkline.store.threads import AnyRow

TURNS_SEARCHED = 5000
CALLS_SEARCHED = 20_000

_SUMMARY = turns.c["id", "thread_id", "message", "job", "result", "details", "created", "ended"]
_NEWEST_FIRST = (usage.c.at.desc(), usage.c.turn_id.desc())


def recent_turns(
    connection: Connection, tenant: str, after: Position, holding: Sequence[str], limit: int
) -> tuple[Sequence[AnyRow], Position | None]:
    """Return a row for each turn whose result has every text of `holding`, and where to go on."""
    wanted = [usage.c.tenant == tenant, older_than(usage.c.at, usage.c.turn_id, after)]
    stretch = select(usage.c.at, usage.c.turn_id, usage.c.model).where(*wanted).order_by(*_NEWEST_FIRST)
    edge = connection.execute(stretch.offset(TURNS_SEARCHED - 1).limit(1)).first()
    if edge:
        wanted += [usage.c.at >= edge.at, ~older_than(usage.c.at, usage.c.turn_id, (edge.at, edge.turn_id))]
    wanted.append(usage.c.lists_turn)
    wanted += [turns.c.result.contains(text, autoescape=True) for text in holding]
    query = select(usage.c.at, *_SUMMARY).join_from(usage, turns, turns.c.id == usage.c.turn_id)
    rows = connection.execute(query.where(*wanted).order_by(*_NEWEST_FIRST).limit(limit)).all()
    if len(rows) == limit:
        return rows, (rows[-1].at, rows[-1].id)
    return rows, (edge.at, edge.turn_id) if edge else None


def tenants_turn(connection: Connection, tenant: str, turn_id: str) -> AnyRow:
    query = select(*_SUMMARY, turns.c.reply, turns.c.transcript, threads.c.title).join_from(turns, threads)
    if row := connection.execute(query.where(threads.c.tenant == tenant, turns.c.id == turn_id)).first():
        return row
    raise NotFound("There is no such turn. Its thread may have been deleted.")


def recent_calls(
    connection: Connection, tenant: str, agent_key: str, since: float, limit: int
) -> tuple[Sequence[AnyRow], float]:
    """Return an agent's ended calls, newest first, and the time from which none is missing."""
    latest = select(calls.c.started).where(calls.c.tenant == tenant).order_by(calls.c.started.desc())
    since = max(since, connection.scalar(latest.offset(CALLS_SEARCHED).limit(1)) or 0)
    query = latest.add_columns(*calls.c["updated", "outcome", "errors", "turn_id", "user_id"]).where(
        calls.c.started >= since, calls.c.agent_key == agent_key, calls.c.outcome.is_not(None)
    )
    rows = connection.execute(query.limit(limit)).all()
    return rows, rows[-1].started if len(rows) == limit else since
