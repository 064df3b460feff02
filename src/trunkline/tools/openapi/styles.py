"""Writing a parameter's value in one of OpenAPI's styles, so that no part of it can pass for syntax."""

from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

import orjson

from trunkline.tools.openapi.operations import Parameter

Escape = Callable[[str], str]

_DELIMITERS = {"spaceDelimited": "%20", "pipeDelimited": "%7C"}


def escaped(text: str) -> str:
    return quote(text, safe="")


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def expanded(parameter: Parameter, value: Any, escape: Escape = escaped) -> str:
    """Write a value for a path or a header."""
    if parameter.style == "matrix":
        return "".join(f";{name}={text}" if text else f";{name}" for name, text in pairs(parameter, value))
    if parameter.style == "json":
        return escape(orjson.dumps(value).decode())
    prefix = "." if parameter.style == "label" else ""
    if not parameter.explode:
        return prefix + ",".join(_items(value, escape))
    if isinstance(value, dict):
        return prefix + (prefix or ",").join(map("=".join, pairs(parameter, value, escape)))
    return prefix + (prefix or ",").join(_items(value, escape))


def pairs(parameter: Parameter, value: Any, escape: Escape = escaped) -> list[tuple[str, str]]:
    """Write a value as the names and values of a query, a form or a cookie."""
    name = escape(parameter.name)
    if parameter.style == "json":
        return [(name, escape(orjson.dumps(value).decode()))]
    if parameter.style == "deepObject":
        return [(escape(key), escape(as_text(item))) for key, item in _bracketed(parameter.name, value)]
    if not parameter.explode:
        items = _items(value, escape)
        return [(name, _DELIMITERS.get(parameter.style, ",").join(items))] if items else []
    if isinstance(value, dict):
        return [(escape(key), text) for key, item in value.items() for text in _items(item, escape)]
    return [(name, text) for text in _items(value, escape)]


def _items(value: Any, escape: Escape) -> list[str]:
    if isinstance(value, dict):
        value = [part for pair in value.items() if pair[1] is not None for part in pair]
    items = value if isinstance(value, list) else [value]
    return [escape(as_text(item)) for item in items if item is not None]


def _bracketed(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The specification stops at one level. The APIs that go deeper write `a[0][b]`."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _bracketed(f"{name}[{key}]", item)
    elif value is not None:
        yield name, value
