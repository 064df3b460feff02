"""MCP over standard input and output, for a hub in this process."""

from mcp.server.stdio import stdio_server

from trunkline.core.askers import LOCAL_USER
from trunkline.doors.mcp.server import McpDoor, Peer
from trunkline.hub.hub import Hub


async def serve_stdio(hub: Hub) -> None:
    server = McpDoor(hub, lambda _: Peer(LOCAL_USER)).server
    # The transport comes first, so that nothing an agent prints on starting can reach the client.
    async with stdio_server() as (reading, writing), hub:
        await server.run(reading, writing, server.create_initialization_options())
