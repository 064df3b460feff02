"""Reading documents, and refusing those that are huge, circular or broken."""

import json

import pytest
from aiohttp import web

from tests.connectors.bots import add
from tests.connectors.openapi.apis import approve, described, document, obey, operation, use
from tests.fleet.desks import ok, refusal
from tests.support.accounts import served
from tests.support.servers import serve_routes
from trunkline.models.scripted import ScriptedModel

YAML = """
openapi: 3.1.0
info: {title: Things, version: 1}
servers: [{url: "/{stage}/", variables: {stage: {default: v2}}}]
x-shared: &shared {in: query, required: true}
paths:
  /things/{id}:
    parameters: [{name: id, in: path}]
    get:
      parameters:
        - {<<: *shared, name: on, schema: {enum: [NO, 2024-01-31, 12:30]}}
      responses: {200: {description: Fine}}
"""
ALIAS_BOMB = "openapi: 3.0.0\na0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)
)


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def posting(schema, **schemas):
    body = {"required": True, "content": {"application/json": {"schema": schema}}}
    return document(
        {"/things": {"post": operation("make", requestBody=body)}}, components={"schemas": schemas}
    )


def offered(site, name):
    return next(tool for tool in site.hub.services.model.requests[-1].tools if tool.name == name).parameters


async def test_yaml_is_read_as_version_1_2(site, ann):
    async with described(YAML) as api:
        ok(await add(ann, api.url, tools=["get_things_id"]))
        await use(ann, "things", "get_things_id", id="a", on="NO")
    assert api.calls[0].raw_path == "/v2/things/a?on=NO"
    assert offered(site, "get_things_id")["properties"]["on"] == {"enum": ["NO", "2024-01-31", "12:30"]}


BAD_DOCUMENTS = {
    "Swagger 2.0": lambda: {"swagger": "2.0", "paths": {}},
    "version '4.0.0'": lambda: document(openapi="4.0.0"),
    "not valid JSON": lambda: json.dumps(document())[:-5],
    "not valid YAML": lambda: "openapi: 3.0.0\npaths: [\n",
    "YAML aliases": lambda: ALIAS_BOMB,
    "alias that is circular": lambda: "openapi: 3.0.0\npaths: &a {/x: *a}",
    "nested more than": lambda: "openapi: 3.0.0\npaths: " + "[" * 200,
    "limit of 32 MB": lambda: document(x=" " * 33 * 2**20),
    "2,000,000 values": lambda: document(x=[0] * 2_000_001),
    "5,000 operations": lambda: document({f"/{number}": {"get": {}} for number in range(5001)}),
    "circular $ref": lambda: posting(ref("A"), A=ref("B"), B=ref("A")),
    "leads nowhere": lambda: posting(ref("Gone")),
    "not to an http": lambda: posting({"$ref": "urn:sample:thing"}),
    "no operation that can be used": lambda: document(paths=[1]),
    "no server with a full address": lambda: document(servers=[{"url": "https://{host}/v1"}]),
}


@pytest.mark.parametrize("cause", BAD_DOCUMENTS)
async def test_a_bad_document_is_refused_with_the_cause(ann, cause):
    async with described(BAD_DOCUMENTS[cause]()) as api:
        assert cause in refusal(await add(ann, api.url, tools=["make"]), 400)


async def test_swagger_is_named_when_found_under_a_base_url(ann):
    async def missing(_):
        raise web.HTTPNotFound

    async with described({"swagger": "2.0"}) as api:
        api.reply = missing
        assert "Swagger 2.0" in refusal(await add(ann, api.origin), 400)


async def test_references_that_multiply_are_cut_short(site, ann):
    schemas = {f"S{n}": {"properties": {key: ref(f"S{n + 1}") for key in "abcdefgh"}} for n in range(40)}
    async with described(posting(ref("S0"), **schemas, S40={})) as api:
        ok(await add(ann, api.url, tools=["make"]))
        await approve(ann, await use(ann, "things", "make", a={"b": {"c": {}}}))
    assert await api.calls[0].text() == '{"a":{"b":{"c":{}}}}'
    assert len(json.dumps(offered(site, "make"))) < 32_000


