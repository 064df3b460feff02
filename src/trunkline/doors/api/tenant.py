"""What an admin sets for the whole tenant."""

from fastapi import APIRouter, Request, Response

from trunkline.core.events import Json
from trunkline.doors.common.bodies import JsonRoute
from trunkline.doors.common.callers import Admin, hub_of
from trunkline.doors.common.errors import json_response
from trunkline.hub.admin.tenant import TenantAdmin

router = APIRouter(prefix="/api/tenant", tags=["tenant"], route_class=JsonRoute)


@router.get("")
async def read_tenant(request: Request, user: Admin) -> Response:
    """Its `instructions`, its `extensions`, and whether admins may read messages (`inspect_content`)."""
    hub = hub_of(request)
    return json_response(await TenantAdmin(hub.services, hub.registry).get(user))


@router.patch("")
async def edit_tenant(request: Request, changes: Json, user: Admin) -> Response:
    """Change the keys that are given."""
    hub = hub_of(request)
    return json_response(await TenantAdmin(hub.services, hub.registry).edit(user, changes))
