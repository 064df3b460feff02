"""Monthly budgets of model tokens, for each tenant and for each user."""

import asyncio
import math
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection

from trunkline.core.askers import ADMIN, Asker
from trunkline.core.errors import BadInput, RateLimited, Unavailable
from trunkline.core.events import Json
from trunkline.core.translation import _, lazy, ngettext
from trunkline.core.versions import check_current
from trunkline.hub.accounts.directory import TRUST_SECONDS
from trunkline.hub.accounts.settings import TenantLimits
from trunkline.hub.notifications.alerts import warn_of_budget
from trunkline.hub.notifications.service import Notifications
from trunkline.models.tokens import estimate_tokens
from trunkline.store import audit, limits
from trunkline.store.database import Database
from trunkline.store.records import as_dict

LEAST_RESERVED = 2_000
FIRST_RESERVED = 20_000
"""What a turn is expected to cost until one under the same budget has ended."""
RECENT_TURNS = 50
WAIT_SECONDS = 10.0
POLL_SECONDS = 0.05
WARNING_PERCENT = 80


@dataclass(slots=True)
class _MonthlyUsage:
    """What this process knows of one tenant's month, or of one user's."""

    tenant: str
    user_id: str | None = None
    month: str = ""
    used: int = 0
    own_budget: int | None = None
    trusted_until: float = 0.0
    replicas: int = 1
    spent_since_read: int = 0
    reservations: set["Reservation"] = field(default_factory=set)
    recent_costs: deque[int] = field(default_factory=lambda: deque(maxlen=RECENT_TURNS))

    def expected(self, replicas: int) -> int:
        """What will have been used once the turns under way have ended."""
        reserved = sum(max(0, each.tokens - each.spent) for each in self.reservations)
        # Each of the other replicas is taken to be as busy as this one.
        return self.used + reserved + (replicas - 1) * (reserved + self.spent_since_read)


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

    def __init__(
        self, database: Database, limits_of: Callable[[str], TenantLimits], notifications: Notifications
    ) -> None:
        self._notifications = notifications
        self._database = database
        self._limits_of = limits_of
        self._usage: dict[tuple[str, str | None], _MonthlyUsage] = {}
        self._unshared: Counter[tuple[str, str, str]] = Counter()

    async def check(self, user: Asker) -> None:
        """Raise `RateLimited` if the tenant's budget or the user's is spent."""
        for usage, limit in await self._current(user):
            if usage.used >= limit:
                retry_after = _next_month().timestamp() - time.time()
                raise RateLimited(_used_up(usage, limit), retry_after=retry_after)

    async def reserve(self, user: Asker, message: str) -> list[Reservation]:
        """Set aside what the costliest recent turn took, in each budget that the user is under.

        Most turns take less, so one that finds no room waits for the others to end before it is refused.
        """
        give_up = time.monotonic() + WAIT_SECONDS
        while True:
            await self.check(user)
            budgets = self._limited(user)
            replicas = self._of(user.tenant).replicas
            full = [(usage, limit) for usage, limit in budgets if usage.expected(replicas) >= limit]
            if not full:
                break
            if time.monotonic() > give_up:
                raise RateLimited(_all_reserved(*full[0]), retry_after=WAIT_SECONDS)
            await asyncio.sleep(POLL_SECONDS)
        reservations = []
        for usage, _limit in budgets:
            usual = max(usage.recent_costs, default=FIRST_RESERVED)
            # A long message is read at least twice: to choose the agents, and to word their answers.
            reservation = Reservation(usage, max(usual, LEAST_RESERVED + 2 * estimate_tokens(message)))
            usage.reservations.add(reservation)
            reservations.append(reservation)
        return reservations

    def count(self, user: Asker, tokens: int) -> None:
        self._unshared[user.tenant or "", _month(), user.account_id] += tokens
        for usage in self._usages(user):
            usage.used += tokens
            usage.spent_since_read += tokens

    def own_warning(self, user: Asker) -> str | None:
        """Say that the user's own budget nears its end, if it does by what this process knows."""
        own = [(usage, limit) for usage, limit in self._limited(user) if usage.user_id is not None]
        return _warning(*own[0]) if own else None

    async def warnings(self, user: Asker) -> list[str]:
        """Say which of the user's budgets near their end and, to an admin, how many users' do."""
        texts = [text for usage, limit in await self._current(user) if (text := _warning(usage, limit))]
        if user.role == ADMIN and (count := len(await self._heavy_users(user.tenant or ""))):
            texts.append(
                ngettext(
                    "{count} user has used most or all of their budget for this month. See Usage.",
                    "{count} users have used most or all of their budgets for this month. See Usage.",
                    count,
                )
            )
        return texts

    async def own_report(self, user: Asker) -> Json | None:
        """Describe the user's own budget, if there is one."""
        for usage, limit in await self._current(user):
            if usage.user_id is not None:
                return {"used": usage.used, "limit": limit, "resets": _next_month().timestamp()}
        return None

    async def share(self) -> None:
        spent = self._unshared
        if spent:
            self._unshared = Counter()
            try:
                await self._database.write(lambda db: self._spend(db, spent))
            except Unavailable:
                self._unshared += spent
                raise

    def _spend(self, connection: Connection, spent: Counter[tuple[str, str, str]]) -> None:
        """Store what was spent, and with it a warning for each budget that now nears its end."""
        limits.spend(connection, spent)
        if not self._notifications.enabled:
            return
        totals = []
        for tenant, month in sorted({key[:2] for key in spent}):
            used, own_budget, _replicas = limits.budget_usage(connection, tenant, month)
            totals.append(_MonthlyUsage(tenant, None, month, used, own_budget))
        for tenant, month, user_id in sorted(spent):
            if self._limits_of(tenant).user_tokens_per_month:
                used = limits.user_usage(connection, tenant, month, user_id)
                totals.append(_MonthlyUsage(tenant, user_id, month, used))
        for each in totals:
            if (limit := self._limit(each)) and each.used >= _warning_level(limit):
                warn_of_budget(
                    connection, self._notifications, each.tenant, each.user_id, each.month, each.used, limit
                )

    async def report(self, admin: Asker) -> Json:
        tenant = admin.tenant or ""
        usage = self._of(tenant)
        await self._read(usage)
        return {
            "month": usage.month,
            "used": usage.used,
            "limit": self._limit(usage),
            "ceiling": self._limits_of(tenant).tokens_per_month or None,
            "own": usage.own_budget,
            "resets": _next_month().timestamp(),
            "turns_per_minute": self._limits_of(tenant).turns_per_minute.model_dump(),
            "user_limit": self._limits_of(tenant).user_tokens_per_month or None,
            "users": await self._heavy_users(tenant),
        }

    async def set(self, admin: Asker, tokens: int | None, if_match: str | None = None) -> None:
        """Set a budget below the operator's, or with None go by the operator's."""
        tenant = admin.tenant or ""
        ceiling = self._limits_of(tenant).tokens_per_month
        if 0 < ceiling < (tokens or 0):
            raise BadInput(f"The operator allows {ceiling:,} tokens a month. Choose that or fewer.")

        def write(connection: Connection) -> None:
            previous = limits.lock_budget(connection, tenant)
            check_current(if_match, {"own": previous})
            limits.set_budget(connection, tenant, tokens)
            audit.record(connection, admin, "budget.set", tenant, tokens=tokens, previous_tokens=previous)

        await self._database.write(write)
        await self._read(self._of(tenant))

    async def _heavy_users(self, tenant: str) -> list[Json]:
        if not (limit := self._limits_of(tenant).user_tokens_per_month):
            return []
        await self.share()
        least = _warning_level(limit)
        rows = await self._database.read(lambda db: limits.heavy_users(db, tenant, _month(), least))
        return list(map(as_dict, rows))

    def _of(self, tenant: str | None, user_id: str | None = None) -> _MonthlyUsage:
        key = (tenant or "", user_id)
        if key not in self._usage:
            self._usage[key] = _MonthlyUsage(*key)
        return self._usage[key]

    def _usages(self, user: Asker) -> list[_MonthlyUsage]:
        """Those who ask through a user's key, by way of another hub, share that user's budget."""
        tenants = self._of(user.tenant)
        if self._limits_of(tenants.tenant).user_tokens_per_month:
            return [tenants, self._of(user.tenant, user.account_id)]
        return [tenants]

    def _limited(self, user: Asker) -> list[tuple[_MonthlyUsage, int]]:
        return [(usage, limit) for usage in self._usages(user) if (limit := self._limit(usage)) is not None]

    async def _current(self, user: Asker) -> list[tuple[_MonthlyUsage, int]]:
        for usage in self._usages(user):
            if usage.trusted_until < time.monotonic() or usage.month != _month():
                await self._read(usage)
        return self._limited(user)

    def _limit(self, usage: _MonthlyUsage) -> int | None:
        settings = self._limits_of(usage.tenant)
        if usage.user_id is not None:
            return settings.user_tokens_per_month
        ceiling = settings.tokens_per_month or None
        return ceiling if usage.own_budget is None else min(usage.own_budget, ceiling or usage.own_budget)

    async def _read(self, usage: _MonthlyUsage) -> None:
        month = _month()
        tenant = usage.tenant
        read = self._database.read
        if (user_id := usage.user_id) is None:
            used, usage.own_budget, replicas = await read(lambda db: limits.budget_usage(db, tenant, month))
            usage.replicas = max(1, replicas)
            used += sum(tokens for key, tokens in self._unshared.items() if key[:2] == (tenant, month))
        else:
            used = await read(lambda db: limits.user_usage(db, tenant, month, user_id))
            used += self._unshared[tenant, month, user_id]
        # A write of ours may be on its way, so within a month the count never falls.
        usage.used = max(used, usage.used) if usage.month == month else used
        usage.month = month
        usage.spent_since_read = 0
        usage.trusted_until = time.monotonic() + TRUST_SECONDS


