"""Signing in to the hub with OpenID Connect. What has to be remembered meanwhile rides in a cookie."""

import secrets
import time
from contextlib import suppress

import orjson
from pydantic import Field

from trunkline.core.errors import Unauthenticated
from trunkline.core.events import Json
from trunkline.core.translation import _
from trunkline.identity.issuers import Issuer, ProviderSettings, ProviderUser, find_claim
from trunkline.identity.vault import CannotUnseal, Vault
from trunkline.net.auth_settings import Scopes
from trunkline.net.headers import TrimmedSecret
from trunkline.net.http import Http
from trunkline.net.oauth import GrantRefused, OAuthClient, fetch_json
from trunkline.net.urls import WebUrl

SIGN_IN_SECONDS = 900


class OidcSettings(ProviderSettings):
    """An OpenID provider that people sign in with."""

    issuer: WebUrl
    """The provider's issuer URL."""
    client_id: str = Field(min_length=1)
    """The hub's client id there."""
    client_secret: TrimmedSecret | None = None
    """Its secret; none for a public client."""
    scopes: Scopes = ("email", "profile")
    """Asked for beside `openid`."""
    audience: str | None = None
    """The API that the access token is asked for, where an agent gets it and the provider is Auth0."""


class OidcSignIn:
    """The two steps of a sign-in. Both raise `Failed` or `Unavailable` when the provider is at fault."""

    def __init__(self, settings: OidcSettings, http: Http, vault: Vault) -> None:
        self._settings = settings
        self._http = http
        self._vault = vault
        self._issuer = Issuer(settings, settings.client_id, http)

    async def begin(self, redirect_uri: str) -> tuple[str, str]:
        """Return the URL to send the browser to, and the value of an HttpOnly cookie to set in it."""
        state, nonce, verifier = (secrets.token_urlsafe(32) for _ in range(3))
        url = (await self._client()).sign_in_url(redirect_uri, state, verifier, nonce=nonce)
        kept = {"sign_in": [self._settings.issuer, state], "nonce": nonce, "verifier": verifier}
        expiring = kept | {"redirect_uri": redirect_uri, "expires": time.time() + SIGN_IN_SECONDS}
        return url, self._vault.seal(orjson.dumps(expiring).decode())

    async def finish(self, cookie: str, state: str, code: str) -> ProviderUser:
        """Take the callback's `state` and `code`. Raises `Unauthenticated` if they prove nobody."""
        kept = self._kept(cookie, state)
        client = await self._client()
        try:
            tokens = await client.redeem(self._http, code, kept["redirect_uri"], kept["verifier"])
        except GrantRefused:
            raise Unauthenticated(_("This sign-in has expired or was already used. Sign in again.")) from None
        if not tokens.id_token:
            raise Unauthenticated("The provider sent no ID token. Allow the hub's client the openid scope.")
        claims = await self._issuer.checker.claims(tokens.id_token)
        if claims.get("nonce") != kept["nonce"] or claims.get("azp", client.id) != client.id:
            raise Unauthenticated("The provider's ID token belongs to another sign-in. Sign in again.")
        return self._issuer.user(await self._completed(claims, tokens.access), tokens.access)

    def _kept(self, cookie: str, state: str) -> Json:
        with suppress(CannotUnseal, ValueError, KeyError, TypeError):
            kept: Json = orjson.loads(self._vault.unseal(cookie))
            if kept["sign_in"] == [self._settings.issuer, state] and time.time() < kept["expires"]:
                return kept
        raise Unauthenticated(_("This sign-in has expired, or was begun in another browser. Sign in again."))

    async def _client(self) -> OAuthClient:
        settings = self._settings
        token_url = await self._issuer.endpoint("token_endpoint")
        return OAuthClient(
            token_url,
            self._issuer.exempt(token_url),
            settings.client_id,
            settings.client_secret.get_secret_value() if settings.client_secret else None,
            tuple(dict.fromkeys(("openid", *settings.scopes))),
            settings.audience,
            authorization_url=await self._issuer.endpoint("authorization_endpoint"),
        )

    async def _completed(self, claims: Json, access_token: str) -> Json:
        """Add the claims that some providers leave out of the ID token, and give only as user info."""
        names = self._settings.claims
        wanted = [names.tenant, names.email, "email_verified", names.role, names.groups]
        if all(
            find_claim(claims, name) is not None for name in (*wanted, *names.attributes.values()) if name
        ):
            return claims
        # Entra's user info adds nothing, and refuses an access token that is for any API but Graph.
        if self._issuer.directory_of(claims):
            return claims
        if "userinfo_endpoint" not in await self._issuer.discovery():
            return claims
        url = await self._issuer.endpoint("userinfo_endpoint")
        headers = {"Authorization": f"Bearer {access_token}"}
        info = await fetch_json(self._http, "fetching user info", url, self._issuer.exempt(url), headers)
        if info.get("sub") != claims["sub"]:
            raise Unauthenticated("The provider's user info is about someone other than its ID token.")
        return info | claims
