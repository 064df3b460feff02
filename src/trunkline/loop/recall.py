"""The tool with which a model reads an earlier message that its history shows only in part."""

from collections.abc import Sequence
from dataclasses import dataclass

from trunkline.core.caching import share_results
from trunkline.core.errors import ToolError
from trunkline.core.events import Json
from trunkline.core.tools import Context, Tool, ToolResult
from trunkline.models.base import Message
from trunkline.models.history import READ_TOOL

_SPEAKERS = {"user": "the user", "assistant": "you", "tool": "a call"}
_DECLARATIONS: dict[object, object] = {}
"""Every turn has a tool of its own, but all are declared alike."""


@dataclass(kw_only=True, eq=False)
class RecallTool(Tool):
    history: Sequence[Message]

    async def run(self, arguments: Json, context: Context) -> ToolResult:
        wanted = str(arguments.get("number"))
        for message in self.history:
            if str(message.number) == wanted:
                calls = ", ".join(call.name for call in message.calls)
                text = message.text or f"(It only called {calls}.)"
                heading = f"Message {wanted}, from {_SPEAKERS[message.role]} in an earlier turn:"
                later = f"You read message {wanted} again."
                return ToolResult(f"{heading}\n{text}", later=later, interim=True)
        problem = "There is no such message." if "number" in arguments else "The call lacks `number`."
        raise ToolError(
            f"{problem} Give as `number` the N of the mark `{READ_TOOL} N` that ends the cut text."
        )


def recall_tool(history: Sequence[Message]) -> Tool:
    """Number the messages, and make the tool that gives one by its number."""
    for number, message in enumerate(history, 1):
        message.number = number
    tool = RecallTool(
        name=READ_TOOL,
        description="Read the whole of an earlier message that was cut short.",
        parameters={"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]},
        history=history,
    )
    share_results(tool, _DECLARATIONS)
    return tool
