"""Acting as a sample user with no sign-in, in a hub on which `allow_guests` was called."""

from typing import Annotated
from urllib.parse import quote, unquote

from fastapi import APIRouter, Body, Request, Response

from trunkline.core.errors import NotFound, Unauthenticated
from trunkline.doors.common.bodies import JsonRoute
from trunkline.doors.common.callers import Identity, User, check_expected, hub_of
from trunkline.doors.common.cookies import YEAR, get_cookie, set_cookie
from trunkline.net.origins import check_local

router = APIRouter(tags=["session"], route_class=JsonRoute)


async def as_sample_user(request: Request) -> Identity | None:
    """Take a request from this machine for a sample user's, even if its client sends a dummy key."""
    hub = hub_of(request)
    guests = hub.accounts.guests
    if not guests:
        return None
    check_local(request, hub.public_url)
    named = request.headers.get("Trunkline-Sample-User")
    if named and named not in guests:
        raise Unauthenticated(f"There is no such sample user. There are: {', '.join(guests)}.")
    chosen = named or unquote(get_cookie(request, "sample"))
    user, _ = guests.get(chosen) or guests[hub.accounts.default_guest]
    check_expected(request, user)
    return user, "sample"


@router.post("/api/me/sample", status_code=204)
async def choose_sample_user(request: Request, id: Annotated[str, Body(embed=True)], _: User) -> Response:
    """Act as another of the sample users, in a hub that has them."""
    if id not in hub_of(request).accounts.guests:
        raise NotFound("There is no such sample user.")
    check_local(request, hub_of(request).public_url)
    response = Response(status_code=204)
    set_cookie(request, response, "sample", quote(id), YEAR)
    return response
