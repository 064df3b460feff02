"""Telling an agent's card from a description of some other service, which sites publish at the same path."""

import re
from collections.abc import Iterator
from typing import Any

from trunkline.a2a.client.addresses import UnusableCard, parse_url
from trunkline.a2a.client.values import as_dict, line, loose_dict, normalized
from trunkline.core.events import Json

_PROTOCOLS = {
    "MCP": re.compile(r"mcp|modelcontextprotocol"),
    "OpenAPI": re.compile(r"openapi|swagger"),
    "GraphQL": re.compile(r"graphql"),
}
_SITE_MANIFEST = re.compile(r"llms(full)?txt|schemaversion|e(rc|ip)8004")
_A2A = re.compile(r"a2a|agent2agent|jsonrpc|httpjson|messagesend")
_A2A_VERSION = re.compile(r"v?[01]\.\d")
_MCP_VERSION = re.compile(r"\d{4}-\d\d-\d\d")
_INTERFACE_KEYS = ("endpoints", "interfaces", "protocols", "protocol", "services", "apis", "api", "remotes")
_PROSE = ("name", "description", "skills", "tags", "keywords", "provider", "schema")
_PROSE_LINKS = ("documentationurl", "iconurl")
_WEB_PAGES = ("homepage", "website", "websiteurl", "documentationurl", "repository")


def refuse_other_services(card: Json) -> None:
    """Raise `UnusableCard` for a file that names other protocols, and no place where A2A is spoken."""
    version = line(card.get("protocolversion"), 30)
    if _MCP_VERSION.fullmatch(version):
        raise UnusableCard(f"This describes an MCP server, not an A2A agent: {version} is a version of MCP.")
    if card.get("supportedinterfaces") or card.get("endpoint"):
        return
    listed = list(_labels([card.get(key) for key in _INTERFACE_KEYS]))
    technical = {key: value for key, value in card.items() if not key.endswith(_PROSE + _PROSE_LINKS)}
    labels = list(_labels(technical))
    others = [name for name, pattern in _PROTOCOLS.items() if any(map(pattern.search, labels))]
    if not (others or version or "skills" in card) and any(map(_SITE_MANIFEST.search, labels)):
        others = ["crawlers"]
    if not others or any(_A2A.search(label) and "mcp" not in label for label in listed):
        return
    url = parse_url(line(card.get("url"), 2000))
    pages = [as_dict(card.get("provider")).get("url"), *(card.get(key) for key in _WEB_PAGES)]
    is_named_page = url is not None and any(parse_url(line(page, 2000)) == url for page in pages)
    if url is not None and url.path != "/" and not is_named_page:
        return
    # An agent may well answer at the root of its host, so its own claim to A2A counts there.
    if _A2A.search(normalized(card.get("preferredtransport"))) and not is_named_page:
        return
    lists_others = any(pattern.search(label) for pattern in _PROTOCOLS.values() for label in listed)
    if _A2A_VERSION.match(version) and not (lists_others or is_named_page):
        return
    raise UnusableCard(
        f"This describes a service for {' and '.join(others)}, not an A2A agent: it names no A2A endpoint. "
        "If there is one, set `endpoint`."
    )


def _labels(value: Any, depth: int = 4) -> Iterator[str]:
    """Yield the keys and the one-word values of a description, normalized."""
    if isinstance(value, str) and " " not in value:
        url = parse_url(value)
        yield normalized(url.path if url else value)
    elif isinstance(value, dict) and depth:
        for key, item in loose_dict(value).items():
            if item is not False:
                yield key
                yield from _labels(item, depth - 1)
    elif isinstance(value, list) and depth:
        for item in value[:20]:
            yield from _labels(item, depth - 1)
