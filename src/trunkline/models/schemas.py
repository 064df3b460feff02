"""Rewriting a tool's JSON Schema, which may be anyone's, into one that a model's server accepts.

The tool still checks its arguments against the original, so a rewrite may only lose hints.
"""

import re
import warnings
from typing import Any
from urllib.parse import unquote

import orjson

from trunkline.core.events import Json
from trunkline.core.text import well_formed

_MAX_DEPTH = 16
_MAX_INLINED = 200
_MAX_SIMPLE_DEPTH = 5
_MAX_SIMPLE_ENUM = 100
_PLAIN_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")

_TYPES = {
    **{name: name for name in ("array", "boolean", "integer", "null", "number", "object", "string")},
    "bool": "boolean",
    "dict": "object",
    "float": "number",
    "int": "integer",
    "list": "array",
    "str": "string",
}
_TYPE_OF_VALUE = {bool: "boolean", int: "integer", float: "number", str: "string"}
_ROOT_KEYWORDS = ("description", "required", "additionalProperties")
_UNIONS = ("anyOf", "oneOf")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_VALUE_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("title", "description", "format", "pattern"), (str,)),
    **dict.fromkeys(_BOUNDS, (int, float)),
    **dict.fromkeys(_COUNTS, (int,)),
    **dict.fromkeys(("enum", "examples"), (list,)),
    **dict.fromkeys(("const", "default"), (str, int, float, bool, list, dict, type(None))),
    "uniqueItems": (bool,),
}
_HINTS = ("enum", "format", "pattern", "default", *_BOUNDS, *_COUNTS)


def repaired(schema: Json) -> Json:
    """Return a valid schema of one object, with no references, and with `items` for every array."""
    root = _Repair(schema).node(schema, ("#",), 0)
    for keyword in _UNIONS:
        if options := root.pop(keyword, None):
            root = _with_options_merged(root, options)
    kept: Json = {key: root[key] for key in _ROOT_KEYWORDS if key in root}
    return {"type": "object", "properties": root.get("properties", {}), **kept}


def simplified(schema: Json, depth: int = 0) -> Json:
    """Reduce a repaired schema to what every server takes. Other constraints go into descriptions."""
    if options := _options(schema):
        return _any_of([simplified(option, depth) for option in options])

    hints = {key: schema[key] for key in _HINTS if schema.get(key) is not None}
    if "const" in schema:
        hints["enum"] = [schema["const"]]
    values = [value for value in hints.get("enum", ()) if value is not None]
    kind = schema.get("type") or (_TYPE_OF_VALUE.get(type(values[0]), "string") if values else "string")
    simple: Json = {"type": kind}
    if kind == "string" and 0 < len(values) <= _MAX_SIMPLE_ENUM and all(type(v) is str and v for v in values):
        simple["enum"] = values
        del hints["enum"]
    elif kind == "array":
        simple["items"] = simplified(schema.get("items", {}), depth + 1)
    elif kind == "object" and schema.get("properties") and depth >= _MAX_SIMPLE_DEPTH:
        hints["properties"] = schema["properties"]
    elif kind == "object" and (schema.get("properties") or depth == 0):
        properties = schema["properties"]
        simple["properties"] = {name: simplified(each, depth + 1) for name, each in properties.items()}
        simple["required"] = schema.get("required", [])
    description = f"{schema.get('description', '')} {orjson.dumps(hints).decode() if hints else ''}".strip()
    return simple | {"description": description} if description else simple


def has_odd_property_names(schema: Json) -> bool:
    """Tell whether Anthropic would refuse a name in a repaired schema, such as `$filter` or `ids[]`."""
    return not all(map(_PLAIN_NAME.fullmatch, schema["properties"]))


