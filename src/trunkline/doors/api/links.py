"""The accounts that a user has linked at agents."""

from fastapi import APIRouter, Request

from trunkline.core.events import Json
from trunkline.doors.common.bodies import JsonRoute
from trunkline.doors.common.callers import User, hub_of

router = APIRouter(prefix="/api/me/links", tags=["session"], route_class=JsonRoute)


@router.get("")
async def list_links(request: Request, user: User) -> list[Json]:
    """The agents at which the caller has linked an account."""
    return [{"agent": name} for name in await hub_of(request).accounts.linked_agents(user)]


@router.delete("/{agent_name}", status_code=204)
async def unlink(request: Request, agent_name: str, user: User) -> None:
    """Delete the caller's tokens for this agent. Its next use asks for a sign-in."""
    await hub_of(request).accounts.unlink_account(user, agent_name)
