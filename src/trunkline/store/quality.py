"""Sums for the report on answers. They are read from what a turn stores anyway."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, case, func, literal_column, or_, select

from trunkline.store.feedback import OF_RATED_TURN
from trunkline.store.inspection import FAILED_OUTCOMES
from trunkline.store.records import DAY
from trunkline.store.tables.feedback import feedback
from trunkline.store.tables.threads import calls, turns, usage
from trunkline.store.threads import AnyRow

WEEK = 7 * DAY
FIRST_MONDAY = 4 * DAY
KEY_SEPARATOR = "\n"


def _week(at: ColumnElement[Any]) -> ColumnElement[Any]:
    """Number the weeks from the first Monday of 1970."""
    return func.floor((at - literal_column(str(FIRST_MONDAY))) / literal_column(str(WEEK))).label("week")


def _count(condition: ColumnElement[bool]) -> ColumnElement[int]:
    return func.count(case((condition, 1)))


def start_of(week: int) -> float:
    return FIRST_MONDAY + week * WEEK


def turn_sums(connection: Connection, tenant: str, week: int) -> Sequence[AnyRow]:
    """Sum a week's turns by the keys of the agents that they called, and by model."""
    since = start_of(week)
    keys = func.aggregate_strings(calls.c.agent_key, KEY_SEPARATOR).label("agent_keys")
    failed_calls = _count(calls.c.outcome.in_(FAILED_OUTCOMES)).label("failed")
    recent = select(calls.c.turn_id, keys, failed_calls).where(
        calls.c.tenant == tenant, calls.c.started.between(since - DAY, since + WEEK)
    )
    called = recent.group_by(calls.c.turn_id).subquery()
    # Quotes within JSON strings are escaped, so what was said cannot match a key with its value.
    has_failed = or_(called.c.failed > 0, turns.c.result.contains('"outcome":"failed"'))
    groups = (called.c.agent_keys, usage.c.model)
    query = select(
        *groups,
        _count(usage.c.lists_turn).label("turns"),
        _count(usage.c.lists_turn & has_failed).label("failed"),
        _count(turns.c.result.contains('"origin":"assistant"')).label("unsourced"),
        func.count(turns.c.id).label("timed"),
        func.sum(turns.c.ended - turns.c.created).label("seconds"),
        *(func.sum(usage.c[name]).label(name) for name in ("input_tokens", "cached_tokens", "output_tokens")),
    )
    query = query.outerjoin_from(usage, turns, (turns.c.id == usage.c.turn_id) & usage.c.lists_turn)
    query = query.outerjoin(called, called.c.turn_id == usage.c.turn_id)
    wanted = (usage.c.tenant == tenant) & (usage.c.at >= since) & (usage.c.at < since + WEEK)
    return connection.execute(query.where(wanted).group_by(*groups)).all()


def rating_sums(connection: Connection, tenant: str, since: float) -> Sequence[AnyRow]:
    """Count ratings by the week of their turn, and by the keys of the agents that it called."""
    keys = select(func.aggregate_strings(calls.c.agent_key, KEY_SEPARATOR)).where(OF_RATED_TURN)
    rated = select(_week(feedback.c.answered), keys.scalar_subquery().label("agent_keys"), feedback.c.rating)
    recent = rated.where(feedback.c.tenant == tenant, feedback.c.rated >= since, feedback.c.answered >= since)
    groups = recent.subquery().c
    return connection.execute(select(*groups, func.count().label("ratings")).group_by(*groups)).all()


def agent_names(connection: Connection, tenant: str, since: float) -> Sequence[AnyRow]:
    query = select(calls.c.agent_key.label("id"), func.max(calls.c.agent).label("name"))
    query = query.where(calls.c.tenant == tenant, calls.c.started >= since - DAY)
    return connection.execute(query.group_by(calls.c.agent_key)).all()
