"""Every route in the OpenAPI document, called by people who should get nothing from it."""

import re
from itertools import product

import pytest

from tests.accounts.victim import PRIVATE, victims_hub

PUBLIC = {
    "GET /health",
    "GET /ready",
    "GET /.well-known/jwks.json",
    "GET /extensions",
    "GET /extensions/{name}.{kind}",
    "GET /api/me",
    "POST /api/session",
    "DELETE /api/session",
    "POST /api/password-reset",
    "POST /api/session/link",
    "POST /api/session/link/check",
    "POST /api/setup",
    "POST /api/setup/check",
    "GET /auth/oidc/{provider}",
    "GET /auth/oidc/{provider}/callback",
    "GET /links/callback",
}
WATCHED = "threads", "approvals", "users", "keys", "budget", "agents", "tenant", "feedback", "cases"


@pytest.fixture
async def scene():
    async with victims_hub() as scene:
        yield scene


def example(schema, scene, name=""):
    """A value that fits the schema, with one of the victim's ids wherever its name asks for that."""
    if "$ref" in schema:
        return example(
            scene.document["components"]["schemas"][schema["$ref"].rpartition("/")[2]], scene, name
        )
    if (snake := re.sub("Id$", "_id", name)) in scene.ids:
        return scene.ids[snake]
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return example(choices[0], scene, name)
    if "const" in schema or "enum" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    if schema.get("type") == "object":
        wanted = {*schema.get("required", ()), *scene.ids, "threadId"}
        return {k: example(v, scene, k) for k, v in schema.get("properties", {}).items() if k in wanted}
    if schema.get("type") == "array":
        return [example(schema.get("items", {}), scene)]
    return {"integer": 1, "number": 1, "boolean": True}.get(schema.get("type"), "someone@example.com")


def requests(scene):
    """Each route's name, and a request to it. A parameter of unknown meaning gets each id in turn."""
    for path, operations in scene.document["paths"].items():
        names = re.findall(r"{(\w+)}", path)
        choices = [[scene.ids[name]] if name in scene.ids else scene.ids.values() for name in names]
        for (method, operation), values in product(operations.items(), product(*choices)):
            body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
            query = [each for each in operation.get("parameters", ()) if each["in"] == "query"]
            every = {each["name"]: example(each["schema"], scene, each["name"]) for each in query}
            needed = {each["name"]: every[each["name"]] for each in query if each.get("required")}
            for params in [needed, *(needed | {name: value} for name, value in every.items())]:
                request = {
                    "method": method,
                    "url": path.format(**dict(zip(names, values, strict=True))),
                    "params": params,
                    "json": None
                    if method == "get"
                    else example(body.get("schema", {"type": "object"}), scene),
                }
                yield f"{method.upper()} {path}", request


async def belongings(scene):
    paths = *WATCHED, f"threads/{scene.ids['thread_id']}"
    return [(await scene.victim.get(f"/api/{path}")).raise_for_status().json() for path in paths]


@pytest.mark.parametrize("who", ["nobody", "a colleague", "another tenant's admin"])
async def test_no_route_shows_or_changes_what_is_someone_elses(scene, who):
    client = {
        "nobody": scene.site.client(),
        "a colleague": await scene.site.user("colleague@example.com", "acme"),
        "another tenant's admin": await scene.site.user("boss@example.com", "rival", "admin"),
    }[who]
    before, wrong = await belongings(scene), []
    shared = ("agent_id", "agent_name") if who == "a colleague" else ()
    theirs = [value for name, value in scene.ids.items() if name not in ("number", *shared)]

    for route, request in requests(scene):
        reply = await client.request(**request)
        # A refusal may quote what it was sent.
        hidden = [word for word in (PRIVATE, *theirs) if reply.is_success or word not in str(request)]
        names_theirs = any(word in f"{request['url']} {request['json']}" for word in theirs)
        if any(word in reply.text for word in hidden):
            wrong.append(f"{route} shows {reply.text[:300]}")
        if route not in PUBLIC and (
            reply.status_code != 401
            if who == "nobody"
            else names_theirs and reply.status_code not in (403, 404)
        ):
            wrong.append(f"{route} answers {reply.status_code} {reply.text[:200]}")

    assert wrong == []
    assert await belongings(scene) == before


async def test_the_walk_names_real_things_on_every_route(scene):
    """The owner's own requests succeed, so the others' are refused for who they are."""
    reads = [(route, request) for route, request in requests(scene) if route.startswith("GET /api/")]
    reached = {route for route, request in reads if (await scene.victim.request(**request)).is_success}
    assert reached == {route for route, _ in reads}
    assert {route for route, _ in requests(scene)} >= PUBLIC


async def test_the_doors_that_the_document_leaves_out_need_credentials_too(scene):
    nobody, call = scene.site.client(), {"jsonrpc": "2.0", "id": 1, "method": "ListTasks", "params": {}}
    for path in ("/mcp", "/a2a", f"/a2a/{scene.ids['agent_name']}"):
        assert (await nobody.post(path, json=call)).status_code == 401
    name, card = scene.ids["agent_name"], "/.well-known/agent-card.json"
    assert name not in (await nobody.get(card)).text
    real, made_up = [(await nobody.get(f"/a2a/{each}{card}")).text for each in (name, "madeup")]
    assert real == made_up.replace("madeup", name)
