"""Queries on usage and the audit log, and deleting what is past its retention."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import mul
from typing import Any, Literal

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    Table,
    case,
    exists,
    func,
    literal,
    literal_column,
    null,
    or_,
    select,
    update,
)

from trunkline.core.errors import BadInput
from trunkline.store.credentials import key_label
from trunkline.store.engine.prepared import Prepared
from trunkline.store.erasure import BATCH_THREADS, drop_rows
from trunkline.store.tables.accounts import passes, removed_users
from trunkline.store.tables.audit import audit
from trunkline.store.tables.threads import calls, threads, turns, usage
from trunkline.store.threads import HIDDEN, AnyRow, hide_threads
from trunkline.store.users import acts_through, address_of

UsageGroup = Literal["user", "key", "model"]
TokenPrices = tuple[float, float, float]
"""What one input token, one cached token and one output token each add to the cost."""
Position = tuple[float, str]
"""A time and an id, which together order a log."""

DAY = 86_400
BATCH_RECORDS = 2000
CALLED = "agent.called"

_ADD_USAGE = Prepared(usage.insert())


@dataclass(frozen=True)
class AuditSearch:
    """What entries of the audit log must match. What is left empty matches all."""

    person: str = ""
    """Part of the actor or of the subject. With an @, the details are searched too."""
    action: str = ""
    """An action, or its part before the dot."""
    since: float | None = None
    until: float | None = None

    def conditions(
        self,
        at: ColumnElement[float],
        actor: ColumnElement[str],
        action: ColumnElement[str],
        subject: ColumnElement[str],
        *details: ColumnElement[str],
    ) -> list[ColumnElement[bool]]:
        wanted: list[ColumnElement[bool]] = []
        if person := self.person.strip().lower():
            # Details name the person whose turn was read, for one. A mere word would match their keys.
            texts = (actor, subject, *(details if "@" in person else ()))
            wanted.append(or_(*(text.icontains(person, autoescape=True) for text in texts)))
        if self.action:
            wanted.append((action == self.action) | action.startswith(f"{self.action}.", autoescape=True))
        if self.since is not None:
            wanted.append(at >= self.since)
        if self.until is not None:
            wanted.append(at < self.until)
        return wanted


def as_dict(row: AnyRow) -> dict[str, Any]:
    """Convert a row to a dict with plain strings as keys, which orjson insists on."""
    return dict(zip(map(str, row._fields), row, strict=True))


def read_cursor(cursor: str) -> Position:
    at, _, row_id = cursor.partition("_")
    with suppress(ValueError):
        if not cursor or math.isfinite(float(at)):
            return float(at or math.inf), row_id
    raise BadInput("cursor: give the `next` of the page before.")


def _day(at: ColumnElement[Any]) -> ColumnElement[Any]:
    return func.floor(at / literal_column(str(DAY))).label("day")


def _owned_by(table: Table, tenant: str | None, user_id: str | None) -> ColumnElement[bool]:
    in_tenant = table.c.tenant == tenant
    return in_tenant & acts_through(table.c.user_id, user_id) if user_id else in_tenant


def add_usage(connection: Connection, row: dict[str, Any], model: str, lists_turn: bool) -> None:
    _ADD_USAGE(connection, row | {"at": time.time(), "model": model, "lists_turn": lists_turn})


def tokens_used(
    connection: Connection,
    tenant: str | None,
    user_id: str | None,
    since: float,
    by: UsageGroup,
    prices: Mapping[str, TokenPrices],
) -> Sequence[AnyRow]:
    """Sum turns, tokens and cost by day and `by`. The cost is null where no model has a price."""
    column = {"user": usage.c.user_id, "key": usage.c.key_id, "model": usage.c.model}[by]
    name = {
        "user": address_of(column),
        "key": select(passes.c.name).where(passes.c.id == column).scalar_subquery(),
        "model": column,
    }[by]
    day = _day(usage.c.at)
    tokens = usage.c["input_tokens", "cached_tokens", "output_tokens"]
    costs = {model: sum(map(mul, tokens, of_each)) for model, of_each in prices.items()}
    query = select(
        day,
        column.label("id"),
        name.label("name"),
        func.count(usage.c.turn_id.distinct()).label("turns"),  # A turn has a row for each of its models.
        *(func.sum(each).label(each.name) for each in tokens),
        (func.sum(case(costs, value=usage.c.model)) if costs else null()).label("cost"),
    ).where(_owned_by(usage, tenant, user_id), usage.c.at >= since)
    if by == "key":
        query = query.add_columns(key_label(column).label("label"))
    return connection.execute(query.group_by(day, column).order_by(day, column)).all()


def models_used(
    connection: Connection, tenant: str | None, user_id: str | None, since: float
) -> Sequence[str]:
    has_tokens = (usage.c.input_tokens > 0) | (usage.c.output_tokens > 0)
    query = select(usage.c.model).where(_owned_by(usage, tenant, user_id), usage.c.at >= since, has_tokens)
    return connection.scalars(query.distinct()).all()


def calls_made(
    connection: Connection, tenant: str | None, user_id: str | None, since: float
) -> Sequence[AnyRow]:
    day = _day(calls.c.started)
    query = select(
        day,
        calls.c.agent_key.label("id"),
        func.max(calls.c.agent).label("name"),
        func.count().label("calls"),
        func.sum(case((calls.c.outcome.in_(("failed", "unknown")), 1), else_=0)).label("failed"),
        func.sum(calls.c.updated - calls.c.started).label("seconds"),
    ).where(_owned_by(calls, tenant, user_id), calls.c.started >= since)
    return connection.execute(query.group_by(day, calls.c.agent_key).order_by(day, calls.c.agent_key)).all()


def changes(
    connection: Connection, tenant: str | None, search: AuditSearch, before: Position, limit: int
) -> Sequence[AnyRow]:
    key = case((audit.c.action.startswith("key."), key_label(audit.c.subject)))
    query = select(*audit.c["id", "at", "actor", "action", "subject", "details"], key.label("key"))
    # An entry about a key is found by the key's owner.
    subject = func.coalesce(key, audit.c.subject)
    query = query.where(
        *search.conditions(audit.c.at, audit.c.actor, audit.c.action, subject, audit.c.details)
    )
    query = query.where(audit.c.tenant == tenant, older_than(audit.c.at, audit.c.id, before))
    return connection.execute(query.order_by(audit.c.at.desc(), audit.c.id.desc()).limit(limit)).all()


def delegations(
    connection: Connection, tenant: str | None, search: AuditSearch, before: Position, limit: int
) -> Sequence[AnyRow]:
    """List who called which agent, and how it went, but not what was said."""
    shown = calls.c["id", "started", "updated", "user_id", "key_id", "agent", "outcome", "turn_id"]
    actor = func.coalesce(address_of(calls.c.user_id), calls.c.user_id)
    query = select(*shown, actor.label("actor"), key_label(calls.c.key_id).label("key"))
    query = query.where(*search.conditions(calls.c.started, actor, literal(CALLED), calls.c.agent))
    query = query.where(calls.c.tenant == tenant, older_than(calls.c.started, calls.c.id, before))
    return connection.execute(query.order_by(calls.c.started.desc(), calls.c.id.desc()).limit(limit)).all()


def older_than(at: ColumnElement[Any], row_id: ColumnElement[Any], position: Position) -> ColumnElement[bool]:
    return (at <= position[0]) & ((at < position[0]) | (row_id < position[1]))


def _idle_threads(before: float) -> Select[str]:
    running = exists().where(turns.c.thread_id == threads.c.id, turns.c.owner.is_not(None))
    return select(threads.c.id).where(threads.c.updated < before, ~running, ~HIDDEN)


def old_threads(connection: Connection, before: float) -> Sequence[str]:
    """Return one batch of the threads that are past their retention."""
    return connection.scalars(_idle_threads(before).limit(BATCH_THREADS)).all()


def hide_old_threads(connection: Connection, thread_ids: Sequence[str], before: float) -> None:
    """Hide those of the threads that nobody has used since they were found."""
    still_old = _idle_threads(before).where(threads.c.id.in_(thread_ids)).with_for_update()
    hide_threads(connection, connection.scalars(still_old).all())


def drop_old_records(connection: Connection, before: float) -> bool:
    """Delete a batch of usage and the audit log. A call stays as long as its thread, which needs it."""
    is_named = func.coalesce(removed_users.c.email, removed_users.c.subject).is_not(None)
    named = update(removed_users).where(removed_users.c.removed < before, is_named)
    connection.execute(named.values(email=None, subject=None, object_id=None))
    unneeded = ~exists().where(threads.c.id == calls.c.thread_id)
    return (
        drop_rows(connection, audit, audit.c.at < before, BATCH_RECORDS)
        or drop_rows(connection, usage, usage.c.at < before, BATCH_RECORDS)
        or drop_rows(connection, calls, (calls.c.started < before) & unneeded, BATCH_RECORDS)
    )
