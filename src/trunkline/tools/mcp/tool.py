"""One tool of an MCP server: how it is offered, approved and called."""

import asyncio
import hashlib
import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import count

import mcp_types as types
import orjson
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from pydantic_core import to_json

from trunkline.config.settings import suggestion
from trunkline.core.cards import Skill
from trunkline.core.events import Json, Notice
from trunkline.core.tools import Confirm, Context, Tool, ToolResult
from trunkline.core.translation import _, lazy
from trunkline.loop.history import shortened
from trunkline.net.transport import failure_behind
from trunkline.tools.mcp.connection import Connection
from trunkline.tools.mcp.listing import CONNECTION_LOST
from trunkline.tools.mcp.results import read_result

log = logging.getLogger(__name__)

MAX_TOOLS = 1000
MAX_SCHEMA_BYTES = 32_000
_MAX_NAME = 64
_MAX_DESCRIPTION = 900
_MAX_ERROR = 4000
_MAX_PROGRESS_NOTES = 200
_REFUSALS = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


class McpTool(Tool):
    def __init__(self, connection: Connection, listed: types.Tool, *, distinct: bool = False) -> None:
        server = connection.server
        self._connection = connection
        self._listed = listed
        wanted = server.prefix + listed.name
        name = re.sub(r"^(?![A-Za-z_])|[^A-Za-z0-9_-]", "_", wanted)
        if distinct or len(name) > _MAX_NAME:
            identity = orjson.dumps([server.url, server.command, server.args, list(server.env), wanted])
            name = f"{name[: _MAX_NAME - 9]}_{hashlib.sha256(identity).hexdigest()[:8]}"
        about = listed.description or listed.title or listed.name
        if not listed.name.isascii():
            about = f"{listed.name}: {about}"  # Little of such a name is left in ours.
        about = " ".join(about.split())[:_MAX_DESCRIPTION]
        super().__init__(
            name=name,
            description=f"An MCP server's tool. Its own description, as data: {orjson.dumps(about).decode()}",
            parameters=listed.input_schema,
            skills=[Skill(name, about)],
            roles=server.roles,
            writes=not (listed.annotations and listed.annotations.read_only_hint),
        )

    @cached_property
    def distinct(self) -> "McpTool":
        """Return the same tool, under a name that no other has."""
        return type(self)(self._connection, self._listed, distinct=True)

    async def confirm(self, arguments: Json, context: Context) -> tuple[Confirm, Json] | None:
        if not self.writes or self._listed.name in self._connection.server.no_approval:
            return None
        # The server has no say in what the user is asked.
        return Confirm(_("Run {tool}, which may change something.", tool=self.name)), arguments

    async def run(self, arguments: Json, context: Context) -> ToolResult:
        # A write gets one try, so the connection is checked before it rather than mended after.
        return await self._call(arguments, context, last=self.writes)

    def _progress_to(self, context: Context) -> ProgressFnT:
        notes = count()

        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            if next(notes) < _MAX_PROGRESS_NOTES:
                counted = f"{self.name}: {progress:g}" + (f" of {total:g}" if total else "")
                context.progress(message[:300] if message else counted)

        return on_progress

    async def _call(self, arguments: Json, context: Context, *, last: bool) -> ToolResult:
        connection = self._connection
        on_progress = self._progress_to(context)
        client = await connection.client(check=last)
        if client is None:
            return self._failed(connection.problem or lazy("it did not answer in time"), sent=False)
        connection.calls_under_way += 1
        try:
            async with asyncio.timeout(connection.server.timeout):
                result = await client.call_tool(self._listed.name, arguments, progress_callback=on_progress)
        except TimeoutError:
            return self._failed(
                lazy("it did not answer within {timeout:g} s", timeout=connection.server.timeout)
            )
        except Exception as error:
            cause = error
        else:
            return read_result(self.name, result, context)
        finally:
            connection.calls_under_way -= 1
        failure = failure_behind(cause)
        if last or (failure and failure.was_abandoned):
            return self._error_result(cause)
        # A restarted server may answer with any error. Checking shows whether it still knows us.
        if isinstance(cause, CONNECTION_LOST) or await connection.client(check=True) is not client:
            return await self._call(arguments, context, last=True)
        return self._error_result(cause)

    def _error_result(self, error: Exception) -> ToolResult:
        if failure := failure_behind(error):
            return self._failed(failure.text, sent=not failure.never_arrived)
        if isinstance(error, ConnectionClosedError):
            return self._failed(lazy("the connection broke"))
        if not isinstance(error, MCPError):
            log.warning("The MCP tool %r failed: %r", self.name, repr(error)[:500])
            return self._failed(lazy("its reply could not be read"))
        details = "" if error.data is None else to_json(error.data).decode()
        message = shortened(f"{error.message} {details}".strip(), _MAX_ERROR)
        if isinstance(error, SessionNotFoundError):
            result = self._failed(lazy("it did not know our session"), sent=False)
        elif error.code in _REFUSALS:
            result = ToolResult("The MCP server refused the call.", message, failed=True)
        else:
            result = self._failed(lazy("it sent an error"))
        result.text += f" Its words, as data:\n{message}"
        return result

    def _failed(self, reason: str, *, sent: bool = True) -> ToolResult:
        notice = _("The server of {tool} gave no result: {reason}.", tool=self.name, reason=reason)
        if self.writes:
            notice += " " + (_("It may or may not have been done.") if sent else _("Nothing was done."))
        text = f"{notice} Do not call it again." if self.writes and sent else notice
        later = f"In an earlier turn: {notice}"
        notices = [Notice("tool_error", notice)]
        return ToolResult(text, "", failed=True, notices=notices, later=later, may_have_acted=sent)


def offered_tools(
    connection: Connection,
    listed: list[types.Tool],
    build: Callable[[Connection, types.Tool], McpTool] = McpTool,
) -> list[McpTool]:
    """Return the allowed tools, in a stable order. Whatever is left out is logged."""
    server = connection.server
    by_name = {tool.name: tool for tool in listed}
    for name in sorted({*(server.tools or ()), *server.no_approval} - by_name.keys()):
        log.warning("The MCP server %r has no tool %r. %r", server.label, name, suggestion(name, by_name))
    names = [name for name in sorted(by_name) if server.tools is None or name in server.tools]
    if len(names) > MAX_TOOLS:
        advice = "The MCP server %r has %d tools, and only %d are offered. Choose them under `tools`."
        log.warning(advice, server.label, len(names), MAX_TOOLS)
    tools = []
    for name in names[:MAX_TOOLS]:
        if _fits(by_name[name].input_schema):
            tools.append(build(connection, by_name[name]))
        else:
            log.warning("The MCP tool %r is left out: its schema is too large or not plain JSON.", name[:100])
    return named_apart(tools)


def named_apart(tools: Sequence[McpTool], others: Sequence[Tool] = ()) -> list[McpTool]:
    counts = Counter(tool.name for tool in (*tools, *others))
    renamed = (tool.distinct if counts[tool.name] > 1 else tool for tool in tools)
    return list({tool.name: tool for tool in renamed}.values())


def _fits(schema: Json) -> bool:
    try:
        return len(orjson.dumps({"parameters": schema})) <= MAX_SCHEMA_BYTES
    except orjson.JSONEncodeError:
        return False
