"""The tools of an MCP server, for a specialist or the assistant. The `mcp` package is loaded on first use."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

from trunkline.core.blocking import load_module
from trunkline.core.errors import ConfigError
from trunkline.core.tools import Tool
from trunkline.core.translation import lazy
from trunkline.net.credentials import build_credential
from trunkline.net.http import Access, Http, origin_of
from trunkline.tools.mcp.settings import McpServer

if TYPE_CHECKING:
    from mcp_types import Tool as ListedTool

    from trunkline.tools.mcp.tool import McpTool

log = logging.getLogger(__name__)

_CLOSE_SECONDS = 6


class McpTools:
    """One server's tools, as last listed. They stay while it is down, so that a call can say that it is."""

    def __init__(self) -> None:
        self.tools: Sequence[McpTool] = ()
        self.problem: str | None = lazy("it is starting")
        """Why the server cannot be used right now, in words that are safe to show."""
        self._tried = asyncio.Event()

    async def settled(self, seconds: float) -> None:
        """Wait up to `seconds` for the first try at connecting to end, either way."""
        if not self._tried.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._tried.wait(), seconds)

    async def _run(self, server: McpServer, http: Http, access: Access) -> None:
        try:
            # The import takes a second or two, during which the event loop has turns to serve.
            await load_module("trunkline.tools.mcp.tool")
            from trunkline.tools.mcp.connection import Connection
            from trunkline.tools.mcp.tool import offered_tools

            def on_listed(listed: list["ListedTool"]) -> None:
                self.tools = offered_tools(connection, listed)

            connection = Connection(server, http, access, on_listed, self._note_try)
            await connection.stay_connected()
        except Exception:
            log.exception("The client of the MCP server %r has stopped", server.label)
        finally:
            self._tried.set()

    def _note_try(self, problem: str | None) -> None:
        self.problem = problem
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
    offered = [tool for server in servers for tool in server.tools]
    if not offered:
        return own
    from trunkline.tools.mcp.tool import named_apart

    return [*own, *named_apart(offered, own)]
