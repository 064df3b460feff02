"""Errors as HTTP replies: a status, and `{"error": a sentence}`."""

import math
from collections.abc import Mapping
from typing import Any

import orjson
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from trunkline.core.errors import RateLimited, TrunklineError
from trunkline.core.settings import path_of


def json_response(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(orjson.dumps(content), status, headers, "application/json")


def error_headers(error: TrunklineError) -> dict[str, str]:
    if isinstance(error, RateLimited):
        return {"Retry-After": str(math.ceil(error.retry_after))}
    return {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}.get(error.status, {})


def error_response(error: Exception) -> Response:
    if isinstance(error, TrunklineError):
        return json_response({"error": str(error)}, error.status, error_headers(error))
    if isinstance(error, HTTPException):
        return json_response({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        where = path_of(first["loc"][1:] or first["loc"])
        return json_response({"error": f"{where}: {first['msg'].removeprefix('Value error, ')}"}, 422)
    return json_response({"error": "The hub hit an internal error. Its log has the details."}, 500)


async def on_error(_: Request, error: Exception) -> Response:
    return error_response(error)
