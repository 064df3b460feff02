"""Asking a configured model once, the way the tool loop does."""

from contextlib import asynccontextmanager

import pytest

from trunkline.core.errors import Failed
from trunkline.core.requests import Request
from trunkline.core.tools import Context, Tool, ToolResult
from trunkline.models.base import Message, ModelRequest, ToolCall
from trunkline.models.settings import ModelSettings, build_model
from trunkline.net.http import Http
from trunkline.tools.functions import tool

QUESTION = Message("user", "Any coats?")


@tool
def stock(product: str) -> int:
    """Count a product."""
    return 3


class Foreign(Tool):
    """A tool with someone else's schema."""

    async def run(self, arguments, context):
        return ToolResult(f"{self.name} got {arguments}")


def foreign(parameters, name="odd", description="Someone's tool.", **options):
    return Foreign(name=name, description=description, parameters=parameters, **options)


def taking(schema, **options):
    """A tool with one parameter, `it`."""
    return foreign({"type": "object", "properties": {"it": schema}}, **options)


@asynccontextmanager
async def asking(settings):
    """A function that asks one model again and again, so that the model can remember."""

    async def ask(messages=(QUESTION,), *, tools=(stock,), on_text=lambda _: None, files=(), **options):
        context = Context(Request("", files=files), lambda _: None)
        return await model.reply(ModelRequest("Be brief.", messages, tools, context, **options), on_text)

    async with Http() as http:
        ask.model = model = build_model(ModelSettings.model_validate(settings), http)
        yield ask


async def ask(settings, messages=(QUESTION,), **options):
    async with asking(settings) as ask_model:
        return await ask_model(messages, **options)


async def failure_of(settings, messages=(QUESTION,), **options):
    with pytest.raises(Failed) as raised:
        await ask(settings, messages, **options)
    assert raised.value.failure.text.startswith("the model")
    return raised.value.failure


def answered(reply):
    """The conversation once the reply's calls have results."""
    results = [Message("tool", "3", call_id=call.id) for call in reply.message.calls]
    return [QUESTION, reply.message, *results]


def called_by_the_hub(id="f" * 32, name="stock", result="3"):
    """A turn whose call no model wrote, as after `@name` or an approval."""
    call = Message("assistant", calls=[ToolCall(id, name, {})])
    return [QUESTION, call, Message("tool", result, call_id=id)]


def calls_of(reply):
    return [(call.name, call.arguments) for call in reply.message.calls]
