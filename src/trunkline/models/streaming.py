"""Posting a request to one of OpenAI's two APIs, and reading the reply, streamed or whole."""

import asyncio
from abc import ABC, abstractmethod
from contextlib import suppress

import orjson

from trunkline.core.errors import Failed
from trunkline.core.events import Json
from trunkline.models.base import ModelReply, OnText
from trunkline.models.failures import (
    MAX_REPLY_CHARACTERS,
    Refusal,
    ended_early,
    not_reached,
    refusal,
    too_long,
    unreadable,
)
from trunkline.models.providers import Endpoint
from trunkline.net.http import Http, Response
from trunkline.net.sse import MAX_EVENT_BYTES, SseEvent, SseParser

_LINGER_SECONDS = 0.05
_MAX_CALLS = 1024


class Assembly(ABC):
    """Collects one reply from its events."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._taken: list[str] = []
        self._waiting: list[str] = []
        self._size = 0
        self._call_count = 0
        self.finish_reason: str | None = None
        self.is_done = False
        """The stream's last event has come."""

    @property
    def is_trickling(self) -> bool:
        """Whether this is an answer well under way, with neither its first words nor a call to wait for."""
        return len(self._taken) > 1 and not self._call_count and not self.finish_reason

    def add(self, data: bytes) -> None:
        """Take in one event, or a whole reply."""
        try:
            self._add(orjson.loads(data))
        except (ValueError, TypeError, AttributeError, LookupError):
            raise unreadable(self._endpoint.redact(data.decode(errors="replace"))[:200]) from None
        if self._size > MAX_REPLY_CHARACTERS or self._call_count > _MAX_CALLS:
            raise too_long()

    def take_text(self) -> str:
        """The text not yet taken. Blank lines that lead up to a tool call are no answer, so they wait."""
        text = "".join(self._waiting)
        if not text or (not self._taken and text.isspace()):
            return ""
        self._waiting.clear()
        self._taken.append(text)
        return text

    @abstractmethod
    def reply(self) -> ModelReply: ...

    @abstractmethod
    def _add(self, event: Json) -> None: ...

    def _refusal(self, error: object) -> Refusal:
        code = error.get("code") if isinstance(error, dict) else None
        status = code if isinstance(code, int) and 400 <= code < 600 else None
        return refusal(self._endpoint, status, orjson.dumps(error).decode())


def token_count(usage: object, *path: str) -> int:
    """One figure of a server's usage report, or 0 if it is missing or makes no sense."""
    for key in path:
        usage = usage.get(key) if isinstance(usage, dict) else None
    return usage if type(usage) is int and usage > 0 else 0


class Route:
    """One path on a model's server."""

    def __init__(self, endpoint: Endpoint, http: Http, path: str) -> None:
        self._endpoint = endpoint
        self._http = http
        self._url = endpoint.url_of(path)
        self._access = endpoint.access
        self._headers = endpoint.request_headers

    async def post(self, body: Json, assembly: Assembly, on_text: OnText) -> ModelReply:
        try:
            async with self._http.request(
                "POST", self._url, self._access, body=orjson.dumps(body), private_headers=self._headers
            ) as response:
                if response.status == 200 and response.is_event_stream:
                    await _read_stream(response, assembly, on_text)
                else:
                    await self._read_whole(response, assembly, on_text)
        except Failed as error:
            if error.failure.text.startswith("the model"):
                raise
            raise not_reached(error.failure) from error
        return assembly.reply()

    async def _read_whole(self, response: Response, assembly: Assembly, on_text: OnText) -> None:
        content = await response.read(MAX_EVENT_BYTES)
        if response.status != 200:
            said = content.decode(errors="replace")
            raise refusal(self._endpoint, response.status, said, response.retry_after)
        # Some gateways pass a stream on under another content type.
        is_stream = content.startswith((b"data:", b"event:", b":"))
        _add_events(SseParser().feed(content + b"\n\n") if is_stream else [(b"", content)], assembly, on_text)
        if not assembly.finish_reason:
            raise unreadable("The reply holds no message.")


def _add_events(events: list[SseEvent], assembly: Assembly, on_text: OnText) -> str:
    """Returns the text that they brought."""
    try:
        for name, data in events:
            if data.startswith(b"[DONE]"):
                assembly.is_done = True
                break
            if name == b"error":
                assembly.add(orjson.dumps({"error": data.decode(errors="replace")}))
            elif name not in (b"ping", b"keepalive", b"heartbeat"):
                assembly.add(data)
    finally:
        if text := assembly.take_text():
            on_text(text)
    return text


async def _read_stream(response: Response, assembly: Assembly, on_text: OnText) -> None:
    async for batch in response.events():
        text = _add_events(batch, assembly, on_text)
        if assembly.is_done:
            # The connection is kept only if the body's end is read, and that may come a moment later.
            with suppress(Failed, TimeoutError):
                async with asyncio.timeout(_LINGER_SECONDS):
                    await response.chunk()
            return
        if text and assembly.is_trickling:
            response.rest()
    if not assembly.finish_reason:
        raise ended_early()
