"""Queries for a tenant's admin. Each looks at a bounded stretch of an index, however long the history is."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import orjson
from sqlalchemy import ColumnElement, Connection, case, exists, func, or_, select

from trunkline.core.errors import NotFound
from trunkline.store.feedback import IS_SHARED
from trunkline.store.records import Position, older_than, read_cursor
from trunkline.store.schema import encode
from trunkline.store.tables.agents import agent_tests
from trunkline.store.tables.feedback import cases
from trunkline.store.tables.threads import calls, threads, turns, usage
from trunkline.store.threads import AnyRow

TURNS_SEARCHED = 5000
CALLS_SEARCHED = 20_000
FAILED_OUTCOMES = ("failed", "unknown")
FIRST_PAGE = read_cursor("")

_COMMIT_SLACK = 5  # A turn's end and its usage are stamped at slightly different times.
_SUMMARY = turns.c["id", "thread_id", "message", "job", "result", "details", "created", "ended"]
_NEWEST_FIRST = (usage.c.at.desc(), usage.c.turn_id.desc())


@dataclass(frozen=True, slots=True)
class LastFailure:
    at: float
    was_test: bool
    cause: str | None
    """It is erased with the call's thread."""


@dataclass(frozen=True, slots=True)
class TurnFilter:
    """What to look for. The empty value of each field matches any turn."""

    agent: str = ""
    outcome: str = ""
    user: str = ""
    """The start of an address, or a whole id."""
    id: str = ""
    """A thread's id, a turn's id, or the end of a turn's id."""
    since: float = 0
    until: float = 0
    min_seconds: float = 0


def find_turns(
    connection: Connection,
    tenant: str,
    sought: TurnFilter,
    agent_key: str | None,
    after: Position,
    limit: int,
) -> tuple[Sequence[AnyRow], Position | None]:
    """Return turns that may fit, and where to go on. The caller checks their outcome and their user."""
    wanted = _conditions(sought, agent_key)
    has_id = (turns.c.id == sought.id) | (turns.c.thread_id == sought.id)
    if sought.id and _by_start(connection, tenant, [has_id], FIRST_PAGE, 1)[0]:
        return _by_start(connection, tenant, [*wanted, has_id], after, limit)
    if sought.id:
        wanted.append(turns.c.id.endswith(sought.id, autoescape=True))
    # Unlike IS NOT NULL, a range makes SQLite use the index.
    running = [*wanted, turns.c.id.in_(select(turns.c.id).where(turns.c.owner > "").correlate(None))]
    if sought.outcome == "running":
        return _by_start(connection, tenant, running, after, limit)
    first = _by_start(connection, tenant, running, after, limit)[0] if after == FIRST_PAGE else []
    rows, last = _finished_turns(connection, tenant, sought, wanted, after, limit)
    return list({row.id: row for row in (*first, *rows)}.values()), last


def _conditions(sought: TurnFilter, agent_key: str | None) -> list[ColumnElement[bool]]:
    """Quotes within JSON strings are escaped, so what was said cannot match a key with its value."""
    ended = func.coalesce(turns.c.ended, time.time())
    wanted: list[ColumnElement[bool]] = []
    if sought.agent:
        is_agent = calls.c.agent_key == agent_key if agent_key else calls.c.agent == sought.agent
        # A call that goes on in the background moves to a turn of its own, and counts for both.
        holder = turns.alias("holder")
        in_turn = (holder.c.id == turns.c.id) | (holder.c.parent_id == turns.c.id)
        in_thread = (calls.c.thread_id == turns.c.thread_id) & (holder.c.id == calls.c.turn_id)
        wanted.append(exists().where(in_thread, is_agent, in_turn))
    if sought.outcome not in ("", "running"):
        outcomes = FAILED_OUTCOMES if sought.outcome in ("failed", "partly_failed") else [sought.outcome]
        wanted.append(or_(*(turns.c.result.contains(f'"outcome":"{each}"') for each in outcomes)))
    if sought.user:
        name = encode(sought.user)
        texts = (f'"email":{name[:-1]}', f'"id":{name}')
        wanted.append(or_(*(turns.c.job.icontains(text, autoescape=True) for text in texts)))
    if sought.since:
        wanted.append(ended >= sought.since)
    if sought.until:
        wanted.append(ended < sought.until)
    if sought.min_seconds:
        wanted.append(ended - turns.c.created >= sought.min_seconds)
    return wanted


def _by_start(
    connection: Connection, tenant: str, wanted: Sequence[ColumnElement[bool]], after: Position, limit: int
) -> tuple[Sequence[AnyRow], Position | None]:
    in_tenant = exists().where(threads.c.id == turns.c.thread_id, threads.c.tenant == tenant)
    query = select(*_SUMMARY).where(*wanted, in_tenant, older_than(turns.c.created, turns.c.id, after))
    rows = connection.execute(query.order_by(turns.c.created.desc(), turns.c.id.desc()).limit(limit)).all()
    return rows, (rows[-1].created, rows[-1].id) if len(rows) == limit else None


def _finished_turns(
    connection: Connection,
    tenant: str,
    sought: TurnFilter,
    conditions: Sequence[ColumnElement[bool]],
    after: Position,
    limit: int,
) -> tuple[Sequence[AnyRow], Position | None]:
    if sought.until:
        after = min(after, (sought.until + _COMMIT_SLACK, ""))
    wanted = [usage.c.tenant == tenant, older_than(usage.c.at, usage.c.turn_id, after)]
    wanted.append(usage.c.at >= sought.since - _COMMIT_SLACK)
    stretch = select(usage.c.at, usage.c.turn_id, usage.c.model).where(*wanted).order_by(*_NEWEST_FIRST)
    edge = connection.execute(stretch.offset(TURNS_SEARCHED - 1).limit(1)).first()
    if edge:
        wanted += [usage.c.at >= edge.at, ~older_than(usage.c.at, usage.c.turn_id, (edge.at, edge.turn_id))]
    wanted.append(usage.c.lists_turn)
    wanted += conditions
    query = select(usage.c.at, *_SUMMARY).join_from(usage, turns, turns.c.id == usage.c.turn_id)
    rows = connection.execute(query.where(*wanted).order_by(*_NEWEST_FIRST).limit(limit)).all()
    if len(rows) == limit:
        return rows, (rows[-1].at, rows[-1].id)
    return rows, (edge.at, edge.turn_id) if edge else None


def tenants_turn(connection: Connection, tenant: str, turn_id: str) -> AnyRow:
    query = select(*_SUMMARY, turns.c.reply, turns.c.transcript, threads.c.title).join_from(turns, threads)
    has_case = exists().where(cases.c.turn_id == turns.c.id)
    query = query.add_columns(IS_SHARED.label("shared"), has_case.label("has_case"))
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
