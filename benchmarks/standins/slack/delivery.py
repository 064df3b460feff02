"""How events and clicks reach the app: by signed requests, or over Socket Mode."""

import asyncio
import hashlib
import hmac
import json
import time
from contextlib import suppress
from urllib.parse import urlencode
from uuid import uuid4

import aiohttp
from aiohttp import web

from .blocks import Json
from .workspace import SIGNING_SECRET

ACKNOWLEDGE_SECONDS = 3
RETRIES = 3


def signed(body: bytes, secret: str = SIGNING_SECRET, age: float = 0) -> dict[str, str]:
    timestamp = str(int(time.time() - age))
    digest = hmac.new(secret.encode(), f"v0:{timestamp}:".encode() + body, hashlib.sha256).hexdigest()
    return {"X-Slack-Request-Timestamp": timestamp, "X-Slack-Signature": f"v0={digest}"}


class Delivery:
    def __init__(self, http: aiohttp.ClientSession) -> None:
        self.request_url: str | None = None
        """Where the Events API posts. Without it, Socket Mode is used."""
        self.sockets: list[web.WebSocketResponse] = []
        self.connections = 0
        self._http = http
        self._tickets: set[str] = set()
        self._acknowledged: dict[str, asyncio.Event] = {}
        self._connected = asyncio.Condition()

    async def send(self, payload: Json, first_attempt: int = 0) -> None:
        """Deliver an event until it is acknowledged in time. A click is never sent again."""
        is_event = payload["type"] == "event_callback"
        for attempt in range(first_attempt, RETRIES + 1 if is_event else 1):
            if not self.request_url:
                async with self._connected:
                    await self._connected.wait_for(lambda: self.sockets)
            with suppress(TimeoutError, aiohttp.ClientError, ConnectionError):
                async with asyncio.timeout(ACKNOWLEDGE_SECONDS):
                    await (self._post if self.request_url else self._push)(payload, is_event, attempt)
                    return
        raise TimeoutError(f"The app did not acknowledge {payload}")

    async def _post(self, payload: Json, is_event: bool, attempt: int) -> None:
        text = json.dumps(payload)
        body = (text if is_event else urlencode({"payload": text})).encode()
        content_type = "application/json" if is_event else "application/x-www-form-urlencoded"
        headers = signed(body) | {"Content-Type": content_type}
        if attempt:
            headers |= {"X-Slack-Retry-Num": str(attempt), "X-Slack-Retry-Reason": "http_timeout"}
        async with self._http.post(self.request_url, data=body, headers=headers, raise_for_status=True):
            pass

    async def _push(self, payload: Json, is_event: bool, attempt: int) -> None:
        envelope_id = str(uuid4())
        self._acknowledged[envelope_id] = asyncio.Event()
        envelope = {
            "type": "events_api" if is_event else "interactive",
            "envelope_id": envelope_id,
            "payload": payload,
            "accepts_response_payload": False,
            "retry_attempt": attempt,
        }
        try:
            await self.sockets[-1].send_json(envelope)
            await self._acknowledged[envelope_id].wait()
        finally:
            del self._acknowledged[envelope_id]

    def new_ticket(self) -> str:
        self._tickets.add(ticket := uuid4().hex)
        return ticket

    async def serve_socket(self, request: web.Request) -> web.WebSocketResponse:
        """A ticket opens one connection."""
        if request.query.get("ticket") not in self._tickets:
            raise web.HTTPUnauthorized
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "num_connections": len(self.sockets) + 1})
        async with self._connected:
            self.sockets.append(socket)
            self.connections += 1
            self._connected.notify_all()
        try:
            async for frame in socket:
                is_text = frame.type == aiohttp.WSMsgType.TEXT
                if is_text and (acknowledged := self._acknowledged.get(frame.json()["envelope_id"])):
                    acknowledged.set()
        finally:
            with suppress(ValueError):
                self.sockets.remove(socket)
        return socket

    async def disconnect(self, *, warn: bool) -> None:
        """Slack replaces each connection every few hours, and does not always say so first."""
        while self.sockets:
            socket = self.sockets.pop()
            if warn:
                await socket.send_json({"type": "disconnect", "reason": "refresh_requested"})
            await socket.close()
