"""Open channels, and linked people, in Slack and Teams."""

from typing import Annotated

from fastapi import APIRouter, Body, Path, Request

from trunkline.core.errors import NotFound
from trunkline.core.events import Json
from trunkline.doors.common.bodies import JsonRoute
from trunkline.doors.common.callers import Admin, User, hub_of

router = APIRouter(prefix="/api/messaging", tags=["messaging"], route_class=JsonRoute)

Door = Annotated[str, Path(pattern=r"^\w+$", description="`slack` or `teams`.")]
PlatformId = Annotated[str, Path(pattern=r"^[!-~]{1,300}$")]


@router.get("/channels")
async def list_open_channels(request: Request, user: Admin) -> Json:
    """The channels that are answered in public, and the tenant's `doors`."""
    hub = hub_of(request)
    doors = hub.config.doors.messaging_for(user.tenant)
    return {"doors": doors, "channels": await hub.messaging.open_channels.list_for(user)}


@router.put("/channels/{door}/{channel}", status_code=204)
async def open_channel(
    request: Request,
    user: Admin,
    door: Door,
    channel: PlatformId,
    name: Annotated[str, Body(embed=True, max_length=200, pattern=r"^[^\x00]*$")] = "",
) -> None:
    """Answer in public there, using only what every member of the tenant may see."""
    hub = hub_of(request)
    if door not in hub.config.doors.messaging_for(user.tenant):
        raise NotFound(f"doors.{door} is not set up for your tenant.")
    await hub.messaging.open_channels.open(user, door, channel, name)


@router.delete("/channels/{door}/{channel}", status_code=204)
async def close_channel(request: Request, user: Admin, door: Door, channel: PlatformId) -> None:
    if not await hub_of(request).messaging.open_channels.close(user, door, channel):
        raise NotFound("That channel is not open.")


@router.get("/links")
async def list_links(request: Request, user: User) -> Json:
    """The people who act as the caller or, for an admin, as any of the tenant's users."""
    return {"links": await hub_of(request).messaging.links.list_for(user)}


@router.delete("/links/{door}/{person}", status_code=204)
async def unlink(request: Request, user: User, door: Door, person: PlatformId) -> None:
    """The person must then sign in, even if their address matches an account."""
    await hub_of(request).messaging.links.unlink(user, door, person)
