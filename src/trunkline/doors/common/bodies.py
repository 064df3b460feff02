"""The kinds of route that read their requests within our limits."""

import re
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute

from trunkline.core.errors import BadInput, TrunklineError
from trunkline.core.events import Json
from trunkline.doors.common.callers import authenticate
from trunkline.doors.common.errors import refusal
from trunkline.net.bodies import check_shape, parse_json, read_body

MAX_REQUEST_BYTES = 8 * 2**20
MAX_HISTORY_BYTES = 64 * 2**20
"""For a request that holds a whole conversation, since chat clients send each earlier image again."""
MAX_VALUES = 200_000
MAX_DEPTH = 100
_ESCAPED_NUL = re.compile(rb"(?<!\\)(?:\\\\)*\\u0000")


def parse_storable(body: bytes) -> Any:
    """Parse JSON, and refuse NUL characters, which PostgreSQL cannot store."""
    if b"\\u0000" in body and _ESCAPED_NUL.search(body):
        raise BadInput("The request holds a NUL character.")
    check_shape(body, MAX_VALUES, MAX_DEPTH)
    return parse_json(body)


class JsonRoute(APIRoute):
    """A route that reads a JSON body. Give it to a router as its `route_class`."""

    async def body_limit(self, request: Request) -> int:
        return MAX_REQUEST_BYTES

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def checked(request: Request) -> Response:
            if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
                raise BadInput("The URL holds a NUL character.")
            if self.body_field:
                request._body = await read_body(request, await self.body_limit(request))
                if request._body:
                    request._json = parse_storable(request._body)
            return await handle(request)

        return checked


def refusing_as(shape: Callable[[TrunklineError], Json]) -> type[JsonRoute]:
    """Make a route class whose errors take a protocol's shape, and whose requests may hold a long history."""

    class DoorRoute(JsonRoute):
        async def body_limit(self, request: Request) -> int:
            declared = request.headers.get("content-length", "")
            if not declared.isdecimal() or int(declared) > MAX_REQUEST_BYTES:
                await authenticate(request)  # Only a known caller may make the hub hold so much.
            return MAX_HISTORY_BYTES

        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def guarded(request: Request) -> Response:
                try:
                    return await handle(request)
                except Exception as error:
                    return refusal(error, shape)

            return guarded

    return DoorRoute
