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
