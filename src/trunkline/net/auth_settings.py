"""The `auth` of an agent's entry."""

from pathlib import Path
from typing import Annotated, Literal, Self

import orjson
from pydantic import BeforeValidator, Field, SecretStr, field_validator, model_validator

from trunkline.config.settings import Settings
from trunkline.core.events import Json
from trunkline.net.headers import HeaderName, HeaderSecret, TrimmedSecret
from trunkline.net.urls import WebUrl

Scopes = Annotated[
    tuple[str, ...], BeforeValidator(lambda given: given.split() if isinstance(given, str) else given)
]


class BearerAuth(Settings):
    """A fixed bearer token."""

    type: Literal["bearer"] = "bearer"
    token: HeaderSecret
    """Sent as `Authorization: Bearer`."""


class ApiKeyAuth(Settings):
    """A key, placed where the card says."""

    type: Literal["api_key"] = "api_key"
    key: HeaderSecret
    """The key."""
    name: HeaderName | None = None
    """The header, query parameter or cookie that carries it. Default: the card's, or else `X-API-Key`."""
    location: Literal["header", "query", "cookie"] | None = None
    """Default: the card's, or else `header`."""


class BasicAuth(Settings):
    """HTTP Basic."""

    type: Literal["basic"] = "basic"
    username: str
    """The user name."""
    password: SecretStr
    """The password."""

    @field_validator("username")
    @classmethod
    def _no_colon(cls, username: str) -> str:
        if ":" in username:
            raise ValueError("HTTP Basic cannot carry a user name with a colon in it")
        return username


class HeadersAuth(Settings):
    """Fixed headers."""

    type: Literal["headers"] = "headers"
    headers: dict[HeaderName, HeaderSecret] = Field(min_length=1, max_length=20)
    """Names and values. Every value is treated as a secret."""


class OAuthSettings(Settings):
    client_id: str = Field(min_length=1)
    """The hub's client id at the authorisation server."""
    client_secret: TrimmedSecret | None = None
    """Its secret; none for a public client."""
    token_url: WebUrl | None = None
    """Default: the card's, if that is on the agent's own host."""
    scopes: Scopes | None = None
    """Default: those that the card requires."""
    audience: str | None = None
    """Sent as `audience`, for servers that want one."""


class ClientCredentialsAuth(OAuthSettings):
    """OAuth 2 client credentials: one token for all users."""

    type: Literal["oauth2"] = "oauth2"
    client_secret: TrimmedSecret
    """The client's secret."""


class TokenExchangeAuth(OAuthSettings):
    """The user's own token, exchanged for one meant for this agent (RFC 8693). Only for the operator."""

    type: Literal["token_exchange"] = "token_exchange"
    token_url: WebUrl
    """Where users' tokens are sent. It is never taken from a card."""


class AuthorizationCodeAuth(OAuthSettings):
    """Each user links their own account, by authorisation code with PKCE."""

    type: Literal["authorization_code"] = "authorization_code"
    client_id: str = ""
    """The hub's client id. Without one, the hub registers itself, where an MCP server allows that."""
    authorization_url: WebUrl | None = None
    """Default: the card's, if that is on the host of the agent or of the token URL."""


class ForwardAuth(Settings):
    """The bearer token that the user called the hub with. Only for the operator."""

    type: Literal["forward"] = "forward"


class MutualTlsAuth(Settings):
    """A client certificate."""

    type: Literal["mtls"] = "mtls"
    cert: TrimmedSecret | None = None
    """The certificate chain, as PEM text."""
    key: TrimmedSecret | None = None
    """The unencrypted private key as PEM text, unless `cert` holds it too."""
    cert_file: Path | None = None
    """A file in place of `cert`. Only for the operator."""
    key_file: Path | None = None
    """A file in place of `key`. Only for the operator."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.cert) == bool(self.cert_file) or (self.key and self.key_file):
            raise ValueError("give cert and key as PEM text, or else cert_file and key_file")
        if any(pem and "-----BEGIN " not in pem.get_secret_value() for pem in (self.cert, self.key)):
            raise ValueError("cert and key take PEM text; for a path, use cert_file and key_file")
        return self


AuthSettings = Annotated[
    BearerAuth
    | ApiKeyAuth
    | BasicAuth
    | HeadersAuth
    | ClientCredentialsAuth
    | MutualTlsAuth
    | ForwardAuth
    | TokenExchangeAuth
    | AuthorizationCodeAuth,
    Field(discriminator="type"),
]


def reveal(auth: AuthSettings) -> Json:
    """Return the settings with their secrets in the clear, to be sealed and read back later."""
    fields = auth.model_dump(exclude_none=True)
    return dict(orjson.loads(orjson.dumps(fields, default=_in_the_clear)))


def _in_the_clear(value: SecretStr | Path) -> str:
    return value.get_secret_value() if isinstance(value, SecretStr) else str(value)


def operator_only(auth: AuthSettings) -> str | None:
    """Say why a tenant may not use these settings, if it may not."""
    if isinstance(auth, ForwardAuth | TokenExchangeAuth):
        return f"Only the operator can use {auth.type!r}, in the config file: it sends out users' own tokens."
    if isinstance(auth, MutualTlsAuth) and (auth.cert_file or auth.key_file):
        return "Only the operator can name files on the hub's disk. Give cert and key as PEM text."
    return None
