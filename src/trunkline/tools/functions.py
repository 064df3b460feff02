"""Typed Python functions as tools."""

import asyncio
import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, overload

import orjson
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from trunkline.config.settings import mistakes, path_of
from trunkline.core.blocking import run_blocking
from trunkline.core.cards import Skill
from trunkline.core.errors import ConfigError, ToolError
from trunkline.core.events import Json
from trunkline.core.requests import whole_numbers
from trunkline.core.tools import Confirm, Context, Resolved, Tool, ToolResult
from trunkline.core.translation import _
from trunkline.tools.effects import sounds_like_a_write
from trunkline.tools.signatures import Function, read_signature
from trunkline.tools.validation import ArgumentValidator, Validated

MAX_MISTAKES = 20


class FunctionTool(Tool):
    def __init__(
        self,
        function: Function,
        *,
        name: str | None = None,
        examples: Sequence[str] = (),
        roles: Sequence[str] = (),
        writes: bool | None = None,
        approval: bool | Function = False,
    ) -> None:
        if not (inspect.isfunction(function) or inspect.ismethod(function)):
            raise ConfigError(f"A tool must be a function or a method, which {function!r} is not.")
        name = name or function.__name__
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name):
            raise ConfigError(
                f"Models refuse {name!r} as a tool's name. Pass name= with up to 64 ASCII letters, digits, "
                "_ or -, starting with a letter."
            )
        if isinstance(examples, str) or isinstance(roles, str):
            raise ConfigError(f"The examples and roles of the tool {name} must be lists of strings.")
        if callable(approval):
            _check_approval_function(approval, function, name)
        self.function = function
        self._approval = approval
        signature = read_signature(function, name)
        self._validator = ArgumentValidator(signature)
        if writes is None:
            writes = sounds_like_a_write(name, signature.description, examples)
        super().__init__(
            name=name,
            description=signature.description,
            parameters=signature.schema,
            skills=[Skill(name, signature.description, tuple(examples))],
            roles=roles,
            lookups=signature.lookups,
            writes=writes or bool(approval),
        )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    @cached_property
    def takes_secrets(self) -> bool:
        return self._validator.takes_secrets

    async def prepare(self, arguments: Json, context: Context) -> Validated:
        return arguments if isinstance(arguments, Validated) else await self._parse(arguments, context)

    def shown(self, arguments: Json) -> Json:
        assert isinstance(arguments, Validated)
        return arguments.shown

    def snapshot(self, arguments: Json) -> str:
        assert isinstance(arguments, Validated)
        return arguments.snapshot

    def restore(self, snapshot: str | None, shown: Json) -> Validated:
        return self._validator.restore(snapshot, shown)

    async def confirm(self, arguments: Json, context: Context) -> tuple[Confirm, Json] | None:
        if not self._approval:
            return None
        validated = await self.prepare(arguments, context)
        asked: Confirm | str | None
        if self._approval is True:
            asked = validated.understood or self.description
        else:
            validated.freeze()
            asked = await self._call(self._approval, validated, context)
            asked = validated.understood if asked is None else asked
        if asked is None:
            return None
        return Confirm(asked) if isinstance(asked, str) else asked, validated

    async def run(self, arguments: Json, context: Context) -> ToolResult:
        validated = await self.prepare(arguments, context)
        value = to_jsonable_python(await self._call(self.function, validated, context))
        return ToolResult(value if isinstance(value, str) else orjson.dumps(value).decode(), value)

    async def _parse(self, arguments: Json, context: Context) -> Validated:
        given = dict(arguments)
        unresolved: dict[str, str] = {}
        labels: dict[str, str] = {}
        # What was approved is never looked up again: its name might fit something else by now.
        if not (context.approved or isinstance(arguments, Resolved)):
            # Models send null for what they mean to leave out.
            required = self.parameters.get("required", ())
            given = {key: value for key, value in given.items() if value is not None or key in required}
            for key in [key for key in self.lookups if given.get(key) is not None]:
                if given[key] == "" and key not in required:
                    del given[key]
                    continue
                try:
                    given[key], labels[key] = await self._resolve(key, whole_numbers(given[key]), context)
                except ToolError as error:
                    unresolved[key] = str(error)
                    del given[key]
        validated = self._validate(given, unresolved, for_model=not isinstance(arguments, Resolved))
        validated.labels = labels
        if isinstance(arguments, Resolved):
            validated.understood = arguments.understood
            validated.labels = arguments.labels
        return validated

    def _validate(self, given: Json, unresolved: dict[str, str], for_model: bool) -> Validated:
        """Name all that is wrong at once, with the failed lookups, so that one more call can mend it."""
        problems = list(unresolved.values())
        try:
            validated = self._validator.validate(given)
        except ValidationError as error:
            # With no language model, it is the user who reads this.
            spelt = str if for_model else partial(re.sub, "_", " ")
            opening = f"{self.name} cannot take that." if for_model else _("I cannot do that.")
            wrong = [
                f"{spelt(path_of(location))}: {message}".removeprefix(": ").rstrip(".")
                for location, message in mistakes(error, with_patterns=for_model)
                if unresolved.keys().isdisjoint(location[:1])
            ]
            problems += [f"{opening} {'; '.join(wrong[:MAX_MISTAKES])}."] if wrong else []
        if problems:
            raise ToolError("\n".join(problems))
        return validated

    async def _resolve(self, key: str, given: Any, context: Context) -> tuple[Any, str]:
        """Return the value that an argument names, and its label."""
        from trunkline.models.local.lookups import resolve  # kept off the start of every hub

        lookup = self.lookups[key]
        if self.parameters["properties"][key]["type"] != "array":
            option = await resolve(lookup, key, given, context, self.writes)
            return option.value, option.label
        names = given if isinstance(given, list) else [given]
        options = [await resolve(lookup, key, name, context, self.writes) for name in names]
        return [option.value for option in options], ", ".join(option.label for option in options)

    async def _call(self, function: Function, validated: Validated, context: Context) -> Any:
        keywords = dict(validated.keywords)
        context_name = self._validator.signature.context_name
        if inspect.iscoroutinefunction(function):
            return await function(**keywords, **({context_name: context} if context_name else {}))
        if context_name:
            loop = asyncio.get_running_loop()

            def emit_from_thread(event: Any) -> None:
                loop.call_soon_threadsafe(context.emit, event)

            keywords[context_name] = replace(context, emit=emit_from_thread)
        result = await run_blocking(self, partial(function, **keywords))
        # A plain decorator around an async function hides that it is one.
        return await result if inspect.isawaitable(result) else result


