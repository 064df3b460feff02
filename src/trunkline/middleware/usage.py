"""Counting the tokens of each call to a model, however the call ends."""

import time

import orjson

from trunkline.core.errors import Failed
from trunkline.middleware.base import CallModel
from trunkline.models.base import Message, Model, ModelReply, ModelRequest
from trunkline.models.tokens import estimate_request, estimate_tokens
from trunkline.models.usage import ModelUse, report_use


async def count_usage(
    model: Model, written: list[str], request: ModelRequest, proceed: CallModel
) -> ModelReply:
    """Report a model's use. Tokens that its server does not count, as of a stopped answer, are estimated."""
    use = ModelUse(model.name, time.time())
    try:
        reply = await proceed(request)
    except BaseException as error:
        if isinstance(error, Failed):
            use.error = error.failure.detail or error.failure.text
            use.cause = error.failure.text
            use.was_refused = error.failure.kind in ("rejected", "context_full")
        refused = isinstance(error, Failed) and not error.failure.may_have_run
        if model.is_language_model and (written or not refused):
            use.input_tokens = estimate_request(request)
            use.output_tokens = estimate_tokens("".join(written))
        raise
    else:
        if model.is_language_model:
            reply.input_tokens = reply.input_tokens or estimate_request(request)
            reply.output_tokens = reply.output_tokens or _estimate_output(reply.message)
        use.model = reply.model or use.model
        use.input_tokens = reply.input_tokens
        use.output_tokens = reply.output_tokens
        use.cached_tokens = reply.cached_tokens
        return reply
    finally:
        report_use(use)


def _estimate_output(message: Message) -> int:
    calls = [call.name + orjson.dumps(call.arguments, default=str).decode() for call in message.calls]
    return estimate_tokens("".join([message.text, *calls]))
