"""Reading a request, within limits, so that no route meets text that a database cannot hold."""

import re
from typing import Any

import orjson
from starlette.requests import Request

from trunkline.core.errors import BadInput
from trunkline.net.bodies import read_within

MAX_REQUEST_BYTES = 8 * 2**20
MAX_HISTORY_BYTES = 64 * 2**20
"""For a request that holds a whole conversation, since chat clients send each earlier image again."""
_ESCAPED_NUL = re.compile(rb"(?<!\\)(?:\\\\)*\\u0000")


async def read_body(request: Request, limit: int = MAX_REQUEST_BYTES) -> bytes:
    return await read_within(request, limit)


def parse_json(request: Request, body: bytes) -> Any:
    # A page on another site cannot send this type without the browser asking first.
    if "json" not in request.headers.get("content-type", "").partition(";")[0]:
        raise BadInput("Send JSON, with the header Content-Type: application/json.")
    if b"\\u0000" in body and _ESCAPED_NUL.search(body):
        raise BadInput("The request holds a NUL character.")
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise BadInput(f"The request is not valid JSON in UTF-8: {error}.") from None
