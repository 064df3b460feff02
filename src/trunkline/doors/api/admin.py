"""The routing console, the turn inspector, and what an admin sets for the whole tenant."""

from typing import Annotated, Literal, TypeVar

from fastapi import APIRouter, Body, Query, Request, Response

from trunkline.core.events import Json
from trunkline.doors.api.versions import IfMatch, tagged
from trunkline.doors.common.bodies import JsonRoute
from trunkline.doors.common.callers import Admin, hub_of
from trunkline.doors.common.errors import json_response
from trunkline.hub.admin.access import AdminService
from trunkline.hub.admin.examples import ExampleAdmin, ExampleChange
from trunkline.hub.admin.inspector import Inspector, TurnFilter
from trunkline.hub.admin.routing import RoutingConsole
from trunkline.hub.admin.tenant import TenantAdmin

router = APIRouter(prefix="/api", tags=["admin"], route_class=JsonRoute)

Service = TypeVar("Service", bound=AdminService)


def _open(kind: type[Service], request: Request) -> Service:
    return kind(hub_of(request).services, hub_of(request).registry)


@router.post("/routing/explain")
async def explain_routing(
    request: Request,
    user: Admin,
    message: Annotated[str, Body()],
    role: Annotated[str | None, Body(max_length=256, description="Route as for this role or group.")] = None,
) -> Response:
    """The agents that a message matches and why, and those that would get it. None is called."""
    return json_response(await _open(RoutingConsole, request).explain(user, message, role))


@router.patch("/agents/{agent_id}/examples")
async def change_examples(request: Request, agent_id: str, change: ExampleChange, user: Admin) -> Response:
    """Those of an operator's agent hold for this tenant only."""
    return json_response(await _open(ExampleAdmin, request).change(user, agent_id, change))


@router.post("/agents/{agent_id}/examples/preview")
async def preview_examples(request: Request, agent_id: str, change: ExampleChange, user: Admin) -> Response:
    """What the change would reroute, of other agents' examples and of recent questions. It is not saved."""
    await hub_of(request).services.rates.check(user, "changes and tests of agents")
    return json_response(await _open(ExampleAdmin, request).preview(user, agent_id, change))


@router.get("/routing/overlaps")
async def list_overlaps(request: Request, user: Admin) -> Response:
    """Pairs of agents whose skills are easily confused, closest first."""
    return json_response(await _open(RoutingConsole, request).overlaps(user))


@router.get("/inspect/turns")
async def list_turns(
    request: Request,
    user: Admin,
    agent: Annotated[
        str, Query(max_length=100, description="An agent that was called: its name or id.")
    ] = "",
    outcome: Literal["", "completed", "failed", "partly_failed", "stopped", "running"] = "",
    asker: Annotated[
        str, Query(alias="user", max_length=320, description="The start of an address, or a user's id.")
    ] = "",
    id: Annotated[str, Query(max_length=200, description="A thread's id, or a turn's id or its end.")] = "",
    since: Annotated[float, Query(ge=0, le=1e11, description="Ended at or after this Unix time.")] = 0,
    until: Annotated[float, Query(ge=0, le=1e11, description="Ended before this Unix time.")] = 0,
    min_seconds: Annotated[float, Query(ge=0, le=1e11, description="Took at least this long.")] = 0,
    cursor: Annotated[str, Query(max_length=100, description="The `next` of the page before.")] = "",
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> Response:
    """The tenant's turns: running ones, then the newest. A page may be short while `next` is still set."""
    sought = TurnFilter(agent, outcome, asker.strip(), id.strip(), since, until, min_seconds)
    return json_response(await _open(Inspector, request).turns(user, sought, cursor, limit))


@router.get("/inspect/turns/{turn_id}")
async def inspect_turn(request: Request, turn_id: str, user: Admin) -> Response:
    """Its model calls and delegations. Another user's content needs the tenant's policy, and is audited."""
    return json_response(await _open(Inspector, request).turn(user, turn_id))


@router.get("/tenant")
async def read_tenant(request: Request, user: Admin) -> Response:
    """Its `instructions`, its `extensions`, and whether admins may read messages (`inspect_content`)."""
    return tagged(await _open(TenantAdmin, request).get(user))


@router.get("/roles")
async def list_roles(request: Request, user: Admin) -> Response:
    """The names in use: `roles`, which users have or something asks for, and the tenant's `groups`."""
    return json_response(await _open(TenantAdmin, request).roles(user))


@router.patch("/tenant")
async def edit_tenant(request: Request, changes: Json, user: Admin, if_match: IfMatch = None) -> Response:
    """Change the keys that are given."""
    return tagged(await _open(TenantAdmin, request).edit(user, changes, if_match))
