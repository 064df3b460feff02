"""The MCP door."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from fastapi import APIRouter, FastAPI, Request, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from trunkline.core.blocking import load_module
from trunkline.core.errors import BadInput, TrunklineError
from trunkline.core.events import Json
from trunkline.doors.common.bodies import MAX_REQUEST_BYTES, parse_storable
from trunkline.doors.common.callers import authenticate, hub_of
from trunkline.doors.common.errors import refusal
from trunkline.doors.mcp.oauth import challenge, metadata_route
from trunkline.net.bodies import read_body
from trunkline.net.origins import check_own_origin


class _McpEndpoint:
    """An ASGI app, since the SDK sends its own response."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        message = None
        try:
            check_own_origin(request, hub_of(request).public_url)
            user = (await authenticate(request)).without_forwarding()
            if request.method != "POST":  # No session has anything to listen to, or to end.
                return await Response(status_code=405, headers={"Allow": "POST"})(scope, receive, send)
            body = await read_body(request, MAX_REQUEST_BYTES)
            message = parse_storable(body)
            transport = await load_module("trunkline.doors.mcp.http")
            state = request.app.state
            state.mcp = state.mcp or transport.McpOverHttp(state.hub)
            await state.mcp.respond(request, user, body, message, send)
        except TrunklineError as error:
            request_id = message.get("id") if isinstance(message, dict) else None
            response = refusal(error, partial(_error_body, request_id))
            if response.status_code == 401:
                response.headers["WWW-Authenticate"] = challenge(request)
            await response(scope, receive, send)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.mcp = None  # The first request makes it, since its SDK is slow to load.
    yield


def _error_body(request_id: object, error: TrunklineError) -> Json:
    code = -32600 if isinstance(error, BadInput) else -32603 if error.status >= 500 else -32000
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": str(error)}}


router = APIRouter(
    routes=[Route("/mcp", _McpEndpoint(), include_in_schema=False), metadata_route], lifespan=_lifespan
)
