"""The `auth`, `limits`, `prices` and `retention` sections of a config file."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from trunkline.config.settings import Settings
from trunkline.identity.issuers import IssuerSettings
from trunkline.identity.oidc import OidcSettings


class SignInProvider(OidcSettings):
    """An OpenID provider that people sign in with."""

    name: str = Field("sso", pattern=r"^[a-z0-9][a-z0-9_-]*$")
    """Its part of the redirect URI, `PUBLIC_URL/auth/oidc/NAME/callback`."""
    label: str = "Single sign-on"
    """What its button says."""


class TokenIssuer(IssuerSettings):
    """An issuer whose JWTs are accepted as bearer tokens."""

    scopes: list[Annotated[str, Field(pattern=r"^[!#-\[\]-~]+$")]] = Field(["openid"])
    """The scopes that an MCP client is told to ask it for. A token's scopes are not checked."""


class AccountSettings(Settings):
    mode: Literal["accounts", "none"] = "accounts"
    """`none` has one local user and no sign-in, and listens on loopback only."""
    passwords: bool = True
    """Whether people can sign in with a password."""
    oidc: list[SignInProvider] = Field(default_factory=list)
    """OpenID providers that people sign in with."""
    issuers: list[TokenIssuer] = Field(default_factory=list)
    """Issuers whose JWTs are accepted as bearer tokens."""
    session_hours: float = Field(7 * 24, gt=0, le=366 * 24)
    """How long a sign-in lasts."""

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        if len({provider.name for provider in self.oidc}) < len(self.oidc):
            raise ValueError("give each provider under oidc a name of its own")
        return self


class Rates(Settings):
    """A minute's worth may come at once. 0 means no limit."""

    key: int = Field(1200, ge=0)
    """For one API key."""
    user: int = Field(2400, ge=0)
    """For one user, with all of their keys and sessions."""
    tenant: int = Field(12_000, ge=0)
    """For all of a tenant's users."""


class TenantLimits(Settings):
    turns_per_minute: Rates = Field(default_factory=Rates)
    """Rate limits. `auth: {mode: none}` has none."""
    tokens_per_month: int = Field(0, ge=0)
    """The model tokens that a tenant may use in a calendar month (UTC). 0 means no limit."""
    user_tokens_per_month: int = Field(0, ge=0)
    """The same for each user, with all of their keys and sessions."""


class LimitSettings(TenantLimits):
    tenants: dict[str, TenantLimits] = Field(default_factory=dict)
    """What differs for particular tenants."""

    def for_tenant(self, name: str) -> TenantLimits:
        return self._by_tenant.get(name, self)

    @cached_property
    def _by_tenant(self) -> dict[str, TenantLimits]:
        """Fill in what each tenant's own limits leave out from the general ones."""
        filled = {}
        for name, own in self.tenants.items():
            overrides = own.turns_per_minute.model_dump(exclude_unset=True)
            rates = self.turns_per_minute.model_copy(update=overrides)
            budgets = {"tokens_per_month", "user_tokens_per_month"}
            tokens = self.model_dump(include=budgets) | own.model_dump(include=budgets, exclude_unset=True)
            filled[name] = TenantLimits(turns_per_minute=rates, **tokens)
        return filled


class Price(Settings):
    input: float = Field(ge=0)
    """For a million input tokens."""
    cached_input: float | None = Field(None, ge=0)
    """For a million input tokens that the provider read from its cache. By default, the same as `input`."""
    output: float = Field(ge=0)
    """For a million output tokens."""

    def of(self, input_tokens: int, cached_tokens: int, output_tokens: int) -> float:
        """The cached tokens are a part of the input tokens."""
        cached_price = self.input if self.cached_input is None else self.cached_input
        fresh_tokens = input_tokens - cached_tokens
        return (fresh_tokens * self.input + cached_tokens * cached_price + output_tokens * self.output) / 1e6


class Prices(Settings):
    currency: str = "USD"
    """What the prices are in."""
    models: dict[str, Price] = Field(default_factory=dict)
    """By the model's name, as the usage report gives it."""


class Retention(Settings):
    thread_days: float | None = Field(None, gt=0)
    """A thread is deleted this long after its last message. By default, never."""
    record_days: float | None = Field(None, gt=0)
    """The same, for usage and the audit log."""
