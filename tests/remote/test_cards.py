import asyncio
import json

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from tests.remote.wire import CARD, error, result, scripted, task
from tests.support.servers import serve_routes
from trunkline.a2a.client.cards import read_card
from trunkline.a2a.client.fetch import fetch_card
from trunkline.a2a.client.settings import RemoteSettings
from trunkline.cli.commands.check import app
from trunkline.core.errors import Failed
from trunkline.net.http import Access, Http, origin_of

SOURCE = "https://agents.example/orders/.well-known/agent-card.json"
GOOD = {
    "name": "orders",
    "url": "https://agents.example/orders",
    "protocolVersion": "0.3.0",
    "skills": [{"id": "a"}],
}


def read(link=None, **fields):
    return read_card(json.dumps(GOOD | fields).encode(), SOURCE, link)


def test_a_good_card_needs_no_repair_with_or_without_a_bom():
    assert (read().usable, read().warnings) == (True, [])
    assert read_card(json.dumps(GOOD, indent=1).replace("\n", "\r\n").encode("utf-8-sig"), SOURCE) == read()


@pytest.mark.parametrize(
    "origin",
    ["http://0.0.0.0:9", "http://[::]:9", "http://localhost", "http://orders:8", "http://a.b.svc.cluster.local",
     "http://10.0.0.5", "http://agents.example", ""],
)  # fmt: skip
def test_an_endpoint_that_leads_nowhere_is_moved_to_where_the_card_came_from(origin):
    report = read(url=f"{origin}/rpc")
    assert (report.endpoint, len(report.warnings)) == ("https://agents.example/rpc", 1)


def test_a_path_that_a_gateway_doubled_is_pointed_out():
    [warning] = read(url="https://agents.example/orders/orders/rpc").warnings
    assert "repeats /orders" in warning and "`endpoint`" in warning


def test_the_operators_endpoint_and_version_win():
    report = read(RemoteSettings(url=SOURCE, endpoint="http://localhost:9/x", version=1.0))
    assert (report.endpoint, report.dialect.version) == ("http://localhost:9/x", "1.0")


@pytest.mark.parametrize(
    "url", ["orders", "ftp://a.example", "https://me:pw@a.example", "http://a.example:0"]
)
def test_a_link_needs_a_plain_http_url(url):
    with pytest.raises(ValueError, match="URL"):
        RemoteSettings(url=url)


