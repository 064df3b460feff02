import asyncio

import pytest
from a2a.client import A2AClientError
from a2a.types import GetExtendedAgentCardRequest, TaskState

from tests.doors.agents import Orders
from tests.doors.clients import A2aChat, relaying, run_node
from tests.specialist.refunds import refunds
from tests.support.accounts import served
from tests.support.hubs import FakeAgent, TaskAgent
from tests.support.servers import until
from trunkline.core.events import Accepted

CARD = "/.well-known/agent-card.json"


@pytest.fixture
async def site():
    orders, (payer, paid) = Orders(), refunds()
    agents = [orders, payer, {"agent": FakeAgent("wages"), "roles": ["hr"]}]
    async with served(model=relaying(), agents=agents) as site:
        site.orders, site.paid, site.ann = orders, paid, await site.user("ann@a.example")
        site.key = site.ann.key
        yield site


@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
@pytest.mark.parametrize("path", ["", "/a2a/orders"])
async def test_the_python_client_converses(site, path, binding):
    chat = A2aChat(site, site.key, path, binding)

    replies = [await chat.say(text) for text in ("Hi", "Cancel it", "17", "Fail")]

    assert [reply.text for reply in replies[:3]] == ["On its way.", "Which order?", "Cancelled 17."]
    assert replies[3].failed and "warehouse is closed" in replies[3].text
    assert site.orders.heard == [["Hi", "Cancel it", "17", "Fail"]]
    with pytest.raises(A2AClientError, match="401"):
        await A2aChat(site, "wrong", path, binding).say("Hi")


@pytest.mark.parametrize(("version", "binding"), [("1.0", "HTTP+JSON"), ("0.3", "JSONRPC")])
async def test_the_javascript_client_converses(node, site, version, binding):
    seen = await run_node(node, "a2a.js", site.url, site.key, version, binding, "Hi", "Fail")

    assert [reply["state"] for reply in seen["replies"]] == ["completed", "failed"]
    assert (seen["replies"][0]["answer"], site.orders.heard) == ("On its way.", [["Hi", "Fail"]])
    assert "not an API key" in seen["refused"]


async def test_only_an_authenticated_card_names_agents(site):
    nobody, chat = site.client(), A2aChat(site, site.key)
    await chat.say("Hi")

    extended = await chat.client.get_extended_agent_card(GetExtendedAgentCardRequest())

    assert [skill.name for skill in extended.skills] == ["orders", "refunds"]
    assert "orders" in (await site.ann.get(CARD)).text and "orders" not in (await nobody.get(CARD)).text
    assert "private" in (await site.ann.get(CARD)).headers["cache-control"]
    real, invented = [(await nobody.get(f"/a2a/{name}{CARD}")).text for name in ("orders", "nosuch")]
    assert real.replace("orders", "nosuch") == invented
    assert (await site.ann.get(f"/a2a/wages{CARD}")).status_code == 404


async def test_text_cannot_approve(site):
    chat = A2aChat(site, site.key)
    held = await chat.say("@refunds 40")
    assert chat.status.state == TaskState.TASK_STATE_INPUT_REQUIRED
    code = (await site.ann.get("/api/approvals")).json()[0]["code"]

    await chat.say(f"approve {code}")

    assert site.paid == [] and code not in held.text


async def test_past_a_limit_a_message_is_a_429_that_makes_no_task_and_tasks_can_still_be_read():
    async with served({"limits": {"turns_per_minute": {"key": 1}}}, agents=[Orders()]) as site:
        ann = await site.user("ann@a.example")
        ann.headers["A2A-Version"] = "1.0"
        await (chat := A2aChat(site, ann.key, "/a2a/orders")).say("Hi")
        sent = {"message": {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "Hi"}]}}

        def call(method, params):
            return ann.post(
                "/a2a/orders", json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            )

        for refused in [await call("SendMessage", sent), await ann.post("/a2a/message:stream", json=sent)]:
            assert refused.status_code == 429 and refused.headers["retry-after"]
            assert "reached the limit" in refused.json()["error"]["message"]
        with pytest.raises(A2AClientError, match="429"):
            await chat.say("Again")
        assert [task["id"] for task in (await call("ListTasks", {})).json()["result"]["tasks"]] == [
            chat.task_id
        ]


async def test_cancel_reaches_the_agent():
    agent = FakeAgent("slow", [Accepted("context", "task"), asyncio.Event()])
    async with served(agents=[agent]) as site:
        ann = await site.user("ann@a.example")
        ann.headers["A2A-Version"] = "1.0"
        message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "Hi"}]}
        body = {"message": message, "configuration": {"returnImmediately": True}}
        task = (await ann.post("/a2a/slow/message:send", json=body)).json()["task"]
        await until(lambda: agent.requests)

        canceled = (await ann.post(f"/a2a/slow/tasks/{task['id']}:cancel")).json()

        assert canceled["status"]["state"] == "TASK_STATE_CANCELED"
        assert await until(lambda: agent.canceled) == ["task"]


async def test_a_task_lasts_as_long_as_a_slow_agents_work():
    async with TaskAgent().serving() as worker:
        worker.release.clear()
        agents = [{"url": worker.url, "slow": True}]
        async with served({"delegation": {"foreground": 0}}, agents=agents) as site:
            chat = A2aChat(site, (await site.user("ann@a.example")).key, "/a2a/worker")
            asking = asyncio.create_task(chat.say("Count"))
            await until(lambda: [turn.background for turn in site.hub.turns.running.values()] == [True])
            worker.release.set()

            assert (await asking).text.endswith("Done: Count")
