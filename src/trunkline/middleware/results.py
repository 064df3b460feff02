"""Passing what a tool writes through the middleware's `on_result`."""

from collections.abc import Awaitable
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import orjson

from trunkline.core.askers import Asker
from trunkline.core.errors import ToolError, TrunklineError
from trunkline.core.events import Json, Notice
from trunkline.core.tools import Confirm, Resolved, ToolResult
from trunkline.middleware.base import ToolOutput
from trunkline.middleware.chain import Chain

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class ToolScreen:
    middleware: Chain
    tool: str
    user: Asker

    async def result(self, result: ToolResult) -> ToolResult:
        """A result has up to three wordings: for the model, for later turns and as data. Screen each once."""
        if not self.middleware.result_hooks:
            return result
        is_data = not isinstance(result.value, str | None)
        value = orjson.dumps(result.value, default=str).decode() if is_data else result.value
        texts = {text: text for text in (result.text, result.later, value) if text}
        try:
            for text in texts:
                texts[text] = (await self.middleware.on_result(ToolOutput(text, self.user, self.tool))).text
        except TrunklineError as error:
            # The tool has run, so whether it failed stays as it is.
            withheld = f"The call was made, but its result is withheld: {error}"
            told = [Notice("tool_error", str(error))]
            return replace(result, text=withheld, value="", later=None, notices=told)
        result = replace(result, text=texts.get(result.text, ""), later=texts.get(result.later or ""))
        if value and texts[value] != value:
            result.value = _as_data(texts[value]) if is_data else texts[value]
        return result

    async def refusal_of(self, check: Awaitable[T]) -> T:
        """Await what comes before a tool runs. Its refusal may quote records, as a lookup's candidates do."""
        try:
            return await check
        except ToolError as error:
            raise ToolError(await self._before_running(str(error), "result")) from None

    async def confirmation(self, asking: Awaitable[tuple[Confirm, Json] | None]) -> Confirm | None:
        if needed := await self.refusal_of(asking):
            return replace(needed[0], summary=await self._before_running(needed[0].summary, "approval"))
        return None

    async def labels(self, arguments: Json) -> None:
        if isinstance(arguments, Resolved):
            given = arguments.labels.items()
            arguments.labels = {name: await self._before_running(label, "approval") for name, label in given}

    async def _before_running(self, text: str, kind: Literal["result", "approval"]) -> str:
        try:
            return (await self.middleware.on_result(ToolOutput(text, self.user, self.tool, kind))).text
        except TrunklineError as error:
            raise ToolError(str(error)) from None


def _as_data(text: str) -> object:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:  # A hook may put words in a number's place.
        return text
