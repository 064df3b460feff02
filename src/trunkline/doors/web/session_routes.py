"""Signing in and out, who the caller is, and linking their account at an agent's provider."""

import re
from itertools import chain, zip_longest
from typing import Annotated
from urllib.parse import quote, unquote, urlencode

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field

from trunkline.core.askers import Asker
from trunkline.core.errors import TrunklineError, Unauthenticated
from trunkline.core.events import Json
from trunkline.core.translation import _
from trunkline.doors.common.bodies import JsonRoute
from trunkline.doors.common.callers import User, by_session, hub_of, identify
from trunkline.doors.common.cookies import YEAR, get_cookie, set_cookie
from trunkline.doors.common.errors import json_response
from trunkline.doors.web.pages import notice, page
from trunkline.hub.accounts.passwords import MAX_LENGTH
from trunkline.hub.accounts.people import DisplayName, Email, described
from trunkline.hub.accounts.providers import PendingSignIn
from trunkline.hub.accounts.sessions import Session, Visitor
from trunkline.hub.hub import Hub
from trunkline.identity.links import CALLBACK_PATH
from trunkline.identity.oidc import SIGN_IN_SECONDS
from trunkline.net.origins import check_same_origin

router = APIRouter(tags=["session"], route_class=JsonRoute)

LINK_PAGE = "/signin/link"
MAX_SUGGESTIONS = 6
MAX_SUGGESTION_LENGTH = 120
_LOCAL_PATH = re.compile(r"/(?!/)[!-\[\]-~]*")  # browsers read a backslash as a slash, and skip tabs

Secret = Annotated[str, Field(max_length=MAX_LENGTH)]


class PasswordSignIn(BaseModel):
    email: str = Field(max_length=254)
    password: Secret
    tenant: Annotated[str | None, Field(description="Needed only if the password fits in several.")] = None


class OneTimeLink(BaseModel):
    token: Secret


class Setup(OneTimeLink):
    password: Secret
    email: Email | None = None
    tenant: DisplayName | None = None


class ForgottenPassword(BaseModel):
    email: Email


class AccountChoice(BaseModel):
    """With neither field, the account is the one that this browser is signed in to."""

    token: Annotated[Secret | None, Field(description="That of a one-time link to the account.")] = None
    new_account: bool = False


class NewPassword(BaseModel):
    current: Secret
    password: Secret


def _refusal(error: str) -> str:
    """Word a provider's `?error=`. Anyone can write that parameter, so none of it is shown."""
    if error == "access_denied":
        return _("The sign-in was declined.")
    return _("The provider could not finish the sign-in. If that goes on, tell an admin.")


def _visitor(request: Request) -> Visitor:
    """Checking the origin here stops another site from signing a person in to an account of its own."""
    check_same_origin(request, hub_of(request).public_url)
    return Visitor(request.client.host if request.client else "", get_cookie(request, "device"))


def _signed_in(request: Request, session: Session, response: Response | None = None) -> Response:
    response = response or Response(status_code=204)
    set_cookie(request, response, "session", session.secret, hub_of(request).accounts.sessions.seconds)
    set_cookie(request, response, "device", session.device, YEAR)
    return response


def _next_path(request: Request) -> str:
    path = unquote(get_cookie(request, "next"))
    return path if _LOCAL_PATH.fullmatch(path) and path != LINK_PAGE else "/"


def _signed_in_by_provider(request: Request, session: Session, response: Response) -> Response:
    for cookie in ("signin", "pending", "next"):
        set_cookie(request, response, cookie, "", 0)
    return _signed_in(request, session, response)


async def _suggestions(hub: Hub, user: Asker) -> list[str]:
    """Give the operator's questions for this user's roles, or else examples from each agent in turn."""
    given = hub.config.assistant.suggestions
    if chosen := [text for role in (*user.roles, "everyone") for text in given.get(role, ())]:
        return list(dict.fromkeys(chosen))
    by_agent = []
    for agent in (await hub.agents(user)).automatic:
        examples = [text for skill in agent.skills for text in skill.examples]
        by_agent.append([text for text in examples if len(text) <= MAX_SUGGESTION_LENGTH][:MAX_SUGGESTIONS])
    return list(dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*by_agent)))))[:MAX_SUGGESTIONS]


@router.get("/api/me")
async def me(request: Request) -> Response:
    """Who the caller is, if anyone, and the ways to sign in."""
    hub = hub_of(request)
    accounts = hub.accounts
    auth = hub.config.auth
    user, via = await identify(request) or (None, None)
    providers = [{"name": p.name, "label": p.label, "url": f"/auth/oidc/{p.name}"} for p in auth.oidc]
    samples = accounts.guests.values() if via == "sample" else ()
    about = {
        "user": user and described(user),
        "via": via,
        "has_password": user is not None and await accounts.has_password(user),
        "has_provider": user is not None and await accounts.has_provider(user),
        "mode": hub.mode if user else "",
        "language_model": hub.has_language_model,
        "needs_setup": user is None and await accounts.needs_setup(),
        "sign_in": {"password": auth.mode == "accounts" and auth.passwords, "providers": providers},
        "mails_links": accounts.mails_links,
        "suggestions": await _suggestions(hub, user) if user else [],
        "budget": user and await accounts.budgets.own_report(user),
        "warnings": await accounts.budgets.warnings(user) if user else [],
        "samples": [{"id": guest.id, "label": label, "role": guest.role} for guest, label in samples],
    }
    return json_response(about, headers={"Cache-Control": "no-store"})


