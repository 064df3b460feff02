"""Boiling a document down to what the hub stores: its server, its security and its operations."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urljoin

import orjson
from yarl import URL

from trunkline.a2a.client.addresses import parse_url
from trunkline.a2a.client.security import read_schemes
from trunkline.a2a.client.values import as_dict, as_list, line
from trunkline.connectors.openapi.operations import with_arguments
from trunkline.connectors.openapi.parsing import refusal
from trunkline.connectors.openapi.references import Node, References, Unsupported
from trunkline.core.events import Json
from trunkline.core.records import load_record
from trunkline.net.schemes import Scheme
from trunkline.tools.openapi.operations import Operation
from trunkline.tools.openapi.requests import VARIABLE

MAX_OPERATIONS = 5000
MAX_STORED_BYTES = 16 * 2**20
MAX_PATH = 1000
MAX_SERVERS = 20

_METHODS = ("get", "head", "post", "put", "patch", "delete", "options")
_VERSION = re.compile(r"3\.[01](\.|$)")


@dataclass(slots=True)
class Description:
    version: str
    title: str
    about: str
    server: str
    """It is empty if the document names none that can be used."""
    schemes: list[Scheme]
    warnings: list[str]
    operations: list[Operation] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """The operations that cannot be used, each with the reason."""
    routes: dict[str, list[str]] = field(default_factory=dict)
    """For each method, all of its paths."""

    @classmethod
    def from_json(cls, raw: bytes) -> "Description":
        stored = orjson.loads(raw)
        stored["schemes"] = [
            load_record(Scheme, each | {"scopes": tuple(each["scopes"])}) for each in stored["schemes"]
        ]
        stored["operations"] = list(map(Operation.from_json, stored["operations"]))
        return load_record(cls, stored)


def describe(url: str, references: References) -> Description:
    """Read the document at `url`, which is among the files of `references`. Raises `Failed`."""
    document = references.files[url]
    version = _version(document)
    info = as_dict(document.get("info"))
    server = _server(document.get("servers") or [{"url": "/"}], url)
    warnings: list[str] = []
    schemes = _schemes(document, url, server or url, references, warnings)
    about = line(info.get("summary") or info.get("description"), 500)
    description = Description(version, line(info.get("title"), 100), about, server, schemes, warnings)
    size = 0
    for operation, item, node in _named_apart(_listed(document, url, references)):
        description.routes.setdefault(operation.method, []).append(operation.route)
        try:
            if servers := node.fields.get("servers") or item.fields.get("servers"):
                own = _server(servers, node.file)
                if not own:
                    raise Unsupported("its own server is not an http or https URL")
                operation = replace(operation, server="" if own == server else own)
            description.operations.append(with_arguments(operation, item, node, references))
        except Unsupported as reason:
            description.left_out[operation.name] = str(reason)
            continue
        size += len(orjson.dumps(description.operations[-1]))
        if size > MAX_STORED_BYTES:
            raise refusal(f"is over {MAX_STORED_BYTES // 2**20} MB, with its references written out")
    own_servers = Counter(operation.server for operation in description.operations)
    if own_servers and "" not in own_servers:
        # No operation uses the document's server, so the commonest of theirs is the API's.
        [(description.server, _)] = own_servers.most_common(1)
        for at, operation in enumerate(description.operations):
            if operation.server == description.server:
                description.operations[at] = replace(operation, server="")
    return description


def _version(document: Json) -> str:
    if "openapi" not in document:
        raise refusal("is Swagger 2.0 or older. Convert it to OpenAPI 3.0 or 3.1")
    written = document["openapi"]
    version = line(str(written) if isinstance(written, int | float) else written, 20)
    if not _VERSION.match(version):
        raise refusal(f"is of version {version!r}, and only 3.0 and 3.1 can be read")
    return version[:3]


def _listed(document: Json, url: str, references: References) -> list[tuple[Operation, Node, Node]]:
    """Return each operation without its arguments, with its path's object and its own."""
    listed = []
    try:
        for template, written in as_dict(references.follow(document.get("paths"), url).fields).items():
            if not template.startswith("/") or len(template) > MAX_PATH:
                continue
            # Documents tell two operations on one path apart by a fragment.
            path = template.partition("#")[0]
            item = references.follow(written, url)
            for method in filter(item.fields.__contains__, _METHODS):
                node = references.follow(item.fields[method], item.file)
                listed.append((_outline(method.upper(), path, node.fields), item, node))
            if len(listed) > MAX_OPERATIONS:
                raise refusal(f"has more than {MAX_OPERATIONS:,} operations")
    except Unsupported as reason:
        raise refusal(f"is broken: {reason}") from None
    return listed


