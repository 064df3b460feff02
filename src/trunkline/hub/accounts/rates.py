"""Rate limits, checked in memory and shared with other replicas once a second."""

import math
from collections import defaultdict
from collections.abc import Callable

from trunkline.core.askers import LOCAL_USER, Asker
from trunkline.core.clocks import SteadyClock
from trunkline.core.errors import RateLimited
from trunkline.core.translation import _, lazy
from trunkline.hub.accounts.settings import TenantLimits
from trunkline.store import limits
from trunkline.store.database import Database

PERIOD = 60.0
_WHOSE = {"key": lazy("This API key"), "user": lazy("You"), "tenant": lazy("Your organisation")}
_TURNS = lazy("turns")


class RateLimits:
    """Each limit is a bucket, kept as the time at which it is full again. A turn puts that time off.

    What replicas let through together before they hear of each other is paid back by a longer wait.
    """

    def __init__(self, database: Database, limits_of: Callable[[str], TenantLimits]) -> None:
        self._database = database
        self._limits_of = limits_of
        self._full_at: dict[str, float] = {}
        self._unshared: defaultdict[str, float] = defaultdict(float)
        self._clock = SteadyClock()
        self._shared_at = self._clock.now()

    async def check(self, user: Asker, what: str = _TURNS) -> None:
        """Each kind of thing that is counted has an allowance of its own, of the same size."""
        for full_at, bucket, seconds, *_whose in self.room_for(user, what):
            self._full_at[bucket] = full_at
            self._unshared[bucket] += seconds

    def room_for(self, user: Asker, what: str = _TURNS) -> list[tuple[float, str, float, str, int]]:
        """Return what one more would draw, or `RateLimited`. Nothing is counted."""
        if user.account_id == LOCAL_USER.id:
            return []
        now = self._clock.now()
        rates = self._limits_of(user.tenant or "").turns_per_minute
        drawn = []
        for kind, name, limit in (
            ("key", user.key_id, rates.key),
            ("user", user.account_id, rates.user),
            ("tenant", "all", rates.tenant),
        ):
            if name and limit:
                bucket = f"{what}\n{kind}\n{user.tenant}\n{name}"
                seconds = PERIOD / limit
                full_at = max(self._full_at.get(bucket, now), now) + seconds
                drawn.append((full_at, bucket, seconds, kind, limit))
        if drawn:
            full_at, *_bucket, kind, limit = max(drawn)
            if (wait := full_at - now - PERIOD) > 0.001:  # less is rounding
                reached = _(
                    "{who} reached the limit of {limit:,} {what} a minute.",
                    who=_WHOSE[kind],
                    limit=limit,
                    what=what,
                )
                advice = _("Try again in {seconds} s.", seconds=math.ceil(wait))
                raise RateLimited(f"{reached} {advice}", retry_after=wait)
        return drawn

    async def share(self) -> None:
        """Add what was drawn here since the last time, and learn what was drawn elsewhere."""
        drawn = self._unshared
        self._unshared = defaultdict(float)
        since = self._shared_at
        self._shared_at = now = self._clock.now()
        if drawn:
            until_full = await self._database.write(lambda db: limits.draw(db, drawn, now - since))
            for bucket, seconds in until_full.items():
                shared = now + seconds + self._unshared.get(bucket, 0)
                self._full_at[bucket] = max(self._full_at.get(bucket, 0), shared)
        self._full_at = {bucket: full_at for bucket, full_at in self._full_at.items() if full_at > now}
