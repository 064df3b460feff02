"""Turning a call's arguments into the request of its operation, and of no other."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import quote, unquote

import orjson

from trunkline.core.errors import ToolError
from trunkline.core.events import Json
from trunkline.core.requests import new_id
from trunkline.core.translation import _
from trunkline.net.headers import is_header_value
from trunkline.tools.openapi.operations import FORM, MULTIPART, Operation, Parameter, is_json
from trunkline.tools.openapi.styles import as_text, escaped, expanded, pairs

VARIABLE = re.compile(r"\{([^{}]+)\}")

Values = list[tuple[Parameter, Any]]


@dataclass(frozen=True, slots=True)
class ApiRequest:
    method: str
    path: str
    """It is encoded, as is `query`, and goes under the API's base URL."""
    query: str
    headers: dict[str, str]
    body: bytes | None

    @property
    def line(self) -> str:
        return f"{self.method} {self.path}" + (f"?{self.query}" if self.query else "")

    def __str__(self) -> str:
        head = [self.line, *(f"{name}: {value}" for name, value in self.headers.items())]
        return "\n".join([*head, "", self.body.decode()] if self.body else head)


def build_request(operation: Operation, arguments: Json) -> ApiRequest:
    """Raises `ToolError` for a value that cannot be sent as a value."""
    given = [(operation.parameters[name], value) for name, value in arguments.items()]

    def at(location: str) -> Values:
        return [(parameter, value) for parameter, value in given if parameter.location == location]

    headers = {parameter.name: _header(parameter, value) for parameter, value in at("header")}
    if cookies := _joined(at("cookie"), "; "):
        headers["Cookie"] = cookies
    body = None
    if at("body") or at("field") or operation.needs_body:
        headers["Content-Type"], body = _body(operation.media_type, at("body"), at("field"))
    fixed_query = quote(operation.path.partition("?")[2], safe="%&=")
    query = "&".join(filter(None, [fixed_query, _joined(at("query"), "&")]))
    return ApiRequest(operation.method, _path(operation.route, at("path")), query, headers, body)


def check_route(operation: Operation, arguments: Json, routes: Iterable[str]) -> None:
    """Refuse values that would have a server run another operation, such as one with a path among `routes`.

    Many servers decode `%2F` before they route, and `/users/export` wins over `/users/{id}`.
    """
    for name, value in arguments.items():
        parameter = operation.parameters[name]
        # The route that a slash leads to may be one that no document lists.
        is_one_segment = parameter.location == "path" and not parameter.takes_slashes
        if is_one_segment and re.search(r"[/\\]", unquote(unquote(expanded(parameter, value)))):
            raise ToolError(_("{name} cannot hold a slash, so nothing was sent.", name=name))
    template = operation.route
    segments = _segments(unquote(build_request(operation, arguments).path))
    has_more_segments = len(segments) != len(_segments(template))

    def wins(other: str) -> bool:
        patterns = _segments(other)
        is_preferred = has_more_segments or _literal_length(other) > _literal_length(template)
        return is_preferred and len(patterns) == len(segments) and all(map(_fits, segments, patterns))

    if any(map(wins, routes)):
        raise ToolError(_("A value in the path would lead to another operation, so nothing was sent."))


def _segments(path: str) -> list[str]:
    return re.findall(r"[^/\\]+", path.casefold())


def _literal_length(template: str) -> int:
    return len(VARIABLE.sub("", template).strip("/"))


def _fits(segment: str, pattern: str) -> bool:
    return fnmatchcase(segment, VARIABLE.sub("?*", pattern.replace("[", "[[]")))


def _path(template: str, values: Values) -> str:
    written = {parameter.name: expanded(parameter, value) for parameter, value in values}
    parts = VARIABLE.split(template)
    parts[::2] = [quote(literal, safe="/%:@!$&'()*+,;=") for literal in parts[::2]]
    parts[1::2] = [written[name] for name in parts[1::2]]
    path = "".join(parts)
    # A server that drops path parameters reads `..;x` as `..`, and a gateway may decode before it does.
    steps = [step.partition(";")[0] for step in _segments(unquote(unquote(path)))]
    if "." in steps or ".." in steps or not all(_segments(unquote(text)) for text in written.values()):
        raise ToolError(_("A value in the path cannot be empty, “.” or “..”, so nothing was sent."))
    return path


def _joined(values: Values, separator: str) -> str:
    return separator.join("=".join(pair) for parameter, value in values for pair in pairs(parameter, value))


def _header(parameter: Parameter, value: Any) -> str:
    text = expanded(parameter, value, escape=str)
    if not is_header_value(text):
        raise ToolError(_("{name} goes into a header, so it must be one line of ASCII.", name=parameter.name))
    return text


def _body(media_type: str, whole: Values, fields: Values) -> tuple[str, bytes]:
    content = whole[0][1] if whole else {parameter.name: value for parameter, value in fields}
    if is_json(media_type):
        return media_type, orjson.dumps(content)
    if not isinstance(content, dict):
        return media_type, as_text(content).encode()
    fields = fields or [(Parameter(name, "field"), value) for name, value in content.items()]
    if media_type == FORM:
        return media_type, _joined(fields, "&").encode()
    boundary = new_id()
    parts = [
        f"--{boundary}\r\n{_part(parameter.name, item)}\r\n"
        for parameter, value in fields
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]
    return f"{MULTIPART}; boundary={boundary}", "".join([*parts, f"--{boundary}--\r\n"]).encode()


def _part(name: str, value: Any) -> str:
    quoted = re.sub(r'["\r\n]', lambda found: escaped(found[0]), name)
    kind = "Content-Type: application/json\r\n" if isinstance(value, dict | list) else ""
    return f'Content-Disposition: form-data; name="{quoted}"\r\n{kind}\r\n{as_text(value)}'
