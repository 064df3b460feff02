"""The client's side of OAuth 2: token requests, authorisation URLs with PKCE, registration and revocation."""

import asyncio
import hashlib
import time
from base64 import urlsafe_b64encode
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import quote, urlencode

import orjson
from aiohttp import encode_basic_auth
from yarl import URL

from trunkline.core.errors import Failed
from trunkline.core.events import Json
from trunkline.core.failures import Failure
from trunkline.core.translation import lazy
from trunkline.net.headers import is_header_value
from trunkline.net.http import Access, Http, origin_of
from trunkline.net.urls import downgrades, host_of, is_web_url

DEADLINE_SECONDS = 15
MAX_DOCUMENT_BYTES = 2**20
ASSUMED_LIFETIME_SECONDS = 86_400

_SIGN_IN_AGAIN = (
    "invalid_grant",
    "interaction_required",
    "consent_required",
    "login_required",
    "mfa_required",
)
# At a refresh these too mean that the grant is gone. The last is GitHub's.
_GRANT_GONE = ("invalid_scope", "access_denied", "bad_refresh_token")
# Only these are repeated. A server's own words may quote the secret that it was sent.
_ERROR_CODES = (
    *_SIGN_IN_AGAIN,
    *_GRANT_GONE,
    *("invalid_request", "invalid_client", "invalid_target", "unauthorized_client", "unsupported_grant_type"),
    *("invalid_redirect_uri", "invalid_client_metadata", "not_allowed"),
)


class GrantRefused(Failed):
    """The code, refresh token or subject token is no longer good."""


def denied(text: str) -> Failed:
    return Failed(Failure("denied", text))


async def _exchange(
    http: Http,
    what: str,
    url: str,
    trusted: bool,
    headers: Mapping[str, str],
    form: Json | None = None,
    *,
    as_json: bool = False,
    limit: int = MAX_DOCUMENT_BYTES,
) -> tuple[int, Json]:
    """Return the status and any JSON object. No agent has been called yet, so no outcome is unknown."""
    method = "GET" if form is None else "POST"
    body = None
    sent = {"Accept": "application/json"}
    if form is not None:
        body = orjson.dumps(form) if as_json else urlencode(form).encode()
        sent["Content-Type"] = "application/json" if as_json else "application/x-www-form-urlencoded"
    try:
        access = Access(origin_of(url), trusted)
        async with (
            asyncio.timeout(DEADLINE_SECONDS),
            http.request(method, url, access, body=body, headers=sent, private_headers=headers) as response,
        ):
            if downgrades(response.url, url):
                raise Failed(Failure("blocked", "it redirected to plain http"))
            if response.status == 429 or response.status >= 500:
                text = lazy("it answered HTTP {status}", status=response.status)
                raise Failed(Failure("busy", text, True, response.retry_after, resendable=True))
            content = await response.read(limit)
    except TimeoutError:
        raise Failed(
            Failure(
                "unreachable",
                lazy("{what} timed out after {seconds} s", what=what, seconds=DEADLINE_SECONDS),
                True,
            )
        ) from None
    except Failed as error:
        failure = replace(
            error.failure, text=lazy("{what} failed: {cause}", what=what, cause=error.failure.text)
        )
        if failure.was_cut_off:
            failure = replace(failure, kind="unreachable", retryable=True)
        raise Failed(failure) from None
    with suppress(ValueError):
        if isinstance(document := orjson.loads(content), dict):
            return response.status, document
    return response.status, {}


async def fetch_json(
    http: Http,
    what: str,
    url: str,
    trusted: bool,
    headers: Mapping[str, str] | None = None,
    *,
    limit: int = MAX_DOCUMENT_BYTES,
) -> Json:
    status, document = await _exchange(http, what, url, trusted, headers or {}, limit=limit)
    if status != 200 or not document:
        reason = "no JSON object" if status == 200 else f"HTTP {status}"
        raise Failed(Failure("protocol", f"{what} failed: it answered with {reason}"))
    return document


def discovered(document: Json, name: str, source: str) -> str:
    """Return one URL of the discovery document that came from `source`."""
    url = document.get(name)
    if not isinstance(url, str) or not is_web_url(url):
        raise Failed(Failure("protocol", f"the OpenID discovery document has no usable {name}"))
    if downgrades(url, source):
        raise Failed(Failure("blocked", f"the OpenID discovery document gives its {name} as plain http"))
    return url


@dataclass(frozen=True, slots=True, repr=False)
class TokenSet:
    access: str
    renew_at: float
    """This is a little before the access token expires."""
    refresh: str | None = None
    id_token: str | None = None


