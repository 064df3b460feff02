import asyncio

import pytest

from tests.fleet.desks import ON_LOOPBACK, QUESTION, Desk, add, ask, audited, called, edit, names, ok, refusal
from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.support.servers import free_port
from trunkline.hub.admin import agents


@pytest.fixture
def replicated(database_url, monkeypatch):
    monkeypatch.setenv("TRUNKLINE_SECRET_KEY", "a sample key that two replicas share")
    return ON_LOOPBACK | {"database": database_url}


async def test_the_next_turn_on_any_replica_uses_an_added_agent_and_no_other_tenant_can(replicated, desk):
    async with served(replicated) as first, served(replicated) as second:
        ann, eve = (
            await first.user("ann@a.example", "a", "admin"),
            await first.user("e@b.example", "b", "admin"),
        )
        bob = await second.user("bob@a.example", "a")
        assert await called(bob) == []

        agent = await add(ann, desk)
        assert (agent["name"], agent["status"], agent["dialect"]) == ("parcel-desk", "ready", "1.0 JSONRPC")
        assert agent["skills"][0]["examples"] == [QUESTION]
        assert (await ask(bob))["reply"] == "It is on its way."

        assert await names(eve) == await called(eve) == await called(eve, f"@parcel-desk {QUESTION}") == []
        for place in (f"/api/agents/{agent['id']}", "/api/agents/parcel-desk"):
            for method, path in [("GET", ""), ("PATCH", ""), ("DELETE", ""), ("POST", "/test")]:
                refusal(await eve.request(method, place + path, json={}), 404)
        assert len(desk.calls) == 1

        ok(await edit(ann, enabled=False))
        assert await called(bob) == []
        ok(await edit(ann, enabled=True))
        assert await called(bob) == ["parcel-desk"]
        ok(await ann.delete("/api/agents/parcel-desk"))
        assert await called(bob) == await names(bob) == []
        actions = ["agent.added", "agent.edited", "agent.edited", "agent.removed"]
        assert [entry["action"] for entry in await audited(ann)] == actions


async def test_of_replicas_that_add_one_name_at_once_only_one_succeeds(replicated, desk):
    async with served(replicated) as first, served(replicated) as second:
        ann = await first.user("ann@a.example", "a", "admin")
        clients, entry = [ann, second.client(ann.key)] * 3, {"url": desk.url, "name": "twin"}
        replies = await asyncio.gather(*(client.post("/api/agents", json=entry) for client in clients))
        assert sorted(reply.status_code for reply in replies) == [201, *[409] * 5]
        assert len(await audited(ann)) == 1


async def test_an_agent_outlasts_a_restart_while_it_is_down(replicated):
    async with served(replicated) as site, Desk().serving() as desk:
        await add(ann := await site.user("ann@a.example", "a", "admin"), desk)
    async with served(replicated) as site:
        (agent,) = ok(await site.client(ann.key).get("/api/agents"))
        assert (agent["status"], agent["title"]) == ("ready", "Parcel Desk")


async def test_a_replica_that_is_behind_cannot_bring_back_the_card_of_an_old_url(replicated, desk):
    async with served(replicated) as first, served(replicated) as second, Desk("New").serving() as new:
        agent = await add(ann := await first.user("ann@a.example", "a", "admin"), desk)
        behind = (await second.hub.registry.fleet("a")).members[agent["id"]]
        ok(await edit(ann, url=new.url))
        desk.card["description"] = "Changed at the old place."
        await behind.refresh()
        assert ok(await second.client(ann.key).get("/api/agents"))[0]["title"] == "New"


async def test_a_preview_shows_skills_and_warnings_and_saves_nothing(ann, desk):
    desk.card["capabilities"] = {"extensions": [{"uri": "urn:sample:x", "required": True}]}
    desk.card["securitySchemes"] = {"k": {"type": "apiKey", "in": "header", "name": "X-Desk"}}
    desk.card["security"] = [{"k": []}]
    shown = ok(await ann.post("/api/agents/preview", json={"url": desk.url}))
    assert (shown["name"], shown["credentials"][0]["name"]) == ("parcel-desk", "X-Desk")
    assert "requires the extension urn:sample:x" in shown["warnings"][0]
    assert shown["warnings"][-1] == "The card asks for credentials (api_key), and none were given."
    assert await names(ann) == await audited(ann) == desk.calls == []


async def test_a_test_message_works_before_and_after_saving(ann, desk):
    tried = ok(await ann.post("/api/agents/test", json={"entry": {"url": desk.url}}))
    assert (tried["outcome"], tried["reply"], await names(ann)) == ("completed", "It is on its way.", [])
    await add(ann, desk)
    desk.error = "no such shelf"
    tried = ok(await ann.post("/api/agents/parcel-desk/test"))
    assert tried["outcome"] == "failed"
    assert "no such shelf" in tried["detail"]


