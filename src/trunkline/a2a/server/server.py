"""The ASGI app in front of served agents: cards, authentication, limits, and the choice of dialect."""

import hashlib
import logging
import math
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import orjson
from starlette.requests import Request as HttpRequest
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from trunkline.a2a.server.calls import MAX_BODY_BYTES, InboundCall, parse_body
from trunkline.a2a.server.cards import Listing, card_json
from trunkline.a2a.server.plain import answer_plainly, is_plain
from trunkline.core.agents import Agent
from trunkline.core.blocking import load_module
from trunkline.core.cards import Card
from trunkline.core.errors import Forbidden, NotFound, RateLimited, TrunklineError
from trunkline.core.events import Json
from trunkline.core.extensions import ERASE_METHOD
from trunkline.identity.gate import Caller
from trunkline.net.bodies import NotJson, WrongContentType, read_body
from trunkline.store.database import Database
from trunkline.store.erasure import drop_askers_rows

if TYPE_CHECKING:
    from trunkline.a2a.server.bindings import Bindings

log = logging.getLogger(__name__)

CARD_PATH = "/.well-known/agent-card.json"

_OWN_SEGMENTS = {"", ".well-known", "message:send", "message:stream", "tasks", "extendedAgentCard", "v1"}
_STATUS_NAMES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    409: "ABORTED",
    413: "INVALID_ARGUMENT",
    415: "INVALID_ARGUMENT",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}