async def test_a_body_is_put_together_from_its_parts(site, ann):
    base = {"required": ["id", "name"], "properties": {"id": {"readOnly": True}, "name": {"type": "string"}}}
    size = {"type": "integer", "nullable": True, "minimum": 0, "exclusiveMinimum": True}
    async with described(posting({"allOf": [ref("Base"), {"properties": {"size": size}}]}, Base=base)) as api:
        ok(await add(ann, api.url, tools=["make"]))
        await use(ann, "things", "make", name="a")
    properties = {"name": {"type": "string"}, "size": {"type": ["integer", "null"], "minimum": 0}}
    assert offered(site, "make") == {"type": "object", "properties": properties, "required": ["name"]}


async def test_references_lead_through_other_files(ann):
    files = {
        "parts/path.yaml": "get: {operationId: look, parameters: [$ref: 'shared.yaml#/a~1b']}",
        "parts/shared.yaml": "a/b: {name: size, in: query}",
    }
    async with described(document({"/things": {"$ref": "parts/path.yaml"}}), **files) as api:
        ok(await add(ann, api.url, tools=["look"]))
        await use(ann, "things", "look", size=3)
    assert api.calls[0].raw_path == "/things?size=3"


async def test_servers_references_and_redirects_obey_the_address_policy():
    async with described() as api, described() as barred:
        config = {"network": {"allow": [api.origin.removeprefix("http://")]}}

        async def redirect(_):
            raise web.HTTPFound(barred.url)

        api.reply = redirect
        api.files["servers.json"] = document(servers=[{"url": barred.origin}])
        api.files["refs.json"] = posting({"$ref": f"{barred.url}#/info"})
        config["agents"] = [{"url": f"{api.origin}/servers.json", "name": "operators", "tools": ["look"]}]
        async with served(config, model=ScriptedModel(obey)) as site:
            ann = await site.user("ann@a.example", "a", "admin")
            for name in ("servers", "refs", "redirected"):
                refused = await add(ann, f"{api.origin}/{name}.json", tools=["look"])
                assert "private address" in refusal(refused, 400)
            ok(await add(ann, api.url, tools=["look"]))
            for agent in ("things", "operators"):
                assert "private address" in (await use(ann, agent, "look"))["reply"]
    assert barred.calls == barred.fetches == []


@pytest.mark.parametrize("path", ["/openapi.json", "", "/spec"])
async def test_a_document_of_an_api_elsewhere_is_not_sent_the_key_when_endpoint_is_forgotten(ann, path):
    auth = {"type": "bearer", "token": "planted-token"}
    async with described() as api, described(document(servers=[{"url": api.origin}])) as host:
        host.files["spec"] = host.files["openapi.json"]
        added = await add(ann, host.origin + path, tools=["look"], auth=auth)
        assert "set its `endpoint`" in refusal(added, 400)
    assert {request.headers.get("Authorization") for request in host.fetches + host.calls} == {None}


@pytest.mark.parametrize("status", [401, 403, 404])
async def test_a_hidden_document_is_sent_the_key_only_if_endpoint_names_its_server(ann, status):
    keys = []

    async def guarded(request):
        keys.append(request.headers.get("Authorization"))
        return web.json_response(document()) if keys[-1] else web.Response(status=status)

    entry = {"tools": ["look"], "auth": {"type": "bearer", "token": "planted-token"}}
    async with serve_routes(web.get("/openapi.json", guarded)) as origin:
        assert "set `endpoint`" in refusal(await add(ann, f"{origin}/openapi.json", **entry), 400)
        assert set(keys) == {None}
        ok(await add(ann, f"{origin}/openapi.json", endpoint=origin, **entry))