@pytest.mark.parametrize(
    ("fields", "types"),
    [
        ({"securitySchemes": {"a": {"type": "http", "scheme": "Bearer"}}}, ["bearer"]),
        (
            {"securitySchemes": {"a": {"apiKeySecurityScheme": {"name": "k", "location": "query"}}}},
            ["api_key"],
        ),
        ({"security_schemes": {"a": {"type": "oauth2"}, "b": {"type": "mutualTLS"}}}, ["oauth2", "mtls"]),
        ({"authentication": {"schemes": ["Basic", {"type": "apiKey"}]}}, ["basic", "api_key"]),
        ({"authentication": {"schemes": ["none"]}}, []),
        ({"authentication": {"required": False}}, []),
        ({"authentication": {"required": True}}, ["unknown"]),
        ({"authentication": {"schemes": ["wallet"]}}, ["unknown"]),
        ({"securitySchemes": {"a": {"type": "http", "scheme": "digest"}}}, ["unknown"]),
        ({"securitySchemes": "ask us"}, ["unknown"]),
        ({"security": [{"undeclared": []}]}, ["unknown"]),
    ],
)
def test_authentication_that_is_not_understood_is_never_read_as_none(fields, types):
    assert [scheme.type for scheme in read(**fields).auth] == types


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        (b"", "empty"),
        (b"<html>", "web page"),
        (b'{"name": ', "not valid JSON"),
        (b"[]", "not a JSON object"),
        (b"[" * 100_000, "nested"),
        (b" " * 2**21, "1 MB"),
        ("{}".encode("utf-16"), "UTF-8"),
        (b'{"detail": "Not Found"}', "not an agent card"),
        (b'{"name": "a"}', "no endpoint"),
        (b'{"url": "https://a.example", "preferredTransport": "GRPC"}', "GRPC"),
        (b'{"url": "https://a.example/mcp"}', "MCP"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_card_is_refused_with_its_reason(raw, reason):
    (problem,) = read_card(raw, None).problems
    assert reason in problem


def test_a_cards_text_is_bounded_and_clean():
    card = read(name="a\0\x1b\u202e\nb", description="x" * 9000, skills=["s"] * 900).card
    assert (card.name, len(card.description), len(card.skills)) == ("a b", 2000, 200)


keys = st.sampled_from(
    "name url skills examples capabilities extensions uri supportedInterfaces protocolBinding tenant "  # noqa: SIM905
    "protocolVersion securitySchemes security authentication schemes type flows scopes endpoints".split()
)
words = st.sampled_from(["http://a", "http://[::1", "//\ud800", "/x", "oauth2", "apiKey", "1.0", "REST"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=10,
)


@given(st.dictionaries(keys, values), st.sampled_from([None, SOURCE]))
def test_any_json_is_usable_or_refused(fields, source):
    report = read_card(json.dumps(GOOD | fields).encode(), source)
    assert report.problems or origin_of(report.endpoint)
    assert json.dumps(report.as_json(), ensure_ascii=False).encode()


async def test_a_card_is_found_at_the_older_path_and_revalidated_there():
    async def card(request):
        unchanged = request.headers.get("If-None-Match") == '"1"'
        headers = {"ETag": '"1"', "Cache-Control": "max-age=60"}
        return web.Response(status=304) if unchanged else web.json_response(GOOD, headers=headers)

    async with serve_routes(web.get("/a/.well-known/agent.json", card)) as url, Http() as http:
        access = Access(origin_of(url), trusted=True)
        first = await fetch_card(http, f"{url}/a/", access)
        again = await fetch_card(http, first.url, access, first.etag)
    assert (json.loads(first.raw), first.max_age, again.raw) == (GOOD, 60, None)


@pytest.mark.parametrize(
    ("status", "kind"), [(401, "denied"), (403, "denied"), (404, "protocol"), (503, "busy")]
)
async def test_a_card_that_needs_credentials_is_not_reported_as_missing(status, kind):
    async def refuse(_):
        return web.Response(status=status)

    async with serve_routes(web.get("/{path:.*}", refuse)) as url, Http() as http:
        with pytest.raises(Failed) as caught:
            await fetch_card(http, url, Access(origin_of(url), trusted=True))
    assert caught.value.failure.kind == kind


def test_check_reports_on_a_file(tmp_path):
    required = {"capabilities": {"extensions": [{"uri": "urn:pay", "required": True}]}}
    (tmp_path / "card.json").write_text(json.dumps(GOOD | required))
    report = json.loads(CliRunner().invoke(app, ["check", str(tmp_path / "card.json"), "--json"]).stdout)
    assert (report["usable"], report["version"], report["binding"]) == (True, "0.3", "JSONRPC")
    assert "urn:pay" in report["warnings"][0]
    missing = CliRunner().invoke(app, ["check", str(tmp_path / "none.json")])
    assert missing.exit_code == 1
    assert "cannot be read" in missing.stdout


async def test_a_probe_tells_what_really_works():
    answered = task("COMPLETED", a="Hi")
    async with scripted(error(-32601), result(answered), result(answered), card=CARD) as agent:
        run = await asyncio.to_thread(CliRunner().invoke, app, ["check", agent.url, "--probe"])
    assert "answered in 0.3 JSONRPC, did not stream, kept its context" in run.stdout


HOME = "https://shop.example"


@pytest.mark.parametrize(
    "fields",
    [
        {"endpoints": {"mcp": f"{HOME}/mcp", "openapi": f"{HOME}/openapi.json"}},
        {"protocolVersion": "0.3.0", "endpoints": {"mcp": f"{HOME}/mcp", "rest": f"{HOME}/api"}},
        {"interfaces": [{"type": "mcp", "url": f"{HOME}/tools"}, {"type": "openapi", "url": f"{HOME}/api"}]},
        {"mcp": {"url": f"{HOME}/mcp"}, "openapi_url": f"{HOME}/spec.json", "capabilities": {}},
        {"protocols": ["MCP", "OpenAPI"]},
        {"api": {"type": "openapi", "url": f"{HOME}/spec.yaml"}},
        {
            "url": f"{HOME}/en",
            "homepage": f"{HOME}/en",
            "protocolVersion": "0.3",
            "mcpServer": f"{HOME}/tools",
        },
        {"protocolVersion": "2025-06-18"},
    ],
)
def test_a_description_of_another_kind_of_service_is_refused(fields):
    written = {"name": "Shop", "url": HOME, "skills": [{"name": "Search"}]} | fields
    for source in (None, f"{HOME}/.well-known/agent-card.json"):
        (problem,) = read_card(json.dumps(written).encode(), source).problems
        assert "not an A2A agent" in problem


@pytest.mark.parametrize(
    "fields",
    [
        {"description": "Wraps an MCP server.", "skills": [{"name": "mcp", "tags": ["openapi"]}]},
        {"url": f"{HOME}/a2a", "endpoints": {"openapi": f"{HOME}/openapi.json"}},
        {"endpoints": {"a2a": HOME, "mcp": f"{HOME}/mcp"}},
        {"protocolVersion": "0.3.0", "documentationUrl": f"{HOME}/openapi.json"},
        {"preferredTransport": "JSONRPC", "protocols": ["mcp"]},
        {"capabilities": {"mcp": False}},
        {"documentationUrl": f"{HOME}/openapi.json", "iconUrl": f"{HOME}/mcp.png"},
        {"skills": [{"name": "Search"}], "documentation": f"{HOME}/llms.txt"},
    ],
)
def test_an_agent_may_offer_other_protocols_too(fields):
    assert read_card(json.dumps({"name": "Shop", "url": HOME} | fields).encode(), None).usable


@pytest.mark.parametrize(
    "fields",
    [
        {"url": HOME, "links": {"website": HOME, "llms_txt": f"{HOME}/llms.txt"}},
        {"schema_version": "1.0", "endpoints": {"profile": "/profile.json"}},
        {"protocols": ["ERC-8004"], "endpoints": [{"type": "https", "url": f"{HOME}/api/compose"}]},
    ],
)
def test_a_sites_manifest_for_crawlers_is_refused(fields):
    written = json.dumps({"name": "Shop"} | fields).encode()
    (problem,) = read_card(written, f"{HOME}/.well-known/agent.json").problems
    assert "not an A2A agent" in problem
