"""The tools of an MCP server, for a specialist or the assistant. The `mcp` package is loaded on first use."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from trunkline.config.settings import Settings
from trunkline.core.blocking import compute
from trunkline.core.errors import ConfigError
from trunkline.core.tools import Tool
from trunkline.models.providers import checked_url
from trunkline.net.auth_settings import AuthorizationCodeAuth, AuthSettings, ForwardAuth, TokenExchangeAuth
from trunkline.net.credentials import build_credential
from trunkline.net.http import Access, Http, origin_of

if TYPE_CHECKING:
    from trunkline.tools.mcp.connection import Connection

log = logging.getLogger(__name__)

STARTING = "it is starting"
_CLOSE_SECONDS = 6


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


class McpTools:
    """One server's tools, as last listed. They stay while it is down, so that a call can say that it is."""

    def __init__(self) -> None:
        self._connection: Connection | None = None
        self._tried = asyncio.Event()

    @property
    def tools(self) -> Sequence[Tool]:
        return self._connection.tools if self._connection else ()

    @property
    def problem(self) -> str | None:
        """Return why the server cannot be used right now, in words that are safe to show."""
        return self._connection.problem if self._connection else STARTING

    async def settled(self, seconds: float) -> None:
        """Wait up to `seconds` for the first try at connecting to end, either way."""
        if not self._tried.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._tried.wait(), seconds)

    async def _run(self, server: McpServer, http: Http, access: Access) -> None:
        try:
            # The import takes a second or two, during which the event loop has turns to serve.
            module: Any = await compute(import_module, "trunkline.tools.mcp.connection")
            self._connection = module.Connection(server, http, access, self._tried.set)
            await self._connection.stay_connected()
        except Exception:
            log.exception("The client of the MCP server %r has stopped", server.label)
        finally:
            self._tried.set()


@asynccontextmanager
async def open_mcp_tools(server: McpServer, http: Http, *, trusted: bool) -> AsyncIterator[McpTools]:
    """Connect in the background, and stay connected. `trusted` means that the operator named the server."""
    if server.command and not trusted:
        raise ConfigError("Only the operator's own configuration can start an MCP server by a command.")
    origin = origin_of(server.url) if server.url else ""
    auth = server.auth
    credential = build_credential(auth, (), http, trusted=trusted, origin=origin) if auth else None
    access = Access(origin, trusted, credential, server.connect_timeout, server.timeout)
    opened = McpTools()
    running = asyncio.create_task(opened._run(server, http, access))
    try:
        yield opened
    finally:
        while running.cancel():  # the second time, it gives up on ending the session politely
            await asyncio.wait([running], timeout=_CLOSE_SECONDS)


def with_mcp_tools(own: Sequence[Tool], servers: Iterable[McpTools]) -> Sequence[Tool]:
    """Join the tools. Every MCP tool in a clash of names is renamed, so none takes another's approvals."""
    offered = [tool for server in servers if server._connection for tool in server._connection.tools]
    if not offered:
        return own
    from trunkline.tools.mcp.tool import named_apart

    return [*own, *named_apart(offered, own)]
