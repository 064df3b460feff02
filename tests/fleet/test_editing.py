import pytest

from tests.fleet.desks import ON_LOOPBACK, Desk, add, ask, audited, called, edit, names, ok, refusal
from tests.support.accounts import served
from trunkline import Hub
from trunkline.core.askers import LOCAL_USER
from trunkline.hub.admin.agents import AgentAdmin

BEARER = {"type": "bearer", "token": "planted-token"}
IN_THE_QUERY = {
    "securitySchemes": {"k": {"type": "apiKey", "in": "query", "name": "k"}},
    "security": [{"k": []}],
}


async def refresh(client):
    return ok(await client.post("/api/agents/parcel-desk/refresh"))


async def approve(client, pending):
    return await client.post("/api/agents/parcel-desk/approve", json={"digest": pending["digest"]})


async def test_a_user_sees_what_they_may_ask_and_no_settings(ann, bob, desk):
    await add(ann, desk, auth=BEARER)
    await add(ann, desk, name="staff-only", roles=["staff"])
    (agent,) = ok(await bob.get("/api/agents"))
    assert (agent["name"], agent["managed"], agent["skills"][0]["name"]) == ("parcel-desk", False, "Tracking")
    assert "127.0.0.1" not in (await bob.get("/api/agents/parcel-desk")).text
    assert await called(bob, "@staff-only hello") == []
    refusal(await bob.get("/api/agents/staff-only"), 404)
    for method, path in [("PATCH", ""), ("DELETE", ""), ("POST", "/test"), ("POST", "/refresh")]:
        refusal(await bob.request(method, f"/api/agents/parcel-desk{path}", json={}), 403)


async def test_an_added_example_routes_and_auto_route_off_needs_a_mention(ann, desk):
    await add(ann, desk)
    assert await called(ann, "Reschedule the courier") == []
    ok(await edit(ann, examples=["Reschedule the courier"]))
    assert await called(ann, "Reschedule the courier") == ["parcel-desk"]
    ok(await edit(ann, auto_route=False))
    assert await called(ann) == []
    assert await called(ann, "@parcel-desk hello") == ["parcel-desk"]


@pytest.mark.parametrize(
    "auth", [BEARER, {"type": "headers", "headers": {"Authorization": "Bearer planted-token"}}]
)
async def test_settings_can_be_sent_back_as_they_were_shown(ann, desk, auth):
    agent = await add(ann, desk, url=f"{desk.url}?code=planted", auth=auth)
    assert "planted" not in str(agent)
    ok(await edit(ann, **agent["settings"] | {"slow": True, "endpoint": f"{desk.url}/other"}))
    ok(await ann.post("/api/agents/parcel-desk/test"))
    assert (desk.calls[0].path, desk.calls[0].headers["Authorization"]) == ("/other", "Bearer planted-token")
    assert (await audited(ann))[1]["details"]["changed"] == ["endpoint", "slow"]
    await refresh(ann)
    assert desk.requests[-1].query["code"] == "planted"
    assert "in full" in refusal(await edit(ann, url=f"{desk.url}/other?…"), 400)


async def test_credentials_can_be_replaced_and_removed(ann, desk):
    await add(ann, desk, auth=BEARER)
    for auth, sent in [({"token": "newer"}, "Bearer newer"), (None, None)]:
        ok(await edit(ann, auth=auth))
        await ask(ann)
        assert desk.calls[-1].headers.get("Authorization") == sent


async def test_a_stored_secret_follows_no_edit_to_another_origin(ann, desk):
    client = {"type": "oauth2", "client_id": "hub", "client_secret": "planted"}
    await add(ann, desk, auth=client | {"token_url": f"{desk.url}/token"})
    await add(ann, desk, name="plain", secret="planted")
    async with Desk().serving() as other:
        for changes in ({"url": other.url}, {"endpoint": other.url}):
            assert "Enter auth.client_secret again" in refusal(await edit(ann, **changes), 400)
            assert "Enter secret again" in refusal(await edit(ann, "plain", **changes), 400)
        moved = {"token_url": f"{other.url}/token"}
        refusal(await edit(ann, auth=moved), 400)
        refusal(await edit(ann, auth={"type": "authorization_code", "client_id": "hub", **moved}), 400)
        assert other.requests == []

        ok(await edit(ann, auth=moved | {"client_secret": "entered again"}))
        await ask(ann, "@parcel-desk hello")
        assert other.requests[0].path == "/token"


async def test_a_stored_secret_does_not_follow_another_card_to_another_token_url(ann, desk):
    def sign_in_at(server):
        flows = {"clientCredentials": {"tokenUrl": f"{server.url}/token", "scopes": {}}}
        desk.card |= {"securitySchemes": {"o": {"type": "oauth2", "flows": flows}}, "security": [{"o": []}]}

    sign_in_at(desk)
    await add(ann, desk, auth={"type": "oauth2", "client_id": "hub", "client_secret": "planted"})
    async with Desk().serving() as other:
        sign_in_at(other)
        assert "Enter auth.client_secret again" in refusal(await edit(ann, url=f"{desk.url}/second"), 400)
        assert other.requests == []


