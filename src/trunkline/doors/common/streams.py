"""Sending a turn over HTTP, as server-sent events or as one JSON object."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from typing import Any

import orjson
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from trunkline.core.errors import TrunklineError
from trunkline.core.events import Turn, as_json
from trunkline.doors.common.callers import hub_of
from trunkline.doors.common.errors import json_response
from trunkline.hub.turns.live import TurnStream

TURN_HEADER = "Trunkline-Turn-Id"
KEEP_ALIVE = b": keep-alive\n\n"
# A JSON reply that has begun can no longer change its status, so it waits for as long as a gateway will.
JSON_PATIENCES = 5


class ChunkedResponse(Response):
    """Starlette's own watches for a disconnect in a task group, which costs more than the rest of a door."""

    def __init__(
        self, chunks: AsyncGenerator[bytes, None], media_type: str, headers: Mapping[str, str] | None = None
    ) -> None:
        self._chunks, self.status_code, self.media_type, self.background = chunks, 200, media_type, None
        self.init_headers({"Cache-Control": "no-store", "X-Accel-Buffering": "no", **(headers or {})})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        async with aclosing(self._chunks) as chunks:
            async for chunk in chunks:
                if chunk == KEEP_ALIVE and await Request(scope, receive).is_disconnected():
                    return
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})


def frame(data: Any, name: str = "") -> bytes:
    """One server-sent event."""
    return b"%bdata: %b\n\n" % (f"event: {name}\n".encode() if name else b"", orjson.dumps(data))


async def turn_response(request: Request, stream: TurnStream) -> Response:
    headers, patience = {TURN_HEADER: stream.turn_id}, hub_of(request).config.keep_alive_seconds
    if "text/event-stream" in request.headers.get("accept", ""):
        return ChunkedResponse(_frames(stream, patience), "text/event-stream", headers)
    return await json_reply(stream, patience, headers)


async def _frames(stream: TurnStream, patience: float) -> AsyncGenerator[bytes, None]:
    try:
        async for batch in stream.batches(patience):
            yield b"".join([frame(as_json(event), event.type) for event in batch]) or KEEP_ALIVE
    except TrunklineError as error:
        yield frame({"error": str(error), "status": error.status}, "error")


async def json_reply(
    stream: TurnStream,
    patience: float,
    headers: Mapping[str, str],
    shape: Callable[[Turn], Any] = as_json,
    error_shape: Callable[[TrunklineError], Any] = lambda error: {"error": str(error)},
) -> Response:
    """The finished turn. While a long one runs, white space goes out, so that no gateway cuts the request."""
    result = asyncio.ensure_future(stream.result())

    async def ended(seconds: float) -> bool:
        try:
            return bool((await asyncio.wait([result], timeout=seconds))[0])
        except asyncio.CancelledError:
            result.cancel()
            raise

    async def padded() -> AsyncGenerator[bytes, None]:
        while not result.done():
            yield b" "
            await ended(patience)
        try:
            yield orjson.dumps(shape(result.result()))
        except TrunklineError as error:
            yield orjson.dumps(error_shape(error))

    if await ended(patience * JSON_PATIENCES):
        return json_response(shape(result.result()), headers=headers)
    return ChunkedResponse(padded(), "application/json", headers)
