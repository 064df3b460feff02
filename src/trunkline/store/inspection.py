"""Queries for a tenant's admin. Each looks at a bounded stretch of an index, however long the history is."""

from collections.abc import Sequence
from dataclasses import dataclass

import orjson
from sqlalchemy import Connection, case, func, select

from trunkline.core.errors import NotFound
from trunkline.store.records import Position, older_than
from trunkline.store.tables.agents import agent_tests
from trunkline.store.tables.threads import calls, threads, turns, usage
from trunkline.store.threads import AnyRow

TURNS_SEARCHED = 5000
CALLS_SEARCHED = 20_000
FAILED_OUTCOMES = ("failed", "unknown")

_SUMMARY = turns.c["id", "thread_id", "message", "job", "result", "details", "created", "ended"]
_NEWEST_FIRST = (usage.c.at.desc(), usage.c.turn_id.desc())


@dataclass(frozen=True, slots=True)
class LastFailure:
    at: float
    was_test: bool
    cause: str | None
    """It is erased with the call's thread."""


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


def failing_agents(connection: Connection, tenant: str) -> dict[str, LastFailure]:
    """Return, by key, the agents whose latest call or test in this tenant failed."""
    latest = select(*calls.c["agent_key", "outcome", "updated", "started"]).where(calls.c.tenant == tenant)
    recent = latest.order_by(calls.c.started.desc()).limit(CALLS_SEARCHED).subquery()
    has_failed = recent.c.outcome.in_(FAILED_OUTCOMES)
    ends = select(
        recent.c.agent_key,
        func.max(recent.c.updated),
        func.max(case((has_failed, recent.c.updated))),
        func.max(case((has_failed, recent.c.started))),
    )
    # A call that was stopped, or is still in flight, says nothing about the agent.
    ends = ends.where(recent.c.outcome != "stopped").group_by(recent.c.agent_key)
    tested = connection.execute(select(agent_tests).filter_by(tenant=tenant))
    tests = {test.agent_key: test for test in tested}
    failing = {key: LastFailure(test.at, True, test.cause) for key, test in tests.items() if test.cause}
    for key, ended, failed, started in connection.execute(ends).all():
        if key in tests and tests[key].at > ended:
            continue
        failing.pop(key, None)
        if failed == ended:
            errors = select(calls.c.errors).filter_by(tenant=tenant, started=started, agent_key=key)
            causes = orjson.loads(connection.scalar(errors) or "[]")
            failing[key] = LastFailure(ended, False, causes[-1] if causes else None)
    return failing
