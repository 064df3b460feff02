"""What the doors have in common."""

import base64
import binascii
import logging
import mimetypes
from collections.abc import Callable, Coroutine
from importlib import import_module
from types import ModuleType
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError

from trunkline.config.settings import path_of
from trunkline.core.blocking import compute
from trunkline.core.errors import BadInput, NotFound, TooLarge, TrunklineError
from trunkline.core.events import File, Json
from trunkline.doors.common.bodies import JsonRoute
from trunkline.doors.common.callers import authenticate
from trunkline.doors.common.errors import error_headers, json_response
from trunkline.doors.common.reading import MAX_HISTORY_BYTES, MAX_REQUEST_BYTES
from trunkline.hub.external_threads import Line
from trunkline.hub.fleet.rosters import NamedAgent, Roster, no_such_agent

log = logging.getLogger(__name__)

MAX_INSTRUCTIONS = 100_000

_loaded: dict[str, ModuleType] = {}


async def load(name: str) -> Any:
    """Import a heavy module without holding up other requests."""
    if name not in _loaded:
        _loaded[name] = await compute(import_module, name)
    return _loaded[name]


def refusal(error: Exception, shape: Callable[[TrunklineError], Json]) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        error = BadInput(f"{path_of(first['loc'][1:] or first['loc'])}: {first['msg']}")
    if not isinstance(error, TrunklineError):
        log.error("A request failed", exc_info=error)
        error = TrunklineError("The hub hit an internal error. Its log has the details.")
    return json_response(shape(error), error.status, error_headers(error))


def refusing_as(shape: Callable[[TrunklineError], Json]) -> type[JsonRoute]:
    """A route class whose errors take a protocol's own shape, and whose requests may hold a long history."""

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


def agent_named(roster: Roster, name: str) -> NamedAgent:
    if agent := roster.find(name):
        return agent
    raise NotFound(no_such_agent(name, roster.ready))


def joined_instructions(texts: list[str]) -> str:
    if len(whole := "\n\n".join(texts)) > MAX_INSTRUCTIONS:
        raise TooLarge(f"The system messages are over the limit of {MAX_INSTRUCTIONS:,} characters.")
    return whole


def line_of(role: str, parts: list[str | File]) -> Line:
    text = "\n".join(part for part in parts if isinstance(part, str))
    return Line(role, text, [part for part in parts if isinstance(part, File)])


def attachment(encoded: str, media_type: str, name: str | None, number: int) -> File:
    """A file from base64. One that has no name is called by its number."""
    try:
        content = base64.b64decode("".join(encoded.split()), validate=True)
    except (binascii.Error, ValueError):
        raise BadInput(f"Attachment {number} is not valid base64.") from None
    media_type = media_type[:255] or "application/octet-stream"
    name = name or f"attachment-{number}{mimetypes.guess_extension(media_type) or ''}"
    return File(name[:255], media_type, content)


def linked(url: str, name: str | None, number: int) -> File | str:
    """The file in a data URL. Any other stays a link: fetching it would let a caller make the hub dial it."""
    if not url.startswith("data:"):
        return f"[A link to a file, which was not opened: {url}]"
    head, _, encoded = url.partition(",")
    return attachment(encoded, head.removeprefix("data:").partition(";")[0], name, number)


def form_of(field: str, kind: str) -> Json:
    """The JSON Schema of a form with one field."""
    properties = {field: {"type": kind, "title": field.capitalize()}}
    return {"type": "object", "properties": properties, "required": [field]}
