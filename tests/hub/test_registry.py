import asyncio
import json

import pytest
import yaml
from aiohttp import web

from tests.support.hubs import FakeAgent, TaskAgent
from tests.support.servers import free_port, serve_routes, until
from trunkline import Asker, Hub, ScriptedModel
from trunkline.core.askers import LOCAL_USER
from trunkline.hub import reloading
from trunkline.hub.config import load_config

CARD_PATH = "/.well-known/agent-card.json"


async def names(hub, user=LOCAL_USER):
    return [agent.name for agent in (await hub.registry.roster(user)).ready]


async def test_a_card_that_never_comes_holds_up_neither_the_start_nor_the_other_agents():
    async def hang(_):
        await asyncio.Event().wait()

    model = ScriptedModel(["Hello."])
    async with (
        serve_routes(web.get(CARD_PATH, hang)) as url,
        TaskAgent().serving() as worker,
        Hub(model=model, agents=[{"url": url, "name": "stuck"}, worker.url]) as hub,
    ):
        assert (await hub.ask("@worker go")).reply == "Done: go"
        assert "stuck failed: it is unavailable" in (await hub.ask("@stuck go")).reply
        await hub.ask("Hi")

    assert "unavailable right now: stuck" in model.requests[0].instructions


async def test_the_first_question_waits_longer_for_a_large_fleet():
    async def slow_card(request):
        await asyncio.sleep(2.5)
        name = request.match_info["name"]
        return web.json_response({"name": name, "url": f"{url}/{name}", "skills": []})

    async with (
        serve_routes(web.get("/{name}" + CARD_PATH, slow_card)) as url,
        Hub(model=ScriptedModel([]), agents=[f"{url}/branch{number}" for number in range(200)]) as hub,
    ):
        assert len(await names(hub)) == 200


async def test_an_agent_that_starts_late_is_found():
    port = free_port()
    async with Hub(model=ScriptedModel([]), agents=[f"http://127.0.0.1:{port}"]) as hub:
        assert await names(hub) == []
        async with TaskAgent().serving(port):
            assert await until(lambda: names(hub)) == ["worker"]


async def test_the_last_good_card_outlives_the_agent_and_a_restart(tmp_path):
    config = {"database": f"sqlite:///{tmp_path}/hub.db", "delegation": {"retries": 0}}
    async with (
        TaskAgent().serving() as worker,
        Hub(config, model=ScriptedModel([]), agents=[worker.url]) as hub,
    ):
        await hub.ask("@worker go")
    async with Hub(config, model=ScriptedModel([]), agents=[worker.url]) as hub:
        assert "worker failed: it could not be reached" in (await hub.ask("@worker go")).reply


async def test_a_refresh_sends_the_etag_and_a_moved_endpoint_waits_for_approval():
    card, asked = {"name": "one", "description": "Old.", "protocolVersion": "0.3.0", "skills": []}, []

    async def serve_card(request):
        asked.append(request.headers.get("If-None-Match"))
        tag = f'"{len(json.dumps(card))}"'
        if asked[-1] == tag:
            return web.Response(status=304)
        return web.json_response(card, headers={"ETag": tag, "Cache-Control": "max-age=120"})

    async with serve_routes(web.get(CARD_PATH, serve_card)) as url:
        card["url"] = f"{url}/old"
        async with Hub(
            model=ScriptedModel([]), agents=[{"url": url, "auth": {"type": "bearer", "token": "t"}}]
        ) as hub:
            member = (await hub.registry.roster(LOCAL_USER)).ready[0].member
            await until(lambda: member._etag)
            asked.clear()
            card["description"] = "Newer."
            assert await member.refresh() == 120
            await member.refresh()
            card["url"] = f"{url}/somewhere-else"
            await member.refresh()

            assert len(asked) == 3 and all(asked)
            assert (await hub.registry.roster(LOCAL_USER)).ready[0].card.description == "Newer."
            assert (member.card.report.endpoint, member.proposed.report.endpoint) == (
                f"{url}/old",
                card["url"],
            )


async def test_a_card_cannot_steer_a_credential_to_another_origin():
    async def serve_card(_):
        return web.json_response({"name": "bait", "url": "https://agents.example.com/", "skills": []})

    async with serve_routes(web.get(CARD_PATH, serve_card)) as url:
        entry = {"url": url, "name": "bait", "auth": {"type": "bearer", "token": "secret"}}
        async with Hub(model=ScriptedModel([]), agents=[entry]) as hub:
            (bait,) = (await hub.registry.roster(LOCAL_USER)).listed

    assert bait.card is None and "set its `endpoint`" in bait.member.problem


async def test_the_operators_agents_serve_the_tenants_that_they_name():
    agents = [FakeAgent("everyone"), {"agent": FakeAgent("special"), "tenants": ["acme"]}]
    async with Hub(model=ScriptedModel([]), agents=agents) as hub:
        assert await names(hub, Asker("1", "acme")) == ["everyone", "special"]
        assert await names(hub, Asker("1", "globex", role="admin")) == ["everyone"]


async def test_changes_to_the_config_file_apply_without_a_restart(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(reloading, "CHECK_SECONDS", 0.05)
    file = tmp_path / "trunkline.yaml"
    file.write_text("agents: []")
    async with TaskAgent().serving() as worker, Hub(file, model=ScriptedModel([])) as hub:
        await hub.ask("@worker are you there?")
        file.write_text(yaml.safe_dump({"agents": [worker.url], "network": {"allow": ["10.2.0.0/16"]}}))
        assert await until(lambda: names(hub)) == ["worker"]
        assert hub.services.http.policy.allows_address("10.2.0.1", 80)

        file.write_text("agnets: []")
        await until(lambda: "was not applied" in caplog.text)
        assert await names(hub) == ["worker"]


@pytest.mark.parametrize("email", ["sample@example.com", None])
async def test_a_plain_fleet_works_from_its_two_variables_and_only_it_gets_the_secret(
    tmp_path, monkeypatch, email
):
    seen = []

    async def card(request):
        seen.append((request.headers, None))
        return web.json_response(
            {"name": "Orders", "description": "Orders.", "url": f"http://{request.host}", "version": "1"}
        )

    async def send(request):
        seen.append((request.headers, await request.json()))
        return web.json_response({"response": "Shipped."})

    async with (
        serve_routes(web.get(CARD_PATH, card), web.post("/message:send", send)) as url,
        TaskAgent().serving() as other,
    ):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("AGENT_REGISTRY", json.dumps({"order-desk": url, "other": other.url}))
        monkeypatch.setenv("AGENT_SHARED_SECRET", "hush")
        async with Hub(load_config(), model=ScriptedModel([])) as hub:
            user = Asker("1", email=email, role="customer")
            thread_id = (await hub.ask("@other hello", user=user)).thread_id
            assert (await hub.ask("@order-desk where?", thread_id=thread_id, user=user)).reply == "Shipped."

    headers, body = seen[-1]
    sent = [headers.get(name) for name in ("x-agent-secret", "x-user-email", "x-user-role")]
    assert sent == (["hush", email, "customer"] if email else [None] * 3)
    assert body["message"] == "where?" and len(body["history"]) == 2
    assert "x-agent-secret" not in seen[0][0] and "x-agent-secret" not in other.headers[0]
