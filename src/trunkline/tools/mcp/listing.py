"""Reading an MCP server's list of tools, so that one odd entry or page does not cost the others."""

from collections.abc import Callable
from typing import Any

import mcp_types as types
from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from trunkline.core.events import Json

MAX_PAGES = 500
_TEXT_FIELDS = ("name", "title", "description")
CONNECTION_LOST = (ConnectionClosedError, SessionNotFoundError)

Warn = Callable[[str], None]


async def list_tools(client: Client, warn: Warn) -> list[types.Tool]:
    """Return the tools of every page, each name once."""
    found: dict[str, types.Tool] = {}
    cursors: list[str | None] = [None]
    for _ in range(MAX_PAGES):
        try:
            page = await client.list_tools(cursor=cursors[-1])
        except MCPError as error:
            if cursors[-1] is None or isinstance(error, CONNECTION_LOST):
                raise
            # Some servers end their list with an empty cursor, which they then refuse.
            if cursors[-1]:
                warn(f"refused page {len(cursors)} of its tools: {error.message[:200]!r}")
            break
        for tool in page.tools:
            first = found.setdefault(tool.name, tool)
            if first != tool:
                warn(f"lists different tools named {tool.name[:100]!r}, so the first is offered")
                # Either may be the one that runs, so it is read-only only if both are.
                first.annotations = first.annotations and tool.annotations
        if page.next_cursor in cursors:
            break
        cursors.append(page.next_cursor)
    else:
        warn(f"has more than {MAX_PAGES} pages of tools, and the rest are left out")
    return list(found.values())


def valid_page(page: Json, warn: Warn) -> Json:
    """Keep only what we use of each tool, since the SDK refuses a whole page for any flaw."""
    entries = page.get("tools") or []
    if not isinstance(entries, list):
        return page
    tools = []
    for entry in entries:
        if tool := _valid_tool(entry):
            tools.append(tool)
        else:
            warn(f"lists a tool with no name or an unreadable schema, which is left out: {entry!r:.200}")
    cursor = page.get("nextCursor")
    return page | {"tools": tools, "nextCursor": None if cursor is None else str(cursor)}


def _valid_tool(entry: Any) -> Json | None:
    if not isinstance(entry, dict):
        return None
    tool: Json = {key: entry[key] for key in _TEXT_FIELDS if isinstance(entry.get(key), str)}
    schema = entry.get("inputSchema") or {}
    if not tool.get("name") or not isinstance(schema, dict):
        return None
    match entry:
        case {"annotations": {"readOnlyHint": True}}:
            tool["annotations"] = {"readOnlyHint": True}
    return tool | {"inputSchema": _valid_schema(schema)}


def _valid_schema(schema: Json) -> Json:
    """Return the top level of a schema, in the shape that the protocol requires."""
    valid = {key: value for key, value in schema.items() if key not in ("$schema", "required")}
    properties = schema.get("properties")
    named = properties.items() if isinstance(properties, dict) else ()
    valid["type"] = "object"
    valid["properties"] = {name: part if isinstance(part, dict) else {} for name, part in named}
    if isinstance(required := schema.get("required"), list):
        valid["required"] = [name for name in required if isinstance(name, str)]
    return valid
