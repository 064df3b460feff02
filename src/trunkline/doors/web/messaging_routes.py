"""The page on which a user links their account to someone in Slack or Teams."""

from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from trunkline.core.errors import TrunklineError
from trunkline.core.translation import _
from trunkline.doors.common.bodies import JsonRoute
from trunkline.doors.common.callers import by_session, hub_of
from trunkline.doors.web.pages import notice, page
from trunkline.hub.messaging.sign_ins import PAGE_PATH

router = APIRouter(include_in_schema=False, route_class=JsonRoute)


@router.api_route(PAGE_PATH, methods=["GET", "POST"])
async def link_person(request: Request, token: str = "") -> Response:
    """Opening the page changes nothing. Only its own form, sent with a session, does."""
    sign_ins = hub_of(request).messaging.sign_ins
    here = f"{PAGE_PATH}?{urlencode({'token': token})}"
    try:
        if not (found := await by_session(request)):
            return RedirectResponse(f"/signin?{urlencode({'next': here})}", 303)
        user = found[0]
        if request.method == "GET":
            action = f"{here}&{urlencode({'expected_user': user.id})}"
            return page(
                "link_person.html", person=await sign_ins.describe(user, token), user=user, action=action
            )
        code = await sign_ins.confirm(user, token)
    except TrunklineError as error:
        return notice(_("Your account is not linked"), str(error), error.status)
    if code:
        advice = _("To finish, send the assistant this code yourself. Whoever you give it to can act as you.")
        return notice(code, advice)
    return notice(_("Your account is linked"), _("You can close this page, and ask your question again."))
