"""Turning an entry's `auth`, and what the card asks for, into the credential that goes with each request."""

from collections.abc import Callable, Sequence

from aiohttp import encode_basic_auth

from trunkline.core.askers import Asker
from trunkline.core.errors import Forbidden
from trunkline.net.auth_settings import ApiKeyAuth, AuthSettings, operator_only
from trunkline.net.grants import NO_PROOF, Granted, Provider, bearer, own_token
from trunkline.net.headers import is_header_name
from trunkline.net.http import Credential, Http, Proof, origin_of
from trunkline.net.mtls import MutualTls
from trunkline.net.oauth import denied
from trunkline.net.schemes import Scheme


def build_credential(
    auth: AuthSettings,
    schemes: Sequence[Scheme],
    http: Http,
    *,
    trusted: bool,
    origin: str = "",
    links: Callable[[Provider], Credential] | None = None,
) -> Credential:
    """Build the credential, without I/O. A fault in the card's `schemes` is raised once a proof is needed.

    `trusted` says that the operator wrote the entry. `origin` is the agent's, as its admin approved it.
    """
    if not trusted and (reason := operator_only(auth)):
        raise Forbidden(reason)
    origin = origin and origin_of(origin)
    match auth.type:
        case "mtls":
            return MutualTls(auth, origin)
        case "oauth2":
            return Granted(Provider(auth, schemes, http, origin, trusted))
        case "token_exchange":
            # A card's scopes would let the agent choose what it may do as the user.
            return Granted(Provider(auth, (), http, origin, trusted), exchanges=True)
        case "authorization_code" if links:
            return links(Provider(auth, schemes, http, origin, trusted))
    return _Direct(auth, schemes)


class _Direct(Credential):
    """A credential that needs no other server."""

    def __init__(self, auth: AuthSettings, schemes: Sequence[Scheme]) -> None:
        self._auth = auth
        self._schemes = schemes

    async def prove(self, user: Asker | None) -> Proof:
        auth = self._auth
        match auth.type:
            case "bearer":
                return bearer(auth.token.get_secret_value().removeprefix("Bearer "))
            case "basic":
                header = encode_basic_auth(auth.username, auth.password.get_secret_value())
                return Proof({"Authorization": header})
            case "headers":
                return Proof({name: value.get_secret_value() for name, value in auth.headers.items()})
            case "api_key":
                return _place_key(auth, self._schemes)
            case "forward" if user:
                return bearer(own_token(user))
            case "authorization_code" if user:
                raise denied("it needs a linked account, which only a hub can keep")
        return NO_PROOF


def _place_key(auth: ApiKeyAuth, schemes: Sequence[Scheme]) -> Proof:
    key = auth.key.get_secret_value()
    kinds = {scheme.type for scheme in schemes}
    if "bearer" in kinds and not ("api_key" in kinds or auth.name or auth.location):
        return bearer(key)
    asked = next((scheme for scheme in schemes if scheme.type == "api_key"), Scheme("api_key"))
    name = auth.name or asked.name or "X-API-Key"
    location = auth.location or asked.location
    if location == "query":
        return Proof({}, {name: key})
    if not is_header_name(name):
        raise denied("its card wants the key under a name that cannot be used. Its admin can set auth.name")
    if location == "header":
        return Proof({name: key})
    if ";" in key:
        raise denied("its key goes into a cookie, which cannot hold a semicolon")
    return Proof({"Cookie": f"{name}={key}"})
