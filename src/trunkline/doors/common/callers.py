"""Who is asking, for every door."""

from typing import Annotated, Literal
from urllib.parse import unquote

from fastapi import Depends
from starlette.requests import Request

from trunkline.core.askers import ADMIN, LOCAL_USER, Asker
from trunkline.core.errors import Forbidden, TrunklineError, Unauthenticated
from trunkline.doors.common.cookies import get_cookie
from trunkline.hub.hub import Hub
from trunkline.net.origins import check_local, check_same_origin

SAMPLE_HEADER = "Trunkline-Sample-User"
EXPECTED_HEADER = "Trunkline-Expected-User"

Via = Literal["local", "key", "token", "session", "sample"]


class UserChanged(TrunklineError):
    """A page shows one user, but the browser's cookies have since become another's."""

    status = 412


def hub_of(request: Request) -> Hub:
    hub: Hub = request.app.state.hub
    return hub


async def identify(request: Request) -> tuple[Asker, Via] | None:
    """Who is asking, and by what. None for nobody; a key or token that is no good is refused."""
    hub = hub_of(request)
    if hub.config.auth.mode == "none":
        check_local(request, hub.public_url)
        return LOCAL_USER, "local"
    accounts = hub.accounts
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    # Another scheme is a proxy's own business.
    if scheme.lower() == "bearer":
        if user := await accounts.by_bearer(token.strip()):
            return user, "key" if user.key_id else "token"
        if not accounts.guests:  # for them, as with no accounts, a client's dummy key is ignored
            raise Unauthenticated("That is not an API key of this hub, or a token from an issuer it trusts.")
    elif (secret := get_cookie(request, "session")) and (user := await accounts.by_session(secret)):
        check_same_origin(request, hub.public_url)
        return _as_expected(request, user), "session"
    if not accounts.guests:
        return None
    check_local(request, hub.public_url)
    if (named := request.headers.get(SAMPLE_HEADER)) and named not in accounts.guests:
        raise Unauthenticated(f"There is no such sample user. There are: {', '.join(accounts.guests)}.")
    chosen = accounts.guests.get(named or unquote(get_cookie(request, "sample")))
    return _as_expected(request, (chosen or accounts.guests[accounts.default_guest])[0]), "sample"


def _as_expected(request: Request, user: Asker) -> Asker:
    expected = unquote(request.headers.get(EXPECTED_HEADER, "")) or request.query_params.get("expected_user")
    if expected and expected != user.id:
        raise UserChanged(
            "This browser is now signed in as someone else, so nothing was done. Reload the page."
        )
    return user


async def authenticate(request: Request) -> Asker:
    if found := await identify(request):
        return found[0]
    raise Unauthenticated("Sign in, or send an API key as Authorization: Bearer KEY.")


User = Annotated[Asker, Depends(authenticate)]


async def _admin(user: User) -> Asker:
    if user.role != ADMIN:
        raise Forbidden("Only an admin can do that.")
    return user


Admin = Annotated[Asker, Depends(_admin)]
