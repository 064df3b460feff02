"""MCP over streamable HTTP, with no state in the process: any replica can take any request.

The 2026 protocol is made for that. In the handshake era, a prompt goes out on the call's own stream and its
reply comes in a new request, so the reply travels through the database. All that a session has to remember
is whether its client shows forms, and its id says that.
"""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

import orjson
from fastapi import Request, Response
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types import ElicitRequestFormParams, ElicitResult
from pydantic import ValidationError
from starlette.types import Message, Send

from trunkline.core.askers import Asker
from trunkline.core.requests import new_id
from trunkline.doors.common.bodies import MAX_REQUEST_BYTES
from trunkline.doors.mcp.server import DISMISSED, McpDoor, Peer
from trunkline.hub.hub import Hub
from trunkline.net.streaming import body_message, frame

SESSION_HEADER = "mcp-session-id"
_SHOWS_FORMS = "forms-"
_PEER = "trunkline.mcp_peer"


class McpOverHttp:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        door = McpDoor(hub, lambda context: context.request.scope[_PEER])  # type: ignore[union-attr]
        self._manager = StreamableHTTPSessionManager(
            door.server, stateless=True, max_request_body_size=MAX_REQUEST_BYTES
        )
        self._ready = asyncio.Event()
        hub.spawn(self._run())

    async def _run(self) -> None:
        async with self._manager.run():
            self._ready.set()
            await asyncio.Event().wait()

    async def respond(self, request: Request, user: Asker, body: bytes, message: Any, send: Send) -> None:
        if isinstance(message, dict) and "id" in message and "method" not in message:
            reply = orjson.dumps(message.get("result")).decode()
            await self._hub.prompt_replies.give(user, str(message["id"]), reply)
            await Response(status_code=202)(request.scope, request.receive, send)
            return
        await self._ready.wait()
        unread: list[Message] = [{"type": "http.request", "body": body}]
        begun = asyncio.Event()

        async def receive() -> Message:
            return unread.pop() if unread else await request.receive()

        async def watched(sent: Message) -> None:
            if sent["type"] == "http.response.start" and _opens_with_forms(message):
                session = SESSION_HEADER.encode(), f"{_SHOWS_FORMS}{new_id()}".encode()
                sent = {**sent, "headers": [*sent["headers"], session]}
            await send(sent)
            begun.set()

        shows_forms = request.headers.get(SESSION_HEADER, "").startswith(_SHOWS_FORMS)
        request.scope[_PEER] = Peer(user, partial(self._elicit, user, begun, send) if shows_forms else None)
        await self._manager.handle_request(request.scope, receive, watched)

    async def _elicit(
        self, user: Asker, begun: asyncio.Event, send: Send, form: ElicitRequestFormParams
    ) -> ElicitResult:
        params = form.model_dump(by_alias=True, exclude_none=True)

        async def send_prompt(request_id: str) -> None:
            await begun.wait()
            asked = {"jsonrpc": "2.0", "id": request_id, "method": "elicitation/create", "params": params}
            await send(body_message(frame(asked, "message")))

        reply = await self._hub.prompt_replies.ask(user, send_prompt)
        with suppress(ValidationError):
            return ElicitResult.model_validate_json(reply or "")
        return DISMISSED


def _opens_with_forms(message: Any) -> bool:
    match message:
        case {"method": "initialize", "params": {"capabilities": {"elicitation": dict(able)}}}:
            return "form" in able or "url" not in able
    return False
