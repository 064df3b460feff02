"""For a kind that offers tools: the specialist that uses them, on the hub's model."""

from collections.abc import Sequence
from dataclasses import replace

from trunkline.connectors.base import AgentReport, Link, OfferedTool
from trunkline.connectors.settings import ConnectorSettings
from trunkline.core.tools import Tool
from trunkline.loop.run import TurnLimits
from trunkline.specialist.agent import with_tools
from trunkline.specialist.running import RunningSpecialist

_RULES = "Answer from your tools, and never guess. Say that something is done only if a tool has said so."


def specialist_for(report: AgentReport, link: Link, tools: Sequence[Tool]) -> RunningSpecialist:
    # Memories and approvals are stored under the card's name, which two tenants' agents may share.
    card = with_tools(replace(report.card, name=link.key), tools, has_servers=False)
    instructions = f"{_RULES}\n\n{link.settings.instructions or ''}"
    return RunningSpecialist(card, link.host, instructions, (), tools, (), TurnLimits(), None)


def chosen_tools(report: AgentReport, settings: ConnectorSettings) -> list[OfferedTool]:
    """Return the tools that the entry allows. One that it marks for approval counts as one that writes."""
    names = None if settings.tools is None else set(settings.tools)
    marked = set(settings.approval or ())
    return [
        replace(tool, read_only=False) if tool.name in marked else tool
        for tool in report.tools
        if names is None or tool.name in names
    ]


def approved_tools(offered: Sequence[OfferedTool], approved: Sequence[OfferedTool]) -> list[OfferedTool]:
    """Leave out the tools that are new, and count as read-only just those that were approved as such."""
    was_read_only = {(tool.name, tool.target): tool.read_only for tool in approved}
    return [
        replace(tool, read_only=tool.read_only and was_read_only[tool.name, tool.target])
        for tool in offered
        if (tool.name, tool.target) in was_read_only
    ]
