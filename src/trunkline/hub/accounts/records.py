"""Usage reports and the audit log."""

import time
from typing import Literal

import orjson
from sqlalchemy import Connection

from trunkline.core.askers import ADMIN, Asker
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

    def read(connection: Connection) -> list[Json]:
        if by == "agent":
            return list(map(_dated, records.calls_made(connection, user.tenant, user_id, since)))
        counted, summed = records.tokens_used(connection, user.tenant, user_id, since, by)
        empty = {"input_tokens": 0, "cached_tokens": 0, "output_tokens": 0, "cost": None}
        rows = {(row.day, row.id): _dated(row) | empty for row in counted}
        for day, row_id, model, input_tokens, cached, output_tokens in summed:
            if row := rows.get((day, row_id)):
                row["input_tokens"] += input_tokens
                row["cached_tokens"] += cached
                row["output_tokens"] += output_tokens
                if price := prices.models.get(model):
                    cost = price.of(input_tokens, cached, output_tokens)
                    row["cost"] = round((row["cost"] or 0) + cost, 9)
        return list(rows.values())

    await services.ledger.flush()
    return {"currency": prices.currency, "rows": await services.database.read(read)}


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


def _dated(row: AnyRow) -> Json:
    return records.as_dict(row) | {"day": time.strftime("%Y-%m-%d", time.gmtime(row.day * DAY))}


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