def _used_up(usage: _MonthlyUsage, limit: int) -> str:
    if usage.user_id is not None:
        return _(
            "You have used your budget of {limit:,} tokens for this month. It starts again on "
            "{resets:%Y-%m-%d}, or when the operator raises it.",
            limit=limit,
            resets=_next_month(),
        )
    return _(
        "Your organisation has used its budget of {limit:,} tokens for this month. It starts "
        "again on {resets:%Y-%m-%d}, or when {whom} raises it.",
        limit=limit,
        resets=_next_month(),
        whom=lazy("an admin") if limit == usage.own_budget else lazy("the operator"),
    )


def _all_reserved(usage: _MonthlyUsage, limit: int) -> str:
    if usage.user_id is not None:
        return _(
            "Your turns under way may use the rest of your budget of {limit:,} tokens. "
            "Try again once they have ended.",
            limit=limit,
        )
    return _(
        "The turns under way may use the rest of your organisation's budget of {limit:,} "
        "tokens. Try again once they have ended.",
        limit=limit,
    )


def _warning_level(limit: int) -> int:
    return math.ceil(limit * WARNING_PERCENT / 100)


def _warning(usage: _MonthlyUsage, limit: int) -> str | None:
    if usage.used < _warning_level(limit):
        return None
    if usage.used >= limit:
        return _used_up(usage, limit)
    percent = 100 * usage.used // limit
    if usage.user_id is not None:
        return _(
            "You have used {percent}% of your budget for this month. It starts again on {resets:%Y-%m-%d}.",
            percent=percent,
            resets=_next_month(),
        )
    return _(
        "Your organisation has used {percent}% of its budget for this month. "
        "It starts again on {resets:%Y-%m-%d}.",
        percent=percent,
        resets=_next_month(),
    )


def _month() -> str:
    return time.strftime("%Y-%m", time.gmtime(time.time()))


def _next_month() -> datetime:
    later = datetime.fromtimestamp(time.time(), UTC).replace(day=1) + timedelta(days=32)
    return datetime(later.year, later.month, 1, tzinfo=UTC)
