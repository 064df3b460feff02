"""Keeping the secrets among a tool's arguments out of what is shown and stored."""

from collections.abc import Iterator
from typing import Any

from trunkline.core.events import Json

MASK = "**********"


def masked(value: Any, schema: Json) -> Any:
    """Return the same JSON, with `MASK` wherever the schema marks a password or a write-only value."""
    return _masked(value, [schema], schema)


def leaves(value: Any) -> Iterator[Any]:
    """Yield every scalar in a JSON value."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def has_secrets(shown: Any) -> bool:
    return any(isinstance(leaf, str) and MASK in leaf for leaf in leaves(shown))


def declares_secrets(schema: Any) -> bool:
    if isinstance(schema, dict):
        return _is_secret(schema) or any(map(declares_secrets, schema.values()))
    return isinstance(schema, list) and any(map(declares_secrets, schema))


def _is_secret(schema: Json) -> bool:
    return schema.get("writeOnly") is True or schema.get("format") == "password"


def _masked(value: Any, schemas: list[Any], root: Json) -> Any:
    choices = _choices(schemas, root)
    if value is None or not choices:
        return value
    if any(map(_is_secret, choices)):
        return MASK
    if isinstance(value, dict):
        return {
            key: _masked(
                item, [_child(choice, "properties", key, "additionalProperties") for choice in choices], root
            )
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [
            _masked(item, [_child(choice, "prefixItems", at, "items") for choice in choices], root)
            for at, item in enumerate(value)
        ]
    return value


def _choices(schemas: list[Any], root: Json) -> list[Json]:
    """Return the schemas, with all those that they refer to or combine."""
    found: dict[int, Json] = {}
    waiting = list(schemas)
    while waiting:
        schema = waiting.pop()
        if not isinstance(schema, dict) or id(schema) in found:
            continue
        found[id(schema)] = schema
        if "$ref" in schema:
            section, _, name = str(schema["$ref"]).removeprefix("#/").partition("/")
            waiting.append(_child(root, section, name))
        for keyword in ("anyOf", "oneOf", "allOf"):
            if isinstance(schema.get(keyword), list):
                waiting += schema[keyword]
    return list(found.values())


def _child(schema: Json, section: str, key: str | int, otherwise: str = "") -> Any:
    try:
        return schema[section][key]
    except (LookupError, TypeError):
        return schema.get(otherwise)
