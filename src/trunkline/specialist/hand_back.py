"""The tool with which a specialist leaves a part of a request to the hub that asked."""

from trunkline.core.errors import ToolError
from trunkline.core.events import CallEnded, Json, Text
from trunkline.core.extensions import HAND_BACK
from trunkline.core.tools import Context, Tool, ToolResult


class _HandBack(Tool):
    async def run(self, arguments: Json, context: Context) -> ToolResult:
        reply = arguments.get("reply")
        if not (isinstance(reply, str) and reply.strip()):
            raise ToolError("The call was not made: `reply` must be your reply, as a string.")
        context.emit(CallEnded("", self.name, "completed"))
        context.emit(Text(reply))
        return ToolResult("It was handed back.", final=True)


_REPLY = {"type": "string", "description": "All that you did or found, and then what is left."}

hand_back = _HandBack(
    name=HAND_BACK,
    description=(
        "Give your last reply through this if any part of the request is beyond your tools. "
        "Other agents are then asked for that part. Do your own parts first."
    ),
    parameters={"type": "object", "properties": {"reply": _REPLY}, "required": ["reply"]},
    delegates=True,
)
