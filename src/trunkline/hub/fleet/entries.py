"""What is said about an agent, under `agents:` in a config file or by a tenant's admin."""

import re
from typing import Any, Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from trunkline.connectors.kinds import possible_kinds
from trunkline.connectors.settings import ConnectorSettings
from trunkline.net.auth_settings import (
    ApiKeyAuth,
    AuthorizationCodeAuth,
    AuthSettings,
    ForwardAuth,
    HeadersAuth,
    TokenExchangeAuth,
)

MAX_EXAMPLES = 200
MAX_NAME = 60  # with "ask_" in front, the 64 characters that model servers allow a tool
_NAME = re.compile(rf"[A-Za-z0-9][A-Za-z0-9_-]{{0,{MAX_NAME - 1}}}")
_PLACEHOLDERS = {"app", "tenant", "user", "session"}


class AgentEntry(ConnectorSettings):
    url: str = ""
    """Where it is: its base URL, or the URL of what describes it, such as its card."""
    import_: str | None = Field(None, alias="import")
    """In place of `url`: a specialist to run in the hub's process, as `MODULE:NAME`."""
    name: str | None = None
    """What users and the model call it. By default it is made from the card's name."""
    auth: AuthSettings | None = None
    """The credentials that it needs."""
    secret: SecretStr | None = None
    """For an agent of the plain dialect, its `x-agent-secret`."""
    share: list[Literal["identity", "history"]] | None = None
    """What it is told besides the request: who is asking, and the latest messages. By default, neither."""
    auto_route: bool = True
    """Whether the assistant may choose it. If not, a user has to name it."""
    enabled: bool = True
    """Whether it can be asked at all."""
    roles: list[str] = Field(default_factory=list)
    """Who may use it; empty for everyone. An admin always may."""
    tenants: list[str] = Field(default_factory=list)
    """In the config file, the tenants that it serves; empty for all."""
    owners: list[str] = Field(default_factory=list)
    """For a tenant's agent, the e-mail addresses of users who manage it without being admins."""
    examples: list[str] = Field(default_factory=list, max_length=MAX_EXAMPLES)
    """More messages that should be routed to it."""
    slow: bool = False
    """Its tasks take hours, and go on in the background."""
    timeout: float | None = Field(None, gt=0)
    """Seconds for one whole task, in place of `delegation.timeout`."""
    concurrency: int = Field(1000, ge=1, le=1_000_000)
    """How many calls it gets at once from one process. More are queued."""
    context_id: str | None = None
    """A template for its contextId, such as `ADK/{app}/{user}/{session}`. `{tenant}` is known too."""

    @property
    def signs_in_each_user(self) -> bool:
        return isinstance(self.auth, ForwardAuth | TokenExchangeAuth | AuthorizationCodeAuth)

    @property
    def names_token_source(self) -> bool:
        if isinstance(self.auth, AuthorizationCodeAuth):
            return self.auth.token_url is not None
        return self.signs_in_each_user

    @property
    def credential_names(self) -> list[str]:
        if isinstance(self.auth, ApiKeyAuth):
            return [self.auth.name or "X-API-Key"]
        return list(self.auth.headers) if isinstance(self.auth, HeadersAuth) else []

    @model_validator(mode="before")
    @classmethod
    def _bare_url(cls, given: Any) -> Any:
        return {"url": given} if isinstance(given, str) else given

    @field_validator("name")
    @classmethod
    def _usable_name(cls, name: str) -> str:
        if not _NAME.fullmatch(name):
            raise ValueError(f"use up to {MAX_NAME} letters, digits, _ and -")
        return name

    @field_validator("context_id")
    @classmethod
    def _valid_template(cls, template: str) -> str:
        used = set(re.findall(r"\{([^{}]*)\}", template))
        if "session" not in used or used - _PLACEHOLDERS:
            raise ValueError("it needs {session}, and may also have {app}, {tenant} and {user}")
        return template

    @model_validator(mode="after")
    def _url_or_import(self) -> Self:
        if bool(self.url) == bool(self.import_):
            raise ValueError("an agent needs either a url or an import")
        if self.url:
            possible_kinds(self)
        elif (
            self.kind not in (None, "import")
            or self.description
            or self.model
            or self.tools
            or self.instructions
        ):
            raise ValueError("kind, description, model, tools and instructions go with a url, not an import")
        if self.secret and self.share is not None and "identity" not in self.share:
            raise ValueError("a secret is sent only together with who is asking, so share needs identity")
        return self
