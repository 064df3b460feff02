"""The pages, and the files that they load."""

from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

from trunkline.doors.common.bodies import JsonRoute
from trunkline.doors.web.pages import FOLDER, page, private_page

router = APIRouter(include_in_schema=False, route_class=JsonRoute)

_files = StaticFiles(directory=FOLDER / "static")
_FOR_EVERYONE = ("", "agents", "keys", "messaging", "usage")  # Each shows users only what is their own.


@router.get("/")
@router.get("/threads/{thread_id}")
async def chat_page(request: Request) -> Response:
    return await private_page(request, "chat.html")


@router.get("/admin")
@router.get("/admin/{path:path}")
async def console_page(request: Request) -> Response:
    """The console is one page, whose modules show the section that the path names."""
    section = request.path_params.get("path", "").partition("/")[0]
    return await private_page(request, "admin/console.html", admin=section not in _FOR_EVERYONE)


@router.get("/signin")
@router.get("/setup")
@router.get("/forgot")
@router.get("/docs")
async def public_page(request: Request) -> Response:
    return page(request.scope["route"].path.lstrip("/") + ".html")


@router.get("/static/{path:path}")
async def static_file(request: Request, path: str) -> Response:
    response = await _files.get_response(path, request.scope)
    # Always checked by its ETag, so that an upgrade never mixes old modules with new ones.
    response.headers.update({"Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff"})
    if path.endswith(".js"):  # Windows may have registered them as plain text
        response.headers["Content-Type"] = "text/javascript; charset=utf-8"
    return response
