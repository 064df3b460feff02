"""Credentials whose tokens come from an authorisation server."""

from collections.abc import Sequence
from dataclasses import replace

from trunkline.core.askers import Asker
from trunkline.core.errors import Failed
from trunkline.core.failures import Failure
from trunkline.core.translation import lazy
from trunkline.net.auth_settings import AuthorizationCodeAuth, OAuthSettings
from trunkline.net.caching import ExpiringCache, SingleFlight
from trunkline.net.http import Credential, Http, Proof, origin_of
from trunkline.net.oauth import OAuthClient, denied, discovered, fetch_json
from trunkline.net.schemes import ResourceScheme, Scheme
from trunkline.net.urls import downgrades, host_of, is_web_url

NO_PROOF = Proof({})
"""This goes with a request that is made for no user, such as reading a card, when there is no token."""

_EXCHANGE = {
    "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
    "subject_token_type": "urn:ietf:params:oauth:token-type:access_token",
    "requested_token_type": "urn:ietf:params:oauth:token-type:access_token",
}


def bearer(token: str) -> Proof:
    return Proof({"Authorization": f"Bearer {token}"})


def own_token(user: Asker) -> str:
    if user.exchange_only_token:
        raise denied(lazy("an MCP client's token may not be passed on. Its operator can use token_exchange"))
    if not user.token:
        raise denied(lazy("it needs your own token: call the hub with one from your organisation's issuer"))
    return user.token


class Provider:
    """Finds the authorisation server: as the entry says, or else as the card does, within limits."""

    def __init__(
        self, auth: OAuthSettings, schemes: Sequence[Scheme], http: Http, origin: str, trusted: bool
    ) -> None:
        self.http = http
        self.origin = origin
        self._auth = auth
        self._trusted = trusted
        offered = [scheme for scheme in schemes if scheme.type in ("oauth2", "oidc")]
        offered.sort(
            key=lambda scheme: bool(scheme.authorization_url) != isinstance(auth, AuthorizationCodeAuth)
        )
        self._scheme = offered[0] if offered else Scheme("oauth2")
        self._client: OAuthClient | None = None

    @property
    def is_named(self) -> bool:
        return bool(self._auth.token_url or self._scheme.token_url or self._scheme.discovery_url)

    async def client(self) -> OAuthClient:
        self._client = self._client or await self._find()
        return self._client

    async def _find(self) -> OAuthClient:
        auth = self._auth
        token_url = auth.token_url or await self._from_card("token_url", self._scheme.token_url)
        authorization_url = ""
        if isinstance(auth, AuthorizationCodeAuth):
            authorization_url = auth.authorization_url or await self._from_card(
                "authorization_url", self._scheme.authorization_url
            )
        secret = auth.client_secret.get_secret_value() if auth.client_secret else None
        scopes = self._scheme.scopes if auth.scopes is None else auth.scopes
        trusted = self._exempt(token_url)
        client = OAuthClient(
            token_url, trusted, auth.client_id, secret, scopes, auth.audience, authorization_url
        )
        if isinstance(found := self._scheme, ResourceScheme):
            client = replace(client, resource=found.resource)
            if token_url == found.token_url:
                client = replace(client, issuer=found.issuer, names_issuer=found.names_issuer)
                client = replace(client, registration_url="" if client.id else found.registration_url)
                if is_web_url(found.revocation_url) and origin_of(found.revocation_url) == origin_of(
                    token_url
                ):
                    client = replace(client, revocation_url=found.revocation_url)
        if not (client.id or client.registration_url):
            raise denied("the hub cannot register itself for sign-in there. Its admin can set auth.client_id")
        return client

    async def _from_card(self, setting: str, url: str | None) -> str:
        source = self._scheme.discovery_url
        if source and not url:
            self._check(setting, source)
            document = await fetch_json(self.http, "OpenID discovery", source, self._exempt(source))
            url = discovered(document, setting.replace("_url", "_endpoint"), source)
        if not url:
            raise denied(f"its card does not say where to sign in. Its admin can set auth.{setting}")
        self._check(setting, url)
        return url

    def _check(self, setting: str, url: str) -> None:
        """Refuse a far-off URL, by which a card could collect a secret that opens other doors too."""
        approved = [known for known in (self.origin, self._auth.token_url) if known]
        if isinstance(self._scheme, ResourceScheme) and not self._auth.client_id:
            approved.append(self._scheme.token_url or "")  # The only secret sent is the one given there.
            approved.append(self._scheme.authorization_url or "")
        if not is_web_url(url):
            problem = "an address that is not a plain http or https URL"
        elif not (near := [known for known in approved if host_of(known) == host_of(url)]):
            problem = f"another host, {origin_of(url)[:200]}"
        elif any(downgrades(url, known) for known in near):
            problem = "plain http"
        else:
            return
        text = (
            f"for signing in, its card points to {problem}. Its admin can confirm the place as auth.{setting}"
        )
        raise Failed(Failure("blocked", text))

    def _exempt(self, url: str) -> bool:
        written = self._auth.token_url and origin_of(self._auth.token_url)
        return self._trusted and origin_of(url) in (self.origin, written)


class Granted(Credential):
    """Tokens that are kept in memory until they expire or are refused.

    With `exchanges`, each user's own token is exchanged for one. Otherwise all users share the client's.
    """

    def __init__(self, provider: Provider, *, exchanges: bool = False) -> None:
        self._provider = provider
        self._exchanges = exchanges
        self._proofs: ExpiringCache[Proof] = ExpiringCache()
        self._fetches: SingleFlight[Proof] = SingleFlight()

    def _subject(self, user: Asker | None) -> str:
        if user is None or not self._exchanges:
            return ""
        return user.exchange_only_token or own_token(user)

    async def prove(self, user: Asker | None) -> Proof:
        if user is None and (self._exchanges or not self._provider.is_named):
            return NO_PROOF
        subject = self._subject(user)
        return self._proofs.get(subject) or await self._fetches.run(subject, lambda: self._fetch(subject))

    async def _fetch(self, subject: str) -> Proof:
        client = await self._provider.client()
        form = client.wanted | (_EXCHANGE | {"subject_token": subject} if subject else {})
        tokens = await client.grant(self._provider.http, {"grant_type": "client_credentials"} | form)
        return self._proofs.put(subject, bearer(tokens.access), tokens.renew_at)

    def refused(self, proof: Proof, user: Asker | None) -> bool:
        subject = self._subject(user)
        if self._proofs.get(subject) is proof:  # Or else another call has renewed it already.
            self._proofs.drop(subject)
        return proof is not NO_PROOF
