"""MCP over streamable HTTP, with no state in the process: any replica can take any request.

The 2026 protocol is made for that. In the handshake era, a prompt goes out on the call's own stream and its
reply comes in a new request, so the reply travels through the database. All that a session has to remember
is whether its client shows forms, and its id says that.
"""

import asyncio
import time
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
from trunkline.doors.common.reading import MAX_REQUEST_BYTES
from trunkline.doors.common.streams import frame
from trunkline.doors.mcp.server import DISMISSED, McpDoor, Peer
from trunkline.hub.external_threads import fingerprint
from trunkline.hub.hub import Hub
from trunkline.store import doors
from trunkline.store.engine.notices import POLL_SECONDS

PROMPT_SECONDS = 600
SESSION_HEADER = "mcp-session-id"
_SHOWS_FORMS = "forms-"
_PEER = "trunkline.mcp_peer"


class McpOverHttp:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._database = hub, hub.services.database
        door = McpDoor(hub, lambda context: context.request.scope[_PEER])  # type: ignore[union-attr]
        self._manager = StreamableHTTPSessionManager(
            door.server, stateless=True, max_request_body_size=MAX_REQUEST_BYTES
        )
        self.ready = asyncio.Event()

    async def keep(self) -> None:
        async with self._manager.run():
            self.ready.set()
            await asyncio.Event().wait()

    async def respond(self, request: Request, user: Asker, body: bytes, message: Any, send: Send) -> None:
        if isinstance(message, dict) and "id" in message and "method" not in message:
            key, reply = _key(user, message["id"]), orjson.dumps(message.get("result")).decode()
            await self._database.write(lambda db: doors.give_reply(db, key, reply))
            await Response(status_code=202)(request.scope, request.receive, send)
            return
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
        request_id, expires = new_id(), time.time() + PROMPT_SECONDS
        key, params = _key(user, request_id), form.model_dump(by_alias=True, exclude_none=True)
        await self._database.write(lambda db: doors.expect_reply(db, key, expires))
        await begun.wait()
        asked = {"jsonrpc": "2.0", "id": request_id, "method": "elicitation/create", "params": params}
        await send({"type": "http.response.body", "body": frame(asked, "message"), "more_body": True})
        reply = None
        while reply is None and time.time() < expires and not self._hub.turns.closing:
            await asyncio.sleep(POLL_SECONDS)
            reply = await self._database.read(lambda db: doors.read_reply(db, key))
        await self._database.write(lambda db: doors.forget_reply(db, key))
        with suppress(ValidationError):
            return ElicitResult.model_validate_json(reply or "")
        return DISMISSED


def _key(user: Asker, request_id: Any) -> str:
    return fingerprint(user.tenant, user.id, str(request_id))


def _opens_with_forms(message: Any) -> bool:
    match message:
        case {"method": "initialize", "params": {"capabilities": {"elicitation": dict(able)}}}:
            return "form" in able or "url" not in able
    return False
