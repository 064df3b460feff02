"""Passing what a tool returns through the middleware's `on_result`."""

from dataclasses import replace

import orjson

from trunkline.core.askers import Asker
from trunkline.core.errors import TrunklineError
from trunkline.core.events import Notice
from trunkline.core.tools import ToolResult
from trunkline.middleware.base import ToolOutput
from trunkline.middleware.chain import Chain


async def screened_result(middleware: Chain, result: ToolResult, tool: str, user: Asker) -> ToolResult:
    """A result holds up to three wordings: for the model, for later turns, and as data. Screen each once."""
    if not middleware.result_hooks:
        return result
    is_data = not isinstance(result.value, str | None)
    value = orjson.dumps(result.value, default=str).decode() if is_data else result.value
    texts = {text: text for text in (result.text, result.later, value) if text}
    try:
        for text in texts:
            texts[text] = (await middleware.on_result(ToolOutput(text, user, tool))).text
    except TrunklineError as error:
        # The tool has run, so whether it failed stays as it is.
        withheld = f"The call was made, but its result is withheld: {error}"
        told = [Notice("tool_error", str(error))]
        return replace(result, text=withheld, value="", later=None, notices=told)
    result = replace(result, text=texts.get(result.text, ""), later=texts.get(result.later or ""))
    if value and texts[value] != value:
        result.value = _as_data(texts[value]) if is_data else texts[value]
    return result


def _as_data(text: str) -> object:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:  # A hook may put words in a number's place.
        return text
