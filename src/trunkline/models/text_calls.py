"""Tool calls that a model wrote as text, because its server has no parser for them or the parser missed."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any

from trunkline.core.events import Json
from trunkline.core.requests import new_id
from trunkline.models.arguments import read_call
from trunkline.models.base import ModelRequest, ToolCall
from trunkline.models.toolset import Toolset

_MARKER = (
    r"```(?:json|tool_call|tool_code|xml)?|</?(?:tool_calls?|tools|function_call|TOOLCALL)>"
    r"|\[TOOL_CALLS\]|<\|python_tag\|>|<\|/?tool_call\|>"
)
_GAP = re.compile(rf"(?:\s|[;,]|{_MARKER})*")
_START = re.compile(rf"(?:\s|{_MARKER})*(?:\[\s*)?(?:\{{|<function=|\Z)|\s*\[TOOL_CALLS\]")
_LONGEST_START = 48
# Llama and Qwen's coder models write <function=NAME>, and Mistral's models NAME[ARGS].
_NAMED = re.compile(r"<function=([\w.-]+)>(.*?)</function>|([\w.-]+)\[ARGS\]", re.S)
_PARAMETER = re.compile(r"\s*<parameter=([^>]+)>\n?(.*?)\n?</parameter>\s*", re.S)
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]")
_DECODER = json.JSONDecoder()


def may_be_calls(start: str) -> bool:
    """Tell whether a reply that starts like this could turn out to be nothing but calls."""
    start = start.lstrip()
    return start[:1] in "{[<`" and (len(start) < _LONGEST_START or _START.match(start) is not None)


def read_text_calls(text: str, request: ModelRequest, toolset: Toolset) -> list[ToolCall]:
    """Read calls that are the whole text, name offered tools, and were not copied from the prompt."""
    try:
        written = list(_written_calls(text, toolset))
        names = {name for name, _ in written}
        if not names or not all(map(toolset.offers, names)) or _stood_in_prompt(names, request):
            return []
    except (ValueError, RecursionError):  # A prompt that cannot be decoded may hide the call, too.
        return []
    return [read_call(new_id(), name, arguments, cut_off=False) for name, arguments in written]


def prompt_texts(request: ModelRequest) -> Iterator[str]:
    yield request.instructions
    yield from (message.text for message in request.messages)
    yield from (f"{tool.description} {tool.parameters}" for tool in request.tools)
    yield from (file.content.decode(errors="replace") for file in request.context.request.files)


def _written_calls(text: str, toolset: Toolset) -> Iterator[tuple[str, str]]:
    """Yield each call's name and JSON arguments. Raise `ValueError` if the text holds anything else."""
    at = 0
    while (gap := _GAP.match(text, at)) and gap.end() < len(text):
        named = _NAMED.match(text, gap.end())
        if named and named[1]:
            at = named.end()
            yield named[1], _tagged_arguments(named[2], toolset.properties_of(named[1]))
        elif named:
            value, at = _DECODER.raw_decode(text, named.end())
            yield named[3], json.dumps(value)
        else:
            value, at = _DECODER.raw_decode(text, gap.end())
            yield from map(_json_call, value if isinstance(value, list) and value else [value])


def _json_call(value: Any) -> tuple[str, str]:
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    if isinstance(value, dict) and isinstance(value.get("name"), str):
        for key in ("arguments", "parameters", "args"):
            if value.keys() - {"id", "type"} == {"name", key}:
                return value["name"], value[key] if isinstance(value[key], str) else json.dumps(value[key])
    raise ValueError("not a call")


def _tagged_arguments(text: str, properties: Json) -> str:
    if "<parameter=" not in text:
        return text
    arguments = {}
    at = 0
    while at < len(text):
        if not (found := _PARAMETER.match(text, at)):
            raise ValueError("not a call")
        name, value = found.groups()
        at = found.end()
        # The tags do not tell a number from a string, so the schema has to.
        is_json = properties.get(name, {}).get("type") in ("array", "boolean", "integer", "number", "object")
        literal = value.lower() if value in ("True", "False") else value
        arguments[name] = json.loads(literal) if is_json else value
    return json.dumps(arguments)


def _stood_in_prompt(names: set[str], request: ModelRequest) -> bool:
    """A model that repeats a call may lay it out anew, so any written call of the same tool counts."""
    either = "|".join(map(re.escape, names))
    written = re.compile(rf"(?:name|function)\W+(?:{either})(?![\w-])|(?:{either})\[ARGS\]")
    return any(written.search(_unescaped(text)) for text in prompt_texts(request))


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", html.unescape(text))
