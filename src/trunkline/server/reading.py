"""Reading a request, within limits, so that no route meets text that a database cannot hold."""

import re
from typing import Any

import orjson
from starlette.requests import ClientDisconnect, Request

from trunkline.core.errors import BadInput, TooLarge

MAX_REQUEST_BYTES = 8 * 2**20
_ESCAPED_NUL = re.compile(rb"(?<!\\)(?:\\\\)*\\u0000")


async def read_body(request: Request) -> bytes:
    too_large = TooLarge(f"The request is over the limit of {MAX_REQUEST_BYTES // 2**20} MB.")
    if int(request.headers.get("content-length") or 0) > MAX_REQUEST_BYTES:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_REQUEST_BYTES:
                raise too_large
    except ClientDisconnect:
        raise BadInput("The request was cut short.") from None
    return bytes(body)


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
