"""A sample MCP server on the official SDK. Run as a program, it serves over stdio."""

import asyncio
import os

from mcp.server.mcpserver import Context as ServerContext
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations

READS = ToolAnnotations(read_only_hint=True)


def shop(orders):
    server = MCPServer("shop", log_level="CRITICAL")

    @server.tool(annotations=READS)
    async def stock(product: str, ctx: ServerContext) -> dict[str, int]:
        """Count a product."""
        await ctx.report_progress(1, 2, "Counting")
        await asyncio.sleep(0.05)
        if product == "unicorn":
            raise ToolError("No such product.")
        return {product: 3}

    @server.tool()
    async def order(product: str) -> str:
        """Order a product."""
        orders.append(product)
        if product == "slow":
            await asyncio.sleep(60)
        return "Ordered."

    @server.tool(annotations=READS)
    def chart():
        return Image(data=b"\x89PNG", format="png")

    @server.tool(annotations=READS)
    def environment() -> dict[str, str]:
        return dict(os.environ)

    return server


if __name__ == "__main__":
    program = shop([])
    program.add_tool(lambda: os._exit(1), name="crash")
    program.run()
