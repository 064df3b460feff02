"""What an agent's card asks of its callers."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Scheme:
    """One way of authenticating that a card offers. Every field is a stranger's word."""

    type: Literal["api_key", "bearer", "basic", "oauth2", "oidc", "mtls", "unknown"]
    name: str = ""
    """For an API key, the name of the header, query parameter or cookie that carries it."""
    location: Literal["header", "query", "cookie"] = "header"
    token_url: str | None = None
    authorization_url: str | None = None
    discovery_url: str | None = None
    scopes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ResourceScheme(Scheme):
    """OAuth as a protected resource's own metadata describes it (RFC 9728)."""

    resource: str = ""
    """What tokens are asked for, so that they are of no use at another server (RFC 8707)."""
    issuer: str = ""
    names_issuer: bool = False
    """The server says who it is when it sends a user back (RFC 9207)."""
    registration_url: str = ""
    revocation_url: str = ""
