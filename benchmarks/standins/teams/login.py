"""Entra's token endpoint, and the keys and tokens of the Bot Framework."""

import secrets
import time
from base64 import b64decode
from functools import cache
from urllib.parse import unquote

from aiohttp import web
from joserfc import jwt
from joserfc.jwk import RSAKey

from .state import CLIENT_ID, CLIENT_SECRET, DIRECTORY_ID, Json

ISSUER = "https://api.botframework.com"
SCOPE = f"{ISSUER}/.default"
OPENID_PATH = "/v1/.well-known/openidconfiguration"
OTHER_KEYS = 300


@cache
def signing_key(name: str) -> RSAKey:
    """`teams` and `webchat` are published, each endorsed for that channel."""
    return RSAKey.generate_key(2048, {"kid": name, "use": "sig"})


def service_token(service_url: str, key: str = "teams", **changes: object) -> str:
    """Sign what the Bot Framework sends with an activity. A claim that is changed to None is left out."""
    now = int(time.time())
    claims = {"iss": ISSUER, "aud": CLIENT_ID, "serviceurl": service_url, "nbf": now, "exp": now + 3600}
    claims = {name: value for name, value in (claims | changes).items() if value is not None}
    return jwt.encode({"alg": "RS256", "kid": key}, claims, signing_key(key))


class Login:
    def __init__(self) -> None:
        self.scopes: dict[str, str] = {}
        """Each token that is still good, and what it is for."""
        self.routes = [
            web.get(OPENID_PATH, self._metadata),
            web.get("/v1/.well-known/keys", self._keys),
            web.post("/{directory}/oauth2/v2.0/token", self._token),
        ]

    def is_bot(self, request: web.Request) -> bool:
        return self.scopes.get(request.headers.get("Authorization", "").removeprefix("Bearer ")) == SCOPE

    async def _metadata(self, request: web.Request) -> web.Response:
        keys_url = str(request.url.with_name("keys"))
        return web.json_response({"issuer": ISSUER, "jwks_uri": keys_url})

    async def _keys(self, _: web.Request) -> web.Response:
        """The real document is long too: each key of each channel, with its certificate."""
        webchat = signing_key("webchat").as_dict(private=False) | {"endorsements": ["webchat"]}
        teams = signing_key("teams").as_dict(private=False) | {"endorsements": ["skype", "msteams"]}
        others = [teams | {"kid": f"other{n}", "x5c": ["A" * 3500]} for n in range(OTHER_KEYS)]
        return web.json_response({"keys": [webchat, *others, teams]})

    async def _token(self, request: web.Request) -> web.Response:
        form = await request.post()
        client = [form.get("client_id"), form.get("client_secret")]
        if basic := request.headers.get("Authorization"):
            client = list(map(unquote, b64decode(basic.removeprefix("Basic ")).decode().split(":")))
        if request.match_info["directory"] != DIRECTORY_ID:
            return _refusal(400, "invalid_request", "AADSTS90002: Tenant not found.")
        if client[0] != CLIENT_ID:
            return _refusal(400, "unauthorized_client", "AADSTS700016: Application not found.")
        if client[1] != CLIENT_SECRET:
            return _refusal(401, "invalid_client", "AADSTS7000215: Invalid client secret provided.")
        if form.get("grant_type") != "client_credentials" or not str(form.get("scope")).endswith("/.default"):
            return _refusal(400, "invalid_scope", "AADSTS1002012: The scope is not valid.")
        token = secrets.token_urlsafe()
        self.scopes[token] = str(form["scope"])
        return web.json_response({"token_type": "Bearer", "expires_in": 3599, "access_token": token})


def _refusal(status: int, error: str, description: str) -> web.Response:
    body: Json = {"error": error, "error_description": description}
    return web.json_response(body, status=status)
