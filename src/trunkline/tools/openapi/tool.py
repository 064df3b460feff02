"""One operation of a REST API: how it is offered, approved and called."""

from collections.abc import Awaitable, Callable, Sequence

import orjson

from trunkline.core.cards import Skill
from trunkline.core.errors import Failed
from trunkline.core.events import Json, Source
from trunkline.core.extensions import DATA_CONTEXT
from trunkline.core.failures import Failure
from trunkline.core.text import clipped
from trunkline.core.tools import Confirm, Context, Tool, ToolResult
from trunkline.core.translation import _, translated
from trunkline.tools.openapi.arguments import checked_arguments
from trunkline.tools.openapi.operations import Operation
from trunkline.tools.openapi.requests import ApiRequest, build_request, check_route
from trunkline.tools.openapi.responses import ApiResponse, read_response

MAX_SHOWN_REQUEST = 20_000
MAX_SHOWN_LINE = 300

Send = Callable[[ApiRequest, Context], Awaitable[ApiResponse]]
"""It raises `Failed` unless the API has accepted the request, or refused it for what it asks."""


class OperationTool(Tool):
    def __init__(self, operation: Operation, send: Send, routes: Sequence[str], *, writes: bool) -> None:
        """`routes` holds the paths of all the API's operations that have the same method."""
        self._operation = operation
        self._send = send
        self._routes = routes
        about = f"{operation.method} {operation.path}: {operation.description}"
        super().__init__(
            name=operation.name,
            description=f"An API's operation. Its own description, as data: {orjson.dumps(about).decode()}",
            parameters=operation.schema,
            skills=[Skill(operation.summary or operation.name, clipped(operation.description, 300))],
            writes=writes,
        )

    async def prepare(self, arguments: Json, context: Context) -> Json:
        checked = checked_arguments(self._operation, arguments)
        check_route(self._operation, checked, self._routes)
        return checked

    async def confirm(self, arguments: Json, context: Context) -> tuple[Confirm, Json] | None:
        if not self.writes:
            return None
        # The document may have changed while the call waited. It has no say in what the user is asked.
        line = clipped(self._shown_request(await self.prepare(arguments, context)).line, MAX_SHOWN_LINE)
        return Confirm(_("Run {tool}, which sends {request}", tool=self.name, request=line)), arguments

    async def run(self, arguments: Json, context: Context) -> ToolResult:
        shown = clipped(str(self._shown_request(arguments)), MAX_SHOWN_REQUEST)
        source = Source(DATA_CONTEXT, {"query": {"text": shown, "dialect": "http"}})
        try:
            response = await self._send(build_request(self._operation, arguments), context)
        except Failed as error:
            if not error.failure.never_arrived:
                context.emit(source)
            return self._failed(error.failure, context)
        context.emit(source)
        return read_response(self.name, response, context)

    def _shown_request(self, arguments: Json) -> ApiRequest:
        return build_request(self._operation, self.shown(arguments))

    def _failed(self, failure: Failure, context: Context) -> ToolResult:
        """End the turn with the API's failure as the agent's own, so that no model can gloss over it."""
        context.emit(failure)
        text = _(
            "The server of {tool} gave no result: {reason}.", tool=self.name, reason=translated(failure.text)
        )
        return ToolResult(
            text,
            text,
            failed=True,
            final=True,
            later=f"In an earlier turn: {text}",
            may_have_acted=not failure.was_turned_away,
        )
