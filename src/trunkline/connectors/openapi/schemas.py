"""Writing out the schemas of one operation as plain JSON Schema, without references and within a budget.

They only guide the model and catch its slips. The API checks the rest, so a cut only loses hints.
"""

from collections import deque
from typing import Any

from trunkline.a2a.client.values import as_dict, as_list, line
from trunkline.connectors.openapi.references import Node, References
from trunkline.core.events import Json

BUDGET = 16_000
"""About how many characters an operation's schemas may take, beyond its arguments' own level."""
MAX_DEPTH = 10
MAX_MEMBERS = 300
MAX_PARTS = 50
MAX_NAME = 200

_NODE_CHARACTERS = 30
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems")
_TAKEN_AS_IS = (*_BOUNDS, *_COUNTS, "type", "nullable", "enum", "const", "default", "format", "pattern")
_NOTES = ("description", "readOnly", "writeOnly", "contentMediaType")
_NESTED = ("items", "additionalProperties", "anyOf", "oneOf")


class Schema:
    """A schema joined with all that its `$ref` and `allOf` bring in. What it says itself comes first."""

    def __init__(self, references: References, sources: list[Node]) -> None:
        self.keywords: Json = {}
        self.properties: dict[str, list[Node]] = {}
        self.required: list[str] = []
        self.nested: dict[str, list[Node]] = {}
        self._references = references
        waiting = deque(sources)
        seen: set[int] = set()
        while waiting and len(seen) < MAX_PARTS:
            node = waiting.popleft()
            if id(node.fields) not in seen:
                seen.add(id(node.fields))
                waiting += self._add(node)
        self.identity = id(references.follow(sources[0].fields, sources[0].file).fields) if sources else 0

    def _add(self, node: Node) -> list[Node]:
        """Take in one object's own keywords, and return the objects that it brings in."""
        fields = node.fields
        properties = as_dict(fields.get("properties"))
        required = as_list(fields.get("required"))
        self._references.spend(1 + len(properties) + len(required))
        self.keywords = {key: fields[key] for key in _TAKEN_AS_IS + _NOTES if key in fields} | self.keywords
        self.required += [name for name in required if isinstance(name, str) and len(name) <= MAX_NAME]
        for name, child in properties.items():
            if len(name) <= MAX_NAME:
                self.properties.setdefault(name, []).append(Node(as_dict(child), node.file))
        for key in _NESTED:
            if key in fields and fields[key] is not False:
                self.nested.setdefault(key, self._nodes(fields[key], node.file))
        target = [self._references.follow(fields, node.file)] if "$ref" in fields else []
        return target + self._nodes(fields.get("allOf"), node.file)

    def _nodes(self, listed: Any, file: str) -> list[Node]:
        self._references.spend(len(as_list(listed)))
        return [Node(as_dict(each), file) for each in as_list(listed)]

    @property
    def options(self) -> list[Node]:
        return self.nested.get("anyOf") or self.nested.get("oneOf") or []

    def fields(self) -> dict[str, "Schema"]:
        """Return the properties that a request may have."""
        schemas = {name: Schema(self._references, nodes) for name, nodes in self.properties.items()}
        return {name: each for name, each in schemas.items() if each.keywords.get("readOnly") is not True}

    def inner(self, key: str) -> "Schema":
        return Schema(self._references, self.nested.get(key, [])[:1])

    def choices(self) -> list["Schema"]:
        return [Schema(self._references, [option]) for option in self.options]

    def is_file(self, depth: int = 2) -> bool:
        """Say whether it is a file's bytes, or a list or a choice of such."""
        if self.keywords.get("format") == "binary" or "contentMediaType" in self.keywords:
            return True
        return depth > 0 and any(each.is_file(depth - 1) for each in [self.inner("items"), *self.choices()])


def written_out(schemas: dict[str, Schema]) -> Json:
    """Write each schema level by level, so that the budget cuts only what is deepest."""
    written: Json = {name: _keywords(schema, 0) for name, schema in schemas.items()}
    waiting: deque[tuple[Schema, Json, tuple[int, ...]]] = deque()
    waiting += ((schema, written[name], (schema.identity,)) for name, schema in schemas.items())
    room = BUDGET

    def add(child: Schema, outer: tuple[int, ...]) -> Json:
        nonlocal room
        plain = _keywords(child, len(outer))
        room -= _NODE_CHARACTERS + len(str(plain))
        if child.identity not in outer and len(outer) < MAX_DEPTH:
            waiting.append((child, plain, (*outer, child.identity)))
        return plain

    while waiting and room > 0:
        schema, plain, outer = waiting.popleft()
        if 0 < len(schema.properties) <= MAX_MEMBERS:
            plain["properties"] = {name: add(child, outer) for name, child in schema.fields().items()}
            if required := [name for name in dict.fromkeys(schema.required) if name in plain["properties"]]:
                plain["required"] = required
        for key in ("items", "additionalProperties"):
            if len(schema.nested.get(key, ())) == 1:
                plain[key] = add(schema.inner(key), outer)
        # Once cut short, the options of a `oneOf` may overlap.
        if 0 < len(schema.options) <= MAX_MEMBERS:
            plain["anyOf"] = [add(choice, outer) for choice in schema.choices()]
            plain["anyOf"] += [{"type": "null"}] if schema.keywords.get("nullable") is True else []
    return written


def _keywords(schema: Schema, depth: int) -> Json:
    """Return the keywords that hold no other schema, where their values are sound."""
    given = schema.keywords
    plain: Json = {key: given[key] for key in _BOUNDS + _COUNTS if type(given.get(key)) in (int, float)}
    null = [None] if given.get("nullable") is True else []
    if types := [name for name in _TYPES if name in as_list(given.get("type"))[: len(_TYPES)]]:
        types += ["null"] if null and "null" not in types else []
        plain["type"] = types if len(types) > 1 else types[0]
    values = [given["const"]] if "const" in given else as_list(given.get("enum"))
    if 0 < len(values) <= MAX_MEMBERS and all(map(_is_short, values)) and len(str(values)) <= BUDGET // 4:
        plain["enum"] = values if None in values else values + null
    if given.get("default") is not None and _is_short(given["default"]):
        plain["default"] = given["default"]
    if given.get("writeOnly") is True:
        plain["writeOnly"] = True
    if form := line(given.get("format"), 30):
        plain["format"] = form
    description = line(given.get("description"), 300 if depth < 2 else 100)
    # A stranger's pattern could take hours to match, so it is only told.
    if pattern := line(given.get("pattern"), 100):
        description = f"{description} Pattern: {pattern}".lstrip()
    return plain | {"description": description} if description else plain


def _is_short(value: Any) -> bool:
    return len(value) <= MAX_NAME if isinstance(value, str) else not isinstance(value, dict | list)
