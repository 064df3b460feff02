"""Queries on the counters behind rate limits and budgets."""

import time
from collections.abc import Mapping

from sqlalchemy import Connection, Double, bindparam, case, delete, func, select, update

from trunkline.store.engine.prepared import Prepared
from trunkline.store.inserts import insert_new, upsert
from trunkline.store.replicas import ALIVE
from trunkline.store.tables.accounts import buckets, budgets, spending

CLOCK_SKEW_SECONDS = 10

_NOW = bindparam("now", type_=Double)
_SINCE = bindparam("since", type_=Double)
# After the clock was set back, a bucket has as long to go as it had when it was last drawn on.
_FULL_AT = buckets.c.full_at - case(
    (buckets.c.drawn_at > _NOW + CLOCK_SKEW_SECONDS, buckets.c.drawn_at - _NOW), else_=0
)
_DRAW = Prepared(
    update(buckets)
    .where(buckets.c.name == bindparam("bucket"))
    .values(full_at=case((_FULL_AT > _SINCE, _FULL_AT), else_=_SINCE) + bindparam("seconds"), drawn_at=_NOW)
    .returning(buckets.c.full_at)
)
_OF_MONTH = (spending.c.tenant == bindparam("of_tenant")) & (spending.c.month == bindparam("of_month"))
_SPEND = Prepared(update(spending).where(_OF_MONTH).values(tokens=spending.c.tokens + bindparam("more")))
_BUDGET_USAGE = Prepared(
    select(
        select(spending.c.tokens).where(_OF_MONTH).scalar_subquery(),
        select(budgets.c.tokens).where(budgets.c.tenant == bindparam("of_tenant")).scalar_subquery(),
        select(func.count()).select_from(ALIVE.subquery()).scalar_subquery(),
    )
)


def draw(connection: Connection, seconds: Mapping[str, float], ago: float = 0) -> dict[str, float]:
    """Put off the time at which each bucket is full again, as of so long `ago`. Returns how long each has."""
    now = time.time()
    until_full = {}
    for name in sorted(seconds):  # one order, so that replicas cannot deadlock
        values = {"bucket": name, "now": now, "since": now - ago, "seconds": seconds[name]}
        while not (rows := _DRAW(connection, values).fetchall()):
            connection.execute(insert_new(connection, buckets), {"name": name, "full_at": 0})
        until_full[name] = rows[0][0] - now
    return until_full


def drop_full_buckets(connection: Connection) -> None:
    connection.execute(delete(buckets).where(buckets.c.full_at < time.time() - 3600))


def spend(connection: Connection, tokens: Mapping[tuple[str, str], int]) -> None:
    """Add to the totals, which are by tenant and month."""
    for (tenant, month), more in sorted(tokens.items()):
        while not _SPEND(connection, {"of_tenant": tenant, "of_month": month, "more": more}).rowcount:
            row = {"tenant": tenant, "month": month, "tokens": 0}
            connection.execute(insert_new(connection, spending), row)


def budget_usage(connection: Connection, tenant: str, month: str) -> tuple[int, int | None, int]:
    """Return the tokens spent, the budget that the tenant set for itself, and how many replicas share it."""
    [(spent, budget, replicas)] = _BUDGET_USAGE(connection, {"of_tenant": tenant, "of_month": month})
    return spent or 0, budget, replicas


def set_budget(connection: Connection, tenant: str, tokens: int | None) -> None:
    upsert(connection, budgets, {"tenant": tenant}, {"tokens": tokens})
