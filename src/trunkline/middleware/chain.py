"""Running a list of middleware, the first outermost."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from trunkline.core.answers import Answer
from trunkline.core.askers import Asker
from trunkline.core.errors import ConfigError, MiddlewareError, TrunklineError
from trunkline.core.translation import lazy
from trunkline.middleware.base import CallModel, IncomingMessage, Middleware, OutgoingAnswer, ToolOutput
from trunkline.middleware.usage import count_usage
from trunkline.models.base import Model, ModelReply, ModelRequest, OnText

log = logging.getLogger(__name__)

Given = TypeVar("Given")
Result = TypeVar("Result")
Hook = Callable[..., Awaitable[Result]]


def wrapped(
    innermost: Callable[[Given], Awaitable[Result]], hooks: Sequence[Hook[Result]]
) -> Callable[[Given], Awaitable[Result]]:
    """Return a function that calls the first hook, whose `proceed` calls the second, and so on."""
    if not hooks:
        return innermost
    proceed = wrapped(innermost, hooks[1:])
    return lambda given: hooks[0](given, proceed)


class Chain:
    """An operator's middleware. Only the hooks that it overrides are ever called."""

    def __init__(self, middleware: Sequence[Middleware | type[Middleware]] = ()) -> None:
        instances = [_instance(each) for each in middleware]
        self.message_hooks = _hooks(instances, "on_message", IncomingMessage)
        self.agent_hooks = _hooks(instances, "call_agent", Answer)
        self._model_hooks = _hooks(instances, "call_model", ModelReply)
        self.result_hooks = _hooks(instances[::-1], "on_result", ToolOutput)
        self.answer_hooks = _hooks(instances[::-1], "on_answer", OutgoingAnswer)

        # What a hook may change is held back until the hook has seen all of it.
        changing = [each for each in instances if not each.observes_only]
        self.holds_agents = any(_overrides(each, "call_agent") for each in changing)
        self._holds_models = any(_overrides(each, "call_model") for each in changing)
        self.holds_answers = any(_overrides(each, "on_answer") for each in changing)

    async def on_message(self, message: IncomingMessage) -> IncomingMessage:
        for hook in self.message_hooks:
            message = await hook(message)
        return message

    async def on_instructions(self, text: str, user: Asker) -> str:
        return text and (await self.on_message(IncomingMessage(text, user, "system"))).text

    async def on_result(self, result: ToolOutput) -> ToolOutput:
        for hook in self.result_hooks:
            result = await hook(result)
        return result

    async def on_answer(self, text: str, user: Asker, kind: str) -> str:
        if not text:
            return text
        answer = OutgoingAnswer(text, user, kind)
        for hook in self.answer_hooks:
            answer = await hook(answer)
        return answer.text

    async def call_model(self, model: Model, request: ModelRequest, on_text: OnText) -> ModelReply:
        """Return the model's reply, whose text also goes to `on_text`. Its tokens are counted."""
        written: list[str] = []

        def pass_on(text: str) -> None:
            written.append(text)
            if not self._holds_models:
                on_text(text)

        hooks: list[Hook[ModelReply]] = [*self._model_hooks, partial(count_usage, model, written)]
        send: CallModel = wrapped(lambda given: model.reply(given, pass_on), hooks)
        reply = await send(request)
        if self._holds_models:
            on_text(reply.message.text)
        return reply


def _instance(given: Middleware | type[Middleware]) -> Middleware:
    if isinstance(given, Middleware):
        return given
    if not (isinstance(given, type) and issubclass(given, Middleware)):
        raise ConfigError(f"middleware: {given!r} is not a subclass of Middleware, or an instance of one.")
    try:
        return given()
    except TypeError as error:
        raise ConfigError(f"middleware: {error}. Name an instance instead of the class.") from error


def _overrides(middleware: Middleware, name: str) -> bool:
    return getattr(getattr(middleware, name), "__func__", None) is not getattr(Middleware, name)


def _hooks(instances: Sequence[Middleware], name: str, returns: type[Result]) -> list[Hook[Result]]:
    return [_failing_closed(each, name, returns) for each in instances if _overrides(each, name)]


def _failing_closed(middleware: Middleware, name: str, returns: type[Result]) -> Hook[Result]:
    """Return the hook, with each of its faults turned into an error that is safe to show."""
    hook = getattr(middleware, name)
    label = f"{type(middleware).__name__}.{name}"
    seconds = middleware.hook_seconds if name.startswith("on_") else None
    if not inspect.iscoroutinefunction(hook):
        raise ConfigError(f"middleware: write {label} with `async def`.")

    async def checked(*arguments: Any) -> Result:
        try:
            async with asyncio.timeout(seconds):
                result = await hook(*arguments)
        except TrunklineError:
            raise
        except Exception as error:
            log.exception("The middleware %s raised an exception", label)
            # The exception's own text may quote what the hook was meant to hide.
            raise MiddlewareError(
                lazy("The middleware {label} raised {error}.", label=label, error=type(error).__name__)
            ) from None
        if not isinstance(result, returns):
            raise MiddlewareError(
                lazy(
                    "The middleware {label} did not return the {expected}.",
                    label=label,
                    expected=returns.__name__,
                )
            )
        return result

    return checked