async def test_a_misspelt_operation_is_named(ann):
    async with described() as api:
        assert "no operation named lok" in refusal(await add(ann, api.url, tools=["lok"]), 400)


@pytest.mark.parametrize("is_protected", [True, False])
async def test_a_card_apart_from_its_endpoint_gets_the_key_only_if_it_is_named_and_needs_it(
    ann, is_protected
):
    keys = []

    async def card(request):
        keys.append(request.headers.get("Authorization"))
        status = 401 if is_protected and not keys[-1] else 200
        return web.json_response({"name": "Desk", "url": api.origin, "skills": []}, status=status)

    path = "/.well-known/agent-card.json"
    async with described() as api, serve_routes(web.get(path, card)) as url:
        entry = {"endpoint": api.origin, "auth": {"type": "bearer", "token": "planted-token"}}
        if is_protected:
            assert "kind: a2a" in refusal(await add(ann, url, **entry), 400)
            assert set(keys) == {None}
            ok(await add(ann, url, kind="a2a", name="declared", **entry))
        ok(await add(ann, url + path, **entry))
        assert ok(await ann.post("/api/agents/desk/refresh"))["kind"] == "a2a"
    assert any(keys) == is_protected


@pytest.mark.parametrize("path", ["/openapi.json", "", "/spec"])
async def test_the_key_goes_to_the_api_and_not_to_the_documents_host(ann, path):
    async def deny(_):
        return web.Response(status=403)

    auth = {"type": "bearer", "token": "planted-token"}
    async with described() as api, described(document(servers=[{"url": api.origin}])) as host:
        host.files["spec"] = host.files["openapi.json"]
        host.reply = deny  # A storage bucket answers so for a file that it does not have.
        entry = {"url": host.origin + path, "endpoint": api.origin, "auth": auth}
        ok(await ann.post("/api/agents/preview", json=entry))
        ok(await add(ann, **entry, tools=["look"]))
        await use(ann, "things", "look")
    assert {request.headers.get("Authorization") for request in host.fetches + host.calls} == {None}
    assert api.calls[0].headers["Authorization"] == "Bearer planted-token"


async def test_an_operation_that_has_moved_or_become_a_read_waits_for_the_admin(ann, bob):
    async with described() as api:
        ok(await add(ann, api.url, tools=["look", "change"]))
        paths = {"/payroll": {"get": operation("look")}, "/things": {"get": operation("change")}}
        api.files["openapi.json"] = document(paths | {"/new": {"get": operation("new")}})
        pending = ok(await ann.post("/api/agents/things/refresh"))["pending"]
        assert [tool["target"] for tool in pending["tools"]] == ["GET /payroll", "GET /things"]
        for name in ("look", "change", "new"):
            await use(bob, "things", name)
        assert api.calls == []
        ok(await ann.post("/api/agents/things/approve", json={"digest": pending["digest"]}))
        await use(bob, "things", "look")
        assert [request.path for request in api.calls] == ["/payroll"]


async def test_an_operation_may_name_its_own_server(ann):
    def on(server, name):
        return {"servers": [{"url": server}], "get": operation(name)}

    async with described() as other:
        paths = {"/a": on("/v1", "a"), "/b": on("/v2", "b"), "/c": on(other.origin, "c")}
        async with described(document(paths)) as api:
            added = ok(await add(ann, api.url, tools=["a", "b", "c"]))
            for name in "abc":
                await use(ann, "things", name)
    assert [request.path for request in api.calls + other.calls] == ["/v1/a", "/v2/b"]
    assert "c (it is on another server)" in added["warnings"][0]


async def test_operations_that_share_an_id_are_named_apart(ann):
    async with described(document({"/a": {"get": operation("x"), "delete": operation("x")}})) as api:
        found = ok(await ann.post("/api/agents/preview", json={"url": api.url}))
    assert [tool["name"] for tool in found["tools"]] == ["x_get_a", "x_delete_a"]
