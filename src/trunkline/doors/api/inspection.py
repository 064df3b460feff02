"""The routing console and the turn inspector."""

from typing import Annotated, Literal

from fastapi import APIRouter, Body, Query, Request, Response

from trunkline.doors.common.bodies import JsonRoute
from trunkline.doors.common.callers import Admin, hub_of
from trunkline.doors.common.errors import json_response
from trunkline.hub.admin.inspector import Inspector
from trunkline.hub.admin.routing import RoutingConsole

router = APIRouter(prefix="/api", tags=["inspection"], route_class=JsonRoute)


@router.post("/routing/explain")
async def explain_routing(
    request: Request,
    user: Admin,
    message: Annotated[str, Body()],
    role: Annotated[str | None, Body(max_length=100, description="Route as for this role.")] = None,
) -> Response:
    """The agents that a message matches and why, and those that would get it. None is called."""
    hub = hub_of(request)
    return json_response(await RoutingConsole(hub.services, hub.registry).explain(user, message, role))


@router.get("/routing/overlaps")
async def list_overlaps(request: Request, user: Admin) -> Response:
    """Pairs of agents whose skills are easily confused, closest first."""
    hub = hub_of(request)
    return json_response(await RoutingConsole(hub.services, hub.registry).overlaps(user))


@router.get("/inspect/turns")
async def list_turns(
    request: Request,
    user: Admin,
    agent: Annotated[str, Query(max_length=100, description="The name of an agent that was called.")] = "",
    outcome: Literal["", "completed", "failed", "stopped"] = "",
    cursor: Annotated[str, Query(max_length=100, description="The `next` of the page before.")] = "",
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> Response:
    """The tenant's finished turns, newest first. A page may be short while `next` is still set."""
    hub = hub_of(request)
    return json_response(
        await Inspector(hub.services, hub.registry).turns(user, agent, outcome, cursor, limit)
    )


@router.get("/inspect/turns/{turn_id}")
async def inspect_turn(request: Request, turn_id: str, user: Admin) -> Response:
    """Its model calls and delegations. Another user's content needs the tenant's policy, and is audited."""
    hub = hub_of(request)
    return json_response(await Inspector(hub.services, hub.registry).turn(user, turn_id))
