"""What the chat page reads: the API's turns and threads, with their Markdown as HTML.

The renderer is imported on first use, to keep it out of the hub's start.
"""

from fastapi import APIRouter, Request, Response

from trunkline.core.blocking import compute
from trunkline.doors.common.bodies import JsonRoute
from trunkline.doors.common.callers import User, hub_of
from trunkline.doors.common.chat_requests import ChatRequest, submit
from trunkline.doors.common.errors import json_response
from trunkline.hub.turns.live import TurnStream
from trunkline.net.streaming import ChunkedResponse

router = APIRouter(prefix="/web", include_in_schema=False, route_class=JsonRoute)

_PRIVATE = {"Cache-Control": "no-store"}


def _streamed(request: Request, stream: TurnStream) -> Response:
    from trunkline.doors.web.answers import rendered_frames

    frames = rendered_frames(stream, hub_of(request).config.keep_alive_seconds)
    return ChunkedResponse(frames, "text/event-stream")


@router.post("/chat")
async def ask(request: Request, body: ChatRequest, user: User) -> Response:
    return _streamed(request, await submit(request, body, user))


@router.get("/turns/{turn_id}")
async def follow(request: Request, turn_id: str, user: User) -> Response:
    return _streamed(request, await hub_of(request).attach(user, turn_id))


@router.get("/threads/{thread_id}")
async def read_turns(
    request: Request, thread_id: str, user: User, before: str | None = None, after: str | None = None
) -> Response:
    from trunkline.doors.web.answers import shown_thread

    page = await hub_of(request).threads.page(user, thread_id, before, after)
    return json_response(await compute(shown_thread, page), headers=_PRIVATE)


@router.get("/threads/{thread_id}/sources/{turn_id}")
async def read_sources(request: Request, thread_id: str, turn_id: str, user: User) -> Response:
    from trunkline.doors.web.answers import shown_source

    sources, at = await hub_of(request).threads.sources(user, thread_id, turn_id)
    return json_response(
        {"at": at, "sources": [shown_source(each, at) for each in sources]}, headers=_PRIVATE
    )