@dataclass(frozen=True, slots=True)
class OAuthClient:
    """One registration at one authorisation server."""

    token_url: str
    trusted: bool
    """Whether the token URL is exempt from the address policy."""
    id: str
    secret: str | None = field(repr=False)
    scopes: tuple[str, ...] = ()
    audience: str | None = None
    authorization_url: str = ""
    resource: str = ""
    issuer: str = ""
    names_issuer: bool = False
    registration_url: str = ""
    """Set if the client gets its id by registering itself there."""
    revocation_url: str = ""
    """It is at the token URL's origin, which already has the secret and the tokens."""

    @property
    def wanted(self) -> dict[str, str]:
        """The scope and audience that tokens are asked for."""
        wanted = {"scope": " ".join(self.scopes), "audience": self.audience, "resource": self.resource}
        return {name: value for name, value in wanted.items() if value}

    def sign_in_url(self, redirect_uri: str, state: str, verifier: str, **more: str) -> str:
        digest = hashlib.sha256(verifier.encode()).digest()
        query = self.wanted | more
        query |= {"response_type": "code", "client_id": self.id, "redirect_uri": redirect_uri, "state": state}
        query["code_challenge"] = urlsafe_b64encode(digest).rstrip(b"=").decode()
        query["code_challenge_method"] = "S256"
        return str(URL(self.authorization_url).update_query(query))

    @property
    def offline_parameters(self) -> dict[str, str]:
        """What a sign-in URL needs for this server to give a refresh token."""
        url = URL(self.authorization_url)
        online = [scope for scope in self.scopes if scope != "offline_access"]
        if url.path in ("/o/oauth2/v2/auth", "/o/oauth2/auth"):  # Google refuses that scope.
            return {"scope": " ".join(online), "access_type": "offline", "prompt": "consent"}
        # At Entra, `prompt=consent` would stop users whose admin has consented for them.
        if url.path.endswith("/oauth2/v2.0/authorize"):
            return {"scope": " ".join([*online, "offline_access"])}
        if "offline_access" in self.scopes and "prompt" not in url.query:
            return {"prompt": "consent"}  # An OpenID provider may ignore that scope without it.
        return {}

    def accepts_issuer(self, named: str | None) -> bool:
        """Say whether a callback with this `iss` can be from the server that the user was sent to."""
        return not self.names_issuer if named is None else self.issuer in ("", named)

    async def registered(self, http: Http, redirect_uri: str) -> "OAuthClient":
        """Register (RFC 7591), and return the client with the id and any secret that it was given."""
        metadata = {
            "client_name": "Trunkline",
            "application_type": "native" if host_of(redirect_uri) == "localhost" else "web",
            "redirect_uris": [redirect_uri],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
        } | ({"scope": self.wanted["scope"]} if self.scopes else {})
        url = self.registration_url
        trusted = self.trusted and origin_of(url) == origin_of(self.token_url)
        # Some servers give every client a secret, and others none.
        for method in ("client_secret_basic", "client_secret_post", "none"):
            asked = metadata | {"token_endpoint_auth_method": method}
            what = lazy("registering for sign-in")
            status, reply = await _exchange(http, what, url, trusted, {}, asked, as_json=True)
            if status in (200, 201) and isinstance(reply.get("client_id"), str):
                secret = reply.get("client_secret")
                is_public = reply.get("token_endpoint_auth_method") == "none" or not isinstance(secret, str)
                return replace(self, id=reply["client_id"], secret=None if is_public else secret)
        raise denied(
            lazy(
                "registering for sign-in was refused ({code}). Its admin can set auth.client_id",
                code=_error_code(status, reply),
            )
        )

    async def redeem(self, http: Http, code: str, redirect_uri: str, verifier: str) -> TokenSet:
        form = {"code": code, "redirect_uri": redirect_uri, "code_verifier": verifier}
        return await self.grant(http, {"grant_type": "authorization_code"} | form)

    async def grant(self, http: Http, form: Json) -> TokenSet:
        if self.resource:
            form = form | {"resource": self.resource}
        status, reply = await self._post(http, lazy("the token request"), self.token_url, form)
        if status == 200 and "error" not in reply:
            return _tokens(reply)
        code = _error_code(status, reply)
        failure = Failure("denied", lazy("the token request was refused ({code})", code=code))
        # Servers forget clients that registered themselves, and with them their grants.
        is_forgotten = self.registration_url and (status == 401 or code == "invalid_client")
        is_gone = form["grant_type"] == "refresh_token" and code in _GRANT_GONE
        raise GrantRefused(failure) if code in _SIGN_IN_AGAIN or is_gone or is_forgotten else Failed(failure)

    async def revoke(self, http: Http, tokens: TokenSet) -> None:
        """End the tokens at their server (RFC 7009). It need not be able to end an access token."""
        for kind, token in (("refresh_token", tokens.refresh), ("access_token", tokens.access)):
            if token:
                form = {"token": token, "token_type_hint": kind}
                status, reply = await self._post(http, "revoking", self.revocation_url, form)
                if status >= 300 and reply.get("error") != "unsupported_token_type":
                    raise denied(f"revoking was refused ({_error_code(status, reply)})")

    async def _post(self, http: Http, what: str, url: str, form: Json) -> tuple[int, Json]:
        """Every server has to take the secret as HTTP Basic, yet some take it only in the form."""
        for headers, fields in self._ways_to_authenticate():
            status, reply = await _exchange(http, what, url, self.trusted, headers, form | fields)
            if status != 401 and reply.get("error") not in ("invalid_client", "invalid_request"):
                break
        return status, reply

    def _ways_to_authenticate(self) -> list[tuple[dict[str, str], Json]]:
        if self.secret is None:
            return [({}, {"client_id": self.id})]
        header = encode_basic_auth(quote(self.id, safe=""), quote(self.secret, safe=""))
        return [({"Authorization": header}, {}), ({}, {"client_id": self.id, "client_secret": self.secret})]


def _error_code(status: int, reply: Json) -> str:
    return str(reply["error"]) if reply.get("error") in _ERROR_CODES else f"HTTP {status}"


def _tokens(reply: Json) -> TokenSet:
    def text(name: str) -> str | None:
        value = reply.get(name)
        return value if isinstance(value, str) and is_header_value(value) else None

    access = text("access_token")
    if not access:
        raise Failed(Failure("protocol", lazy("the token request was answered with no usable access token")))
    lifetime = _lifetime(reply.get("expires_in"))
    renew_at = time.time() + lifetime - min(30, lifetime / 4)
    return TokenSet(access, renew_at, text("refresh_token"), text("id_token"))


def _lifetime(stated: Any) -> float:
    with suppress(TypeError, ValueError):
        if 0 < float(stated) < 10**9:
            return float(stated)
    return ASSUMED_LIFETIME_SECONDS
