"""Users' own JWTs, from their organisation's issuer."""

import time
from typing import Any, Self
from urllib.parse import quote

from pydantic import Field, model_validator

from trunkline.config.settings import Settings
from trunkline.core.askers import Asker, Attribute
from trunkline.core.errors import Failed, Unauthenticated
from trunkline.core.events import Json
from trunkline.core.failures import Failure
from trunkline.identity.jwts import KEYS_STALE_SECONDS, JwtChecker, check_length
from trunkline.net.caching import ExpiringCache
from trunkline.net.http import Http, origin_of
from trunkline.net.oauth import discovered, fetch_json
from trunkline.net.urls import WebUrl, canonical, is_web_url

MAX_USER_TOKEN_LENGTH = 16_384


class IncompleteToken(Unauthenticated):
    """The token is genuine, but lacks a claim that the hub depends on."""


class ClaimNames(Settings):
    """Which claims say what. A dot reaches inside an object, as in `realm_access.roles`."""

    tenant: str | None = None
    """The claim that names the tenant. A token without it is refused."""
    email: str = "email"
    """The claim with the e-mail address. It is ignored when the token says `email_verified: false`."""
    role: str | None = None
    """The claim with the role, or with a list of roles or groups."""
    groups: str | None = None
    """The claim with the user's groups. Only the values that the provider's `groups` lists count."""
    attributes: dict[str, str] = Field(default_factory=dict)
    """Each attribute's name, and the claim that holds it."""


class ProviderSettings(Settings):
    issuer: str = Field(min_length=1)
    """The `iss` of its tokens."""
    jwks_url: WebUrl | None = None
    """Where its keys are. Default: found by OpenID discovery."""
    claims: ClaimNames = Field(default_factory=ClaimNames)
    """Which claims give the tenant, e-mail, role, groups and attributes."""
    tenant: str = Field("default", min_length=1)
    """The tenant of all its users, unless `claims.tenant` is set."""
    roles: dict[str, str] = Field(default_factory=dict)
    """Values of the role claim, and the role that each gives. The first that a user has wins.
    If empty, the claim's first value is the role."""
    groups: dict[str, str] = Field(default_factory=dict)
    """Values of the groups claim, and the group that each gives. Any other value gives nothing."""
    default_role: str = Field("user", min_length=1)
    """The role of a user whose token gives none."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.jwks_url and not is_web_url(self.issuer):
            raise ValueError("issuer is not a URL, so its keys cannot be discovered: set jwks_url")
        if self.roles and not self.claims.role:
            raise ValueError("roles maps the values of a claim: name that claim as claims.role")
        if self.groups and not self.claims.groups:
            raise ValueError("groups maps the values of a claim: name that claim as claims.groups")
        for name in self.groups.values():
            if not (name and name == name.strip() and name.isprintable()):
                raise ValueError(f"groups: write {name!r} as one line of printable text")
        if self.claims.tenant and self.tenant != "default":
            raise ValueError("set tenant or claims.tenant, not both")
        return self


class IssuerSettings(ProviderSettings):
    """An issuer whose JWTs are accepted as bearer tokens."""

    audience: str = Field(min_length=1)
    """The `aud` that a token must have, so that one meant for another service is refused."""


class Issuer:
    """What an issuer publishes, and what its claims mean."""

    def __init__(self, settings: ProviderSettings, audience: str, http: Http) -> None:
        self._settings = settings
        self._http = http
        self._documents: ExpiringCache[Json] = ExpiringCache()
        self.checker = JwtChecker(settings.issuer, [audience], self._keys, "the trusted issuer")

    def exempt(self, url: str) -> bool:
        """Say whether a URL is at the origin that the operator named, and so outside the address policy."""
        return origin_of(url) == origin_of(self._settings.issuer)

    async def discovery(self) -> Json:
        if document := self._documents.get(None):
            return document
        issuer = self._settings.issuer
        url = issuer.rstrip("/") + "/.well-known/openid-configuration"
        document = await fetch_json(self._http, "OpenID discovery", url, trusted=True)
        named = str(document.get("issuer"))
        if canonical(named) != canonical(issuer):
            raise Failed(Failure("protocol", f"OpenID discovery gives the issuer as {named[:200]!r}"))
        return self._documents.put(None, document, time.time() + KEYS_STALE_SECONDS)

    async def endpoint(self, name: str) -> str:
        return discovered(await self.discovery(), name, self._settings.issuer)

    async def _keys(self) -> Json:
        written = self._settings.jwks_url
        url = written or await self.endpoint("jwks_uri")
        return await fetch_json(self._http, "fetching its keys", url, bool(written) or self.exempt(url))

    async def verify(self, token: str) -> Asker:
        """Return the user, or raise `Unauthenticated`, or `Unavailable` if the keys cannot be had."""
        check_length(token, MAX_USER_TOKEN_LENGTH)
        return self.asker(await self.checker.claims(token), token)

    def asker(self, claims: Json, token: str) -> Asker:
        settings = self._settings
        names = self._settings.claims
        tenant = settings.tenant
        if names.tenant:
            tenants = _values(claims, names.tenant)
            if len(tenants) != 1:
                raise IncompleteToken(f"The token does not name one tenant in its {names.tenant!r} claim.")
            tenant = tenants[0]
        roles = _values(claims, names.role) if names.role else []
        if settings.roles:
            roles = [role for value, role in settings.roles.items() if value in roles]
        theirs = _values(claims, names.groups) if names.groups else []
        groups = sorted({settings.groups[value] for value in theirs if value in settings.groups})
        emails = [] if claims.get("email_verified") in (False, "false") else _values(claims, names.email)
        attributes: dict[str, Attribute] = {}
        for name, claim in names.attributes.items():
            if values := _values(claims, claim):
                attributes[name] = values if len(values) > 1 else values[0]
        return Asker(
            f"jwt:{quote(settings.issuer.rstrip('/'))}:{quote(tenant)}:{claims['sub']}",
            tenant,
            emails[0] if emails else None,
            roles[0] if roles else settings.default_role,
            attributes,
            token,
            groups=groups,
        )


def _values(claims: Json, name: str) -> list[str]:
    found: Any = claims
    for step in [name] if name in claims else name.split("."):  # some claims are named by a URL
        found = found.get(step) if isinstance(found, dict) else None
    if _left_out(claims, name, found):
        raise IncompleteToken(
            f"The identity provider left the {name!r} claim out of the token (an overage), so the hub cannot "
            "tell what you may do. Microsoft Entra does that for someone in more than 200 groups. An admin "
            "can have it send only the groups assigned to the application, or use app roles."
        )
    values = found if isinstance(found, list) else [found]
    texts = [str(value) for value in values if isinstance(value, str | int)]
    return [text for text in texts if text and "\0" not in text]


def _left_out(claims: Json, name: str, found: Any) -> bool:
    """Say whether the token has a marker in the claim's place, which stands for values left out."""
    elsewhere = claims.get("_claim_names")  # OpenID Connect Core, section 5.6.2
    sources = claims.get("_claim_sources")
    if found:  # Entra's reference also shows the name of the source as the claim's own value
        return isinstance(found, str) and isinstance(sources, dict) and found in sources
    if isinstance(elsewhere, dict) and (name in elsewhere or name.partition(".")[0] in elsewhere):
        return True
    return name == "groups" and claims.get("hasgroups") in (True, "true")
