"""What describes a registered agent, and which changes to it need approval."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from trunkline.connectors.base import AgentReport, OfferedTool
from trunkline.connectors.specialists import approved_tools
from trunkline.core.extensions import IDENTITY_HEADER
from trunkline.net.schemes import Scheme
from trunkline.store import agents as stored
from trunkline.store.schema import encode


@dataclass(frozen=True, slots=True)
class ReadCard:
    """What describes an agent: an A2A card, or whatever its kind has in place of one."""

    raw: bytes
    source: str
    """The card's URL without its query, which may hold a key."""
    kind: str
    report: AgentReport
    tools: Sequence[OfferedTool]
    """Those of the report's tools that the entry has chosen."""

    @property
    def stored(self) -> stored.StoredCard:
        return self.raw, self.source, self.kind

    @property
    def schemes(self) -> list[Scheme]:
        """Return what the card asks for, besides the identity token that the hub sends anyway."""
        return [scheme for scheme in self.report.auth if scheme.name.lower() != IDENTITY_HEADER.lower()]

    @property
    def destination(self) -> tuple[object, ...]:
        """Return where requests go, and how they are authenticated."""
        return self.kind, self.report.endpoint, self.report.auth

    @property
    def digest(self) -> str:
        """Hash all that needs approval."""
        tools = sorted((tool.name, tool.target, tool.read_only) for tool in self.tools)
        return hashlib.sha256(encode([self.destination, tools]).encode()).hexdigest()

    def tools_beyond(self, approved: "ReadCard | None") -> list[OfferedTool]:
        """Return the tools that are new, or have become read-only."""
        if approved and approved.report.awaits_tools:
            return []  # `_review_listing` decides how much of a first list counts as approved.
        allowed = set(approved_tools(self.tools, approved.tools if approved else ()))
        return [tool for tool in self.tools if tool not in allowed]
