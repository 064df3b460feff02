"""What is kept of an operation: enough to offer it to a model, and to write its request."""

from dataclasses import dataclass, field
from typing import Any

from trunkline.core.events import Json
from trunkline.core.records import load_record

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
READING_METHODS = ("GET", "HEAD")


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    location: str
    """One of `path`, `query`, `header` and `cookie`, `field` for a part of the body, or `body` for all."""
    style: str = "form"
    """One of OpenAPI's styles, or `json`."""
    explode: bool = True
    takes_slashes: bool = False
    """The document shows that this variable of the path may hold slashes."""


@dataclass(frozen=True, slots=True)
class Operation:
    name: str
    method: str
    path: str
    """Its template. Some documents add a fixed query, although OpenAPI does not allow it."""
    summary: str
    description: str
    server: str = ""
    """Its own base URL, if it does not use the document's."""
    schema: Json = field(default_factory=dict)
    """The JSON Schema of the tool's arguments."""
    parameters: dict[str, Parameter] = field(default_factory=dict)
    """Where each argument goes."""
    media_type: str = ""
    needs_body: bool = False

    @property
    def route(self) -> str:
        return self.path.partition("?")[0]

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Operation":
        stored["parameters"] = {
            argument: load_record(Parameter, each) for argument, each in stored["parameters"].items()
        }
        return load_record(cls, stored)


def is_json(media_type: str) -> bool:
    return media_type.endswith(("/json", "+json"))