@router.post("/api/me/password", status_code=204)
async def change_password(request: Request, body: NewPassword, user: User) -> Response:
    """This ends the caller's other sessions."""
    sessions = hub_of(request).accounts.sessions
    session = await sessions.change_password(user, body.current, body.password, _visitor(request))
    return _signed_in(request, session)


@router.post("/api/session", status_code=204)
async def sign_in(request: Request, body: PasswordSignIn) -> Response:
    sessions = hub_of(request).accounts.sessions
    tenant = (body.tenant or "").strip() or None
    session = await sessions.with_password(body.email, body.password, tenant, _visitor(request))
    return _signed_in(request, session)


@router.delete("/api/session", status_code=204)
async def sign_out(request: Request) -> Response:
    check_same_origin(request, hub_of(request).public_url)
    if secret := get_cookie(request, "session"):
        await identify(request)  # a tab that was left open must not end a later user's session
        await hub_of(request).accounts.sessions.close(secret)
    response = Response(status_code=204)
    set_cookie(request, response, "session", "", 0)
    return response


@router.post("/api/password-reset", status_code=204)
async def request_reset(request: Request, body: ForgottenPassword) -> None:
    """E-mail a link by which to choose a new password. The reply is the same for an unknown address."""
    await hub_of(request).accounts.request_reset(body.email, _visitor(request).address)


@router.post("/api/setup/check")
async def check_link(request: Request, body: OneTimeLink) -> Json:
    """Whom a one-time link is for. This does not use it up."""
    return await hub_of(request).accounts.sessions.describe_link(body.token)


@router.post("/api/setup", status_code=204)
async def use_link(request: Request, body: Setup) -> Response:
    """Choose a password and sign in. The first admin also gives an `email`, and may name the `tenant`."""
    sessions = hub_of(request).accounts.sessions
    session = await sessions.with_link(body.token, body.password, body.email, body.tenant, _visitor(request))
    return _signed_in(request, session)


@router.get("/auth/changed", include_in_schema=False)
async def user_changed() -> Response:
    text = _("This browser is now signed in as someone else. This tab did nothing in their name.")
    return notice(_("The user has changed"), text)


@router.get("/auth/oidc/{provider}", status_code=303)
async def begin_oidc(
    request: Request, provider: str, then: Annotated[str, Query(alias="next", max_length=2500)] = "/"
) -> Response:
    """Send the browser to an OpenID provider. `next` is the path to come back to."""
    try:
        url, kept = await hub_of(request).accounts.providers.begin(provider)
    except TrunklineError as error:
        return notice(_("You are not signed in"), str(error), error.status)
    response = RedirectResponse(url, 303)
    set_cookie(request, response, "signin", kept, SIGN_IN_SECONDS)
    set_cookie(request, response, "next", quote(then), SIGN_IN_SECONDS)
    return response


@router.get("/auth/oidc/{provider}/callback", status_code=303)
async def finish_oidc(
    request: Request, provider: str, state: str = "", code: str = "", error: str = ""
) -> Response:
    if error or not code:
        return notice(_("You are not signed in"), _refusal(error), 400)
    providers = hub_of(request).accounts.providers
    kept = get_cookie(request, "signin")
    to_link = False
    try:
        to_link = unquote(get_cookie(request, "next")) == LINK_PAGE and await identify(request) is not None
        outcome = await providers.finish(provider, kept, state, code, _visitor(request), to_link=to_link)
    except TrunklineError as failure:
        title = _("Your account is not linked") if to_link else _("You are not signed in")
        return notice(title, str(failure), failure.status)
    if isinstance(outcome, PendingSignIn):
        response = RedirectResponse(LINK_PAGE, 303)
        set_cookie(request, response, "pending", outcome.secret, SIGN_IN_SECONDS)
        return response
    return _signed_in_by_provider(request, outcome, RedirectResponse(_next_path(request), 303))


@router.get(LINK_PAGE, include_in_schema=False)
async def link_page() -> Response:
    return page("link.html")


@router.post("/api/session/link/check")
async def check_pending(request: Request) -> Json:
    """Whom a provider has signed in, in this browser, who has yet to choose an account."""
    return await hub_of(request).accounts.providers.describe_pending(get_cookie(request, "pending"))


@router.post("/api/session/link")
async def choose_account(request: Request, body: AccountChoice) -> Response:
    """Link that sign-in to an account, or begin a new one. `next` is the path to go on to."""
    providers = hub_of(request).accounts.providers
    visitor = _visitor(request)
    pending = get_cookie(request, "pending")
    if body.new_account:
        session = await providers.begin_new_account(pending, visitor)
    elif body.token is not None:
        session = await providers.link(pending, body.token, visitor)
    elif found := await by_session(request):  # A key must not be a way to a sign-in that outlasts it.
        session = await providers.link(pending, found[0], visitor)
    else:
        raise Unauthenticated(_("Sign in to your account first."))
    return _signed_in_by_provider(request, session, json_response({"next": _next_path(request)}))


@router.get(CALLBACK_PATH)
async def finish_link(
    request: Request, state: str = "", code: str = "", error: str = "", iss: str | None = None
) -> Response:
    """Only the user who was offered the link can finish it, or anyone could be lured into linking theirs."""
    if error or not code:
        return notice(_("Your account is not linked"), _refusal(error), 400)
    if not (found := await identify(request)):
        here = f"{CALLBACK_PATH}?{request.url.query}"
        return RedirectResponse(f"/signin?{urlencode({'next': here})}", 303)
    try:
        await hub_of(request).accounts.link_account(found[0], state, code, iss)
    except TrunklineError as failure:
        return notice(_("Your account is not linked"), str(failure), failure.status)
    return notice(_("Your account is linked"), _("You can close this page, and ask your question again."))