class _Repair:
    """One pass over a schema. It keeps only the keywords that it knows, and only with valid values."""

    def __init__(self, root: Json) -> None:
        self._root = root
        self._inlined = 0

    def node(self, given: Any, expanding: tuple[str, ...], depth: int) -> Json:
        """`expanding` holds the references being inlined, by which a recursive one is noticed."""
        if isinstance(given, str):
            given = {"type": given}
        if not isinstance(given, dict) or depth > _MAX_DEPTH:
            return {}
        node = {key: _encodable(value) for key, value in given.items() if _is_valid(key, value)}
        if types := _types(given):
            node["type"] = types[0] if len(types) == 1 else types
        node |= self._children(given, expanding, depth + 1)
        for part in _as_list(given.get("allOf")):
            node = _merged(self.node(part, expanding, depth + 1), node)
        if isinstance(reference := given.get("$ref"), str):
            node = _merged(self._target(reference, expanding, depth), node)
        if "array" in _as_list(node.get("type")) and not node.get("items"):
            node["items"] = {"description": "Any value."}
        if "object" in _as_list(node.get("type")) and "properties" not in node:
            # llama.cpp allows only the listed properties, unless it is told otherwise.
            node = {"properties": {}, "additionalProperties": True} | node
        if "required" in node and "properties" in node:
            node["properties"] |= {name: {} for name in node["required"] if name not in node["properties"]}
        return node

    def _children(self, given: Json, expanding: tuple[str, ...], depth: int) -> Json:
        def child(schema: Any) -> Json:
            return self.node(schema, expanding, depth)

        children: Json = {}
        required = [name for name in _as_list(given.get("required")) if isinstance(name, str)]
        if isinstance(properties := given.get("properties"), dict):
            children["properties"] = {well_formed(str(name)): child(it) for name, it in properties.items()}
            # Draft 3 marks a required property on the property itself.
            required += [n for n, it in properties.items() if type(it) is dict and it.get("required") is True]
        if required or given.get("required") == []:
            children["required"] = list(dict.fromkeys(map(well_formed, required)))
        others = given.get("additionalProperties")
        if isinstance(others, bool | dict) and "patternProperties" not in given:
            children["additionalProperties"] = others if isinstance(others, bool) else child(others)
        items = [*_as_list(given.get("prefixItems")), *_as_list(given.get("items") or None)]
        if items:
            children["items"] = _any_of([child(item) for item in items])
        for keyword in _UNIONS:
            if options := _as_list(given.get(keyword)):
                children[keyword] = [child(option) for option in options]
        return children

    def _target(self, reference: str, expanding: tuple[str, ...], depth: int) -> Json:
        target: Any = self._root
        try:
            for step in unquote(reference).split("/")[1:]:
                key = step.replace("~1", "/").replace("~0", "~")
                target = target[int(key)] if isinstance(target, list) else target[key]
        except (LookupError, TypeError, ValueError):
            return {}
        if not (isinstance(target, dict) and f"{reference}/".startswith("#/")):
            return {}
        self._inlined += 1
        # A recursive schema is shown twice, so that the model sees that it nests.
        if expanding.count(reference) > 1 or self._inlined > _MAX_INLINED:
            return self.node({"type": target.get("type")}, expanding, depth)
        return self.node(target, (*expanding, reference), depth + 1)


def _is_valid(keyword: str, value: Any) -> bool:
    if type(value) not in _VALUE_TYPES.get(keyword, ()):
        return False
    if keyword in _BOUNDS:
        return bool(abs(value) < 2**63)
    if keyword in _COUNTS:
        return bool(0 <= value < 2**63)
    return _compiles(value) if keyword == "pattern" else keyword != "enum" or bool(value)


def _compiles(pattern: str) -> bool:
    """OpenAI compiles patterns with Python's `re`, which lacks some of JavaScript's syntax."""
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, OverflowError, RecursionError):
        return False
    return True


def _encodable(value: Any) -> Any:
    try:
        orjson.dumps(value)
    except orjson.JSONEncodeError:
        return list(map(_encodable, value)) if isinstance(value, list) else well_formed(str(value))
    return value


def _types(schema: Json) -> list[str]:
    names = [str(name).lower() for name in _as_list(schema.get("type"))]
    types = [_TYPES[name] for name in names if name in _TYPES]
    if not types and "properties" in schema:
        types = ["object"]
    if not types and ("items" in schema or "prefixItems" in schema):
        types = ["array"]
    return _distinct([*types, "null"] if types and schema.get("nullable") is True else types)


def _merged(first: Json, second: Json) -> Json:
    merged = first | second
    if "properties" in first and "properties" in second:
        own = {name: it or first["properties"].get(name, it) for name, it in second["properties"].items()}
        merged["properties"] = first["properties"] | own
    if "required" in first and "required" in second:
        merged["required"] = _distinct(first["required"] + second["required"])
    return merged


def _with_options_merged(root: Json, options: list[Json]) -> Json:
    """Make one object with every option's properties, since no provider takes a union at the top."""
    variants: dict[str, list[Json]] = {}
    for option in (root, *options):
        for name, schema in option.get("properties", {}).items():
            variants.setdefault(name, []).extend([schema] if schema else [])
    properties = {name: _any_of(schemas or [{}]) for name, schemas in variants.items()}
    needs = [option.get("required", []) for option in options]
    shared = [name for name in needs[0] if all(name in each for each in needs)]
    required = [name for name in _distinct(root.get("required", []) + shared) if name in properties]
    merged = root | {"properties": properties, "required": required}
    if all(needs) and len(_distinct(needs)) > 1:
        choices = " or ".join(f"({', '.join(each)})" for each in needs)
        merged["description"] = f"{root.get('description', '')} Give {choices}.".strip()
    return merged


def _options(schema: Json) -> list[Json]:
    """List the alternatives that a union or a list of types allows, apart from null."""
    for keyword in _UNIONS:
        if keyword in schema:
            common = {key: value for key, value in schema.items() if key != keyword}
            options = [_merged(common, each) for each in schema[keyword] if each.get("type") != "null"]
            return options or [common]
    if isinstance(schema.get("type"), list):
        return [schema | {"type": kind} for kind in schema["type"] if kind != "null"]
    return []


def _any_of(schemas: list[Json]) -> Json:
    distinct = _distinct(schemas)
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _distinct(values: list[Any]) -> list[Any]:
    return list({orjson.dumps(value): value for value in values}.values())
