"""A model that follows a script, for testing hubs and specialists."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from trunkline.core.requests import new_id
from trunkline.models.base import Message, Model, ModelReply, ModelRequest, OnText, ToolCall

Step = str | ToolCall | list[ToolCall] | Exception


def say(text: str) -> Step:
    return text


def call(tool: str, /, **arguments: Any) -> ToolCall:
    return ToolCall(new_id(), tool, arguments)


def ask(agent: str, request: str | None = None, *, final: bool = False) -> ToolCall:
    """Make the assistant's call to an agent."""
    return call(f"ask_{agent}", final=final, **({} if request is None else {"request": request}))


class ScriptedModel(Model):
    """Each step is one reply: text, a call, a list of calls to make at once, or an exception to raise.

    In place of a list of steps, give a function that returns the step for a request.
    """

    name = "scripted"
    takes_images = True

    def __init__(self, script: Iterable[Step] | Callable[[ModelRequest], Step]) -> None:
        self._script = script if callable(script) else iter(script)
        self.requests: list[ModelRequest] = []

    async def reply(self, request: ModelRequest, on_text: OnText) -> ModelReply:
        self.requests.append(replace(request, messages=list(request.messages)))
        exhausted = AssertionError("The model was called more often than its script has steps.")
        step = self._script(request) if callable(self._script) else next(self._script, exhausted)
        if isinstance(step, Exception):
            raise step
        if isinstance(step, str):
            on_text(step)
            return ModelReply(Message("assistant", step), self.name)
        return ModelReply(Message("assistant", calls=step if isinstance(step, list) else [step]), self.name)
