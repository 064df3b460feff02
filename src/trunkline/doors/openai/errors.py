"""Errors in OpenAI's shape."""

from trunkline.core.errors import BadInput, NotFound, TrunklineError
from trunkline.core.events import Json

_KINDS = {
    401: ("authentication_error", "invalid_api_key"),
    403: ("permission_error", None),
    404: ("invalid_request_error", "model_not_found"),
    429: ("rate_limit_error", "rate_limit_exceeded"),
}


class Unsupported(BadInput):
    code = "unsupported_parameter"

    def __init__(self, parameter: str, reason: str) -> None:
        super().__init__(f"{parameter} is not supported: {reason}. Leave it out.")
        self.parameter = parameter


class NoSuchEndpoint(NotFound):
    code = "unknown_url"


class NoSuchResponse(NotFound):
    code = None

    def __init__(self, response_id: str) -> None:
        super().__init__(f"Response with id {response_id[:100]!r} not found.")


class NoPreviousResponse(BadInput):
    code = "previous_response_not_found"
    parameter = "previous_response_id"

    def __init__(self, response_id: str) -> None:
        super().__init__(f"Previous response with id {response_id[:100]!r} not found.")


def error_body(error: TrunklineError) -> Json:
    otherwise = "server_error" if error.status >= 500 else "invalid_request_error"
    kind, code = _KINDS.get(error.status, (otherwise, None))
    details = {"param": getattr(error, "parameter", None), "code": getattr(error, "code", code)}
    return {"error": {"message": str(error), "type": kind, **details}}
