"""Who is asking, for every door."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends
from starlette.requests import Request

from trunkline.core.askers import ADMIN, LOCAL_USER, Asker
from trunkline.core.errors import Forbidden, TrunklineError, Unauthenticated
from trunkline.core.locales import accepted_locales
from trunkline.core.translation import _
from trunkline.doors.common.cookies import get_cookie
from trunkline.hub.hub import Hub
from trunkline.net.origins import check_local, check_same_origin

EXPECTED_HEADER = "Trunkline-Expected-User"

Identity = tuple[Asker, str]
"""A user, and the kind of credential that showed who they are."""


class UserChanged(TrunklineError):
    """A page shows one user, but the browser's cookies have since become another's."""

    status = 412


def hub_of(request: Request) -> Hub:
    hub: Hub = request.app.state.hub
    return hub


async def by_locality(request: Request) -> Identity | None:
    """With `auth: {mode: none}`, whoever is on this machine is the one local user."""
    hub = hub_of(request)
    if hub.config.auth.mode != "none":
        return None
    check_local(request, hub.public_url)
    return LOCAL_USER, "local"


async def by_bearer_token(request: Request) -> Identity | None:
    token = bearer_token(request)
    user = await hub_of(request).accounts.by_bearer(token) if token else None
    return (user, "key" if user.key_id else "token") if user else None


async def by_session(request: Request) -> Identity | None:
    hub = hub_of(request)
    secret = get_cookie(request, "session") if bearer_token(request) is None else ""
    user = await hub.accounts.by_session(secret) if secret else None
    if user is None:
        return None
    check_same_origin(request, hub.public_url)
    check_expected(request, user)
    return user, "session"


def bearer_token(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None  # Another scheme is a proxy's own business.


def check_expected(request: Request, user: Asker) -> None:
    expected = unquote(request.headers.get(EXPECTED_HEADER, "")) or request.query_params.get("expected_user")
    if expected and expected != user.id:
        raise UserChanged(
            _("This browser is now signed in as someone else, so nothing was done. Reload the page.")
        )


async def identify(request: Request) -> Identity | None:
    """Ask the app's authenticators in turn who is calling. A bearer token that none knows is refused."""
    for authenticator in request.app.state.authenticators:
        identity: Identity | None = await authenticator(request)
        if identity:
            return identity
    if bearer_token(request) is not None:
        raise Unauthenticated("That is not an API key of this hub, or a token from an issuer it trusts.")
    return None


async def authenticate(request: Request) -> Asker:
    """Find out who is calling, or refuse the request with status 401."""
    if found := await identify(request):
        accepted = accepted_locales(request.headers.get("accept-language", ""))
        return found[0].localized(locale=accepted[0] if accepted else None)
    raise Unauthenticated(_("Sign in, or send an API key as Authorization: Bearer KEY."))


User = Annotated[Asker, Depends(authenticate)]


async def _admin(user: User) -> Asker:
    if user.role != ADMIN:
        raise Forbidden(_("Only an admin can do that."))
    return user


Admin = Annotated[Asker, Depends(_admin)]
