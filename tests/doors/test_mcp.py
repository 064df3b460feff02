import asyncio
import itertools
import re
import sys

import pytest
from mcp import Client, StdioServerParameters
from mcp_types import ElicitResult

from tests.doors.agents import Orders
from tests.doors.clients import McpChat, mcp_client, relaying
from tests.specialist.refunds import refunds
from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.support.servers import until
from trunkline.core.events import Accepted

both_eras = pytest.mark.parametrize("mode", ["auto", "legacy"])


def answering(action="accept", asked=None, **content):
    async def callback(_, params):
        (asked if asked is not None else []).append(params.message)
        return ElicitResult(action=action, content=content or None)

    return {"elicitation_callback": callback}


@pytest.fixture
async def site():
    orders, (payer, paid) = Orders(), refunds()
    agents = [orders, payer, {"agent": FakeAgent("wages"), "roles": ["hr"]}]
    async with served(model=relaying(), agents=agents) as site:
        site.orders, site.paid, site.ann = orders, paid, await site.user("ann@a.example")
        site.key = site.ann.key
        yield site


@both_eras
async def test_the_assistant_and_each_allowed_agent_are_tools_that_report_progress(site, mode):
    notes = []

    async def note(progress, total, message):
        notes.append(message)

    async with mcp_client(site, site.key, mode) as client:
        tools = (await client.list_tools()).tools
        result = await client.call_tool("ask_orders", {"message": "Hi"}, progress_callback=note)
        hidden = await client.call_tool("ask_wages", {"message": "Hi"})
        empty = await client.call_tool("trunkline", {})

    assert [tool.name for tool in tools] == ["trunkline", "ask_orders", "ask_refunds"]
    assert (result.content[0].text, notes) == ("On its way.", ["Asking orders", "Looking it up"])
    assert hidden.is_error and "no agent named 'wages'" in hidden.content[0].text
    assert empty.is_error and "message is required" in empty.content[0].text


@both_eras
async def test_a_follow_up_keeps_the_agents_context(site, mode):
    chat = McpChat(site, site.key, mode)

    replies = [(await chat.say(text)).text for text in ("Cancel it", "17")]

    assert (replies, site.orders.heard) == (["Which order?", "Cancelled 17."], [["Cancel it", "17"]])


@both_eras
async def test_a_wrong_key_is_refused_as_a_json_rpc_error(site, mode):
    with pytest.raises(ExceptionGroup) as refused:
        await McpChat(site, "wrong", mode).say("Hi")
    reply = await site.client("wrong").post("/mcp", json={})

    assert refused.group_contains(Exception, match="not an API key")
    assert (reply.status_code, reply.json()["error"]["code"]) == (401, -32000)


@both_eras
async def test_a_question_is_put_to_the_user(site, mode):
    async with mcp_client(site, site.key, mode, **answering(asked=(asked := []), answer="17")) as client:
        result = await client.call_tool("trunkline", {"message": "Cancel it"})

    assert (asked, result.content[0].text) == (["Which order?"], "Cancelled 17.")


@both_eras
@pytest.mark.parametrize(
    ("reply", "payments", "waiting"),
    [
        (answering(approve=True), 1, 0),
        (answering(approve=False), 0, 0),
        (answering(), 0, 1),
        (answering("decline"), 0, 0),
        (answering("cancel", approve=True), 0, 1),
        ({}, 0, 1),
    ],
    ids=["ticked", "unticked", "left empty", "declined", "dismissed", "no forms"],
)
async def test_only_an_explicit_accept_approves(site, mode, reply, payments, waiting):
    async with mcp_client(site, site.key, mode, **reply) as client:
        result = await client.call_tool("ask_refunds", {"message": "Refund 40"})

    assert (len(site.paid), len((await site.ann.get("/api/approvals")).json())) == (payments, waiting)
    assert (f"must approve it at {site.url}" in result.content[0].text) == bool(waiting)


