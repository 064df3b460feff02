"""Checking a call's arguments against its operation, before anyone is asked to approve it."""

from contextlib import suppress
from typing import Any

import orjson

from trunkline.core.errors import ToolError
from trunkline.core.events import Json
from trunkline.core.requests import whole_numbers
from trunkline.core.text import clipped
from trunkline.tools.openapi.operations import Operation
from trunkline.tools.openapi.styles import as_text


def checked_arguments(operation: Operation, given: Json) -> Json:
    """Return the arguments as they will be sent. Raises `ToolError`, which tells the model what to mend."""
    from jsonschema import Draft202012Validator, exceptions  # kept off the start of every hub

    properties = operation.schema["properties"]
    arguments: Json = whole_numbers(dict(given))
    # Models that know HTTP wrap the body's fields, although they are offered side by side.
    if "body" not in properties and isinstance(arguments.get("body"), dict):
        arguments = arguments.pop("body") | arguments
    if unknown := arguments.keys() - properties.keys():
        known = ", ".join(properties) or "nothing"
        raise ToolError(f"{operation.name} does not take {', '.join(sorted(unknown))}. It takes {known}.")
    for name, value in list(arguments.items()):
        is_in_body = operation.parameters[name].location in ("field", "body")
        # Models send null for what they mean to leave out. Only a body can say it.
        if value is None and not (is_in_body and _fits(None, properties[name])):
            del arguments[name]
        elif not _fits(value, properties[name]):
            arguments[name] = _retyped(value, properties[name])
    if error := exceptions.best_match(Draft202012Validator(operation.schema).iter_errors(arguments)):
        place = "".join(f"{step}: " for step in error.absolute_path)
        raise ToolError(f"{operation.name} cannot take that. {place}{clipped(error.message, 500)}.")
    return arguments


def _fits(value: Any, schema: Json) -> bool:
    from jsonschema import Draft202012Validator

    return Draft202012Validator(schema).is_valid(value)


def _retyped(value: Any, schema: Json) -> Any:
    """Models mix up 42, "42" and [42]."""
    readings: list[Any] = [[value]]
    if isinstance(value, int | float):
        readings.insert(0, as_text(value))
    elif isinstance(value, str):
        with suppress(ValueError):
            parsed = orjson.loads(value)
            # A whole number past 64 bits is read as a float, which loses digits.
            if not (isinstance(parsed, float) and value.lstrip("-").isdecimal()):
                readings.insert(0, parsed)
    return next((each for each in readings if each is not None and _fits(each, schema)), value)
