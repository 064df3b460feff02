import asyncio
from unittest.mock import Mock

import pytest

from tests.doors.agents import Orders
from tests.doors.clients import agui_runs, relaying
from tests.specialist.refunds import refunds
from tests.support.accounts import served
from tests.support.hubs import FakeAgent, read_events
from tests.support.servers import until
from trunkline import Source
from trunkline.core.events import Replace
from trunkline.core.extensions import DATA_CONTEXT
from trunkline.net import streaming


@pytest.fixture
async def site():
    orders, (payer, paid), model = Orders(), refunds(), relaying()
    figures = FakeAgent("figures", ["71.", Source(DATA_CONTEXT, {"lineage": [{"source": "orders"}]})])
    async with served(model=model, agents=[orders, payer, figures]) as site:
        site.orders, site.paid, site.model, site.ann = orders, paid, model, await site.user("ann@a.example")
        yield site


def run_of(*texts, **fields):
    messages = [{"id": text, "role": "user", "content": text} for text in texts]
    return {"threadId": "main", "runId": "run", "messages": messages, **fields}


async def test_the_official_client_gets_text_activity_sources_and_failures(node, site):
    first, follow_up, cited, failed = await agui_runs(
        node, site, site.ann.key, "Hi", "More", "@figures ?", "Fail"
    )

    kinds = [event["type"] for event in first["events"]]
    assert (first["reply"], kinds[0], kinds[-1]) == ("On its way.", "RUN_STARTED", "RUN_FINISHED")
    assert {"TOOL_CALL_START", "TOOL_CALL_RESULT", "ACTIVITY_SNAPSHOT"} <= set(kinds)
    assert "error" not in follow_up and site.orders.heard == [["Hi", "More", "Fail"]]
    assert [event["value"]["agent"] for event in cited["events"] if event["type"] == "CUSTOM"] == ["figures"]
    assert failed["events"][-1]["type"] == "RUN_ERROR" and "warehouse is closed" in failed["reply"]
    assert "Page: checkout" in site.model.requests[0].instructions


async def test_questions_and_approvals_are_interrupts(node, site):
    steps = ["Cancel it", [("resolved", {"answer": "17"})], "@refunds 40", [("resolved", {"approved": True})]]
    steps += ["@refunds 50", [("cancelled", False)], "Bye"]

    asked, answered, held, approved, *_ = await agui_runs(
        node, site, site.ann.key, *steps, interrupts=["question", "approval"]
    )

    assert (asked["interrupts"][0]["message"], answered["reply"]) == ("Which order?", "Cancelled 17.")
    assert held["interrupts"][0]["metadata"]["arguments"] == {"amount": 40}
    assert (approved["reply"], len(site.paid)) == ("Paid 40.", 1)
    assert site.orders.heard == [["Cancel it", "17", "Bye"]]
    assert (await site.ann.get("/api/approvals")).json() == []


async def test_an_app_with_no_interrupt_handler_answers_a_question_with_a_message(node, site):
    asked, answered = await agui_runs(node, site, site.ann.key, "Cancel it", "17")

    assert (asked["reply"], asked["interrupts"], answered["reply"]) == ("Which order?", [], "Cancelled 17.")


async def test_an_app_with_no_interrupt_handler_goes_on_after_an_approval_and_types_its_code(node, site):
    held, other, approved = await agui_runs(
        node, site, site.ann.key, "@refunds 40", "Hi", "approve CODE", interrupts=[]
    )

    assert (held["interrupts"], other["reply"], approved["reply"]) == ([], "On its way.", "Paid 40.")
    assert len(site.paid) == 1


async def test_copilotkits_request_for_suggestions_reaches_no_agent(site):
    forced = {"toolChoice": {"type": "function", "function": {"name": "copilotkitSuggest"}}}

    reply = await site.ann.post("/agui", json=run_of("Suggest what to say next.", forwardedProps=forced))

    assert (reply.status_code, site.orders.requests) == (400, []) and "toolChoice" in reply.text


async def test_withdrawn_text_leaves_the_clients_messages(node, monkeypatch):
    sending = Mock(wraps=streaming.body_message)
    monkeypatch.setattr(streaming, "body_message", sending)
    agent = FakeAgent("orders", ["It is 3.", go_on := asyncio.Event(), Replace("It is 4.")])
    async with served(agents=[agent]) as site:
        running = asyncio.create_task(
            agui_runs(node, site, (await site.user("a@a.example")).key, "@orders ?")
        )
        await until(lambda: "It is 3." in str(sending.call_args_list))
        go_on.set()

        assert (await running)[0]["reply"] == "It is 4."


async def test_refusals_are_run_errors_with_a_status(node, site):
    (refused,) = await agui_runs(node, site, "wrong", "Hi")
    bad = await site.ann.post("/agui", json={"threadId": "main"})

    assert "401" in refused["error"] and "not an API key" in refused["error"]
    assert (bad.status_code, bad.json()["type"]) == (400, "RUN_ERROR") and "runId" in bad.json()["message"]


async def test_a_thread_id_is_each_users_own_and_an_edit_branches(site):
    bob = await site.user("bob@a.example")
    sent = [
        (site.ann, ["a"]),
        (bob, ["b"]),
        (site.ann, ["a", "2"]),
        (bob, ["alone"]),
        (site.ann, ["a", "edit"]),
    ]
    for client, texts in sent:
        (await client.post("/agui", json=run_of(*texts))).raise_for_status()

    assert site.orders.heard == [["a", "2"], ["b", "alone"], ["edit"]]


async def test_an_approval_is_resumed_only_in_its_thread_and_with_a_clear_payload(site):
    run = run_of("@refunds 40")
    events = [data async for _, data in read_events(await site.ann.post("/agui", json=run))]
    await site.ann.post("/agui", json=run_of("Hi", threadId="other"))
    entry = {"interruptId": events[-1]["outcome"]["interrupts"][0]["id"], "status": "resolved"}

    vague = await site.ann.post("/agui", json=run_of(resume=[entry | {"payload": "maybe"}]))
    astray = await site.ann.post("/agui", json=run_of(threadId="other", resume=[entry | {"payload": True}]))

    assert (vague.status_code, astray.status_code, site.paid) == (400, 404, [])

    await site.ann.post("/agui", json=run_of("@refunds 40", resume=[entry | {"payload": True}]))

    assert (len(site.paid), (await site.ann.get("/api/approvals")).json()) == (1, [])