async def test_a_changed_card_waits_until_exactly_that_change_is_approved(ann, desk):
    await add(ann, desk, auth={"type": "api_key", "key": "planted"})
    desk.endpoint = f"{desk.url}/moved"
    shown = (await refresh(ann))["pending"]
    assert shown["endpoint"] == desk.endpoint
    assert ok(await edit(ann, auth={"key": "planted-2"}))["pending"] == shown
    await ask(ann)
    assert desk.calls[-1].path == "/rpc"

    desk.card |= IN_THE_QUERY
    assert "not the change" in refusal(await approve(ann, shown), 409)
    agent = ok(await approve(ann, ok(await ann.get("/api/agents/parcel-desk"))["pending"]))
    assert (agent["pending"], agent["endpoint"]) == (None, desk.endpoint)
    await ask(ann)
    assert desk.calls[-1].path_qs == "/moved?k=planted-2"
    refusal(await approve(ann, shown), 409)


async def test_a_change_shown_by_one_replica_is_approved_on_another(database_url, desk, monkeypatch):
    monkeypatch.setenv("TRUNKLINE_SECRET_KEY", "a key that the two replicas share, for this test")
    config = ON_LOOPBACK | {"database": database_url}
    async with served(config) as one, served(config) as two:
        here = await one.user("ann@a.example", "a", "admin")
        there = two.client(here.key)
        await add(here, desk)
        await ask(there)
        desk.endpoint = f"{desk.url}/moved"
        shown = (await refresh(here))["pending"]
        await ask(there)

        ok(await approve(there, shown))

        await ask(here), await ask(there)
        assert [call.path for call in desk.calls] == ["/rpc", "/rpc", "/moved", "/moved"]
        assert (await refresh(here))["pending"] is None


async def test_a_tenants_cards_cannot_grow_without_limit(site, ann, desk, monkeypatch):
    monkeypatch.setattr("trunkline.store.agents.MAX_FLEET_BYTES", 50_000)
    desk.card["padding"] = "x" * 30_000
    await add(ann, desk)
    again = await ann.post("/api/agents", json={"url": desk.url, "name": "twin"})
    assert "entries and cards" in refusal(again, 413)
    assert "entries and cards" in refusal(await edit(ann, examples=["x" * 900] * 30), 413)
    await add(await site.user("eve@b.example", "b", "admin"), desk)

    desk.card |= {"padding": "x" * 60_000, "description": "Grown."}
    agent = await refresh(ann)

    assert "entries and cards" in agent["problem"] and agent["description"] == "A sample agent."
    assert await names(ann) == await called(ann) == ["parcel-desk"]


async def test_trying_agents_out_has_a_rate_limit_of_its_own(desk):
    async with served(ON_LOOPBACK | {"limits": {"turns_per_minute": {"tenant": 2}}}) as site:
        ann, entry = await site.user("ann@a.example", "a", "admin"), {"url": desk.url}
        ok(await ann.post("/api/agents/preview", json=entry))
        await add(ann, desk)
        for path, body in [("preview", entry), ("test", {"entry": entry}), ("parcel-desk/test", {})]:
            assert "tests of agents" in refusal(await ann.post(f"/api/agents/{path}", json=body), 429)
        assert desk.calls == []
        assert await called(ann) == ["parcel-desk"]


async def test_an_agent_that_is_down_says_so_and_can_still_be_disabled(ann):
    async with Desk().serving() as desk:
        await add(ann, desk)
    assert (await refresh(ann))["problem"] == "it could not be reached"
    assert ok(await edit(ann, enabled=False))["status"] == "disabled"


async def test_an_owner_manages_an_agent_but_widens_nothing(ann, bob, desk):
    settings = {"roles": ["staff", "ops"], "share": ["history"], "auto_route": False}
    await add(ann, desk, owners=["Bob@a.example"], **settings)
    async with Desk().serving() as other:
        for changes in (
            {"share": ["history", "identity"]},
            {"share": None, "secret": "planted"},
            {"owners": ["bob@a.example", "eve@a.example"]},
            {"roles": []},
            {"roles": ["staff", "user"]},
            {"auto_route": True},
            {"name": "orders"},
            {"url": other.url},
            {"endpoint": other.url},
            {"auth": {"type": "oauth2", "client_id": "a", "client_secret": "b", "token_url": other.url}},
        ):
            assert "Only an admin" in refusal(await edit(bob, **changes), 403)
        assert other.requests == []
    refusal(await bob.post("/api/agents", json={"url": desk.url}), 403)

    ok(await edit(bob, share=[], roles=["ops"], examples=["Hello"], auth=BEARER))
    desk.endpoint = f"{desk.url}/moved"
    ok(await approve(bob, (await refresh(bob))["pending"]))
    ok(await bob.delete("/api/agents/parcel-desk"))
    assert await names(ann) == []


async def test_a_program_manages_agents_as_the_api_does(desk):
    config = {"network": {"allow": ["127.0.0.1"]}, "routing": {"embeddings": "none"}}
    async with Hub(config) as hub:
        await AgentAdmin(hub.services, hub.registry).add(LOCAL_USER, {"url": desk.url})
        assert (await hub.ask("Where is my parcel?")).reply == "It is on its way."


async def test_no_value_of_the_wrong_kind_breaks_an_edit_or_the_next_turn(ann, desk):
    agent = await add(ann, desk, auth=BEARER)
    wrong = [
        -1,
        1e300,
        "9" * 30,
        "",
        [[]],
        {"type": []},
        {"headers": {"a": None}},
        {"type": "headers", "headers": 1},
    ]
    for key in [*agent["settings"], "secret", "import", "import_", "tenants"]:
        for value in wrong:
            assert (await edit(ann, agent["id"], **{key: value})).status_code in (200, 400), (key, value)
    assert await called(ann, f"@{(await names(ann))[0]} hello")
