"""Whom a served specialist, or a hub under another hub, lets in."""

import hmac
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from trunkline.config.settings import Settings
from trunkline.core.askers import Asker
from trunkline.core.errors import Unauthenticated
from trunkline.core.extensions import IDENTITY_HEADER
from trunkline.identity.claims import JWKS_PATH, asker_in
from trunkline.identity.issuers import Issuer, IssuerSettings
from trunkline.identity.jwts import JwtChecker
from trunkline.identity.plain import EMAIL_HEADER, ROLE_HEADER, SECRET_HEADER
from trunkline.net.headers import HeaderSecret, is_header_value
from trunkline.net.http import Http
from trunkline.net.oauth import fetch_json
from trunkline.net.urls import WebUrl

ANONYMOUS = Asker("open:anonymous")


class Trust(Settings):
    """Whose word is taken for who is asking. By default, nobody's."""

    hub: WebUrl | None = None
    """The public URL of the hub whose signed tokens are accepted."""
    tenants: tuple[str, ...] = ()
    """If set, only these tenants' users are let in. A tenant that added this agent to the hub by itself,
    rather than through the operator's config, is let in only if it is listed."""
    issuer: IssuerSettings | None = None
    """An issuer whose JWTs let users call directly."""
    shared_secret: HeaderSecret | None = None
    """Accept `x-agent-secret` with `x-user-email` and `x-user-role`."""
    open: bool = False
    """Let in callers with no credentials, all as one anonymous user with no role."""


@dataclass(frozen=True, slots=True)
class Caller:
    asker: Asker
    """Its id starts with its source (`hub:`, `jwt:`, `plain:` or `open:`), so two can never collide."""
    approver: Asker | None = None
    """Who decided the approval that this request carries, on the hub's word."""


class Gate:
    def __init__(self, trust: Trust, http: Http, audiences: Sequence[str]) -> None:
        """Accept the hub's tokens for `audiences`, the URLs by which it may dial this service."""
        self._trust = trust
        self._users = Issuer(trust.issuer, trust.issuer.audience, http) if trust.issuer else None
        self._hub = None
        if trust.hub:
            keys = partial(fetch_json, http, "fetching its keys", trust.hub.rstrip("/") + JWKS_PATH, True)
            self._hub = JwtChecker(trust.hub, audiences, keys, "the trusted hub")

    async def admit(self, headers: Mapping[str, str]) -> Caller:
        """Return the caller, or raise `Unauthenticated`, or `Unavailable` if the keys cannot be had."""
        sent = {name.lower(): value.strip() for name, value in headers.items()}
        scheme, _, credentials = sent.get("authorization", "").partition(" ")
        bearer = credentials.strip() if scheme.lower() == "bearer" and is_header_value(credentials) else None
        if self._hub and (token := sent.get(IDENTITY_HEADER.lower())):
            return await self._from_hub(self._hub, token, bearer)
        if self._trust.shared_secret and SECRET_HEADER in sent:
            return Caller(_from_plain_headers(self._trust.shared_secret.get_secret_value(), sent))
        if self._users and bearer:
            asker = await self._users.verify(bearer)
            self._check_tenant(asker)
            return Caller(asker)
        if self._trust.open:
            return Caller(ANONYMOUS)
        raise Unauthenticated(self._what_is_needed(IDENTITY_HEADER.lower() in sent))

    async def _from_hub(self, hub: JwtChecker, token: str, forwarded: str | None) -> Caller:
        claims = await hub.claims(token)
        asker = asker_in(claims, forwarded)
        # Any tenant's admin can add this URL to the hub, and gives out roles and e-mails in that tenant.
        if claims.get("registered_by") != "operator" and not self._trust.tenants:
            raise Unauthenticated(
                "This agent was added to the hub by a tenant, and it trusts no tenant. Put it in the hub's "
                "config file, or list that tenant among the agent's trusted tenants and share identity."
            )
        self._check_tenant(asker)
        approver = asker_in(claims["approver"]) if "approver" in claims else None
        if approver and approver.id == asker.id:
            approver = replace(approver, groups=asker.groups)
        return Caller(asker, approver)

    def _check_tenant(self, asker: Asker) -> None:
        if self._trust.tenants and asker.tenant not in self._trust.tenants:
            raise Unauthenticated(
                f"The tenant {asker.tenant!r} is not among this agent's trusted tenants."
                if asker.tenant
                else "This agent serves only some tenants. Set share: [identity] for it on the hub."
            )

    def _what_is_needed(self, from_a_hub: bool) -> str:
        trust = self._trust
        ways = [
            trust.hub and f"a call through the hub at {trust.hub}",
            trust.issuer and f"a bearer token from {trust.issuer.issuer}",
            trust.shared_secret and f"the {SECRET_HEADER}, {EMAIL_HEADER} and {ROLE_HEADER} headers",
        ]
        accepted = " or ".join(way for way in ways if isinstance(way, str))
        needs = f"This agent needs {accepted}." if accepted else "This agent trusts no caller yet."
        if not trust.hub and (from_a_hub or not accepted):
            needs += " To let a hub in, serve the agent with that hub's URL as its trusted hub."
        return needs


def _from_plain_headers(secret: str, sent: Mapping[str, str]) -> Asker:
    if not sent[SECRET_HEADER].isascii() or not hmac.compare_digest(sent[SECRET_HEADER], secret):
        raise Unauthenticated(f"{SECRET_HEADER} is not this agent's shared secret.")
    email = sent.get(EMAIL_HEADER, "")
    role = sent.get(ROLE_HEADER, "")
    if not (is_header_value(email) and is_header_value(role)):
        raise Unauthenticated(f"{SECRET_HEADER} must come with {EMAIL_HEADER} and {ROLE_HEADER}, in ASCII.")
    return Asker(f"plain:{email}", email=email, role=role)
