"""Asking, reading a turn again, and deciding on approvals."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, StrictBool

from trunkline.core.events import Json
from trunkline.doors.common.bodies import JsonRoute
from trunkline.doors.common.callers import User, hub_of
from trunkline.doors.common.chat_requests import ChatRequest, ChatRoute, submit
from trunkline.doors.common.streams import turn_response

router = APIRouter(prefix="/api", tags=["chat"], route_class=JsonRoute)

_TURN: dict[int | str, Any] = {
    200: {
        "description": "The finished turn. With `Accept: text/event-stream`, its events, ending in `done`.",
        "content": {"application/json": {}, "text/event-stream": {}},
    }
}


class DecisionRequest(BaseModel):
    approve: StrictBool


async def chat(request: Request, body: ChatRequest, user: User) -> Response:
    """Ask the assistant. With an `Idempotency-Key` header, sending the request again gives the same turn."""
    return await turn_response(request, await submit(request, body, user))


router.add_api_route("/chat", chat, methods=["POST"], responses=_TURN, route_class_override=ChatRoute)


@router.get("/turns/{turn_id}", responses=_TURN)
async def reattach(request: Request, turn_id: str, user: User) -> Response:
    """Read a turn from its start: all that has happened so far, and then the rest as it comes."""
    return await turn_response(request, await hub_of(request).attach(user, turn_id))


@router.get("/approvals")
async def waiting_approvals(request: Request, user: User) -> list[Json]:
    """What waits for the caller's decision."""
    return await hub_of(request).decisions.waiting(user)


@router.get("/approvals/{approval_id}")
async def read_approval(request: Request, approval_id: str, user: User) -> Json:
    """An approval with its `state` and `outcome`, for whoever asked for it or may decide on it."""
    return await hub_of(request).decisions.get(user, approval_id)


@router.delete("/approvals/{approval_id}", status_code=204)
async def withdraw(request: Request, approval_id: str, user: User) -> None:
    """Take back an action that the caller asked for, whoever it waits for."""
    await hub_of(request).decisions.withdraw(user, approval_id)


@router.post("/approvals/{approval_id}", responses=_TURN)
async def decide(request: Request, approval_id: str, body: DecisionRequest, user: User) -> Response:
    """Approve or decline. The reply is the turn in which the agent acts on that.

    With an `Idempotency-Key` header, sending the request again gives the same turn.
    """
    key = request.headers.get("idempotency-key")
    stream = await hub_of(request).decisions.decide(user, approval_id, body.approve, idempotency_key=key)
    return await turn_response(request, stream)
