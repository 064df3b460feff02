"""Sending a response piece by piece, as server-sent events or otherwise."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any

import orjson
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

KEEP_ALIVE = b": keep-alive\n\n"


def frame(data: Any, name: str = "") -> bytes:
    """Encode one server-sent event."""
    return b"%bdata: %b\n\n" % (f"event: {name}\n".encode() if name else b"", orjson.dumps(data))


def body_message(chunk: bytes) -> Message:
    return {"type": "http.response.body", "body": chunk, "more_body": True}


class ChunkedResponse(Response):
    """A streamed response that costs less than Starlette's, and that SIGTERM does not cut short.

    It notices that the client has left when `chunks` yields `KEEP_ALIVE`. For chunks that never do,
    give `keep_alive_seconds`, and it sends those itself.
    """

    def __init__(
        self,
        chunks: AsyncGenerator[bytes, None],
        media_type: str,
        headers: Mapping[str, str] | None = None,
        keep_alive_seconds: float | None = None,
    ) -> None:
        self._chunks = chunks
        self._keep_alive_seconds = keep_alive_seconds
        self.status_code = 200
        self.media_type = media_type
        self.background = None
        self.init_headers({"cache-control": "no-store", "x-accel-buffering": "no", **(headers or {})})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        if self._keep_alive_seconds is None:
            await self._write(scope, receive, send)
            return
        writing = asyncio.create_task(self._write(scope, receive, send))
        leaving = asyncio.ensure_future(receive())  # The body is read, so only a disconnect can come.
        try:
            while True:
                done, _ = await asyncio.wait(
                    [writing, leaving], timeout=self._keep_alive_seconds, return_when=asyncio.FIRST_COMPLETED
                )
                if done:
                    break
                await send(body_message(KEEP_ALIVE))
            if writing.done():
                writing.result()
        finally:
            writing.cancel()
            leaving.cancel()

    async def _write(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._chunks) as chunks:
            async for chunk in chunks:
                if chunk == KEEP_ALIVE and await Request(scope, receive).is_disconnected():
                    return
                await send(body_message(chunk))
        await send({"type": "http.response.body"})
