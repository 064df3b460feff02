"""Each tenant's monthly budget of model tokens."""

import asyncio
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import BadInput, RateLimited, Unavailable
from trunkline.core.events import Json
from trunkline.core.translation import _, lazy
from trunkline.hub.accounts.directory import TRUST_SECONDS
from trunkline.hub.accounts.settings import TenantLimits
from trunkline.models.tokens import estimate_tokens
from trunkline.store import audit, limits
from trunkline.store.database import Database

LEAST_RESERVED = 2_000
FIRST_RESERVED = 20_000
"""What a turn is expected to cost until one of the tenant's has ended."""
RECENT_TURNS = 50
WAIT_SECONDS = 10.0
POLL_SECONDS = 0.05


@dataclass(slots=True)
class _MonthlyUsage:
    """What this process knows of one tenant's month."""

    month: str = ""
    used: int = 0
    own_budget: int | None = None
    trusted_until: float = 0.0
    replicas: int = 1
    spent_since_read: int = 0
    reservations: set["Reservation"] = field(default_factory=set)
    recent_costs: deque[int] = field(default_factory=lambda: deque(maxlen=RECENT_TURNS))


@dataclass(slots=True, eq=False)
class Reservation:
    """The part of a budget that is set aside for one turn."""

    usage: _MonthlyUsage
    tokens: int
    spent: int = 0

    def release(self) -> None:
        self.usage.reservations.discard(self)
        if self.spent:
            self.usage.recent_costs.append(self.spent)


class Budgets:
    """A turn that has begun runs to its end. So it begins only if those under way leave room for it."""

    def __init__(self, database: Database, limits_of: Callable[[str], TenantLimits]) -> None:
        self._database = database
        self._limits_of = limits_of
        self._usage: defaultdict[str, _MonthlyUsage] = defaultdict(_MonthlyUsage)
        self._unshared: Counter[tuple[str, str]] = Counter()

    async def check(self, user: Asker) -> None:
        """Raise `RateLimited` if the budget is spent."""
        tenant = user.tenant or ""
        usage = self._usage[tenant]
        if usage.trusted_until < time.monotonic() or usage.month != _month():
            await self._read(tenant)
        limit = self._limit(tenant, usage)
        if limit is not None and usage.used >= limit:
            resets = _next_month()
            raise RateLimited(
                _(
                    "Your organisation has used its budget of {limit:,} tokens for this month. It starts "
                    "again on {resets:%Y-%m-%d}, or when {whom} raises it.",
                    limit=limit,
                    resets=resets,
                    whom=lazy("an admin") if limit == usage.own_budget else lazy("the operator"),
                ),
                retry_after=resets.timestamp() - time.time(),
            )

    async def reserve(self, user: Asker, message: str) -> Reservation | None:
        """Set aside what the costliest recent turn took. Returns None if the tenant has no budget.

        Most turns take less, so one that finds no room waits for the others to end before it is refused.
        """
        tenant = user.tenant or ""
        usage = self._usage[tenant]
        give_up = time.monotonic() + WAIT_SECONDS
        while True:
            await self.check(user)
            if (limit := self._limit(tenant, usage)) is None:
                return None
            reserved = sum(max(0, each.tokens - each.spent) for each in usage.reservations)
            # Each of the other replicas is taken to be as busy as this one.
            elsewhere = (usage.replicas - 1) * (reserved + usage.spent_since_read)
            if usage.used + reserved + elsewhere < limit:
                break
            if time.monotonic() > give_up:
                raise RateLimited(
                    _(
                        "The turns under way may use the rest of your organisation's budget of {limit:,} "
                        "tokens. Try again once they have ended.",
                        limit=limit,
                    ),
                    retry_after=WAIT_SECONDS,
                )
            await asyncio.sleep(POLL_SECONDS)
        usual = max(usage.recent_costs, default=FIRST_RESERVED)
        # A long message is read at least twice: to choose the agents, and to word their answers.
        reservation = Reservation(usage, max(usual, LEAST_RESERVED + 2 * estimate_tokens(message)))
        usage.reservations.add(reservation)
        return reservation

    def count(self, user: Asker, tokens: int) -> None:
        tenant = user.tenant or ""
        usage = self._usage[tenant]
        self._unshared[tenant, _month()] += tokens
        usage.used += tokens
        usage.spent_since_read += tokens

    async def share(self) -> None:
        spent = self._unshared
        if spent:
            self._unshared = Counter()
            try:
                await self._database.write(lambda db: limits.spend(db, spent))
            except Unavailable:
                self._unshared += spent
                raise

    async def report(self, admin: Asker) -> Json:
        tenant = admin.tenant or ""
        usage = await self._read(tenant)
        return {
            "month": usage.month,
            "used": usage.used,
            "limit": self._limit(tenant, usage),
            "ceiling": self._limits_of(tenant).tokens_per_month or None,
            "own": usage.own_budget,
            "resets": _next_month().timestamp(),
            "turns_per_minute": self._limits_of(tenant).turns_per_minute.model_dump(),
        }

    async def set(self, admin: Asker, tokens: int | None) -> None:
        """Set a budget below the operator's, or with None go by the operator's."""
        tenant = admin.tenant or ""
        ceiling = self._limits_of(tenant).tokens_per_month
        if 0 < ceiling < (tokens or 0):
            raise BadInput(f"The operator allows {ceiling:,} tokens a month. Choose that or fewer.")

        def write(connection: Connection) -> None:
            limits.set_budget(connection, tenant, tokens)
            audit.record(connection, admin, "budget.set", tenant, tokens=tokens)

        await self._database.write(write)
        await self._read(tenant)

    def _limit(self, tenant: str, usage: _MonthlyUsage) -> int | None:
        ceiling = self._limits_of(tenant).tokens_per_month or None
        return ceiling if usage.own_budget is None else min(usage.own_budget, ceiling or usage.own_budget)

    async def _read(self, tenant: str) -> _MonthlyUsage:
        month = _month()
        used, own, replicas = await self._database.read(lambda db: limits.budget_usage(db, tenant, month))
        usage = self._usage[tenant]
        used += self._unshared[tenant, month]
        # A write of ours may be on its way, so within a month the count never falls.
        usage.used = max(used, usage.used) if usage.month == month else used
        usage.month = month
        usage.own_budget = own
        usage.replicas = max(1, replicas)
        usage.spent_since_read = 0
        usage.trusted_until = time.monotonic() + TRUST_SECONDS
        return usage


def _month() -> str:
    return time.strftime("%Y-%m", time.gmtime(time.time()))


def _next_month() -> datetime:
    later = datetime.fromtimestamp(time.time(), UTC).replace(day=1) + timedelta(days=32)
    return datetime(later.year, later.month, 1, tzinfo=UTC)
