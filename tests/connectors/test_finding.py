"""Finding out what is at a URL."""

import asyncio
import json

import pytest
from aiohttp import web
from typer.testing import CliRunner

from tests.connectors.bots import add, bot, listing, say
from tests.fleet.desks import ON_LOOPBACK, edit, ok, refusal
from tests.support.accounts import served
from tests.support.servers import serve_routes, until
from trunkline import Hub
from trunkline.cli.commands.check import app
from trunkline.core.askers import LOCAL_USER
from trunkline.core.errors import ConfigError, Failed
from trunkline.core.failures import Failure
from trunkline.models.scripted import ScriptedModel

BY_WORDS = {"routing": {"embeddings": "none"}}


def always(body, status=200):
    async def reply(_):
        return web.Response(text=body if isinstance(body, str) else json.dumps(body), status=status)

    return reply


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/v1/chat/completions", "/v1/models", "/v1?team=a"])
async def test_a_bot_is_found_at_any_of_its_urls_without_being_asked_anything(ann, path):
    with bot() as server:
        added = ok(await add(ann, server.origin + path))
        assert (added["kind"], added["name"], added["dialect"]) == ("openai", "support", "Chat Completions")
        assert "no description" in added["warnings"][0]
        assert server.requests == []
        assert (await say(ann, "@support Hello"))["reply"] == "Reply 1."
        assert server.paths == ["/v1/chat/completions" + ("?team=a" if "?" in path else "")]


async def test_an_agent_with_a_card_is_a2a(ann, desk):
    added = ok(await add(ann, desk.url, description="Finds parcels."))
    assert (added["kind"], added["found"], added["description"]) == ("a2a", "an A2A agent", "Finds parcels.")


async def test_a_bot_that_lists_no_models_is_known_by_its_api(ann):
    async with serve_routes(web.post("/bot/chat/completions", always({}))) as url:
        added = ok(await add(ann, f"{url}/bot"))
    assert (added["kind"], added["endpoint"]) == ("openai", f"{url}/bot/chat/completions")


@pytest.mark.parametrize(
    ("route", "cause"),
    [
        (web.get("/", always("<html>Home</html>")), "no list of models was found at /v1/models or /models"),
        (web.get("/{any:.*}", always("<html>Home</html>")), "web page"),
        (web.get("/models", always({"data": [{"id": "roadster"}]})), "no agent card"),
        (web.post("/{any:.*}", always({})), "no agent card"),
        (web.get("/v1/models", always("[" * 100_000)), "no list of models"),
        (web.get("/v1/models", always(" " * 9 * 2**20)), "its list of models was over"),
        (web.get("/v1/models", always({}, 401)), "credentials"),
        (web.get("/{any:.*}", always({}, 503)), "HTTP 503"),
    ],
)
async def test_something_else_is_refused_with_the_cause(ann, route, cause):
    async with serve_routes(route) as url:
        assert cause in refusal(await add(ann, url), 400)


async def test_one_of_several_models_has_to_be_chosen(ann):
    with bot(models=["billing", "text-embedding-3", "support"]) as server:
        previewed = ok(await ann.post("/api/agents/preview", json={"url": server.url}))
        assert previewed["models"] == ["billing", "support"]
        assert "Set `model` to the one to ask: billing, support" in refusal(await add(ann, server.url), 400)
        for model in previewed["models"]:
            ok(await add(ann, server.url, model=model))
        await say(ann, "@billing Hello")
        assert "does not list" in ok(await edit(ann, "billing", model="sales"))["warnings"][0]
        await say(ann, "@billing Hello")
        assert [request["model"] for request in server.requests] == ["billing", "sales"]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"kind": "smtp"}, "one of: a2a, openai"),
        ({"kind": "import"}, "one of: a2a, openai"),
        ({"kind": "a2a", "model": "x"}, "a2a does not take model"),
        ({"model": "x", "version": "1.0"}, "no kind of agent takes version together with model"),
        ({"kind": "a2a"}, "no agent card"),
    ],
)
async def test_settings_must_fit_the_kind(ann, entry, cause):
    with bot() as server:
        assert cause in refusal(await add(ann, server.url, **entry), 400)


