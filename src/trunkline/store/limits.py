"""Queries on the counters behind rate limits and budgets."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, bindparam, delete, func, select, text

from trunkline.store.engine.prepared import Prepared
from trunkline.store.inserts import insert_new, upsert
from trunkline.store.replicas import ALIVE
from trunkline.store.tables.accounts import buckets, budgets, removed_users, spending, user_spending, users
from trunkline.store.threads import AnyRow

CLOCK_SKEW_SECONDS = 10

# Both databases write an upsert alike, but SQLAlchemy has a construct of its own for each.
# After the clock was set back, a bucket has as long to go as it had when it was last drawn on.
_FULL_AT = "buckets.full_at - CASE WHEN buckets.drawn_at > :latest THEN buckets.drawn_at - :now ELSE 0 END"
_DRAW = Prepared(
    text(f"""INSERT INTO buckets (name, full_at, drawn_at) VALUES (:bucket, :since + :seconds, :now)
    ON CONFLICT (name) DO UPDATE
    SET full_at = CASE WHEN {_FULL_AT} > :since THEN {_FULL_AT} ELSE :since END + :seconds, drawn_at = :now
    RETURNING full_at""")
)
_SPEND = Prepared(
    text("""INSERT INTO spending (tenant, month, tokens) VALUES (:tenant, :month, :more)
    ON CONFLICT (tenant, month) DO UPDATE SET tokens = spending.tokens + excluded.tokens""")
)
_USER_SPEND = Prepared(
    text("""INSERT INTO user_spending (tenant, month, user_id, tokens) VALUES (:tenant, :month, :user, :more)
    ON CONFLICT (tenant, month, user_id) DO UPDATE SET tokens = user_spending.tokens + excluded.tokens""")
)
_OF_MONTH = (spending.c.tenant == bindparam("of_tenant")) & (spending.c.month == bindparam("of_month"))
_OF_USER = (
    (user_spending.c.tenant == bindparam("of_tenant"))
    & (user_spending.c.month == bindparam("of_month"))
    & (user_spending.c.user_id == bindparam("of_user"))
)
_USER_USAGE = Prepared(select(user_spending.c.tokens).where(_OF_USER))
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
    times = {"now": now, "since": now - ago, "latest": now + CLOCK_SKEW_SECONDS}
    until_full = {}
    for name in sorted(seconds):  # one order, so that replicas cannot deadlock
        [(full_at,)] = _DRAW(connection, times | {"bucket": name, "seconds": seconds[name]})
        until_full[name] = full_at - now
    return until_full


def drop_full_buckets(connection: Connection) -> None:
    connection.execute(delete(buckets).where(buckets.c.full_at < time.time() - 3600))


def spend(connection: Connection, tokens: Mapping[tuple[str, str, str], int]) -> None:
    """Add tokens, which are given by tenant, month and user, to the totals of the users and their tenants."""
    by_tenant: Counter[tuple[str, str]] = Counter()
    for (tenant, month, user_id), more in sorted(tokens.items()):
        by_tenant[tenant, month] += more
        _USER_SPEND(connection, {"tenant": tenant, "month": month, "user": user_id, "more": more})
    for (tenant, month), more in by_tenant.items():
        _SPEND(connection, {"tenant": tenant, "month": month, "more": more})


def budget_usage(connection: Connection, tenant: str, month: str) -> tuple[int, int | None, int]:
    """Return the tokens spent, the budget that the tenant set for itself, and how many replicas share it."""
    [(spent, budget, replicas)] = _BUDGET_USAGE(connection, {"of_tenant": tenant, "of_month": month})
    return spent or 0, budget, replicas


def user_usage(connection: Connection, tenant: str, month: str, user_id: str) -> int:
    rows = _USER_USAGE(connection, {"of_tenant": tenant, "of_month": month, "of_user": user_id}).fetchall()
    return int(rows[0][0]) if rows else 0


def heavy_users(connection: Connection, tenant: str, month: str, least: int) -> Sequence[AnyRow]:
    """List the users who have `used` at least so many tokens, most first."""
    used = user_spending.c.tokens
    query = select(user_spending.c.user_id.label("id"), users.c.email, used.label("used"))
    query = query.outerjoin_from(user_spending, users, users.c.id == user_spending.c.user_id)
    query = query.where(user_spending.c.tenant == tenant, user_spending.c.month == month, used >= least)
    is_removed = user_spending.c.user_id.in_(select(removed_users.c.id))
    return connection.execute(query.where(~is_removed).order_by(used.desc(), user_spending.c.user_id)).all()


def drop_past_spending(connection: Connection) -> None:
    """Last month's totals stay, for a replica whose clock is behind."""
    recent = time.strftime("%Y-%m", time.gmtime(time.time() - 32 * 86_400))
    connection.execute(delete(user_spending).where(user_spending.c.month < recent))


def lock_budget(connection: Connection, tenant: str) -> int | None:
    """Return the budget that an admin has set. Other changes of it wait for this transaction."""
    connection.execute(insert_new(connection, budgets), {"tenant": tenant})
    tokens: int | None = connection.scalar(
        select(budgets.c.tokens).filter_by(tenant=tenant).with_for_update()
    )
    return tokens


def set_budget(connection: Connection, tenant: str, tokens: int | None) -> None:
    upsert(connection, budgets, {"tenant": tenant}, {"tokens": tokens})
