"""E-mails, webhooks and other messages that have not arrived."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from trunkline.core.events import Json
from trunkline.doors.common.bodies import JsonRoute
from trunkline.doors.common.callers import Admin, hub_of
from trunkline.hub.admin.deliveries import DeliveryAdmin

router = APIRouter(prefix="/api/deliveries", tags=["admin"], route_class=JsonRoute)


def _deliveries(request: Request) -> DeliveryAdmin:
    return DeliveryAdmin(hub_of(request).services, hub_of(request).registry)


@router.get("")
async def list_failed_deliveries(
    request: Request, user: Admin, limit: Annotated[int, Query(ge=0, le=1000)] = 200
) -> Json:
    """Those whose last attempt failed, newest first. `next_attempt` is null for one that is given up."""
    return await _deliveries(request).failed(user, limit)


@router.post("/retry", status_code=202)
async def retry_deliveries(request: Request, user: Admin) -> Json:
    """Try all of them again at once."""
    return {"count": await _deliveries(request).retry(user, None)}


@router.post("/{delivery_id}/retry", status_code=202)
async def retry_delivery(request: Request, delivery_id: str, user: Admin) -> Json:
    return {"count": await _deliveries(request).retry(user, delivery_id)}


@router.delete("/{delivery_id}", status_code=204)
async def discard_delivery(request: Request, delivery_id: str, user: Admin) -> None:
    """It is not tried again."""
    await _deliveries(request).discard(user, delivery_id)
