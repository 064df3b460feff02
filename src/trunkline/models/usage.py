"""Reporting each call to a model to whoever is charged for it."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

from trunkline.core.failures import Failure
from trunkline.models.base import Model, ModelRequest
from trunkline.models.tokens import estimate_request


@dataclass(slots=True)
class ModelUse:
    """One call to a model, for usage and the turn inspector."""

    model: str
    started: float
    seconds: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    error: str = ""
    cause: str = ""
    """The error as a user is told it, without the server's own words."""
    was_refused: bool = False
    """The error is about the request, and not about the operator's key, account or network."""


on_model_use: ContextVar[Callable[[ModelUse], None]] = ContextVar("on_model_use", default=lambda _: None)
"""The callback that hears of each call by the current task or its children, such as a specialist."""

model_user: ContextVar[str | None] = ContextVar("model_user", default=None)
"""A pseudonym of the user whom those calls are for. A gateway keeps its own records and limits by it."""


def count_lost_attempt(model: Model, request: ModelRequest, failure: Failure, started: float) -> None:
    """Count a failed attempt that the model's caller never sees, since another one follows it."""
    if failure.may_have_run:
        error = failure.detail or failure.text
        tokens = estimate_request(request)
        report_use(ModelUse(model.name, started, input_tokens=tokens, error=error, cause=failure.text))


def report_use(use: ModelUse) -> None:
    use.seconds = time.time() - use.started
    on_model_use.get()(use)
