"""Users' own JWTs, from their organisation's issuer."""

import re
import time
from dataclasses import dataclass
from typing import Annotated, Any, Self
from urllib.parse import quote

from pydantic import Field, StringConstraints, field_validator, model_validator

from trunkline.config.settings import Settings
from trunkline.core.askers import Asker, Attribute
from trunkline.core.errors import Failed, Unauthenticated
from trunkline.core.events import Json
from trunkline.core.failures import Failure
from trunkline.identity.entra import ANY_DIRECTORY, GUID, Authority, EntraChecker
from trunkline.identity.jwts import KEYS_STALE_SECONDS, JwtChecker, check_length
from trunkline.net.caching import ExpiringCache
from trunkline.net.http import Http, origin_of
from trunkline.net.oauth import discovered, fetch_json
from trunkline.net.urls import WebUrl, canonical, is_web_url

MAX_USER_TOKEN_LENGTH = 16_384
_ANY_DOMAIN = "*"
_GOOGLE = ("https://accounts.google.com", "accounts.google.com")

_LowerCase = Annotated[str, StringConstraints(to_lower=True, strip_whitespace=True, min_length=1)]


class IncompleteToken(Unauthenticated):
    """The token is genuine, but lacks a claim or a value that the hub depends on."""


class ClaimNames(Settings):
    """Which claims say what. A dot reaches inside an object, as in `realm_access.roles`."""

    subject: str = "sub"
    """The claim that tells users apart. In Okta's access tokens, `uid` is what its sign-ins call `sub`."""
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
    directories: list[_LowerCase] = Field(default_factory=list)
    """The ids of the Entra directories that are let in. `/common` and `/organizations` need them."""
    domains: list[_LowerCase] = Field(default_factory=list)
    """The Google Workspace domains (`hd`) that are let in. Google needs them, or `"*"` for anyone."""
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

    @field_validator("issuer")
    @classmethod
    def _discoverable(cls, issuer: str) -> str:
        return re.sub(re.escape(ANY_DIRECTORY), "common", issuer, flags=re.IGNORECASE)

    @property
    def entra(self) -> Authority | None:
        return Authority.of(self.issuer)

    @property
    def is_google(self) -> bool:
        return self.issuer.rstrip("/") in _GOOGLE

    @model_validator(mode="after")
    def _limited_to_domains(self) -> Self:
        if self.is_google and not self.domains:
            raise ValueError(
                "this issuer signs in anyone with a Google account: list your Workspace domains under "
                'domains, or write domains: ["*"] to let them all in'
            )
        return self

    @model_validator(mode="after")
    def _limited_to_directories(self) -> Self:
        is_multi_tenant = bool(self.entra and not self.entra.directory_id)
        if is_multi_tenant and not self.directories:
            raise ValueError("this issuer signs in anyone's directory: list those allowed under directories")
        if self.directories and not is_multi_tenant:
            raise ValueError("directories is for an issuer that ends in /common/v2.0 or /organizations/v2.0")
        for directory in self.directories:
            if not re.fullmatch(GUID, directory):
                raise ValueError(f"directories: {directory!r} is not a directory's id, which is a GUID")
        return self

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


@dataclass(frozen=True, slots=True)
class ProviderUser:
    """Someone for whom a provider vouches."""

    asker: Asker
    is_verified: bool
    """Whether the provider has verified the asker's e-mail."""
    addresses: list[str]
    """Every address that they go by there, verified or not."""
    object_id: str | None
    """The token's `oid`. It tells people apart only together with `directory_id`."""
    directory_id: str | None
    """The token's `tid`, if its issuer speaks for that Entra directory."""
    issued: float | None = None
    """The token's `iat`."""


class _GoogleChecker(JwtChecker):
    def names_issuer(self, claims: Json) -> bool:
        return claims.get("iss") in _GOOGLE