@dataclass(eq=False)
class A2aServer:
    """A server of agents over A2A 1.0 and 0.3, by JSON-RPC and HTTP+JSON. Add its `routes` to an app.

    Each function gets the agent's name from the path: "" at the prefix itself, and "orders" at
    `PREFIX/orders`. Any of them may raise a `TrunklineError`, whose status the caller gets.

    Args:
        database: Holds the tasks. Replicas share it.
        authenticate: Who is calling. It guards everything but the public card.
        agent_for: The agent that this caller may use under this name.
        listing: The public card.
        extended_card: The card for this caller.
        plain: Also answer the plain dialect.
        contexts_are_threads: The agent is a hub on this database, so its tasks are erased with its threads.
    """

    database: Database
    authenticate: Callable[[HttpRequest], Awaitable[Caller]]
    agent_for: Callable[[Caller, str], Awaitable[Agent]]
    listing: Callable[[HttpRequest, str], Awaitable[Listing]]
    extended_card: Callable[[Caller, str], Awaitable[Card]] | None = None
    plain: bool = False
    contexts_are_threads: bool = False
    _bindings: "Bindings | None" = field(default=None, init=False)

    def routes(self, prefix: str = "") -> list[Route]:
        """Route the prefix and all below it, and the card at the root, where clients look for it."""
        paths = [CARD_PATH, prefix] if prefix else []
        return [Route(path, self, include_in_schema=False) for path in (*paths, prefix + "/{a2a_path:path}")]

    async def prepare(self) -> "Bindings":
        """Load the SDK, which the first call would otherwise wait for."""
        if self._bindings is None:
            # The SDK reads this once, on import. Its spans would record exceptions' texts.
            os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")
            module = await load_module("trunkline.a2a.server.bindings")
            self._bindings = self._bindings or module.Bindings(self.database, self.contexts_are_threads)
        return self._bindings

    async def drain(self, seconds: float = 20) -> None:
        """Refuse new messages, let running tasks end, and then stop the rest. The database must be open."""
        if self._bindings:
            await self._bindings.tasks.drain(seconds)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = HttpRequest(scope, receive)
        default = CARD_PATH if scope["path"].endswith(CARD_PATH) else "/"
        path = scope["path_params"].get("a2a_path", default).lstrip("/")
        name = path.partition("/")[0]
        if name in _OWN_SEGMENTS:
            name = ""
        path = "/" + path.removeprefix(name).lstrip("/")
        try:
            response = await self._respond(request, name, path)
        except TrunklineError as error:
            response = refusal(error, json_rpc=path == "/")
        except Exception:
            log.exception("An A2A request failed")
            internal = TrunklineError("The request failed with an internal error.")
            response = refusal(internal, json_rpc=path == "/")
        await response(scope, receive, send)

    async def _respond(self, request: HttpRequest, name: str, path: str) -> ASGIApp:
        if path.startswith("/.well-known/"):
            if path != CARD_PATH or request.method not in ("GET", "HEAD"):
                raise NotFound(f"There is nothing here. The card is at GET {CARD_PATH}.")
            return await self._public_card(request, name)
        caller = await self.authenticate(request)
        agent = await self.agent_for(caller, name)
        body = await read_body(request, MAX_BODY_BYTES)
        parsed = parse_body(body) if body or (path == "/" and request.method == "POST") else None
        owner = {"agent": f"/{name}" if name else agent.card.name, "asker": caller.asker.id}
        extended = partial(self._card_for, request, caller, name) if self.extended_card else None
        call = InboundCall(request, caller, agent, owner, _opted_in(request), extended)
        if self.plain and path == "/message:send" and is_plain(parsed):
            return await answer_plainly(call, parsed)
        is_erasure = path == "/" and isinstance(parsed, dict) and parsed.get("method") == ERASE_METHOD
        if is_erasure and not self.contexts_are_threads:
            await self._erase(caller)
            return JSONResponse(
                {"jsonrpc": "2.0", "id": cast(Json, parsed).get("id"), "result": {"erased": True}}
            )
        try:
            return await (await self.prepare()).respond(call, path, body)
        except TrunklineError as error:
            return refusal(error, json_rpc=path == "/", request=parsed)

    async def _erase(self, caller: Caller) -> None:
        if not caller.asker.id.startswith("hub:"):
            raise Forbidden("Only a trusted hub can have a user erased.")
        while await self.database.write(partial(drop_askers_rows, asker=caller.asker.id)):
            pass

    async def _public_card(self, request: HttpRequest, name: str) -> Response:
        listing = await self.listing(request, name)
        body = orjson.dumps(card_json(listing, extended=bool(self.extended_card)))
        headers = {"ETag": f'"{hashlib.sha256(body).hexdigest()[:32]}"', "Cache-Control": "max-age=60"}
        if headers["ETag"] in request.headers.get("if-none-match", ""):
            return Response(status_code=304, headers=headers)
        return Response(body, headers=headers, media_type="application/json")

    async def _card_for(self, request: HttpRequest, caller: Caller, name: str) -> Json:
        assert self.extended_card
        listing = replace(await self.listing(request, name), card=await self.extended_card(caller, name))
        return card_json(listing, extended=True)


def _opted_in(request: HttpRequest) -> list[str]:
    lines = request.headers.getlist("a2a-extensions") + request.headers.getlist("x-a2a-extensions")
    return [uri for line in lines for word in line.split(",") if (uri := word.strip())]


def refusal(error: TrunklineError, *, json_rpc: bool = False, request: Any = None) -> Response:
    """Return the error in the binding's own shape, with its HTTP status."""
    status = 415 if isinstance(error, WrongContentType) else error.status
    headers = {}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    elif isinstance(error, RateLimited):
        headers["Retry-After"] = str(math.ceil(error.retry_after))
    if not json_rpc:
        body = {"code": status, "status": _STATUS_NAMES.get(status, "INTERNAL"), "message": str(error)}
        return JSONResponse({"error": body}, status, headers)
    if isinstance(error, NotJson | WrongContentType):
        status = 200
        code = -32700 if isinstance(error, NotJson) else -32005
    else:
        code = -32603 if status >= 500 else -32600 if status in (400, 413) else -32000
    id = request.get("id") if isinstance(request, dict) else None
    body = {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": str(error)}}
    return JSONResponse(body, status, headers)
