"""What a colleague, or another tenant's admin, gets at each door with a victim's real ids."""

from base64 import urlsafe_b64encode
from uuid import uuid4

import pytest

from tests.doors.agents import Orders
from tests.doors.clients import A2aChat, mcp_client, relaying
from tests.specialist.refunds import refunds
from tests.support.accounts import served
from trunkline.core.extensions import IDENTITY_HEADER

PRIVATE = "privateword"


def posing_as(subject):
    claims = urlsafe_b64encode(f'{{"iss": "https://upper.example", "sub": "{subject}"}}'.encode())
    return {IDENTITY_HEADER: f"e30.{claims.decode().rstrip('=')}.x"}


def sending(text, **ids):
    return {"message": {"messageId": uuid4().hex, "role": "ROLE_USER", "parts": [{"text": text}], **ids}}


@pytest.fixture(params=["a", "b"], ids=["colleague", "other tenant"])
async def site(request):
    orders, (payer, paid) = Orders(), refunds()
    async with served(model=relaying(), agents=[orders, payer]) as site:
        site.orders, site.paid = orders, paid
        site.ann, site.eve = (
            await site.user("ann@a.example", "a"),
            await site.user("eve@a.example", request.param, "admin"),
        )
        yield site


@pytest.mark.parametrize("posing", [False, True])
async def test_a2a_tasks_and_contexts_are_their_askers_alone(site, posing):
    chat, eve = A2aChat(site, site.ann.key), site.eve
    await chat.say(PRIVATE), await chat.say("Cancel it")
    (thread,) = (await site.ann.get("/api/threads")).json()
    eve.headers.update({"A2A-Version": "1.0", **(posing_as(site.ann.asker.id) if posing else {})})

    for root in ("/a2a", "/a2a/orders"):
        task = f"{root}/tasks/{chat.task_id}"
        refused = [await eve.get(task), await eve.post(f"{task}:cancel"), await eve.post(f"{task}:subscribe")]
        refused.append(await eve.post(f"{root}/message:send", json=sending("17", taskId=chat.task_id)))
        assert [reply.status_code for reply in refused] == [404] * 4
        older = {"jsonrpc": "2.0", "id": 1, "method": "tasks/get", "params": {"id": chat.task_id}}
        assert "error" in (await eve.post(root, json=older, headers={"A2A-Version": "0.3"})).json()
        assert (await eve.get(f"{root}/tasks", params={"contextId": chat.context_id})).json()["tasks"] == []
        for context_id in (chat.context_id, thread["thread_id"]):
            sent = await eve.post(f"{root}/message:send", json=sending("Mine", contextId=context_id))
            assert PRIVATE not in sent.text

    assert (await chat.say("18")).text == "Cancelled 18."
    assert site.orders.heard[0] == [PRIVATE, "Cancel it", "18"]


async def test_mcp_takes_no_thread_or_state_of_someone_elses(site):
    held = (await site.ann.post("/api/chat", json={"message": f"@refunds {PRIVATE} 40"})).json()
    key = held["pending"][0]["id"]
    resumed = {
        "request_state": f'["{key}", ["{held["turn_id"]}"], []]',
        "input_responses": {key: {"action": "accept", "content": {"approve": True}}},
    }

    async with mcp_client(site, site.eve.key) as client:
        results = [
            await client.call_tool("trunkline", {"message": "Hi", "thread_id": held["thread_id"]}),
            await client.call_tool("trunkline", {"message": "Hi"}, **resumed),
        ]

    assert [result.structured_content["status"] for result in results] == [404, 404]
    assert (site.paid, site.orders.requests) == ([], [])


async def test_an_agui_thread_id_names_only_ones_own_thread(site):
    def run(text, **more):
        return {
            "threadId": "t",
            "runId": "r",
            "messages": [{"id": text, "role": "user", "content": text}],
            **more,
        }

    await site.ann.post("/agui", json=run(PRIVATE))
    await site.ann.post("/agui", json=run("@refunds 40"))
    (approval,) = (await site.ann.get("/api/approvals")).json()
    resume = [{"interruptId": approval["id"], "status": "resolved", "payload": {"approved": True}}]

    await site.eve.post("/agui", json=run("Mine"))

    assert (await site.eve.post("/agui", json=run("Mine", resume=resume))).status_code == 404
    assert (site.paid, site.orders.heard) == ([], [[PRIVATE], ["Mine"]])


async def test_naming_a_new_end_user_on_each_call_gives_no_new_allowance():
    async with served({"limits": {"turns_per_minute": {"user": 1}}}, agents=[orders := Orders()]) as site:
        browser = await site.browser(await site.user("ann@a.example"))
        for subject in ("one", "two"):
            headers = {"A2A-Version": "1.0", **posing_as(subject)}
            reply = await browser.post("/a2a/orders/message:send", json=sending("Hi"), headers=headers)

    assert "You reached the limit" in reply.text and len(orders.requests) == 1


async def test_a_rate_limit_over_mcp_is_an_error_that_says_when_to_try_again():
    async with served({"limits": {"turns_per_minute": {"key": 1}}}, agents=[orders := Orders()]) as site:
        ann = await site.user("ann@a.example")
        async with mcp_client(site, ann.key) as client:
            _, refused = [await client.call_tool("ask_orders", {"message": "Hi"}) for _ in range(2)]

    assert (refused.is_error, refused.structured_content["status"], len(orders.requests)) == (True, 429, 1)
    assert "Try again in" in refused.content[0].text
