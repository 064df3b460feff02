"""The hub as an MCP server, over any transport."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError
from mcp_types import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    CallToolRequestParams,
    CallToolResult,
    ElicitRequest,
    ElicitRequestFormParams,
    ElicitResult,
    InputRequiredResult,
    ListToolsResult,
    TextContent,
)
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from trunkline.core.askers import LOCAL_USER, Asker
from trunkline.core.errors import TrunklineError
from trunkline.doors.common.agents import ASSISTANT, agent_named
from trunkline.doors.common.errors import UNEXPECTED
from trunkline.doors.common.languages import localized
from trunkline.doors.mcp.calls import McpToolCall
from trunkline.doors.mcp.tools import FIND, PREFIX, text_arguments, tools_for
from trunkline.hub.hub import Hub

log = logging.getLogger(__name__)

McpContext = ServerRequestContext[Any, Any]
Elicit = Callable[[ElicitRequestFormParams], Awaitable[ElicitResult]]

DISMISSED = ElicitResult(action="cancel")


@dataclass(frozen=True, slots=True)
class Peer:
    user: Asker
    elicit: Elicit | None = None
    """Prompts a client of the handshake era that has no lasting connection."""


class McpDoor:
    def __init__(self, hub: Hub, peer_of: Callable[[McpContext], Peer]) -> None:
        self._hub = hub
        self._peer_of = peer_of
        self.server: Server[Any] = Server(
            ASSISTANT,
            version=version("trunkline"),
            get_tool_input_schema=lambda _: None,  # no argument goes in a header, so it need not list tools
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        self.server.middleware.clear()  # its spans would record exceptions' texts

    async def _list_tools(self, context: McpContext, _: object) -> ListToolsResult:
        try:
            return ListToolsResult(tools=tools_for(await self._hub.agents(self._peer_of(context).user)))
        except TrunklineError as error:
            raise MCPError(INTERNAL_ERROR, str(error)) from None

    async def _call_tool(
        self, context: McpContext, params: CallToolRequestParams
    ) -> CallToolResult | InputRequiredResult:
        if params.name not in (ASSISTANT, FIND) and not params.name.startswith(PREFIX):
            raise MCPError(INVALID_PARAMS, f"There is no tool named {params.name[:100]!r}.")
        try:
            if params.name == FIND:
                query = text_arguments(params.arguments, "query")["query"][:1000]
                found = await self._hub.find_agents(self._peer_of(context).user, query)
                return CallToolResult(content=[TextContent(text=found)])
            return await self._ask(context, params)
        except TrunklineError as error:
            refused = {"error": str(error), "status": error.status}
            return CallToolResult(
                content=[TextContent(text=str(error))], structured_content=refused, is_error=True
            )
        except Exception:
            log.exception("An MCP call failed")
            raise MCPError(INTERNAL_ERROR, UNEXPECTED) from None

    async def _ask(
        self, context: McpContext, params: CallToolRequestParams
    ) -> CallToolResult | InputRequiredResult:
        peer = self._peer_of(context)
        is_modern = context.protocol_version in MODERN_PROTOCOL_VERSIONS
        given = text_arguments(params.arguments, "message", "thread_id", "agent")
        name = given.get("agent") if params.name == ASSISTANT else params.name.removeprefix(PREFIX)
        agent = None if name is None else agent_named(await self._hub.agents(peer.user), name).name
        # Over HTTP, the handshake era says that a closed connection is no cancellation.
        stops = is_modern or context.request is None
        user = localized(peer.user, params.meta)
        call = McpToolCall(self._hub, user, agent, context.session.report_progress, stops)
        if params.request_state is None:
            await call.ask(given["message"], given.get("thread_id"))
        else:
            key = await call.load(params.request_state)
            reply = (params.input_responses or {}).get(key)
            await call.take(key, reply if isinstance(reply, ElicitResult) else DISMISSED)
        while (peer.elicit or _shows_forms(context)) and (prompt := await call.next_prompt()):
            key, form = prompt
            if is_modern:
                asked: Any = {key: ElicitRequest(params=form)}
                return InputRequiredResult(input_requests=asked, request_state=call.dump(key))
            await call.take(key, await (peer.elicit(form) if peer.elicit else _elicit(context, form)))
        return await call.result()


def _shows_forms(context: McpContext) -> bool:
    capabilities = context.session.client_capabilities
    able = capabilities.elicitation if capabilities else None
    return able is not None and (able.form is not None or able.url is None)


async def _elicit(context: McpContext, form: ElicitRequestFormParams) -> ElicitResult:
    try:
        return await context.session.elicit_form(form.message, form.requested_schema, context.request_id)
    except MCPError:
        return DISMISSED


async def serve_stdio(hub: Hub) -> None:
    server = McpDoor(hub, lambda _: Peer(LOCAL_USER)).server
    # The transport comes first, so that nothing an agent prints on starting can reach the client.
    async with stdio_server() as (reading, writing), hub:
        await server.run(reading, writing, server.create_initialization_options())
