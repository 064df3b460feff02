"""The kind of route that reads its request within our limits."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute

from trunkline.core.errors import BadInput
from trunkline.doors.common.reading import MAX_REQUEST_BYTES, parse_json, read_body


class JsonRoute(APIRoute):
    """Give it to a router as its `route_class`."""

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
                    request._json = parse_json(request, request._body)
            return await handle(request)

        return checked
