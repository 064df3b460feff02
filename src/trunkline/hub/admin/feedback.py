"""What users thought of answers, beside what the hub measured of them."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial

from trunkline.core.askers import Asker
from trunkline.core.events import Json
from trunkline.hub.admin.access import AdminService, administered_by, content_access
from trunkline.hub.admin.inspector import turn_summary
from trunkline.hub.turns.requests import check_text
from trunkline.store import feedback, quality, records
from trunkline.store.quality import FIRST_MONDAY, KEY_SEPARATOR, WEEK, start_of
from trunkline.store.threads import AnyRow

_SUMMED = ("turns", "failed", "unsourced", "timed", "seconds")


class FeedbackAdmin(AdminService):
    async def latest(self, user: Asker, rating: str, agent_id: str, cursor: str, limit: int) -> Json:
        """List ratings with their comments. What was asked and answered is left to the inspector."""
        tenant = administered_by(user)
        check_text(agent_id + cursor, "agent or cursor")
        after = records.read_cursor(cursor)
        rows = await self.services.database.read(
            lambda db: feedback.latest(db, tenant, rating, agent_id, after, limit + 1)
        )
        settings = (await self.registry.fleet(tenant, 0)).settings

        def described(row: AnyRow) -> Json:
            turn, own = turn_summary(row, user)
            return {
                "turn_id": row.id,
                "rating": row.rating,
                "comment": row.comment,
                "at": row.rated,
                "user": turn["user"],
                "agents": list(dict.fromkeys(call["agent"] for call in turn["calls"])),
                "outcome": turn["outcome"],
                "content": content_access(own, row.shared, settings),
                "has_case": row.has_case,
            }

        last = rows[limit - 1] if len(rows) > limit else None
        return {"feedback": list(map(described, rows[:limit])), "next": last and f"{last.rated!r}_{last.id}"}

    async def report(self, user: Asker, weeks: int) -> Json:
        """Sum the last weeks (UTC, from Monday) by week and by agent. A turn counts for all its agents."""
        tenant = administered_by(user)
        this_week = int((time.time() - FIRST_MONDAY) // WEEK)
        numbers = range(this_week - weeks + 1, this_week + 1)
        since = start_of(numbers[0])
        read = self.services.database.read
        prices = self.services.config.prices
        by_week: dict[int, Counter[str]] = defaultdict(Counter)
        by_agent: dict[str, Counter[str]] = defaultdict(Counter)

        def add(week: int, row: AnyRow, amounts: Json) -> None:
            by_week[week].update(amounts)
            for key in set((row.agent_keys or "").split(KEY_SEPARATOR)):
                by_agent[key].update(amounts)

        await self.services.ledger.flush()
        for week in numbers:  # One at a time, so that the reads of running turns can go between them.
            for row in await read(partial(quality.turn_sums, tenant=tenant, week=week)):
                amounts = {name: getattr(row, name) or 0 for name in _SUMMED}
                if price := prices.models.get(row.model):
                    amounts["cost"] = price.of(row.input_tokens, row.cached_tokens, row.output_tokens)
                add(week, row, amounts)
        for row in await read(lambda db: quality.rating_sums(db, tenant, since)):
            add(int(row.week), row, {row.rating: row.ratings})
        names = {row.id: row.name for row in await read(lambda db: quality.agent_names(db, tenant, since))}
        return {
            "currency": prices.currency,
            "weeks": [{"week": _date(number)} | _figures(by_week[number]) for number in numbers],
            "agents": list(_agent_rows(by_agent, names)),
        }


def _date(week: int) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(start_of(week)))


def _agent_rows(by_agent: dict[str, Counter[str]], names: dict[str, str]) -> Iterator[Json]:
    """Those with the most complaints come first. The turns that called no agent have no `id`."""
    for key, sums in sorted(by_agent.items(), key=lambda item: (-item[1]["down"], -item[1]["turns"])):
        yield {"id": key or None, "name": names.get(key)} | _figures(sums)


def _figures(sums: Counter[str]) -> Json:
    return {name: sums[name] for name in ("turns", "up", "down", "failed", "unsourced")} | {
        "mean_seconds": round(sums["seconds"] / sums["timed"], 3) if sums["timed"] else None,
        "cost": round(sums["cost"], 9) if "cost" in sums else None,
    }
