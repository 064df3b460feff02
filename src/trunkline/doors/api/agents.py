"""The tenant's agents. `agent_id` takes a name too."""

from typing import Annotated

from fastapi import APIRouter, Body, Depends, Request, Response

from trunkline.core.events import Json
from trunkline.doors.api.versions import IfMatch, tagged
from trunkline.doors.common.bodies import JsonRoute
from trunkline.doors.common.callers import Admin, User, hub_of
from trunkline.doors.common.errors import json_response
from trunkline.hub.admin.agents import AgentAdmin

router = APIRouter(prefix="/api/agents", tags=["agents"], route_class=JsonRoute)


async def _agents(request: Request, user: User) -> AgentAdmin:
    hub = hub_of(request)
    if request.method in ("POST", "PATCH"):  # each may make the hub dial a URL of the caller's choice
        await hub.services.rates.check(user, "changes and tests of agents")
    return AgentAdmin(hub.services, hub.registry)


Agents = Annotated[AgentAdmin, Depends(_agents)]
TestMessage = Annotated[str | None, Body(embed=True)]


@router.get("")
async def list_agents(user: User, agents: Agents) -> Response:
    """Those that the caller may ask. Admins and owners also get their settings and health."""
    return json_response(await agents.all(user))


@router.post("", status_code=201)
async def add_agent(entry: Json, user: Admin, agents: Agents) -> Response:
    """Takes an entry as under `agents:` in the config file. The next turn can use the agent."""
    return json_response(await agents.add(user, entry), 201)


@router.post("/preview")
async def preview_agent(entry: Json, user: Admin, agents: Agents) -> Response:
    """Fetch and read an entry's card, and save nothing."""
    return json_response(await agents.preview(user, entry))


@router.post("/test")
async def try_entry(
    entry: Annotated[Json, Body()], user: Admin, agents: Agents, message: TestMessage = None
) -> Response:
    """Send a message to an agent that is not saved yet."""
    return json_response(await agents.test(user, entry, message))


@router.get("/{agent_id}")
async def read_agent(agent_id: str, user: User, agents: Agents) -> Response:
    """For admins and owners, with the latency and errors of its latest calls."""
    view = await agents.get(user, agent_id)
    return tagged(view, view.get("settings"))


@router.patch("/{agent_id}")
async def edit_agent(
    agent_id: str, changes: Json, user: User, agents: Agents, if_match: IfMatch = None
) -> Response:
    """Change the keys that are given. Secrets that are left out are kept, unless an origin changes."""
    view = await agents.edit(user, agent_id, changes, if_match)
    return tagged(view, view.get("settings"))


@router.delete("/{agent_id}", status_code=204)
async def remove_agent(agent_id: str, user: User, agents: Agents, if_match: IfMatch = None) -> None:
    await agents.remove(user, agent_id, if_match)


@router.post("/{agent_id}/test")
async def try_agent(agent_id: str, user: User, agents: Agents, message: TestMessage = None) -> Response:
    return json_response(await agents.test(user, agent_id, message))


@router.post("/{agent_id}/refresh")
async def refresh_agent(agent_id: str, user: User, agents: Agents) -> Response:
    """Read its card again. One that changes its endpoint or authentication comes back as `pending`."""
    return json_response(await agents.refresh(user, agent_id))


@router.post("/{agent_id}/approve")
async def approve_card(
    agent_id: str, digest: Annotated[str, Body(embed=True)], user: User, agents: Agents
) -> Response:
    """Accept the `pending` card that has this digest."""
    return json_response(await agents.approve(user, agent_id, digest))
