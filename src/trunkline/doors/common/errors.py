"""Errors as HTTP replies: a status, and `{"error": a sentence}`."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import orjson
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from trunkline.config.settings import path_of
from trunkline.config.wording import in_plain_words
from trunkline.core.errors import BadInput, RateLimited, TrunklineError
from trunkline.core.events import Json
from trunkline.core.translation import _, translated

log = logging.getLogger(__name__)

UNEXPECTED = _("The hub hit an internal error. Its log has the details.")


def json_response(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(orjson.dumps(content), status, headers, "application/json")


def refusal(error: Exception, shape: Callable[[TrunklineError], Json]) -> Response:
    """Give the error in a protocol's own shape."""
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        error = BadInput(f"{path_of(first['loc'][1:] or first['loc'])}: {in_plain_words(first)}")
    if not isinstance(error, TrunklineError):
        log.error("A request failed", exc_info=error)
        error = TrunklineError(UNEXPECTED)
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}.get(error.status)
    if isinstance(error, RateLimited):
        headers = {"Retry-After": str(math.ceil(error.retry_after))}
    return json_response(shape(error), error.status, headers)


def invalid_response(mistakes: Sequence[Any], skip: int = 0) -> Response:
    """Word the first of pydantic's errors, whose locations may begin with `skip` steps that say nothing."""
    first = mistakes[0]
    where = path_of(first["loc"][skip:] or first["loc"]) or "body"
    return json_response({"error": f"{where}: {in_plain_words(first)}"}, 422)


async def _on_error(_: Request, error: Exception) -> Response:
    if isinstance(error, TrunklineError):
        return refusal(error, lambda refused: {"error": translated(str(refused))})
    if isinstance(error, RequestValidationError):
        return invalid_response(error.errors(), skip=1)
    if isinstance(error, HTTPException):
        return json_response({"error": error.detail}, error.status_code, error.headers)
    return json_response({"error": UNEXPECTED}, 500)


ERROR_HANDLERS: dict[Any, Any] = dict.fromkeys(
    (TrunklineError, RequestValidationError, HTTPException, Exception), _on_error
)
