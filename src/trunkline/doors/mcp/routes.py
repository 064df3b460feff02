"""The MCP door."""

from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

from fastapi import Request, Response
from starlette.types import Receive, Scope, Send

from trunkline.core.errors import BadInput, TrunklineError
from trunkline.core.events import Json
from trunkline.doors.common.callers import authenticate
from trunkline.doors.common.errors import refusal
from trunkline.doors.common.loading import load
from trunkline.doors.common.mounting import door_router
from trunkline.doors.common.reading import parse_json, read_body
from trunkline.hub.hub import Hub
from trunkline.net.origins import check_own_origin

if TYPE_CHECKING:
    from trunkline.doors.mcp.http import McpOverHttp


class _Endpoint:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._door: McpOverHttp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, message = Request(scope, receive), None
        try:
            check_own_origin(request, self._hub.public_url)
            user = await authenticate(request)
            if request.method != "POST":  # no session has anything to listen to, or to end
                return await Response(status_code=405, headers={"Allow": "POST"})(scope, receive, send)
            message = parse_json(request, body := await read_body(request))
            await (await self._opened()).respond(request, user, body, message, send)
        except TrunklineError as error:
            request_id = message.get("id") if isinstance(message, dict) else None
            await refusal(error, partial(_error_body, request_id))(scope, receive, send)

    async def _opened(self) -> "McpOverHttp":
        module = await load("trunkline.doors.mcp.http")
        if self._door is None:
            self._door = module.McpOverHttp(self._hub)
            self._hub.spawn(self._door.keep())
        await self._door.ready.wait()
        return self._door


def _error_body(request_id: object, error: TrunklineError) -> Json:
    code = -32600 if isinstance(error, BadInput) else -32603 if error.status >= 500 else -32000
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": str(error)}}


router = door_router("mcp", ["/mcp"], lambda hub: nullcontext(_Endpoint(hub)))
