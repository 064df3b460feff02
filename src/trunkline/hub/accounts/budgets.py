"""Each tenant's monthly budget of model tokens."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import BadInput, RateLimited, Unavailable
from trunkline.core.events import Json, Turn
from trunkline.hub.accounts.directory import TRUST_SECONDS
from trunkline.hub.accounts.settings import TenantLimits
from trunkline.store import audit, limits
from trunkline.store.database import Database


@dataclass(slots=True)
class _Standing:
    month: str
    used: int
    own: int | None
    trusted_until: float


class Budgets:
    """A turn that has begun runs to its end, so a budget is passed by the turns that are under way."""

    def __init__(self, database: Database, limits_of: Callable[[str], TenantLimits]) -> None:
        self._database, self._limits_of = database, limits_of
        self._standings: dict[str, _Standing] = {}
        self._unshared: Counter[tuple[str, str]] = Counter()

    async def check(self, user: Asker) -> None:
        standing = self._standings.get(tenant := user.tenant or "")
        if standing is None or standing.trusted_until < time.time():
            standing = await self._read(tenant)
        if (limit := self._limit(tenant, standing)) is not None and standing.used >= limit:
            resets = _next_month()
            raise RateLimited(
                f"Your organisation has used its budget of {limit:,} tokens for this month. "
                f"It starts again on {resets:%Y-%m-%d}, or when "
                f"{'an admin' if limit == standing.own else 'the operator'} raises it.",
                retry_after=resets.timestamp() - time.time(),
            )

    def count(self, user: Asker, turn: Turn) -> None:
        if tokens := turn.input_tokens + turn.output_tokens:
            tenant = user.tenant or ""
            self._unshared[tenant, _month()] += tokens
            if standing := self._standings.get(tenant):
                standing.used += tokens

    async def share(self) -> None:
        spent, self._unshared = self._unshared, Counter()
        if spent:
            try:
                await self._database.write(lambda db: limits.spend(db, spent))
            except Unavailable:
                self._unshared += spent
                raise

    async def report(self, admin: Asker) -> Json:
        standing = await self._read(tenant := admin.tenant or "")
        return {
            "month": standing.month,
            "used": standing.used,
            "limit": self._limit(tenant, standing),
            "ceiling": self._limits_of(tenant).tokens_per_month or None,
            "own": standing.own,
            "resets": _next_month().timestamp(),
            "turns_per_minute": self._limits_of(tenant).turns_per_minute.model_dump(),
        }

    async def set(self, admin: Asker, tokens: int | None) -> None:
        """A budget below the operator's, or None to go by that."""
        tenant = admin.tenant or ""
        if 0 < (ceiling := self._limits_of(tenant).tokens_per_month) < (tokens or 0):
            raise BadInput(f"The operator allows {ceiling:,} tokens a month. Choose that or fewer.")

        def write(connection: Connection) -> None:
            limits.set_budget(connection, tenant, tokens)
            audit.record(connection, admin, "budget.set", tenant, tokens=tokens)

        await self._database.write(write)
        await self._read(tenant)

    def _limit(self, tenant: str, standing: _Standing) -> int | None:
        ceiling = self._limits_of(tenant).tokens_per_month or None
        return ceiling if standing.own is None else min(standing.own, ceiling or standing.own)

    async def _read(self, tenant: str) -> _Standing:
        month, until = _month(), time.time() + TRUST_SECONDS
        used, own = await self._database.read(lambda db: limits.standing(db, tenant, month))
        used += self._unshared[tenant, month]
        if (earlier := self._standings.get(tenant)) and earlier.month == month:
            used = max(used, earlier.used)  # a write of ours may be on its way
        self._standings[tenant] = standing = _Standing(month, used, own, until)
        return standing


def _month() -> str:
    return time.strftime("%Y-%m", time.gmtime(time.time()))


def _next_month() -> datetime:
    later = datetime.fromtimestamp(time.time(), UTC).replace(day=1) + timedelta(days=32)
    return datetime(later.year, later.month, 1, tzinfo=UTC)
