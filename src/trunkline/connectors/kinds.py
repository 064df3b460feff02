"""The table of kinds, and finding out which of them is at a URL."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from trunkline.a2a.client.fetch import Fetched
from trunkline.connectors.a2a import A2aConnector
from trunkline.connectors.base import AgentReport, Connector, UrlConnector
from trunkline.connectors.imported import ImportConnector
from trunkline.connectors.mcp.connector import McpConnector
from trunkline.connectors.openai.connector import OpenAIConnector
from trunkline.connectors.openapi.connector import OpenApiConnector
from trunkline.connectors.settings import ConnectorSettings
from trunkline.core.errors import Failed
from trunkline.net.http import Access, Http, origin_of

# A URL is tried in this order. A2A is first, since a hub has the other interfaces too.
# MCP is last, since only a POST shows it for sure.
KINDS: dict[str, Connector] = {
    "import": ImportConnector(),
    "a2a": A2aConnector(),
    "openai": OpenAIConnector(),
    "openapi": OpenApiConnector(),
    "mcp": McpConnector(),
}

_KEYS_OF_SOME_KINDS = (
    "endpoint",
    "version",
    "secret",
    "context_id",
    "model",
    "tools",
    "approval",
    "instructions",
)
# A server that does not answer is not waited for again, and one that is refused stays so.
_FINAL_FAILURES = ("unreachable", "blocked", "timeout", "rejected")


def url_connector(kind: str) -> UrlConnector:
    connector = KINDS[kind]
    assert isinstance(connector, UrlConnector)
    return connector


def possible_kinds(settings: ConnectorSettings) -> list[UrlConnector]:
    """Return the kinds that an entry with a URL can mean. Raises `ValueError` if there are none."""
    known = {kind: each for kind, each in KINDS.items() if isinstance(each, UrlConnector)}
    if settings.kind and settings.kind not in known:
        raise ValueError(f"the kind of a url is one of: {', '.join(known)}")
    named = [known[settings.kind]] if settings.kind else known.values()
    given = [key for key in _KEYS_OF_SOME_KINDS if getattr(settings, key, None) not in (None, "")]
    if possible := [each for each in named if set(given) <= set(each.keys)]:
        return possible
    subject = f"the kind {settings.kind} does not take" if settings.kind else "no kind of agent takes"
    raise ValueError(f"{subject} {' together with '.join(given)}")


async def find_kind(
    connectors: Sequence[UrlConnector],
    settings: ConnectorSettings,
    http: Http,
    access_for: Callable[[UrlConnector], Access],
) -> tuple[UrlConnector, Fetched, AgentReport]:
    """Return the first kind that recognises the URL, with what it fetched and read. Raises `Failed`."""
    if not settings.endpoint and (found := await _found_apart(connectors, settings, http, access_for)):
        return found
    return await _first_found(connectors, settings, http, access_for)


async def _found_apart(
    connectors: Sequence[UrlConnector],
    settings: ConnectorSettings,
    http: Http,
    access_for: Callable[[UrlConnector], Access],
) -> tuple[UrlConnector, Fetched, AgentReport] | None:
    """Look without the credentials for an agent that is on another origin than what describes it.

    Any host may keep an API's document, and must not get the API's key.
    """
    movable = [each for each in connectors if "endpoint" in each.keys and access_for(each).credential]
    suggested = [each for each in connectors if each.is_suggested_by(settings.url)]
    is_document = any(each in movable for each in suggested)
    if all(each.has_card for each in movable) or (suggested and not is_document):
        return None
    try:
        connector, fetched, report = await _first_found(
            movable, settings, http, lambda each: replace(access_for(each), credential=None)
        )
    except Failed as error:
        if is_document and error.failure.kind in ("denied", "protocol"):
            fix = "It was asked without the credentials. If it should get them, set `endpoint` to its server"
            raise Failed(replace(error.failure, text=f"{error.failure.text.rstrip('.')}. {fix}")) from None
        if is_document or error.failure.kind in _FINAL_FAILURES:
            raise
        return None
    return (connector, fetched, report) if origin_of(report.endpoint) != origin_of(settings.url) else None


async def _first_found(
    connectors: Sequence[UrlConnector],
    settings: ConnectorSettings,
    http: Http,
    access_for: Callable[[UrlConnector], Access],
) -> tuple[UrlConnector, Fetched, AgentReport]:
    failures = []
    guess = None
    for connector in sorted(connectors, key=lambda each: not each.is_suggested_by(settings.url)):
        try:
            fetched = await connector.fetch(settings, http, access_for(connector), None)
            report = connector.read(fetched.raw or b"", fetched.url, settings)
            if not report.is_guess:
                return connector, fetched, report
            guess = connector, fetched, report
        except Failed as error:
            if error.failure.kind in _FINAL_FAILURES:
                raise
            failures.append(error.failure)
    if guess:
        return guess
    if telling := [failure for failure in failures if failure.kind != "protocol"]:
        raise Failed(telling[0])
    reasons = "; ".join(failure.text.rstrip(".") for failure in failures)
    raise Failed(replace(failures[0], text=reasons))
