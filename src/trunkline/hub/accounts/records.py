"""Usage reports and the audit log."""

import time
from collections.abc import Sequence
from typing import Literal

import orjson
from sqlalchemy import Connection

from trunkline.core.askers import ADMIN, Asker
from trunkline.core.blocking import compute
from trunkline.core.events import Json
from trunkline.hub.services import Services
from trunkline.store import records
from trunkline.store.records import CALLED, DAY
from trunkline.store.records import AuditSearch as AuditSearch
from trunkline.store.threads import AnyRow

UsageBy = Literal["user", "key", "model", "agent"]
EntryKind = Literal["all", "changes", "delegations"]


async def usage_report(services: Services, user: Asker, by: UsageBy, days: int) -> Json:
    """Report usage by day (UTC): the tenant's for an admin, and their own for anyone else."""
    user_id = None if user.role == ADMIN else user.id
    prices = services.config.prices
    since = (time.time() // DAY - days + 1) * DAY
    per_token = {
        model: (price.of(1, 0, 0), price.of(0, 1, 0), price.of(0, 0, 1))
        for model, price in prices.models.items()
    }

    def read(connection: Connection) -> Sequence[AnyRow]:
        if by == "agent":
            return records.calls_made(connection, user.tenant, user_id, since)
        return records.tokens_used(connection, user.tenant, user_id, since, by, per_token)

    await services.ledger.flush()
    rows = await services.database.read(read)
    models = await services.database.read(lambda db: records.models_used(db, user.tenant, user_id, since))
    unpriced = sorted(set(models) - prices.models.keys())
    return {"currency": prices.currency, "unpriced": unpriced, "rows": await compute(_usage_rows, rows)}


async def audit_page(
    services: Services, admin: Asker, kind: EntryKind, search: AuditSearch, cursor: str, limit: int
) -> Json:
    """Return a page of the audit log, newest first. `next` is the cursor of the following page."""
    page = admin.tenant, search, records.read_cursor(cursor), limit + 1

    def read(connection: Connection) -> list[Json]:
        changes = records.changes(connection, *page) if kind != "delegations" else []
        delegations = records.delegations(connection, *page) if kind != "changes" else []
        return [*map(_change, changes), *map(_delegation, delegations)]

    entries = await services.database.read(read)
    entries.sort(key=lambda e: (e["at"], e["id"]), reverse=True)
    last = entries[limit - 1] if len(entries) > limit else None
    return {"entries": entries[:limit], "next": last and f"{last['at']!r}_{last['id']}"}


def _usage_rows(rows: Sequence[AnyRow]) -> list[Json]:
    """There may be a row for each user on each day, so what they share is worked out once."""
    names = list(map(str, rows[0]._fields)) if rows else []
    dates = {day: time.strftime("%Y-%m-%d", time.gmtime(day * DAY)) for day in {row.day for row in rows}}
    found = [dict(zip(names, row, strict=True)) for row in rows]
    for each in found:
        each["day"] = dates[each["day"]]
        if each.get("cost"):
            each["cost"] = round(each["cost"], 9)
    return found


def _change(row: AnyRow) -> Json:
    return records.as_dict(row) | {"details": orjson.loads(row.details)}


def _delegation(call: AnyRow) -> Json:
    return {
        "id": call.id,
        "at": call.started,
        "actor": call.actor,
        "action": CALLED,
        "subject": call.agent,
        "key": call.key,
        "details": {
            "outcome": call.outcome or "running",
            "seconds": round(call.updated - call.started, 3),
            "turn_id": call.turn_id,
            "key_id": call.key_id,
        },
    }
