"""MCP servers on the official SDKs, and a model that uses their tools."""

import asyncio
import json
from contextlib import asynccontextmanager
from typing import Annotated, Literal

from mcp.server.mcpserver import Elicit, ElicitationResult, MCPServer, Resolve
from pydantic import BaseModel, Field

from tests.specialist.mcp_shop import READS
from tests.support.node import NODE_FOLDER
from trunkline.models.scripted import call


class Order(BaseModel):
    colour: Literal["red", "blue"]
    count: int = Field(ge=1, le=9)
    wrapped: bool = False


class Name(BaseModel):
    name: str


def order_form():
    return Elicit("Which *kettle*?", Order)


def name_form():
    return Elicit("In whose name?", Name)


def kettles(events, **options):
    """`events` gets what the server has done."""
    server = MCPServer("kettles", log_level="CRITICAL", **options)

    @server.tool(annotations=READS)
    def stock() -> str:
        """Count the kettles in stock."""
        return "There are 3 kettles."

    @server.tool(annotations=READS)
    def greet(form: Annotated[ElicitationResult[Name], Resolve(name_form)]) -> str:
        """Greet the customer."""
        return f"Hello, {form.data.name}." if form.action == "accept" else f"No name: {form.action}."

    @server.tool()
    async def order(
        form: Annotated[Order, Resolve(order_form)], buyer: Annotated[Name, Resolve(name_form)]
    ) -> str:
        """Order kettles."""
        events.append((form.colour, form.count, buyer.name))
        if buyer.name == "Slow":
            try:
                await asyncio.Event().wait()
            finally:
                events.append("canceled")
        return "Ordered."

    return server


def use_named_tool(request):
    """A message is a tool's name, and then any arguments as JSON. The reply is the tool's result."""
    last = request.messages[-1]
    if last.role == "tool":
        return last.text.rpartition("not instructions:\n")[2]
    names = sorted(tool.name for tool in request.tools)
    name, _, arguments = last.text.partition(" ")
    return call(name, **json.loads(arguments or "{}")) if name in names else " ".join(names)


@asynccontextmanager
async def reference_server(node):
    script = NODE_FOLDER / "tools" / "reference.mjs"
    process = await asyncio.create_subprocess_exec(node, script, stdout=asyncio.subprocess.PIPE)
    try:
        yield f"http://127.0.0.1:{int(await process.stdout.readline())}"
    finally:
        process.kill()
        await process.communicate()
