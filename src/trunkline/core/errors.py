"""Errors that name their cause and are safe to show. `status` is what a front door answers with."""

from trunkline.core.failures import Failure


class TrunklineError(Exception):
    status = 500


class ConfigError(TrunklineError):
    """The operator or the developer has something to fix."""


class BadInput(TrunklineError):
    status = 400


class Unauthenticated(TrunklineError):
    status = 401


class Forbidden(TrunklineError):
    status = 403


class NotFound(TrunklineError):
    status = 404


class Conflict(TrunklineError):
    status = 409


class Stale(Conflict):
    """A write was based on a version that has been changed since."""

    status = 412


class TooLarge(BadInput):
    status = 413


class RateLimited(TrunklineError):
    status = 429

    def __init__(self, message: str, *, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Unavailable(TrunklineError):
    """The hub cannot serve right now, as when its database is down. Trying later may help."""

    status = 503


class ToolError(TrunklineError):
    """Raised by a tool to refuse. The message is shown to the model and the user as it is."""


class MiddlewareError(TrunklineError):
    """Middleware has stopped a message, a call or an answer, on purpose or by a fault of its own."""


class Refused(MiddlewareError, BadInput):
    """Raised by middleware to refuse what it was given. The message is shown to the user as it is."""

    status = 400


class Failed(TrunklineError):
    """An outbound call went wrong, in the way that `failure` classifies."""

    status = 502

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.text)
        self.failure = failure
