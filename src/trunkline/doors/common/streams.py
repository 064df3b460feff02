"""Sending a turn over HTTP, as server-sent events or as one JSON object."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping
from typing import Any

import orjson
from starlette.requests import Request
from starlette.responses import Response

from trunkline.core.errors import TrunklineError
from trunkline.core.event_json import as_json
from trunkline.core.events import Turn
from trunkline.doors.common.callers import hub_of
from trunkline.doors.common.errors import json_response
from trunkline.hub.turns.live import TurnStream
from trunkline.net.streaming import KEEP_ALIVE, ChunkedResponse, frame

TURN_HEADER = "Trunkline-Turn-Id"
# A JSON reply that has begun can no longer change its status, so it waits for as long as a gateway will.
JSON_PATIENCES = 5


async def turn_response(request: Request, stream: TurnStream) -> Response:
    headers = {TURN_HEADER: stream.turn_id}
    patience = hub_of(request).config.keep_alive_seconds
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
    """Send the finished turn. Until then white space goes out, so that no gateway cuts the request."""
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
