"""Stand-ins for five identity providers. Each follows its provider's documentation."""

import hashlib
import secrets
import time
from base64 import urlsafe_b64encode
from contextlib import asynccontextmanager
from functools import cache

from aiohttp import encode_basic_auth, web
from joserfc import jwt
from joserfc.jwk import RSAKey
from yarl import URL

from tests.support.servers import serve_routes

CLIENT = {"client_id": "00001111-aaaa-2222-bbbb-3333cccc4444", "client_secret": "secret"}
CONTOSO = "aaaabbbb-0000-cccc-1111-dddd2222eeee"
FABRIKAM = "bbbbcccc-1111-dddd-2222-eeee3333ffff"
CONSUMERS = "9188040d-6c67-4c5b-b112-36a304b66dad"


@cache
def key(name):
    return RSAKey.generate_key(parameters={"kid": name})


def refuse(error, status=400):
    return web.json_response({"error": error}, status=status)


class StandIn:
    """The code flow with PKCE. Whoever `person` describes is signed in, with no form."""

    issuer_path = ""
    authorize_path = "/authorize"
    rotates = False
    refusal_status = 400

    def __init__(self):
        self.url = ""
        self.person = {"sub": "ann"}
        self.refresh_error = None
        self.codes, self.access, self.refresh = {}, {}, {}
        self.spent = set()

    @property
    def issuer(self):
        return self.url + self.issuer_path

    def error_for(self, query):
        return None

    def gives_refresh_token(self, query):
        return "offline_access" in query["scope"].split()

    def id_claims(self, query):
        return self.person

    def access_token(self, query):
        return secrets.token_hex()

    def has_user_info(self, query):
        return True

    def named_issuer(self, path):
        return self.issuer if path == self.issuer_path.rstrip("/") else None

    def keys(self):
        return [key("usual").as_dict(private=False)]

    def sign(self, claims, kid="usual"):
        claims = {"iss": self.issuer, "aud": CLIENT["client_id"], "exp": int(time.time()) + 600} | claims
        return jwt.encode({"alg": "RS256", "kid": kid}, claims, key(kid))

    @asynccontextmanager
    async def serving(self):
        async def keys(_):
            return web.json_response({"keys": self.keys()})

        async with serve_routes(
            web.get("/{path:.*}.well-known/openid-configuration", self._discovery),
            web.get(self.authorize_path, self._authorize),
            web.post("/token", self._token),
            web.get("/userinfo", self._user_info),
            web.get("/keys", keys),
        ) as self.url:
            yield self

    async def _discovery(self, request):
        if not (issuer := self.named_issuer(request.path.rpartition("/.well-known")[0])):
            raise web.HTTPNotFound
        paths = {"authorization_endpoint": self.authorize_path, "token_endpoint": "/token"}
        paths |= {"userinfo_endpoint": "/userinfo", "jwks_uri": "/keys"}
        return web.json_response({"issuer": issuer} | {name: self.url + path for name, path in paths.items()})

    async def _authorize(self, request):
        query = dict(request.query)
        self.codes[code := secrets.token_hex()] = query
        outcome = {"error": error} if (error := self.error_for(query)) else {"code": code}
        raise web.HTTPFound(URL(query["redirect_uri"]).update_query(outcome | {"state": query["state"]}))

    async def _token(self, request):
        form = await request.post()
        if request.headers.get("Authorization") != encode_basic_auth(*CLIENT.values()):
            return refuse("invalid_client", 401)
        if form["grant_type"] == "refresh_token":
            return self._renew(form["refresh_token"])
        query = self.codes.pop(form["code"], {})
        challenge = urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).decode()
        if (query.get("code_challenge"), query.get("redirect_uri")) != (challenge[:-1], form["redirect_uri"]):
            return refuse("invalid_grant", self.refusal_status)
        return self._tokens(query, self.gives_refresh_token(query))

    def _renew(self, token):
        if token in self.spent:
            self.refresh.clear()  # Using one twice revokes its successors.
        if self.refresh_error or token not in self.refresh:
            return refuse(self.refresh_error or "invalid_grant", self.refusal_status)
        if self.rotates:
            self.spent.add(token)
        return self._tokens(self.refresh[token], self.rotates)

    def _tokens(self, query, with_refresh_token):
        tokens = {"access_token": self.access_token(query), "token_type": "Bearer", "expires_in": 3600}
        self.access[tokens["access_token"]] = query
        if "openid" in query["scope"].split():
            tokens["id_token"] = self.sign(self.id_claims(query) | {"nonce": query.get("nonce")})
        if with_refresh_token:
            tokens["refresh_token"] = secrets.token_hex()
            self.refresh[tokens["refresh_token"]] = query
        return web.json_response(tokens)

    async def _user_info(self, request):
        query = self.access.get(request.headers["Authorization"].removeprefix("Bearer "))
        if not (query and self.has_user_info(query)):
            return refuse("invalid_token", 401)
        return web.json_response(self.person)


class Entra(StandIn):
    """Its directories share their keys. An admin has consented for the users, who may not do so."""

    issuer_path = f"/{CONTOSO}/v2.0"
    authorize_path = "/organizations/oauth2/v2.0/authorize"
    rotates = True

    def named_issuer(self, path):
        directory = path.split("/")[1]
        return f"{self.url}/{'{tenantid}' if directory in ('common', 'organizations') else directory}/v2.0"

    def keys(self):
        scopes = {"usual": "{tenantid}", "personal": CONSUMERS}
        return [
            key(kid).as_dict(private=False) | {"issuer": f"{self.url}/{directory}/v2.0"}
            for kid, directory in scopes.items()
        ]

    def error_for(self, query):
        return "access_denied" if query.get("prompt") == "consent" else None

    def has_user_info(self, query):
        return "api://" not in query["scope"]

    def sign(self, claims, kid="usual"):
        directory = claims.get("tid", CONTOSO)
        return super().sign({"iss": f"{self.url}/{directory}/v2.0", "tid": directory} | claims, kid)


class Google(StandIn):
    """The user has consented before, so a refresh token takes a new consent."""

    authorize_path = "/o/oauth2/v2/auth"

    def error_for(self, query):
        return "invalid_scope" if "offline_access" in query["scope"] else None

    def gives_refresh_token(self, query):
        return (query.get("access_type"), query.get("prompt")) == ("offline", "consent")


class Okta(StandIn):
    """Beside an access token its ID token is thin, and the rest is user info."""

    issuer_path = "/oauth2/default"
    authorize_path = "/oauth2/default/v1/authorize"
    rotates = True

    def id_claims(self, query):
        return {name: value for name, value in self.person.items() if name in ("sub", "email")}


class Auth0(StandIn):
    """An access token is a JWT only if it is asked for with an `audience`."""

    issuer_path = "/"
    rotates = True
    refusal_status = 403

    def access_token(self, query):
        if "audience" not in query:
            return secrets.token_hex()
        return self.sign(self.person | {"aud": [query["audience"]], "jti": secrets.token_hex()})


class Keycloak(StandIn):
    """Without `offline_access`, its refresh tokens end with the user's session there."""

    issuer_path = "/realms/acme"
    authorize_path = "/realms/acme/protocol/openid-connect/auth"

    def error_for(self, query):
        known = {"openid", "email", "profile", "roles", "offline_access"}
        return None if known.issuperset(query["scope"].split()) else "invalid_scope"

    def gives_refresh_token(self, query):
        return True