def _check_approval_function(approval: Function, function: Function, name: str) -> None:
    try:
        inspect.signature(approval).bind(**inspect.signature(function).parameters)
    except TypeError as error:
        rule = f"The approval function of the tool {name} must take the tool's parameters"
        raise ConfigError(f"{rule}: {error}.") from None


@overload
def tool(function: Function, /) -> FunctionTool: ...
@overload
def tool(
    *,
    name: str | None = None,
    examples: Sequence[str] = (),
    roles: Sequence[str] = (),
    writes: bool | None = None,
    approval: bool | Function = False,
) -> Callable[[Function], FunctionTool]: ...
def tool(function: Function | None = None, /, **options: Any) -> Any:
    """Make a function a tool. Its schema comes from its signature and docstring.

    Args:
        name: In place of the function's name.
        examples: Things people say to ask for it. They go on the card, and guide local matching.
        roles: Who may use it; by default, everyone.
        writes: It changes something, so its arguments are never guessed. By default, true if its name or
            docstring starts with a verb such as "add" or "cancel".
        approval: True to wait for the user's approval. Or a function with the same parameters, which returns
            a sentence to show, a `Confirm`, or None if this call needs none. It may raise `ToolError`.
    """
    return FunctionTool(function) if function else lambda function: FunctionTool(function, **options)


def as_tool(given: Tool | Function) -> Tool:
    return given if isinstance(given, Tool) else FunctionTool(given)
