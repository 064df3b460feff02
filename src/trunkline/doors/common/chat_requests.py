"""A request to ask the assistant, as the API and the chat page send it."""

from base64 import b64decode
from typing import Annotated, Any

from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import request_response

from trunkline.core.askers import Asker
from trunkline.core.events import File
from trunkline.doors.common.bodies import MAX_REQUEST_BYTES, parse_storable
from trunkline.doors.common.callers import authenticate, hub_of
from trunkline.doors.common.errors import invalid_response
from trunkline.doors.common.languages import localized
from trunkline.hub.turns.live import TurnStream
from trunkline.net.bodies import read_body


class Attachment(BaseModel):
    name: str = Field(min_length=1, max_length=255)
    media_type: str = Field("application/octet-stream", max_length=255)
    content: Annotated[bytes, Field(description="In base64.")]

    @field_validator("content")
    @classmethod
    def _decoded(cls, text: bytes) -> bytes:
        """Decode strictly, since a lenient decoder would turn plain text into a garbled file."""
        try:
            return b64decode(b"".join(text.split()), validate=True)
        except ValueError:
            raise ValueError("this is not base64") from None


class ChatRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    message: str
    thread_id: str | None = None
    agent: Annotated[str | None, Field(description="Talk to this agent alone, with no routing.")] = None
    files: list[Attachment] = Field(default_factory=list)
    timezone: Annotated[str | None, Field(description="The user's, such as `Europe/Berlin`.")] = None
    locale: Annotated[str | None, Field(description="The user's, such as `de-DE`.")] = None


async def submit(request: Request, body: ChatRequest, user: Asker) -> TurnStream:
    return await hub_of(request).submit(
        body.message,
        thread_id=body.thread_id,
        user=localized(user, {"timezone": body.timezone, "locale": body.locale}),
        agent=body.agent,
        files=[File(file.name, file.media_type, file.content) for file in body.files],
        idempotency_key=request.headers.get("idempotency-key"),
    )


class ChatRoute(APIRoute):
    """A route whose endpoint takes `(request, body, user)`.

    FastAPI documents the endpoint, but this calls it, since FastAPI's way of finding arguments is slow.
    """

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.app = request_response(self._respond)

    async def _respond(self, request: Request) -> Response:
        user = await authenticate(request)
        raw = await read_body(request, MAX_REQUEST_BYTES)
        try:
            body = ChatRequest.model_validate(parse_storable(raw) if raw else {})
        except ValidationError as error:
            return invalid_response(error.errors(include_input=False))
        response: Response = await self.endpoint(request, body, user)
        return response
