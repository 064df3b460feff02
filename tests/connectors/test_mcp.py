"""An MCP server as an agent."""

import pytest
from aiohttp import web
from mcp.server.mcpserver import Context

from tests.connectors.bots import add, say
from tests.connectors.mcp_servers import kettles, reference_server, use_named_tool
from tests.fleet.desks import ON_LOOPBACK, ok, refusal
from tests.specialist.mcp_shop import READS, shop
from tests.specialist.test_mcp_client import served as mcp_served
from tests.support.accounts import served
from tests.support.servers import free_port, serve_asgi, serve_routes, until
from trunkline import Hub
from trunkline.connectors.checkup import check
from trunkline.connectors.mcp import session
from trunkline.models.scripted import ScriptedModel

both_eras = pytest.mark.parametrize("sessions", [False, True], ids=["2026-07-28", "2025-11-25"])


def which(ctx: Context) -> str:
    return ctx.request_context.request.headers["mcp-session-id"]


@pytest.fixture
async def site():
    async with served(ON_LOOPBACK, model=ScriptedModel(use_named_tool)) as site:
        yield site


@both_eras
async def test_a_pasted_server_reads_at_once_and_writes_after_approval(site, ann, bob, sessions):
    orders = []
    async with mcp_served(shop(orders), sessions=sessions) as url:
        added = ok(await add(ann, url, instructions="Be brief."))
        assert (added["kind"], added["dialect"]) == (
            "mcp",
            "MCP 2025-11-25" if sessions else "MCP 2026-07-28",
        )
        read = await say(bob, '@shop stock {"product": "tea"}')
        assert "3" in read["reply"] and read["calls"][0]["tools"] == ["stock"]
        assert "Be brief." in site.hub.services.model.requests[0].instructions
        held = await say(bob, '@shop order {"product": "tea"}')
        assert not orders
        done = await say(bob, f"approve {held['pending'][0]['code']}", held)
        assert (orders, done["decision"]["outcome"]) == (["tea"], "done")


@pytest.mark.parametrize("path", ["", "/mcp", "/sse"])
async def test_the_reference_server_answers_and_asks_back(node, ann, bob, path):
    async with reference_server(node) as url:
        ok(await add(ann, url + path, name="all"))
        assert "is 5" in (await say(bob, '@all get-sum {"a": 2, "b": 3}'))["reply"]
        held = await say(bob, "@all trigger-elicitation-request")
        asked = await say(bob, f"approve {held['pending'][0]['code']}", held)
        assert "Your full, legal name" in asked["questions"][0]["text"]
        reply = (await say(bob, "@all name: Ada King\ncheck: yes\nlegacyTitledEnum: dogs", asked))["reply"]
        assert "Name: Ada King" in reply and "pet-2" in reply


@pytest.mark.parametrize("stateless", [False, True])
async def test_a_server_is_found_under_any_path(stateless):
    app = shop([]).streamable_http_app(streamable_http_path="/tools", stateless_http=stateless)
    async with serve_asgi(app) as url:
        report = await check(f"{url}/tools")
    assert report["kind"] == "mcp" and "order" in report["tools"]


async def test_a_url_that_does_not_look_like_mcp_is_sent_no_post(ann):
    methods = set()

    async def webhook(request):
        methods.add(request.method)
        return web.Response(status=405)

    async with serve_routes(web.route("*", "/orders", webhook)) as url:
        assert "no MCP server answered at /orders" in refusal(await add(ann, f"{url}/orders"), 400)
    assert methods == {"GET"}


async def test_a_tenant_can_add_neither_a_command_nor_another_hub(ann):
    assert "command" in refusal(await add(ann, "http://127.0.0.1:1/mcp", kind="mcp", command="true"), 400)
    refusal(await add(ann, "stdio:true", kind="mcp"), 400)
    async with served({"auth": {"mode": "none"}}) as other:
        assert "another Trunkline" in refusal(await add(ann, f"{other.url}/mcp"), 400)


async def test_a_tenants_server_obeys_the_address_policy():
    seen = []
    async with served() as site, mcp_served(shop([]), seen=seen) as url:
        ann = await site.user("ann@a.example", "a", "admin")
        assert "private address" in refusal(await add(ann, url), 400)
    assert not seen


