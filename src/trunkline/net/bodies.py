"""Reading the body of a request that we serve."""

from codecs import BOM_UTF8
from itertools import accumulate
from typing import Any

import orjson
from starlette.requests import ClientDisconnect, Request

from trunkline.core.errors import BadInput, TooLarge
from trunkline.core.translation import _

_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


class NotJson(BadInput):
    """The body cannot be parsed."""


class WrongContentType(BadInput):
    """The body is not declared to be JSON."""


async def read_raw_body(request: Request, limit: int) -> bytes:
    """Read a body of at most `limit` bytes, exactly as it was sent."""
    too_large = TooLarge(_("The request is over the limit of {megabytes} MB.", megabytes=limit // 2**20))
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise too_large
    except ClientDisconnect:
        raise BadInput("The request was cut short.") from None
    return bytes(body)


async def read_body(request: Request, limit: int) -> bytes:
    """Read a body of at most `limit` bytes that is declared to be JSON."""
    body = await read_raw_body(request, limit)
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    # A web page can post any other type to any site, with the user's cookies.
    if body and not media_type.endswith("json"):
        raise WrongContentType("Send JSON, with the header Content-Type: application/json.")
    return body.removeprefix(BOM_UTF8)


def check_shape(body: bytes, max_values: int, max_depth: int) -> None:
    """Measure JSON before it is parsed, since a few bytes can make many objects, or many errors."""
    if len(body) <= max_values and body.count(b"[") + body.count(b"{") <= max_depth:
        return
    too_many = TooLarge(f"The request holds more than {max_values:,} JSON values.")
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    if unescaped.count(b'"') > 4 * max_values:
        raise too_many
    structure = b"".join(unescaped.split(b'"')[::2])
    brackets = structure.translate(None, _NOT_BRACKETS)
    if structure.count(b",") + len(brackets) // 2 > max_values:
        raise too_many
    if max(accumulate(1 if bracket in b"[{" else -1 for bracket in brackets), default=0) > max_depth:
        raise BadInput(f"The request is nested more than {max_depth} levels deep.")


def parse_json(body: bytes) -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise NotJson(f"The request is not valid JSON in UTF-8: {error}.") from None