def _outline(method: str, path: str, fields: Json) -> Operation:
    name = line(fields.get("operationId"), 200) or _route_name(method, path)
    summary = line(fields.get("summary"), 120)
    deprecated = "Deprecated." if fields.get("deprecated") is True else ""
    parts = [deprecated, summary and f"{summary.rstrip('.')}.", line(fields.get("description"), 600)]
    return Operation(name, method, path, summary, " ".join(dict.fromkeys(filter(None, parts))))


def _route_name(method: str, path: str) -> str:
    return "_".join([method.lower(), *re.findall(r"[^\W_]+", path)])


def _named_apart(listed: list[tuple[Operation, Node, Node]]) -> Iterator[tuple[Operation, Node, Node]]:
    counts = Counter(operation.name for operation, _, _ in listed)
    for operation, item, node in listed:
        name = operation.name
        if counts[name] > 1:
            name = f"{name}_{_route_name(operation.method, operation.path)}"
            while counts[name]:
                counts[name] += 1
                name = f"{name}_{counts[name]}"
            counts[name] = 1
        yield replace(operation, name=name), item, node


def _server(listed: Any, file: str) -> str:
    """Prefer the server that the document came from, since a test copy lists the live one too."""
    source = URL(file)
    urls = list(filter(None, (_server_url(as_dict(each), source) for each in as_list(listed)[:MAX_SERVERS])))
    urls.sort(key=lambda url: url.origin() != source.origin())
    return str(urls[0]).rstrip("/") if urls else ""


def _server_url(server: Json, source: URL) -> URL | None:
    def default(variable: re.Match[str]) -> str:
        value = as_dict(as_dict(server.get("variables")).get(variable[1])).get("default")
        return str(value)[:MAX_PATH] if isinstance(value, str | int) else variable[0]

    written = VARIABLE.sub(default, line(server.get("url"), MAX_PATH), count=10) or "/"
    url = None if "{" in written else parse_url(absolute_url(str(source), written))
    if url is None:
        return None
    # An app behind a proxy that ends TLS believes itself to be at http.
    is_behind_proxy = url.host == source.host and (source.scheme, url.scheme) == ("https", "http")
    return (source if is_behind_proxy else url).origin().with_path(url.raw_path, encoded=True)


def absolute_url(base: str, relative: str) -> str:
    try:
        return urljoin(base, relative)
    except ValueError:
        return ""


def _schemes(
    document: Json, url: str, server: str, references: References, warnings: list[str]
) -> list[Scheme]:
    """A card declares its security in OpenAPI's words, so one reader serves both."""
    declared = {}
    for name, written in as_dict(as_dict(document.get("components")).get("securitySchemes")).items():
        try:
            scheme = references.follow(written, url).fields
        except Unsupported:
            scheme = {}
        flows = as_dict(scheme.get("flows"))
        usable = {
            key: as_dict(flows[key]) for key in ("clientCredentials", "authorizationCode") if key in flows
        }
        for flow in usable.values():
            for key in flow.keys() & {"tokenUrl", "authorizationUrl"}:
                flow[key] = absolute_url(f"{server}/", line(flow[key], MAX_PATH))
        # The hub runs no other flow, but can send a token that one has given.
        declared[name] = {"type": "bearer"} if flows and not usable else scheme
    return read_schemes({"securityschemes": declared, "security": document.get("security")}, warnings)
