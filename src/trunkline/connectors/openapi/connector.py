"""A REST API as an agent: a specialist on the hub's model, whose tools are the chosen operations."""

import asyncio
import re
from collections.abc import Collection
from dataclasses import replace

from yarl import URL

from trunkline.a2a.client.addresses import override_warnings
from trunkline.a2a.client.fetch import Fetched
from trunkline.connectors.base import AgentReport, Link, OfferedTool, UrlConnector, unusable
from trunkline.connectors.openapi.client import ApiClient
from trunkline.connectors.openapi.description import Description
from trunkline.connectors.openapi.fetching import Download, names_a_document
from trunkline.connectors.openapi.sign_in import SignInFirst
from trunkline.connectors.settings import ConnectorSettings
from trunkline.connectors.specialists import specialist_for
from trunkline.core.agents import Agent
from trunkline.core.cards import Card
from trunkline.core.errors import Failed
from trunkline.core.failures import Failure
from trunkline.core.text import clipped
from trunkline.net.http import Access, Http, origin_of
from trunkline.tools.openapi.operations import READING_METHODS, Operation
from trunkline.tools.openapi.tool import OperationTool

FETCH_SECONDS = 30
NAMED = 10

_CARD_PATH = re.compile(r"/\.well-known/(?!openapi)|(agent|card)[^/]*\.json$", re.IGNORECASE)


class OpenApiConnector(UrlConnector):
    kind = "openapi"
    label = "a REST API with an OpenAPI document"
    keys = ("endpoint", "tools", "approval", "instructions")
    runs_here = True

    def is_suggested_by(self, url: str) -> bool:
        return names_a_document(URL(url)) and not _CARD_PATH.search(URL(url).path)

    async def fetch(
        self, settings: ConnectorSettings, http: Http, access: Access, etag: str | None
    ) -> Fetched:
        # A document that is kept apart from its API is often on a public host, which must not get the key.
        if origin_of(settings.endpoint or settings.url) != access.origin:
            access = replace(access, credential=None)
        try:
            async with asyncio.timeout(FETCH_SECONDS):
                return await Download(http, access).find(URL(settings.url), etag)
        except TimeoutError:
            text = f"reading its OpenAPI document timed out after {FETCH_SECONDS} s"
            raise Failed(Failure("timeout", text, retryable=True)) from None

    def read(self, raw: bytes, source: str, settings: ConnectorSettings) -> AgentReport:
        api = Description.from_json(raw)
        endpoint = settings.endpoint or api.server
        if not endpoint:
            raise unusable("its OpenAPI document names no server with a full address. Set `endpoint`")
        origins = {origin_of(endpoint), origin_of(api.server or endpoint)}
        for operation in api.operations:
            if operation.server and origin_of(operation.server) not in origins:
                api.left_out[operation.name] = "it is on another server"
        usable = [operation for operation in api.operations if operation.name not in api.left_out]
        report = AgentReport(
            Card(api.title or URL(endpoint).host or "api", api.about),
            endpoint,
            f"OpenAPI {api.version}",
            streaming=False,
            auth=api.schemes,
            tools=list(map(_offered, usable)),
            warnings=api.warnings + _warnings(api, source, settings),
        )
        chosen = set(settings.tools or ())
        filled = {name.lower() for name in (*settings.credential_names, *(each.name for each in api.schemes))}
        filled |= {name.lower() for name in URL(endpoint).query}
        operations = {each.name: _without(each, filled) for each in usable if each.name in chosen}
        report.parsed = operations, api.routes
        if not operations:
            names = _some([operation.name for operation in usable])
            cause = (
                f"it has no operation named {_some(sorted(chosen))}" if chosen else "no operation is chosen"
            )
            report.lacks = f"{cause}. List some of its {len(usable):,} under `tools`: {names}"
        return report

    def connect(self, report: AgentReport, link: Link) -> Agent:
        operations, routes = report.parsed
        endpoint = URL(report.endpoint)
        tools = []
        for offered in report.tools:
            if operation := operations.get(offered.name):
                own_path = operation.server and URL(operation.server).raw_path
                base = endpoint.with_path(own_path, encoded=True, keep_query=True) if own_path else endpoint
                writes = not offered.read_only
                client = ApiClient(link, base, once=writes)
                tools.append(OperationTool(operation, client.send, routes[operation.method], writes=writes))
        specialist = specialist_for(report, link, tools)
        if link.access.credential and link.settings.signs_in_each_user:
            return SignInFirst(specialist, link.access.credential)
        return specialist


def _offered(operation: Operation) -> OfferedTool:
    base = URL(operation.server).raw_path.rstrip("/") if operation.server else ""
    target = f"{operation.method} {base}{operation.path}"
    read_only = operation.method in READING_METHODS
    return OfferedTool(operation.name, clipped(operation.description, 200), read_only, target)


def _without(operation: Operation, filled: Collection[str]) -> Operation:
    """Leave out the parameters that the hub fills, so that a model cannot send a credential of its own."""
    kept = {
        argument: parameter
        for argument, parameter in operation.parameters.items()
        if parameter.location not in ("query", "header", "cookie") or parameter.name.lower() not in filled
    }
    schema = {
        "type": "object",
        "properties": {argument: operation.schema["properties"][argument] for argument in kept},
        "required": [argument for argument in operation.schema["required"] if argument in kept],
    }
    return replace(operation, parameters=kept, schema=schema)


def _warnings(api: Description, source: str, settings: ConnectorSettings) -> list[str]:
    warnings = override_warnings(api.server or "", settings.endpoint) if settings.endpoint else []
    if not settings.endpoint and origin_of(api.server) != origin_of(source):
        warnings.append(
            f"Requests go to {api.server}, and not where the document came from. "
            "To send credentials there, or to use another server, set `endpoint`."
        )
    if api.left_out:
        reasons = _some([f"{name} ({reason})" for name, reason in api.left_out.items()])
        warnings.append(f"{len(api.left_out):,} of its operations cannot be used: {reasons}.")
    return warnings


def _some(names: list[str]) -> str:
    return ", ".join(names[:NAMED]) + (", …" if len(names) > NAMED else "")
