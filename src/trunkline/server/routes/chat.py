"""Asking, reading a turn again, and deciding on approvals."""

from base64 import b64decode
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field, StrictBool, field_validator

from trunkline.core.events import File, Json
from trunkline.server.bodies import JsonRoute
from trunkline.server.guards import User, hub_of
from trunkline.server.streams import turn_response

router = APIRouter(prefix="/api", tags=["chat"], route_class=JsonRoute)

_TURN: dict[int | str, Any] = {
    200: {
        "description": "The finished turn. With `Accept: text/event-stream`, its events, ending in `done`.",
        "content": {"application/json": {}, "text/event-stream": {}},
    }
}


class Attachment(BaseModel):
    name: str = Field(min_length=1, max_length=255)
    media_type: str = Field("application/octet-stream", max_length=255)
    content: Annotated[bytes, Field(description="In base64.")]

    @field_validator("content")
    @classmethod
    def _decoded(cls, text: bytes) -> bytes:
        """Strictly: a lenient decoder would turn plain text into a garbled file."""
        try:
            return b64decode(b"".join(text.split()), validate=True)
        except ValueError:
            raise ValueError("this is not base64") from None


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid")

    message: str
    thread_id: str | None = None
    agent: Annotated[str | None, Field(description="Talk to this agent alone, with no routing.")] = None
    files: list[Attachment] = Field(default_factory=list)


class Verdict(BaseModel):
    approve: StrictBool


@router.post("/chat", responses=_TURN)
async def chat(request: Request, body: Message, user: User) -> Response:
    """Ask the assistant. With an `Idempotency-Key` header, sending the request again gives the same turn."""
    stream = await hub_of(request).submit(
        body.message,
        thread_id=body.thread_id,
        user=user,
        agent=body.agent,
        files=[File(file.name, file.media_type, file.content) for file in body.files],
        idempotency_key=request.headers.get("idempotency-key"),
    )
    return await turn_response(request, stream)


@router.get("/turns/{turn_id}", responses=_TURN)
async def reattach(request: Request, turn_id: str, user: User) -> Response:
    """Read a turn from its start: all that has happened so far, and then the rest as it comes."""
    return await turn_response(request, await hub_of(request).turns.attach(user, turn_id))


@router.get("/approvals")
async def waiting_approvals(request: Request, user: User) -> list[Json]:
    """What waits for the caller's decision."""
    return await hub_of(request).decisions.waiting(user)


@router.post("/approvals/{approval_id}", responses=_TURN)
async def decide(request: Request, approval_id: str, body: Verdict, user: User) -> Response:
    """Approve or decline. The reply is the turn in which the agent acts on that."""
    return await turn_response(
        request, await hub_of(request).decisions.decide(user, approval_id, body.approve)
    )
