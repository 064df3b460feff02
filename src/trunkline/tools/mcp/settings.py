"""How an MCP server is configured."""

from pathlib import PurePath
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from trunkline.config.settings import Settings
from trunkline.models.providers import checked_url
from trunkline.net.auth_settings import AuthorizationCodeAuth, AuthSettings, ForwardAuth, TokenExchangeAuth


class McpServer(Settings):
    """An MCP server whose tools can be called. Give a `url` or a `command`."""

    url: str | None = None
    """Its streamable HTTP endpoint, such as `https://tools.example.com/mcp`."""
    auth: AuthSettings | None = None
    """The credential for `url`. All users share it."""
    command: str | None = None
    """A program to start, which speaks MCP over stdio."""
    args: list[str] = Field(default_factory=list)
    """The program's arguments."""
    env: dict[str, SecretStr] = Field(default_factory=dict)
    """The program's environment. Of ours it gets only basics, such as `PATH` and `HOME`."""
    tools: list[str] | None = None
    """The tools to offer, by the server's names for them; by default, all."""
    prefix: str = Field("", pattern=r"^[A-Za-z0-9_-]{0,24}$")
    """Put before each tool's name, such as `crm_`."""
    roles: list[str] = Field(default_factory=list)
    """Who may use its tools; by default, everyone."""
    no_approval: list[str] = Field(default_factory=list)
    """Tools that run without approval, although the server does not declare them read-only."""
    connect_timeout: float = Field(30, gt=0)
    """Seconds to start or reach the server, and list its tools."""
    timeout: float = Field(120, gt=0)
    """Seconds for one call."""

    @field_validator("url")
    @classmethod
    def _plain_url(cls, url: str) -> str:
        return checked_url(url.strip())

    @model_validator(mode="after")
    def _url_or_command(self) -> Self:
        if bool(self.url) == bool(self.command):
            raise ValueError("needs either a url or a command")
        if self.url and (self.args or self.env):
            raise ValueError("args and env go with a command, not a url")
        if self.command and self.auth:
            raise ValueError("auth goes with a url. Give a command its secrets under env")
        if isinstance(self.auth, ForwardAuth | TokenExchangeAuth | AuthorizationCodeAuth):
            raise ValueError("all users share the connection to an MCP server, so auth cannot be per user")
        return self

    @property
    def label(self) -> str:
        """Return a name for logs. The rest of a URL or a command line may hold a secret."""
        return urlsplit(self.url).netloc if self.url else PurePath(self.command or "").name
