"""A user's threads, and what can be downloaded from them."""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from trunkline.core.errors import NotFound, Unauthenticated
from trunkline.core.events import Json
from trunkline.core.extensions import DATA_CONTEXT
from trunkline.core.images import raster_type
from trunkline.core.provenance import as_csv
from trunkline.doors.common.bodies import JsonRoute
from trunkline.doors.common.callers import User, authenticate, hub_of, identify
from trunkline.doors.common.errors import json_response

router = APIRouter(prefix="/api", tags=["threads"], route_class=JsonRoute)


class Title(BaseModel):
    title: str


def download(content: bytes, name: str, media_type: str = "application/octet-stream") -> Response:
    """A browser that opens its address saves it, and never renders it as a page."""
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(content, headers=headers, media_type=media_type)


@router.get("/threads")
async def list_threads(
    request: Request,
    user: User,
    q: Annotated[str, Query(max_length=200, description="Words to look for.")] = "",
    before: Annotated[
        float | None, Query(allow_inf_nan=False, description="The last page's oldest `updated`.")
    ] = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> list[Json]:
    """The caller's threads, newest first."""
    return await hub_of(request).threads.latest(user, q, before, limit)


@router.get("/threads/{thread_id}")
async def read_thread(request: Request, thread_id: str, user: User) -> Response:
    """The thread's `messages`, oldest first, and the turns that are still `running`."""
    return json_response(await hub_of(request).threads.get(user, thread_id))


@router.get("/threads/{thread_id}/export")
async def export_thread(request: Request, thread_id: str, user: User) -> Response:
    """The same, as a file."""
    whole = await read_thread(request, thread_id, user)
    return download(bytes(whole.body), f"thread-{thread_id}.json", "application/json")


@router.patch("/threads/{thread_id}", status_code=204)
async def rename_thread(request: Request, thread_id: str, body: Title, user: User) -> None:
    await hub_of(request).threads.rename(user, thread_id, body.title)


@router.delete("/threads/{thread_id}", status_code=204)
async def delete_thread(request: Request, thread_id: str, user: User, withdraw: bool = False) -> None:
    """Stop what is running, and delete the thread with its files.

    While an action in it waits for someone else's approval, that takes `withdraw=true`.
    """
    await hub_of(request).threads.delete(user, thread_id, withdraw=withdraw)


@router.post("/threads/{thread_id}/stop")
async def stop(request: Request, thread_id: str, user: User, turn_id: str | None = None) -> Json:
    """Stop the thread's unfinished turns, or one of them, and ask their agents to cancel."""
    return {"stopped": await hub_of(request).stop(user, thread_id, turn_id)}


@router.get("/files/{file_id}")
async def download_file(request: Request, file_id: str, signature: str = "") -> Response:
    """A file of one of the caller's threads. A reply's `signature` for it stands in for the caller."""
    hub = hub_of(request)
    try:
        file = await hub.open_file_link(file_id, signature) if signature else None
    except Unauthenticated:
        if await identify(request) is None:
            raise
        file = None
    file = file or await hub.threads.file(await authenticate(request), file_id)
    return download(file.content, file.name)


@router.get("/files/{file_id}/image")
async def show_image(request: Request, file_id: str, user: User) -> Response:
    """The same file for a page to show, if its content is a PNG, JPEG, GIF or WebP image."""
    file = await hub_of(request).threads.file(user, file_id)
    if not (media_type := raster_type(file.content)):
        raise NotFound("That file is not a PNG, JPEG, GIF or WebP image.")
    response = download(file.content, file.name, media_type)
    response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
    response.headers["Cache-Control"] = "no-store"
    return response


@router.get("/turns/{turn_id}/sources/{number}.csv")
async def download_rows(request: Request, turn_id: str, number: int, user: User) -> Response:
    """The rows behind one of a turn's `sources`, which count from 0."""
    turn = await (await hub_of(request).attach(user, turn_id)).result()
    source = turn.sources[number] if 0 <= number < len(turn.sources) else None
    if source is None or source.uri != DATA_CONTEXT or not source.payload.get("result"):
        raise NotFound("That turn has no such source with rows.")
    return download(as_csv(source.payload).encode("utf-8-sig"), f"{source.agent or 'rows'}.csv", "text/csv")
