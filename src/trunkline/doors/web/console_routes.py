"""The admin console. It is one page, whose modules show the section that the path names."""

from fastapi import APIRouter, Request, Response

from trunkline.doors.common.bodies import JsonRoute
from trunkline.doors.web.pages import private_page

router = APIRouter(include_in_schema=False, route_class=JsonRoute)

_FOR_EVERYONE = ("", "agents", "keys", "usage")  # each shows a user only what is their own


@router.get("/admin")
@router.get("/admin/{path:path}")
async def console_page(request: Request) -> Response:
    section = request.path_params.get("path", "").partition("/")[0]
    return await private_page(request, "admin/console.html", admin=section not in _FOR_EVERYONE)
