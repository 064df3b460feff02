"""The SDK's JSON-RPC and HTTP+JSON endpoints, with their departures from the specification put right."""

import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from a2a.server.context import ServerCallContext
from a2a.server.routes import create_jsonrpc_routes, create_rest_routes
from a2a.server.routes.common import ServerCallContextBuilder
from a2a.utils.constants import A2A_JSON_MEDIA_TYPE
from sse_starlette.event import ensure_bytes
from sse_starlette.sse import EventSourceResponse
from starlette.requests import Request as HttpRequest
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message

from trunkline.a2a.server.calls import InboundCall
from trunkline.a2a.server.handler import Handler
from trunkline.a2a.server.legacy import as_final, files_for_sdk, files_from_sdk
from trunkline.a2a.server.tasks import Tasks
from trunkline.core.errors import NotFound
from trunkline.net.streaming import ChunkedResponse
from trunkline.store.database import Database

KEEP_ALIVE_SECONDS = 10.0

# For a caller's mistake these log a traceback that quotes the request. Our own errors are logged by us.
for _noisy in ("a2a.server.routes", "a2a.compat.v0_3.jsonrpc_adapter", "a2a.utils.error_handlers"):
    logging.getLogger(_noisy).setLevel(logging.CRITICAL)


class _ContextBuilder(ServerCallContextBuilder):
    def build(self, request: HttpRequest) -> ServerCallContext:
        call = request.scope["trunkline.call"]
        return ServerCallContext(state={"call": call, "headers": {"A2A-Version": _version(call)}})


def _version(call: InboundCall) -> str:
    return call.http.headers.get("a2a-version") or call.http.query_params.get("A2A-Version") or "0.3"


def _knows_a2a_json(call: InboundCall) -> bool:
    """Clients of specification 1.0.0 know only application/json."""
    named = (call.http.headers.get(header, "") for header in ("accept", "content-type"))
    return any(A2A_JSON_MEDIA_TYPE in each.lower() for each in named)


class Bindings:
    def __init__(self, database: Database, contexts_are_threads: bool) -> None:
        self.tasks = Tasks(database, contexts_are_threads)
        handler = Handler(self.tasks)
        contexts = _ContextBuilder()
        routes = [
            *create_jsonrpc_routes(handler, "/", contexts, enable_v0_3_compat=True),
            *create_rest_routes(handler, contexts, enable_v0_3_compat=True),
        ]
        self._routes = [route for route in routes if isinstance(route, Route)]

    async def respond(self, call: InboundCall, path: str, body: bytes) -> ASGIApp:
        endpoint, parameters = self._endpoint(call.http.method, path)
        is_rest_0_3 = path.startswith("/v1/")

        async def receive() -> Message:
            return {"type": "http.request", "body": files_for_sdk(body) if is_rest_0_3 else body}

        # Protobuf's JSON mapping allows a field's own name too, and the SDK would ignore it.
        query = call.http.scope["query_string"].replace(b"history_length=", b"historyLength=")
        scope = {**call.http.scope, "path_params": parameters, "query_string": query, "trunkline.call": call}
        response: Response = await endpoint(HttpRequest(scope, receive))
        if active := [each.uri for each in call.agent.card.extensions if each.uri in call.extensions]:
            header = "X-A2A-Extensions" if _version(call) < "1" else "A2A-Extensions"
            response.headers[header] = ", ".join(active)
        reply: ASGIApp = response
        if isinstance(response, EventSourceResponse):
            frames = _frames(call, response.body_iterator, is_rest_0_3)
            # Taken before the status is sent, so that a refusal can still have its own.
            chunks = _chained(await anext(frames), frames)
            reply = ChunkedResponse(chunks, "text/event-stream", response.headers, KEEP_ALIVE_SECONDS)
        elif is_rest_0_3:
            response.body = files_from_sdk(bytes(response.body))
            response.headers["Content-Length"] = str(len(response.body))
        elif response.media_type == A2A_JSON_MEDIA_TYPE and not _knows_a2a_json(call):
            response.headers["Content-Type"] = "application/json"
        if call.refusal:
            raise call.refusal
        return reply

    def _endpoint(self, method: str, path: str) -> tuple[Any, dict[str, str]]:
        for route in self._routes:
            if method in (route.methods or ()) and (found := route.path_regex.match(path)):
                return route.endpoint, found.groupdict()
        raise NotFound("That is not an A2A operation. The card lists this agent's interfaces.")


async def _frames(call: InboundCall, items: Any, is_rest_0_3: bool) -> AsyncGenerator[bytes, None]:
    async with aclosing(items):
        async for item in items:
            if call.asks and _version(call) < "1":
                item = as_final(item)
            if is_rest_0_3:
                item = files_from_sdk(item.encode()).decode()
            yield ensure_bytes(item, "\n")


async def _chained(first: bytes, rest: AsyncGenerator[bytes, None]) -> AsyncGenerator[bytes, None]:
    async with aclosing(rest):
        yield first
        async for frame in rest:
            yield frame