class Issuer:
    """What an issuer publishes, and what its claims mean."""

    def __init__(self, settings: ProviderSettings, audience: str, http: Http) -> None:
        self._settings = settings
        self._http = http
        self._documents: ExpiringCache[Json] = ExpiringCache()
        self._entra = settings.entra
        self.checker: JwtChecker
        if self._entra:
            self.checker = EntraChecker(
                settings.issuer, self._entra, settings.directories, audience, self.keys
            )
        else:
            checker = _GoogleChecker if settings.is_google else JwtChecker
            self.checker = checker(settings.issuer, [audience], self.keys, "the trusted issuer")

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
        is_template = self._entra and self._entra.issues_as(named, self._entra.directory_id or ANY_DIRECTORY)
        if canonical(named) != canonical(issuer) and not is_template:
            raise Failed(Failure("protocol", f"OpenID discovery gives the issuer as {named[:200]!r}"))
        return self._documents.put(None, document, time.time() + KEYS_STALE_SECONDS)

    async def endpoint(self, name: str) -> str:
        return discovered(await self.discovery(), name, self._settings.issuer)

    async def keys(self) -> Json:
        written = self._settings.jwks_url
        url = written or await self.endpoint("jwks_uri")
        return await fetch_json(self._http, "fetching its keys", url, bool(written) or self.exempt(url))

    async def verify(self, token: str) -> Asker:
        """Return the user, or raise `Unauthenticated`, or `Unavailable` if the keys cannot be had."""
        return (await self.identify(token)).asker

    async def identify(self, token: str) -> ProviderUser:
        """As `verify`, with all that a hub needs to find the user's account."""
        check_length(token, MAX_USER_TOKEN_LENGTH)
        return self.user(await self.checker.claims(token), token)

    def user(self, claims: Json, token: str) -> ProviderUser:
        domains = self._settings.domains
        if domains and {_ANY_DOMAIN, str(claims.get("hd")).lower()}.isdisjoint(domains):
            raise IncompleteToken(f"Only accounts of {', '.join(domains)} are let in. Sign in with one.")
        asker = self._asker(claims, token)
        # Entra leaves out `email` unless it is asked to send it.
        names = dict.fromkeys((self._settings.claims.email, "email", "preferred_username", "upn"))
        addresses = [address for name in names for address in _values(claims, name)[:1]]
        addresses += [name for name in _values(claims, "sub") if "@" in name]  # as in Okta's access tokens
        # Another issuer may pass Entra's `oid` on, or mean something else by it, such as an organisation.
        object_ids = (each for each in _values(claims, "oid") if self._entra or re.fullmatch(GUID, each))
        is_verified = self._has_verified(claims, asker.email or "")
        object_id = next(object_ids, None)
        issued = claims["iat"] if isinstance(claims.get("iat"), int | float) else None
        return ProviderUser(asker, is_verified, addresses, object_id, self.directory_of(claims), issued)

    def directory_of(self, claims: Json) -> str | None:
        """Return the Entra directory that checked claims are from, if they are from one."""
        directory_id = str(claims.get("tid"))
        return directory_id if self._entra and re.fullmatch(GUID, directory_id) else None

    def _has_verified(self, claims: Json, email: str) -> bool:
        if not email or claims.get("email", email) != email:  # A provider verifies only its `email` claim.
            return False
        # Google checked any other address once, and it may have changed hands since.
        if self._settings.is_google and not (claims.get("hd") or email.lower().endswith("@gmail.com")):
            return False
        # By `xms_edov`, Entra says that the directory owns the address's domain.
        marks = ["email_verified", "xms_edov"] if self.directory_of(claims) else ["email_verified"]
        return any(str(claims.get(mark)).lower() in ("true", "1") for mark in marks)

    def _subject(self, claims: Json, tenant: str) -> str:
        issuer = self._settings.issuer
        if self._entra and not self._entra.directory_id:  # The same `sub` in two directories is two people.
            issuer = self._entra.v2_issuer(claims["tid"])
        name = self._settings.claims.subject
        if len(subjects := _values(claims, name)) != 1:
            raise IncompleteToken(f"The token does not name one user in its {name!r} claim.")
        return f"jwt:{quote(issuer.rstrip('/'))}:{quote(tenant)}:{subjects[0]}"

    def _asker(self, claims: Json, token: str) -> Asker:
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
            self._subject(claims, tenant),
            tenant,
            emails[0] if emails else None,
            roles[0] if roles else settings.default_role,
            attributes,
            token,
            groups=groups,
        )


def find_claim(claims: Json, name: str) -> Any:
    """A dot reaches inside an object. It may also be part of a name, such as a URL or a client's id."""
    if name in claims:
        return claims[name]
    for key, inner in claims.items():
        is_inside = isinstance(inner, dict) and name.startswith(f"{key}.")
        if is_inside and (found := find_claim(inner, name.removeprefix(f"{key}."))) is not None:
            return found
    return None


def _values(claims: Json, name: str) -> list[str]:
    found = find_claim(claims, name)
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
