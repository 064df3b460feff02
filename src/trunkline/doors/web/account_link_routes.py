"""Where an agent's provider sends a person who has linked their account."""

from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from trunkline.core.errors import TrunklineError
from trunkline.doors.common.bodies import JsonRoute
from trunkline.doors.common.callers import hub_of, identify
from trunkline.doors.web.pages import notice
from trunkline.doors.web.session_routes import refusal
from trunkline.identity.links import CALLBACK_PATH

router = APIRouter(tags=["session"], route_class=JsonRoute)


@router.get(CALLBACK_PATH)
async def finish_link(request: Request, state: str = "", code: str = "", error: str = "") -> Response:
    """Only the user who was offered the link can finish it, or anyone could be lured into linking theirs."""
    if error or not code:
        return notice("Your account is not linked", refusal(error), 400)
    if not (found := await identify(request)):
        here = f"{CALLBACK_PATH}?{urlencode({'state': state, 'code': code})}"
        return RedirectResponse(f"/signin?{urlencode({'next': here})}", 303)
    try:
        await hub_of(request).accounts.link_account(found[0], state, code)
    except TrunklineError as failure:
        return notice("Your account is not linked", str(failure), failure.status)
    return notice("Your account is linked", "You can close this page, and ask your question again.")
