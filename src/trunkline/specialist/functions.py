"""Typed Python functions as tools."""

import asyncio
import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Any, get_args, get_origin, get_type_hints, overload

import orjson
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic_core import to_jsonable_python

from trunkline.core.cards import Skill
from trunkline.core.errors import ConfigError, ToolError
from trunkline.core.events import Json
from trunkline.core.settings import explain
from trunkline.core.tools import Confirm, Context, Lookup, Tool, ToolResult

Function = Callable[..., Any]


class FunctionTool(Tool):
    def __init__(
        self,
        function: Function,
        *,
        name: str | None = None,
        examples: Sequence[str] = (),
        roles: Sequence[str] = (),
        writes: bool = False,
        approval: bool | Function = False,
    ) -> None:
        name = name or function.__name__
        description, documented = _read_docstring(function)
        if not description:
            raise ConfigError(
                f"The tool {name} needs a docstring: it is what the model and the card say of it."
            )
        self.function, self._approval = function, approval
        self._context_name: str | None = None
        hints = get_type_hints(function, include_extras=True)
        fields: dict[str, Any] = {}
        lookups: dict[str, Lookup] = {}
        for key, parameter in inspect.signature(function).parameters.items():
            if key not in hints:
                raise ConfigError(f"The parameter {key} of the tool {name} needs a type annotation.")
            if hints[key] is Context:
                self._context_name = key
                continue
            marks = get_args(hints[key])[1:] if get_origin(hints[key]) is Annotated else ()
            if lookup := next((mark for mark in marks if isinstance(mark, Lookup)), None):
                lookups[key] = lookup
            default = ... if parameter.default is parameter.empty else parameter.default
            described = (
                Annotated[hints[key], Field(description=documented[key])] if key in documented else hints[key]
            )
            fields[key] = (described, default)
        self._arguments: type[BaseModel] = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
        super().__init__(
            name=name,
            description=description,
            parameters=self._arguments.model_json_schema(),
            skills=[Skill(name, description, tuple(examples))],
            roles=roles,
            lookups=lookups,
            writes=writes or bool(approval),
        )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    async def confirm(self, arguments: Json, context: Context) -> tuple[Confirm, Json] | None:
        if not self._approval:
            return None
        parsed = self._parse(arguments)
        asked = (
            self.description if self._approval is True else await self._call(self._approval, parsed, context)
        )
        if asked is None:
            return None
        return Confirm(asked) if isinstance(asked, str) else asked, parsed.model_dump(mode="json")

    async def run(self, arguments: Json, context: Context) -> ToolResult:
        value = to_jsonable_python(await self._call(self.function, self._parse(arguments), context))
        return ToolResult(value if isinstance(value, str) else orjson.dumps(value).decode(), value)

    def _parse(self, arguments: Json) -> BaseModel:
        try:
            return self._arguments.model_validate(arguments)
        except ValidationError as error:
            raise ToolError(f"{self.name} cannot take that. {explain(error)}.") from None

    async def _call(self, function: Function, parsed: BaseModel, context: Context) -> Any:
        keywords = dict(parsed)
        if inspect.iscoroutinefunction(function):
            return await function(**keywords, **({self._context_name: context} if self._context_name else {}))
        if self._context_name:
            loop = asyncio.get_running_loop()

            def emit_from_thread(event: Any) -> None:
                loop.call_soon_threadsafe(context.emit, event)

            keywords[self._context_name] = replace(context, emit=emit_from_thread)
        return await asyncio.to_thread(function, **keywords)


@overload
def tool(function: Function, /) -> FunctionTool: ...
@overload
def tool(
    *,
    name: str | None = None,
    examples: Sequence[str] = (),
    roles: Sequence[str] = (),
    writes: bool = False,
    approval: bool | Function = False,
) -> Callable[[Function], FunctionTool]: ...
def tool(function: Function | None = None, /, **options: Any) -> Any:
    """Make a function a tool. Its schema comes from its signature and docstring.

    Args:
        name: In place of the function's name.
        examples: Things people say to ask for it. They go on the card, and guide local matching.
        roles: Who may use it; by default, everyone.
        writes: It changes something, so its arguments are never guessed.
        approval: True to wait for the user's approval. Or a function with the same parameters, which returns
            a sentence to show, a `Confirm`, or None if this call needs none. It may raise `ToolError`.
    """
    return FunctionTool(function) if function else lambda function: FunctionTool(function, **options)


def as_tool(given: Tool | Function) -> Tool:
    return given if isinstance(given, Tool) else FunctionTool(given)


def _read_docstring(function: Function) -> tuple[str, dict[str, str]]:
    """The description, and what it says of each parameter."""
    text = inspect.getdoc(function) or ""
    if "\n" not in text:
        return text, {}
    from griffe import Docstring, DocstringSectionParameters, DocstringSectionText

    quiet: Any = {
        "per_style_options": {style: {"warnings": False} for style in ("google", "numpy", "sphinx")}
    }
    sections = Docstring(text).parse("auto", method="max_sections", **quiet)
    prose = " ".join(section.value for section in sections if isinstance(section, DocstringSectionText))
    parameters = [section for section in sections if isinstance(section, DocstringSectionParameters)]
    return " ".join(prose.split()), {
        item.name: item.description for found in parameters for item in found.value
    }
