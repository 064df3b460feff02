"""Reading one operation of a document as a tool's arguments, and where each of them goes."""

from dataclasses import dataclass, field, replace
from typing import Any

from trunkline.a2a.client.values import as_dict, as_list, line
from trunkline.connectors.openapi.references import Node, References, Unsupported
from trunkline.connectors.openapi.schemas import MAX_MEMBERS, MAX_NAME, Schema, written_out
from trunkline.core.events import Json
from trunkline.core.extensions import ROUTE_HEADER
from trunkline.net.headers import is_header_name
from trunkline.tools.openapi.operations import FORM, MULTIPART, READING_METHODS, Operation, Parameter, is_json
from trunkline.tools.openapi.requests import VARIABLE

# The first is the default.
_STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "field": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form",),
}
_LOCATIONS = ("path", "query", "header", "cookie")
# These say who is asking, or which operation is meant, so they are never a model's to fill.
_OWN_HEADERS = ("accept", "authorization", "cookie", "x-http-method-override", ROUTE_HEADER.lower())
_SENDS_FILE = "it uploads a file"


@dataclass
class Arguments:
    references: References
    schemas: dict[str, Schema] = field(default_factory=dict)
    parameters: dict[str, Parameter] = field(default_factory=dict)
    required: list[str] = field(default_factory=list)

    def add(self, parameter: Parameter, schema: Schema, is_required: bool) -> None:
        name = parameter.name
        while name in self.parameters:
            name = f"{parameter.location}_{name}"
        self.parameters[name] = parameter
        self.schemas[name] = schema
        self.required += [name] if is_required else []

    def schema_of(self, holder: Any, file: str) -> Schema:
        return Schema(self.references, [Node(as_dict(as_dict(holder).get("schema")), file)])

    def json_schema(self) -> Json:
        properties = written_out(self.schemas)
        for name, parameter in self.parameters.items():
            # The keys of an exploded object become names in the query.
            if parameter.location == "query" and "properties" in properties[name]:
                properties[name].setdefault("additionalProperties", False)
        return {"type": "object", "properties": properties, "required": self.required}


def with_arguments(operation: Operation, item: Node, node: Node, references: References) -> Operation:
    """Complete an operation from its object, `node`, and its path's, `item`. Raises `Unsupported`."""
    arguments = Arguments(references)
    _add_parameters(arguments, operation.route, [item, node])
    media_type = ""
    body = references.follow(node.fields.get("requestBody"), node.file)
    is_required = body.fields.get("required") is True
    # Some documents give every GET an empty form.
    if as_dict(body.fields.get("content")) and (is_required or operation.method not in READING_METHODS):
        media_type = _add_body(arguments, body, is_required)
    return replace(
        operation,
        schema=arguments.json_schema(),
        parameters=arguments.parameters,
        media_type=media_type,
        needs_body=is_required and bool(media_type),
    )


def _add_parameters(arguments: Arguments, path: str, holders: list[Node]) -> None:
    variables = VARIABLE.findall(path)
    declared = {(name, "path"): Node({}, "") for name in variables}
    for holder in holders:
        for each in as_list(holder.fields.get("parameters")):
            node = arguments.references.follow(each, holder.file)
            name = node.fields.get("name")
            if isinstance(name, str) and 0 < len(name) <= MAX_NAME and node.fields.get("in") in _LOCATIONS:
                declared[name, node.fields["in"]] = node
    if len(declared) > MAX_MEMBERS:
        raise Unsupported(f"it has more than {MAX_MEMBERS} parameters")
    for (name, location), node in declared.items():
        if location == "header" and (not is_header_name(name) or name.lower() in _OWN_HEADERS):
            continue
        if location == "path" and name not in variables:
            continue
        parameter = _parameter(name, location, node.fields)
        media_type, media = next(iter(as_dict(node.fields.get("content")).items()), ("", node.fields))
        schema = arguments.schema_of(media, node.file)
        if description := node.fields.get("description"):
            schema.keywords["description"] = description
        parameter = replace(parameter, style="json") if is_json(media_type) else parameter
        arguments.add(parameter, schema, location == "path" or node.fields.get("required") is True)


def _parameter(name: str, location: str, fields: Json) -> Parameter:
    styles = _STYLES[location]
    style = fields["style"] if fields.get("style") in styles else styles[0]
    explode = fields.get("explode", style == "form") is True
    return Parameter(name, location, style, explode, location == "path" and _takes_slashes(name, fields))


def _takes_slashes(name: str, fields: Json) -> bool:
    """OpenAPI has no way to say so, so these are the ways in which documents show it."""
    schema = as_dict(fields.get("schema"))
    samples = [fields.get("example"), schema.get("example"), *as_list(schema.get("examples"))]
    return (
        "path" in name.lower()
        or True in (fields.get("allowReserved"), fields.get("x-multi-segment"))
        or "url-encoded" in line(fields.get("description"), 500).lower()
        or any(isinstance(each, str) and "/" in each for each in [*samples, *as_list(schema.get("enum"))])
    )


def _add_body(arguments: Arguments, body: Node, is_required: bool) -> str:
    """Offer an object's fields beside the parameters, and any other body whole. Return its media type."""
    arguments.references.spend(len(body.fields["content"]))
    content = {
        line(key, 100).partition(";")[0].strip().lower(): each for key, each in body.fields["content"].items()
    }
    declared = min(content, key=_rank)
    media_type = "application/json" if declared in ("", "*/*", "application/*+json") else declared
    schema = arguments.schema_of(content[declared], body.file)
    is_form = media_type in (FORM, MULTIPART)
    if not (is_json(media_type) or is_form):
        if not media_type.startswith("text/") and not media_type.endswith(("xml", "yaml", "ndjson")):
            raise Unsupported(_SENDS_FILE if schema.is_file() else f"its body is {media_type}")
        schema = arguments.schema_of({"schema": {"type": "string", "description": media_type}}, "")
    # An object that takes any other keys, or is one of several, cannot be laid out flat.
    is_open = bool(schema.options) or "additionalProperties" in schema.nested
    if not 0 < len(schema.properties) <= MAX_MEMBERS or (is_open and not is_form):
        if not (is_form and schema.keywords.get("type") == "object" and not is_open):
            arguments.add(Parameter("body", "body"), schema, is_required)
        return media_type
    encodings = as_dict(as_dict(content[declared]).get("encoding"))
    for name, child in schema.fields().items():
        if is_form and child.is_file():
            if name in schema.required:
                raise Unsupported(_SENDS_FILE)
            continue
        encoding = as_dict(encodings.get(name))
        parameter = _parameter(name, "field", encoding)
        if child.properties and not encoding.keys() & {"style", "explode"}:
            parameter = replace(parameter, style="json")
        arguments.add(parameter, child, is_required and name in schema.required)
    return media_type


def _rank(media_type: str) -> list[bool]:
    """Order media types by how faithfully they carry a model's arguments."""
    is_wanted = [media_type == "application/json", is_json(media_type), media_type == FORM]
    is_wanted += [media_type == MULTIPART, media_type == "*/*", media_type.startswith("text/")]
    return [not each for each in is_wanted]
