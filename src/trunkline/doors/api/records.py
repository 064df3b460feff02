"""Usage, the budget, the audit log, and a user's export."""

from collections.abc import AsyncGenerator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated

import orjson
from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, Field

from trunkline.core.errors import NotFound
from trunkline.core.events import Json
from trunkline.doors.api.versions import IfMatch, tagged
from trunkline.doors.common.bodies import JsonRoute
from trunkline.doors.common.callers import Admin, User, hub_of
from trunkline.doors.common.errors import json_response
from trunkline.hub.accounts.audit_export import audit_csv
from trunkline.hub.accounts.people import described
from trunkline.hub.accounts.records import AuditSearch, EntryKind, UsageBy, audit_page, usage_report
from trunkline.net.streaming import ChunkedResponse

router = APIRouter(prefix="/api", tags=["records"], route_class=JsonRoute)

_ALL = 2**31 - 1


class Budget(BaseModel):
    tokens: int | None = Field(ge=0, le=2**53, strict=True, description="Null goes by the operator's limit.")


def _seconds(moment: datetime | None) -> float | None:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else None


async def _audit_search(
    person: Annotated[str, Query(max_length=254, description="Part of who acted, or of the subject.")] = "",
    action: Annotated[str, Query(max_length=100, description="Such as `user.changed`, or `user`.")] = "",
    since: Annotated[datetime | None, Query(description="Inclusive. UTC, unless it has an offset.")] = None,
    until: Annotated[datetime | None, Query(description="Exclusive.")] = None,
) -> AuditSearch:
    return AuditSearch(person, action, _seconds(since), _seconds(until))


Search = Annotated[AuditSearch, Depends(_audit_search)]


def _saved_as(filename: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{filename}"', "X-Content-Type-Options": "nosniff"}


@router.get("/usage")
async def usage(
    request: Request, user: User, by: UsageBy = "user", days: Annotated[int, Query(ge=1, le=366)] = 30
) -> Response:
    """By day (UTC): the tenant's for an admin, and their own for anyone else."""
    return json_response(await usage_report(hub_of(request).services, user, by, days))


@router.get("/budget")
async def read_budget(request: Request, admin: Admin) -> Response:
    """The tenant's limits, the tokens that it has used this month, and the `users` near the end of theirs."""
    report = await hub_of(request).accounts.budgets.report(admin)
    return tagged(report, {"own": report["own"]})


@router.put("/budget")
async def set_budget(request: Request, body: Budget, admin: Admin, if_match: IfMatch = None) -> Response:
    """Set a monthly budget below the operator's."""
    await hub_of(request).accounts.budgets.set(admin, body.tokens, if_match)
    return await read_budget(request, admin)


@router.get("/audit")
async def audit_log(
    request: Request,
    admin: Admin,
    search: Search,
    kind: EntryKind = "all",
    cursor: Annotated[str, Query(description="The last page's `next`.")] = "",
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
) -> Json:
    """Sign-ins, admins' changes, decisions and delegations, newest first."""
    return await audit_page(hub_of(request).services, admin, kind, search, cursor, limit)


@router.get("/audit/export")
async def export_audit_log(
    request: Request, admin: Admin, search: Search, kind: EntryKind = "all"
) -> Response:
    """Every entry that matches, as one CSV file."""
    lines = audit_csv(hub_of(request).services, admin, kind, search)
    return ChunkedResponse(lines, "text/csv", _saved_as("audit.csv"))


@router.get("/me/export")
async def export_threads(request: Request, user: User) -> Response:
    """All of the caller's threads, as one JSON file."""
    threads = hub_of(request).threads
    headings = await threads.latest(user, limit=_ALL)

    async def chunks() -> AsyncGenerator[bytes, None]:
        yield b'{"user":%b,"threads":[' % orjson.dumps(described(user))
        comma = b""
        for heading in headings:
            with suppress(NotFound):  # deleted meanwhile
                yield comma + orjson.dumps(await threads.get(user, heading["thread_id"]))
                comma = b","
        yield b"]}"

    return ChunkedResponse(chunks(), "application/json", _saved_as("threads.json"))
