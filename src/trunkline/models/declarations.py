"""One tool, as it is declared to one model's server."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property

import orjson

from trunkline.core.caching import cached_on_subject
from trunkline.core.events import Json
from trunkline.core.text import clipped, well_formed
from trunkline.core.tools import Tool
from trunkline.models.quirks import Quirks
from trunkline.models.schemas import has_odd_property_names, repaired, simplified
from trunkline.models.tokens import estimate_json

JSON_ARGUMENTS = "arguments_json"
_VALID_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


@dataclass(frozen=True)
class Declaration:
    """A tool's declaration. It keeps its encoded forms, since every request repeats them."""

    name: str
    description: str
    parameters: Json
    takes_json_text: bool = False

    @cached_property
    def function(self) -> Json:
        return {"name": self.name, "description": self.description, "parameters": self.parameters}

    @cached_property
    def for_chat(self) -> orjson.Fragment:
        return orjson.Fragment(orjson.dumps({"type": "function", "function": self.function}))

    @cached_property
    def for_responses(self) -> orjson.Fragment:
        # Strict is this API's default, and would make every optional parameter required.
        return orjson.Fragment(orjson.dumps({"type": "function", **self.function, "strict": False}))

    @cached_property
    def tokens(self) -> int:
        return estimate_json(self.function)


def declare(tool: Tool, quirks: Quirks) -> Declaration:
    schemaless = tool.name in quirks.schemaless_tools
    limit = quirks.max_description
    return _declare(tool, quirks.simple_schemas, quirks.plain_property_names, schemaless, limit)


@cached_on_subject
def _declare(tool: Tool, simple: bool, plain_names: bool, schemaless: bool, limit: int | None) -> Declaration:
    name = valid_name(tool.name)
    description = well_formed(tool.description if tool.description.strip() else tool.name)
    if limit:
        description = clipped(description, limit)
    schema = repaired(tool.parameters)
    if schemaless or (plain_names and has_odd_property_names(schema)):
        text = json_parameter(f"It must fit this schema: {orjson.dumps(schema).decode()}")
        parameters = {"type": "object", "properties": {JSON_ARGUMENTS: text}, "required": [JSON_ARGUMENTS]}
        return Declaration(name, description, parameters, takes_json_text=True)
    return Declaration(name, description, simplified(schema) if simple else schema)


def json_parameter(more: str) -> Json:
    return {"type": "string", "description": f"The tool's arguments, as the text of a JSON object. {more}"}


def valid_name(name: str) -> str:
    """Return the name, or one like it that every provider takes."""
    if _VALID_NAME.fullmatch(name):
        return name
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return f"{re.sub(r'^(?![A-Za-z_])|[^A-Za-z0-9_-]+', '_', name)[:55]}_{digest}"