@pytest.mark.parametrize(
    ("entry", "status", "cause"),
    [
        ({"import": "myshop.reviews:agent", "url": None}, 400, "Only the operator can use 'import'"),
        ({"tenants": ["b"]}, 400, "Only the operator can use 'tenants'"),
        ({"auth": {"type": "bearer", "token": "${SAMPLE_TOKEN}"}}, 400, "only the config file can read"),
        ({"auth": {"type": "forward"}}, 403, "Only the operator"),
        ({"auth": {"type": "mtls", "cert_file": "client.pem"}}, 403, "Only the operator"),
        ({"auth": {"type": "bearer", "token": "planted\nsecret"}}, 400, "auth.bearer.token"),
        ({"url": None}, 400, "url: this is required"),
        ({"url": "desk"}, 400, "write a full http or https URL"),
        ({"auto_rout": True}, 400, "Did you mean 'auto_route'?"),
        ({"timeout": 1e300}, 400, "A timeout may be up to"),
        ({"examples": [" "]}, 400, "examples"),
        ({"roles": ["r" * 200_000]}, 413, "128 kB"),
    ],
)
async def test_an_entry_that_a_tenant_may_not_give_is_refused_before_any_request(
    ann, desk, entry, status, cause
):
    said = refusal(await ann.post("/api/agents", json={"url": desk.url} | entry), status)
    assert cause in said
    assert "planted" not in said
    assert desk.requests == []


async def test_an_agent_that_cannot_be_reached_is_refused_with_the_cause(ann):
    reply = await ann.post("/api/agents", json={"url": f"http://127.0.0.1:{free_port()}"})
    assert refusal(reply, 400) == "The agent cannot be used: it could not be reached."


async def test_the_address_policy_covers_the_url_the_endpoint_and_the_token_url(desk):
    config = {"network": {"allow": [desk.url.removeprefix("http://")]}}
    async with served(config) as site, Desk().serving() as unlisted:
        ann = await site.user("ann@a.example", "a", "admin")

        async def blocked(**entry):
            return "network.allow" in refusal(
                await ann.post("/api/agents", json={"url": desk.url} | entry), 400
            )

        client, token_url = {"client_id": "hub", "client_secret": "planted"}, f"{unlisted.url}/token"
        assert await blocked(url=unlisted.url)
        assert await blocked(endpoint=unlisted.url)
        assert await blocked(auth={"type": "oauth2", "token_url": token_url, **client})
        linked = {"type": "authorization_code", "token_url": token_url, "authorization_url": desk.url}
        assert await blocked(auth=linked | client)
        flows = {"clientCredentials": {"tokenUrl": token_url, "scopes": {}}}
        desk.card |= {"securitySchemes": {"o": {"type": "oauth2", "flows": flows}}, "security": [{"o": []}]}
        assert await blocked(auth={"type": "oauth2", **client})
        assert unlisted.requests == await names(ann) == []


async def test_a_name_is_fixed_when_the_agent_is_added(ann, desk):
    await add(ann, desk)
    desk.card["name"] = "Renamed"
    agent = ok(await ann.post("/api/agents/parcel-desk/refresh"))
    assert (agent["name"], agent["title"]) == ("parcel-desk", "Renamed")
    assert "already added, as 'parcel-desk'" in refusal(
        await ann.post("/api/agents", json={"url": desk.url}), 409
    )
    refusal(await ann.post("/api/agents", json={"url": desk.url, "name": "Parcel_Desk"}), 409)


async def test_a_tenants_agent_cannot_take_an_operators_name(desk):
    async with served(ON_LOOPBACK, agents=[FakeAgent("Parcel Desk Agent")]) as site:
        ann = await site.user("ann@a.example", "a", "admin")
        for name in ("parcel-desk-agent", "Parcel_Desk_Agent", "parcel-desk"):
            refusal(await ann.post("/api/agents", json={"url": desk.url, "name": name}), 409)
        added = await add(ann, desk)
        assert added["name"] == f"parcel-desk-{added['id'][-4:]}"
        refusal(await edit(ann, added["id"], name="parcel-desk-agent"), 409)
        assert await called(ann, "@parcel-desk hello") == ["parcel-desk-agent"]


async def test_an_operators_agent_that_comes_later_still_gets_its_name(replicated, desk):
    async with served(replicated) as site:
        added = await add(ann := await site.user("ann@a.example", "a", "admin"), desk)
    async with served(replicated, agents=[FakeAgent("Parcel Desk")]) as site:
        listed = {
            agent["source"]: agent["name"] for agent in ok(await site.client(ann.key).get("/api/agents"))
        }
        assert listed == {"operator": "parcel-desk", "tenant": f"parcel-desk-{added['id'][-4:]}"}


async def test_an_operators_agent_is_read_only_and_its_place_and_raw_errors_stay_hidden(desk):
    desk.error = "raw words"
    async with served({"agents": [desk.url]}) as site:
        ann = await site.user("ann@a.example", "a", "admin")
        turn = await ask(ann)
        for method, path in [("PATCH", ""), ("DELETE", ""), ("POST", "/refresh")]:
            assert "config file" in refusal(
                await ann.request(method, f"/api/agents/parcel-desk{path}", json={}), 403
            )
        for reply in (
            await ann.get("/api/agents/parcel-desk"),
            await ann.post("/api/agents/parcel-desk/test"),
            await ann.get(f"/api/inspect/turns/{turn['turn_id']}"),
        ):
            assert "failed" in reply.text
            assert "127.0.0.1" not in reply.text
            assert "raw words" not in reply.text


async def test_a_tenant_has_a_limit_of_agents(ann, desk, monkeypatch):
    monkeypatch.setattr(agents, "MAX_AGENTS", 1)
    await add(ann, desk)
    assert "Remove one first" in refusal(
        await ann.post("/api/agents", json={"url": desk.url, "name": "b"}), 409
    )