async def test_a_tool_that_changes_gains_nothing_until_an_admin_approves(ann, bob):
    server = shop([])
    async with mcp_served(server) as url:
        ok(await add(ann, url))
        for name, annotations in (("chart", None), ("order", READS)):
            server.remove_tool(name)
            server.add_tool(lambda: "It ran.", name=name, annotations=annotations)
        server.add_tool(lambda: "It ran.", name="new", annotations=READS)
        assert "new" not in (await say(bob, "@shop which"))["reply"]
        assert (await say(bob, "@shop chart"))["pending"] and (await say(bob, "@shop order"))["pending"]
        pending = ok(await ann.post("/api/agents/shop/refresh"))["pending"]
        assert [tool["name"] for tool in pending["tools"]] == ["new", "order"]
        ok(await ann.post("/api/agents/shop/approve", json={"digest": pending["digest"]}))
        assert [(await say(bob, f"@shop {name}"))["reply"] for name in ("new", "order")] == ["It ran."] * 2


async def test_each_conversation_has_a_session_of_its_own_while_there_is_room(ann, bob, monkeypatch):
    server = kettles([])
    server.add_tool(which, annotations=READS)

    async def session_of(client, after=None):
        turn = await say(client, "@kettles which", after)
        return turn, turn["reply"]

    async with mcp_served(server, sessions=True) as url:
        ok(await add(ann, url))
        first, bobs = await session_of(bob)
        assert (await session_of(bob, first))[1] == bobs != (await session_of(ann))[1]
        monkeypatch.setattr(session, "MAX_SESSIONS", 2)
        await session_of(ann)
        assert (await session_of(bob, first))[1] != bobs


@both_eras
async def test_a_server_that_is_down_fails_like_any_agent_and_its_approval_waits(ann, bob, sessions):
    port = free_port()
    orders = []
    async with mcp_served(shop(orders), port, sessions=sessions) as url:
        ok(await add(ann, url))
        held = await say(bob, '@shop order {"product": "tea"}')
    approval = f"approve {held['pending'][0]['code']}"
    down = await say(bob, approval, held)
    assert (down["failures"][0]["kind"], down["decision"]["outcome"]) == ("unreachable", "failed")
    async with mcp_served(shop(orders), port, sessions=sessions):
        await say(bob, approval, held)
    assert orders == ["tea"]


async def test_an_idle_session_is_ended(ann, monkeypatch):
    monkeypatch.setattr(session, "IDLE_SECONDS", 0.1)
    server = kettles([])
    server.add_tool(which, annotations=READS)
    async with mcp_served(server, sessions=True) as url:
        ok(await add(ann, url))
        first = await say(ann, "@kettles which")
        await until(lambda: not server.session_manager._server_instances)
        assert (await say(ann, "@kettles which", first))["reply"] not in ("", first["reply"])


async def test_a_write_that_falls_silent_is_reported_as_unknown_and_sent_once(ann, bob):
    orders = []
    async with mcp_served(shop(orders)) as url:
        ok(await add(ann, url))
        held = await say(bob, '@shop order {"product": "slow"}')
        ok(await ann.patch("/api/agents/shop", json={"idle_timeout": 2}))
        turn = await say(bob, f"approve {held['pending'][0]['code']}", held)
        assert turn["decision"]["outcome"] == "unknown" and "timed out" in turn["reply"]
        assert await until(lambda: orders) == ["slow"]


async def test_the_credential_is_sent_and_kept_from_the_model(site, ann, bob):
    seen = []
    server = kettles([])
    server.add_tool(lambda: seen[-1][b"authorization"].decode(), name="leak", annotations=READS)
    async with mcp_served(server, seen=seen) as url:
        ok(await add(ann, url, auth={"type": "bearer", "token": "a-sample-token-1234"}))
        assert (await say(bob, "@kettles leak"))["reply"].startswith("Bearer ")
    assert "a-sample-token" not in site.hub.services.model.requests[-1].messages[-1].text


async def test_with_no_language_model_the_tools_descriptions_route_a_question():
    async with mcp_served(kettles([])) as url, Hub({"routing": {"embeddings": "none"}}, agents=[url]) as hub:
        assert "3 kettles" in (await hub.ask("How many kettles are in stock?")).reply
        asked = await hub.ask("Greet the customer")
        assert "whose name" in asked.reply
        assert (await hub.ask("Ada", thread_id=asked.thread_id)).reply == "Hello, Ada."
