"""Counting the tokens of each call to a model, however the call ends."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

import orjson

from trunkline.core.errors import Failed
from trunkline.core.events import Failure
from trunkline.models.base import Model, ModelReply, ModelRequest, OnText
from trunkline.models.tokens import estimate_request, estimate_tokens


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
    was_refused: bool = False
    """The error is about the request, and not about the operator's key, account or network."""


on_model_use: ContextVar[Callable[[ModelUse], None]] = ContextVar("on_model_use", default=lambda _: None)
"""Hears of each call that the current task makes, and the tasks that it starts, such as a specialist's."""


async def counted_reply(model: Model, request: ModelRequest, on_text: OnText) -> ModelReply:
    """The model's reply. Tokens that its server does not count, as of a stopped answer, are estimated."""
    use = ModelUse(model.name, time.time())
    written: list[str] = []

    def pass_on(text: str) -> None:
        written.append(text)
        on_text(text)

    try:
        reply = await model.reply(request, pass_on)
    except BaseException as error:
        if isinstance(error, Failed):
            use.error = error.failure.detail or error.failure.text
            use.was_refused = error.failure.kind in ("rejected", "context_full")
        refused = isinstance(error, Failed) and not error.failure.may_have_run
        if model.is_language_model and (written or not refused):
            use.input_tokens = estimate_request(request)
            use.output_tokens = estimate_tokens("".join(written))
        raise
    else:
        if model.is_language_model:
            _fill_in_counts(reply, request)
        use.model = reply.model or use.model
        use.input_tokens = reply.input_tokens
        use.output_tokens = reply.output_tokens
        use.cached_tokens = reply.cached_tokens
        return reply
    finally:
        report_use(use)


def count_lost_attempt(model: Model, request: ModelRequest, failure: Failure, started: float) -> None:
    """Count a failed attempt that the caller of `counted_reply` never sees, since another one follows it."""
    if failure.may_have_run:
        error = failure.detail or failure.text
        report_use(ModelUse(model.name, started, input_tokens=estimate_request(request), error=error))


def _fill_in_counts(reply: ModelReply, request: ModelRequest) -> None:
    if not reply.input_tokens:
        reply.input_tokens = estimate_request(request)
    if not reply.output_tokens:
        calls = [
            call.name + orjson.dumps(call.arguments, default=str).decode() for call in reply.message.calls
        ]
        reply.output_tokens = estimate_tokens("".join([reply.message.text, *calls]))


def report_use(use: ModelUse) -> None:
    use.seconds = time.time() - use.started
    on_model_use.get()(use)
