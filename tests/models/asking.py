"""Asking a configured model once, the way the tool loop does."""

import pytest

from trunkline.core.errors import Failed
from trunkline.core.requests import Request
from trunkline.core.tools import Context
from trunkline.models.base import Message, ModelRequest
from trunkline.models.settings import ModelSettings, build_model
from trunkline.net.http import Http
from trunkline.specialist.functions import tool

QUESTION = Message("user", "Any coats?")


@tool
def stock(product: str) -> int:
    """Count a product."""
    return 3


def request_for(messages, may_call=True):
    return ModelRequest("Be brief.", messages, [stock], Context(Request(""), lambda _: None), may_call)


async def ask(settings, messages=(QUESTION,), *, may_call=True, on_text=lambda _: None):
    async with Http() as http:
        model = build_model(ModelSettings.model_validate(settings), http)
        return await model.reply(request_for(messages, may_call), on_text)


async def failure_of(settings, messages=(QUESTION,), **options):
    with pytest.raises(Failed) as raised:
        await ask(settings, messages, **options)
    assert raised.value.failure.text.startswith("the model")
    return raised.value.failure


def answered(reply):
    """The conversation once the reply's calls have results."""
    results = [Message("tool", "3", call_id=call.id) for call in reply.message.calls]
    return [QUESTION, reply.message, *results]


def calls_of(reply):
    return [(call.name, call.arguments) for call in reply.message.calls]