async def test_a_model_cannot_approve_by_typing_the_code(site):
    async with mcp_client(site, site.key) as client:
        held = (await client.call_tool("ask_refunds", {"message": "Refund 40"})).structured_content
        typed = {"message": f"approve {held['pending'][0]['code']}", "thread_id": held["thread_id"]}
        await client.call_tool("trunkline", typed)

    assert site.paid == []


@both_eras
async def test_each_request_may_go_to_another_replica(mode, database_url, monkeypatch):
    monkeypatch.setenv("TRUNKLINE_SECRET_KEY", "a key that the two replicas share, for this test")
    payer, paid = refunds()
    options = {"config": {"database": database_url}, "agents": [payer]}
    async with served(**options) as one, served(**options) as other:
        ports = itertools.cycle([int(site.url.rpartition(":")[2]) for site in (one, other)])

        async def balance(request):
            request.url = request.url.copy_with(port=next(ports))

        key = (await one.user("ann@a.example")).key
        async with mcp_client(one, key, mode, {"request": [balance]}, **answering(approve=True)) as client:
            result = await client.call_tool("ask_refunds", {"message": "Refund 40"})

    assert (result.content[0].text, len(paid)) == ("Paid 40.", 1)


async def test_cancelling_a_call_stops_the_agent():
    agent = FakeAgent("slow", [Accepted("context", "task"), asyncio.Event()])
    async with (
        served(agents=[agent]) as site,
        mcp_client(site, (await site.user("a@a.example")).key) as client,
    ):
        calling = asyncio.create_task(client.call_tool("ask_slow", {"message": "Hi"}))
        await until(lambda: agent.requests)
        calling.cancel()

        assert await until(lambda: agent.canceled) == ["task"]


async def test_a_huge_fleet_is_searched_and_not_listed():
    agents = [FakeAgent(f"desk{number}") for number in range(60)] + [FakeAgent("penguins")]
    async with (
        served(agents=agents) as site,
        mcp_client(site, (await site.user("a@a.example")).key) as client,
    ):
        tools = (await client.list_tools()).tools
        found = await client.call_tool("find_agents", {"query": "penguins"})
        result = await client.call_tool("trunkline", {"message": "Hi", "agent": "penguins"})

    assert [tool.name for tool in tools] == ["trunkline", "find_agents"]
    assert found.content[0].text.startswith("penguins: ")
    assert result.content[0].text == "All is well at penguins."


def command(*arguments, **options):
    return StdioServerParameters(
        command=sys.executable, args=["-m", "trunkline", "mcp", *arguments], **options
    )


@both_eras
async def test_the_command_relays_stdio_to_a_running_hub(site, mode):
    program = command("--url", site.url, env={"TRUNKLINE_KEY": site.key})
    async with Client(program, mode=mode, **answering(approve=True)) as client:
        result = await client.call_tool("ask_refunds", {"message": "Refund 40"})

    assert result.content[0].text == "Paid 40."


@both_eras
async def test_the_command_runs_a_hub_of_its_own(mode, tmp_path, pytestconfig):
    (tmp_path / "paying.py").write_text(
        "from tests.specialist.refunds import refunds\nagent, _ = refunds()\n"
    )
    (tmp_path / "trunkline.yaml").write_text(
        "routing: {embeddings: none}\nagents: [{import: 'paying:agent'}]"
    )
    program = command(cwd=tmp_path, env={"PYTHONPATH": str(pytestconfig.rootpath)})
    async with Client(program, mode=mode, **answering(asked=(asked := []), approve=True)) as client:
        result = await client.call_tool("ask_refunds", {"message": "Refund 40"})

    assert re.search(r'refund \{"amount":40\}', asked[0]) and result.content[0].text.endswith("Paid 40.")


async def test_a_page_of_another_site_is_refused_even_with_a_key(shop):
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    senders = [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://rebound.example", "Host": "rebound.example"},
        {"Origin": shop.url},
    ]

    replies = [await shop.ann.post("/mcp", json=ping, headers=headers) for headers in senders]

    assert [reply.status_code for reply in replies] == [403, 403, 403, 200]
