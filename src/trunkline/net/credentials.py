"""Turning an entry's `auth`, and what the card asks for, into the credential that goes with each request."""

from collections.abc import Sequence

from aiohttp import encode_basic_auth

from trunkline.core.askers import Asker
from trunkline.core.errors import Forbidden
from trunkline.net.auth_settings import (
    ApiKeyAuth,
    AuthorizationCodeAuth,
    AuthSettings,
    BasicAuth,
    BearerAuth,
    ClientCredentialsAuth,
    ForwardAuth,
    HeadersAuth,
    MutualTlsAuth,
    TokenExchangeAuth,
    operator_only,
)
from trunkline.net.grants import (
    NO_PROOF,
    ClientCredentials,
    LinkedAccount,
    Provider,
    TokenExchange,
    UserLinks,
    bearer,
    own_token,
)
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
    links: UserLinks | None = None,
) -> Credential:
    """Build the credential, without I/O. A fault in the card's `schemes` is raised once a proof is needed.

    `trusted` says that the operator wrote the entry. `origin` is the agent's, as its admin approved it.
    """
    if not trusted and (reason := operator_only(auth)):
        raise Forbidden(reason)
    origin = origin and origin_of(origin)
    match auth:
        case BearerAuth():
            return _Fixed(bearer(auth.token.get_secret_value().removeprefix("Bearer ")))
        case BasicAuth():
            header = encode_basic_auth(auth.username, auth.password.get_secret_value())
            return _Fixed(Proof({"Authorization": header}))
        case HeadersAuth():
            return _Fixed(Proof({name: value.get_secret_value() for name, value in auth.headers.items()}))
        case ApiKeyAuth():
            return _ApiKey(auth, schemes)
        case MutualTlsAuth():
            return MutualTls(auth, origin)
        case ForwardAuth():
            return _Forwarded()
        case ClientCredentialsAuth():
            return ClientCredentials(Provider(auth, schemes, http, origin, trusted))
        case TokenExchangeAuth():
            # A card's scopes would let the agent choose what it may do as the user.
            return TokenExchange(Provider(auth, (), http, origin, trusted))
        case AuthorizationCodeAuth():
            return LinkedAccount(Provider(auth, schemes, http, origin, trusted), links)


class _Fixed(Credential):
    def __init__(self, proof: Proof) -> None:
        self._proof = proof

    async def prove(self, user: Asker | None) -> Proof:
        return self._proof


class _Forwarded(Credential):
    async def prove(self, user: Asker | None) -> Proof:
        return bearer(own_token(user)) if user else NO_PROOF


class _ApiKey(Credential):
    def __init__(self, auth: ApiKeyAuth, schemes: Sequence[Scheme]) -> None:
        asked = next((scheme for scheme in schemes if scheme.type == "api_key"), Scheme("api_key"))
        self._key = auth.key
        self._name = auth.name or asked.name or "X-API-Key"
        self._location = auth.location or asked.location
        kinds = {scheme.type for scheme in schemes}
        self._as_bearer = "bearer" in kinds and not ("api_key" in kinds or auth.name or auth.location)

    async def prove(self, user: Asker | None) -> Proof:
        key = self._key.get_secret_value()
        if self._as_bearer:
            return bearer(key)
        if self._location == "query":
            return Proof({}, {self._name: key})
        if not is_header_name(self._name):
            raise denied(
                "its card wants the key under a name that cannot be used. Its admin can set auth.name"
            )
        if self._location == "header":
            return Proof({self._name: key})
        if ";" in key:
            raise denied("its key goes into a cookie, which cannot hold a semicolon")
        return Proof({"Cookie": f"{self._name}={key}"})