def test_an_imported_agent_takes_no_other_kind():
    with pytest.raises(ConfigError, match="go with a url"):
        Hub(agents=[{"import": "faq:agent", "kind": "openai"}])


async def test_a_tenant_finds_nothing_at_an_address_that_the_policy_refuses():
    with bot() as server:
        async with served() as site:
            ann = await site.user("ann@a.example", "a", "admin")
            for entry in ({}, {"kind": "openai", "model": "support"}):
                assert "private address" in refusal(await add(ann, server.url, **entry), 400)
        assert server.other_paths == []


async def test_an_agent_keeps_its_kind_and_only_an_admin_changes_it(ann, bob):
    with bot() as server:
        ok(await add(ann, server.url, owners=["bob@a.example"]))
        server.pages["/v1/.well-known/agent-card.json"] = {"name": "other", "url": f"{server.url}/rpc"}
        refreshed = ok(await ann.post("/api/agents/support/refresh"))
        assert (refreshed["kind"], refreshed["pending"]) == ("openai", None)
        assert "Only an admin" in refusal(await edit(bob, "support", kind="a2a"), 403)
        assert ok(await edit(ann, "support", kind="a2a"))["kind"] == "a2a"


async def test_the_operators_bot_is_remembered_and_may_be_replaced_between_starts(tmp_path, caplog):
    caplog.set_level("INFO")
    config = BY_WORDS | {"database": f"sqlite:///{tmp_path}/hub.db"}
    with bot() as server:
        async with Hub(config, agents=[server.url]) as hub:
            await until(lambda: "Found an OpenAI-compatible endpoint" in caplog.text)
            await (await hub.agents(LOCAL_USER)).listed[0].member.refresh()
        server.pages.clear()
        async with Hub(config, agents=[server.url]) as hub:
            assert (await hub.ask("@support Hello")).reply == "Reply 1."
        server.pages["/v1/.well-known/agent-card.json"] = {"name": "desk", "url": f"{server.url}/rpc"}
        async with Hub(config, agents=[server.url]) as hub:
            await (await hub.agents(LOCAL_USER)).listed[0].member.refresh()
            assert [agent.name for agent in (await hub.agents(LOCAL_USER)).ready] == ["desk"]


@pytest.mark.parametrize(
    ("step", "draft"),
    [
        (
            'Sure!\n```json\n{"description": "Helps.", "examples": ["Can you help?", 7]}\n```',
            {"description": "Helps.", "examples": ["Can you help?"]},
        ),
        ("I cannot say.", None),
        (Failed(Failure("busy", "the model is busy")), None),
    ],
)
async def test_the_hubs_model_drafts_a_description(step, draft):
    with bot() as server:
        async with served(ON_LOOPBACK, model=(model := ScriptedModel([step]))) as site:
            ann = await site.user("ann@a.example", "a", "admin")
            entry = {"url": f"{server.url}?key=planted", "auth": {"type": "bearer", "token": "planted"}}
            assert ok(await ann.post("/api/agents/preview", json=entry))["draft"] == draft
    told = model.requests[0].messages[-1].text
    assert "support" in told and "planted" not in told and "127.0.0.1" not in told


async def test_check_says_what_it_found():
    async def check(*arguments):
        return await asyncio.to_thread(CliRunner().invoke, app, ["check", server.origin, *arguments])

    with bot() as server:
        assert "an OpenAI-compatible endpoint" in (await check()).stdout
        assert server.requests == []
        assert "answered in Chat Completions" in (await check("--probe")).stdout
        server.pages["/v1/models"] = listing("a", "b")
        report = json.loads((await check("--json", "--probe")).stdout)
        assert (report["kind"], report["models"], len(server.requests)) == ("openai", ["a", "b"], 1)
        server.pages.clear()
        assert (await check()).exit_code == 1
