"""What the hub stores about an MCP server, in place of a card."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import orjson

from trunkline.connectors.base import OfferedTool
from trunkline.core.records import load_record
from trunkline.net.schemes import ResourceScheme


@dataclass(frozen=True, slots=True)
class ServerDocument:
    name: str
    version: str = ""
    """The version of MCP that it spoke."""
    uses_sse: bool = False
    """It has the first transport of MCP, HTTP with SSE."""
    tools: list[OfferedTool] = field(default_factory=list)
    lists_per_user: bool = False
    """It tells its tools only to a user who has signed in."""
    sign_in: ResourceScheme | None = None

    def dump(self) -> bytes:
        return orjson.dumps(self)

    @classmethod
    def load(cls, raw: bytes) -> "ServerDocument":
        stored = orjson.loads(raw)
        stored["tools"] = [load_record(OfferedTool, tool) for tool in stored["tools"]]
        if scheme := stored["sign_in"]:
            stored["sign_in"] = load_record(ResourceScheme, scheme | {"scopes": tuple(scheme["scopes"])})
        return load_record(cls, stored)

    def with_tools(self, listed: Iterable[OfferedTool]) -> "ServerDocument":
        """Add one user's list. The tools that it lacks stay, since other users may have them."""
        by_name = {tool.name: tool for tool in (*self.tools, *listed)}
        return replace(self, tools=list(by_name.values()))
