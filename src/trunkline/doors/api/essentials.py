"""The routes that a busy hub lives on. They need no framework, so they are ready at once and cost least."""

from base64 import b64decode
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from trunkline.core.askers import Asker
from trunkline.core.events import File
from trunkline.doors.common.callers import authenticate, hub_of
from trunkline.doors.common.errors import invalid_response, json_response
from trunkline.doors.common.reading import parse_json, read_body
from trunkline.doors.common.streams import turn_response
from trunkline.hub.turns.live import TurnStream
from trunkline.identity.claims import JWKS_PATH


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


async def submit(request: Request, body: Message, user: Asker) -> TurnStream:
    return await hub_of(request).submit(
        body.message,
        thread_id=body.thread_id,
        user=user,
        agent=body.agent,
        files=[File(file.name, file.media_type, file.content) for file in body.files],
        idempotency_key=request.headers.get("idempotency-key"),
    )


async def _chat(request: Request) -> Response:
    user, raw = await authenticate(request), await read_body(request)
    try:
        body = Message.model_validate(parse_json(request, raw) if raw else {})
    except ValidationError as error:
        return invalid_response(error.errors(include_input=False))
    return await turn_response(request, await submit(request, body, user))


async def health(request: Request) -> Response:
    """The process is alive. `mode` tells what picks the agents."""
    uses_model = hub_of(request).services.model.is_language_model
    return json_response({"status": "ok", "mode": "language model" if uses_model else "local matching"})


async def ready(request: Request) -> Response:
    """It can answer a question now. If not, the status is 503."""
    await hub_of(request).replica.check()
    return json_response({"status": "ready"})


async def signing_keys(request: Request) -> Response:
    """The keys by which an agent verifies who is asking."""
    return json_response(hub_of(request).services.keyring.jwks())


STATUS = {"/health": health, "/ready": ready, JWKS_PATH: signing_keys}
ROUTES = [
    Route("/api/chat", _chat, methods=["POST"]),
    *(Route(path, answer) for path, answer in STATUS.items()),
]
