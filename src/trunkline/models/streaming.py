"""Posting a request to one of OpenAI's two APIs, and reading the reply, streamed or whole."""

import asyncio
from abc import ABC, abstractmethod
from contextlib import suppress

import orjson

from trunkline.core.errors import Failed
from trunkline.core.events import Json
from trunkline.models import failures
from trunkline.models.arguments import is_too_deep
from trunkline.models.base import ModelReply, OnText
from trunkline.models.client import ApiClient, ApiRequest
from trunkline.models.providers import Endpoint
from trunkline.net.http import Http, Response
from trunkline.net.sse import MAX_EVENT_BYTES, SseEvent, SseParser

_LINGER_SECONDS = 0.05
_MAX_CALLS = 1024


class ReplyBuilder(ABC):
    """An accumulator that builds one reply from its events."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._taken: list[str] = []
        self._waiting: list[str] = []
        self._blank_start: list[str] = []
        self._size = 0
        self._call_count = 0
        self._usage: object = None
        self.finish_reason: str | None = None
        self.is_done = False
        """Whether the stream's last event has come."""

    @property
    def is_trickling(self) -> bool:
        """Whether this is an answer well under way, with neither its first words nor a call to wait for."""
        return len(self._taken) > 1 and not self._call_count and not self.finish_reason

    def add(self, data: bytes) -> None:
        """Take in one event, or a whole reply."""
        try:
            self._add(orjson.loads(data))
        except (ValueError, TypeError, AttributeError, LookupError):
            raise failures.unreadable(self._endpoint.redact(data.decode(errors="replace"))[:200]) from None
        if self._size > failures.MAX_REPLY_CHARACTERS or self._call_count > _MAX_CALLS:
            raise failures.too_long()

    def take_text(self) -> str:
        """Return the text not yet taken. Blank lines before a tool call are no answer, so they wait."""
        text = "".join(self._waiting)
        if not text:
            return ""
        self._waiting.clear()
        if not self._taken:
            self._blank_start.append(text)
            if text.isspace():
                return ""
            text = "".join(self._blank_start)
        self._taken.append(text)
        return text

    @abstractmethod
    def reply(self) -> ModelReply: ...

    @abstractmethod
    def _add(self, event: Json) -> None: ...

    def _refusal(self, error: object) -> failures.Refusal:
        code = error.get("code") if isinstance(error, dict) else None
        status = code if isinstance(code, int) and 400 <= code < 600 else None
        return failures.refusal(self._endpoint, status, orjson.dumps(error).decode())


def token_count(usage: object, path: str) -> int:
    """Read one figure of a server's usage report, or 0 if it is missing or makes no sense."""
    for key in path.split("."):
        usage = usage.get(key) if isinstance(usage, dict) else None
    return usage if type(usage) is int and usage > 0 else 0


class OpenAIClient(ApiClient):
    """A client that posts to one path on a model's server."""

    path: str

    def __init__(self, endpoint: Endpoint, http: Http) -> None:
        self._endpoint = endpoint
        self._http = http
        self.url = endpoint.url_of(self.path)
        self._access = endpoint.access
        self._headers = endpoint.request_headers

    @abstractmethod
    def body(self, prompt: ApiRequest) -> Json: ...

    @abstractmethod
    def _builder(self) -> ReplyBuilder: ...

    async def send(self, prompt: ApiRequest, on_text: OnText) -> ModelReply:
        body = orjson.dumps(self.body(prompt))
        try:
            async with self._http.request(
                "POST", self.url, self._access, body=body, private_headers=self._headers
            ) as response:
                return await self.read(response, on_text)
        except Failed as error:
            if error.failure.text.startswith("the model"):
                raise
            raise failures.not_reached(error.failure) from error

    async def read(self, response: Response, on_text: OnText) -> ModelReply:
        builder = self._builder()
        if response.status == 200 and response.is_event_stream:
            await _read_stream(response, builder, on_text)
        else:
            await self._read_whole(response, builder, on_text)
        reply = builder.reply()
        if is_too_deep(reply.message.extra) or any(is_too_deep(call.extra) for call in reply.message.calls):
            raise failures.unreadable("The reply is nested too deep to be stored.")
        return reply

    async def _read_whole(self, response: Response, builder: ReplyBuilder, on_text: OnText) -> None:
        content = await response.read(MAX_EVENT_BYTES)
        if response.status != 200:
            said = content.decode(errors="replace")
            raise failures.refusal(self._endpoint, response.status, said, response.retry_after)
        # Some gateways pass a stream on under another content type.
        is_stream = content.startswith((b"data:", b"event:", b":"))
        _add_events(SseParser().feed(content + b"\n\n") if is_stream else [(b"", content)], builder, on_text)
        if not builder.finish_reason:
            raise failures.unreadable("The reply holds no message.")


def _add_events(events: list[SseEvent], builder: ReplyBuilder, on_text: OnText) -> str:
    """Add events to the reply, then pass on and return the text that they brought."""
    try:
        for name, data in events:
            if data.startswith(b"[DONE]"):
                builder.is_done = True
                break
            if name == b"error":
                builder.add(orjson.dumps({"error": data.decode(errors="replace")}))
            elif name not in (b"ping", b"keepalive", b"heartbeat"):
                builder.add(data)
    finally:
        if text := builder.take_text():
            on_text(text)
    return text


async def _read_stream(response: Response, builder: ReplyBuilder, on_text: OnText) -> None:
    async for batch in response.events():
        text = _add_events(batch, builder, on_text)
        if builder.is_done:
            # The connection is kept only if the body's end is read, and that may come a moment later.
            if not response.is_whole:
                with suppress(Failed, TimeoutError):
                    async with asyncio.timeout(_LINGER_SECONDS):
                        await response.chunk()
            return
        if text and builder.is_trickling:
            response.rest()
    if not builder.finish_reason:
        raise failures.ended_early()
