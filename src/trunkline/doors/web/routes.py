"""The pages that everyone uses, and the files that all pages load."""

from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

from trunkline.doors.common.bodies import JsonRoute
from trunkline.doors.web.pages import FOLDER, page, private_page

router = APIRouter(include_in_schema=False, route_class=JsonRoute)

_files = StaticFiles(directory=FOLDER / "static")


@router.get("/")
@router.get("/threads/{thread_id}")
async def chat_page(request: Request) -> Response:
    return await private_page(request, "chat.html")


@router.get("/signin")
async def sign_in_page() -> Response:
    return page("signin.html")


@router.get("/setup")
async def setup_page() -> Response:
    return page("setup.html")


@router.get("/docs")
async def api_page() -> Response:
    return page("docs.html")


@router.get("/static/{path:path}")
async def static_file(request: Request, path: str) -> Response:
    response = await _files.get_response(path, request.scope)
    # Always checked by its ETag, so that an upgrade never mixes old modules with new ones.
    response.headers.update({"Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff"})
    if path.endswith(".js"):  # Windows may have registered them as plain text
        response.headers["Content-Type"] = "text/javascript; charset=utf-8"
    return response
