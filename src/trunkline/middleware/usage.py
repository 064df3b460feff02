"""Counting the tokens of each call to a model, however the call ends."""

import time

import orjson

from trunkline.core.errors import Failed
from trunkline.middleware.base import CallModel, Middleware
from trunkline.models.base import Model, ModelReply, ModelRequest
from trunkline.models.tokens import estimate_request, estimate_tokens
from trunkline.models.usage import ModelUse, report_use


class UsageCounter(Middleware):
    """Reports a model's use. Tokens that its server does not count, as of a stopped answer, are estimated."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.written: list[str] = []

    async def call_model(self, request: ModelRequest, proceed: CallModel) -> ModelReply:
        use = ModelUse(self._model.name, time.time())
        try:
            reply = await proceed(request)
        except BaseException as error:
            if isinstance(error, Failed):
                use.error = error.failure.detail or error.failure.text
                use.was_refused = error.failure.kind in ("rejected", "context_full")
            refused = isinstance(error, Failed) and not error.failure.may_have_run
            if self._model.is_language_model and (self.written or not refused):
                use.input_tokens = estimate_request(request)
                use.output_tokens = estimate_tokens("".join(self.written))
            raise
        else:
            if self._model.is_language_model:
                _fill_in_counts(reply, request)
            use.model = reply.model or use.model
            use.input_tokens = reply.input_tokens
            use.output_tokens = reply.output_tokens
            use.cached_tokens = reply.cached_tokens
            return reply
        finally:
            report_use(use)


def _fill_in_counts(reply: ModelReply, request: ModelRequest) -> None:
    if not reply.input_tokens:
        reply.input_tokens = estimate_request(request)
    if not reply.output_tokens:
        calls = [
            call.name + orjson.dumps(call.arguments, default=str).decode() for call in reply.message.calls
        ]
        reply.output_tokens = estimate_tokens("".join([reply.message.text, *calls]))
