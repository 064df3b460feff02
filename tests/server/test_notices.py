"""A turn ends as an answer and typed notices. Its reply is their rendering as text."""

import asyncio

import pytest

from tests.support.hubs import NO_ACCOUNTS, FakeAgent, served_hub, streamed_chat
from trunkline import Failure, File, Question, ScriptedModel, Specialist, Tool, ToolResult, tool
from trunkline.core.events import Accepted, Notice, SignIn, Source
from trunkline.core.extensions import DATA_CONTEXT
from trunkline.models.scripted import ask, call

BROKEN = Failure("failed", "its task failed")
SAMPLED = Source(DATA_CONTEXT, {"result": {"columns": [], "rows": []}, "confidence": {"sampled": True}})


async def chat(client, message, **fields):
    """Take a turn, and check that its stream, its stored copy and its thread all agree."""
    async with streamed_chat(client, message, **fields) as stream:
        events = [event async for event in stream]
    _, turn = events[-1]
    assert "".join(data["delta"] for name, data in events if name == "text") == turn["reply"]
    assert (await client.get(f"/api/turns/{turn['turn_id']}")).json() == turn
    messages = (await client.get(f"/api/threads/{turn['thread_id']}")).json()["messages"]
    [stored] = [m for m in messages if (m["role"], m["turn_id"]) == ("assistant", turn["turn_id"])]
    assert [stored[name] for name in ("answer", "notices", "text")] == [
        turn[name] for name in ("answer", "notices", "reply")
    ]
    return turn


def kinds(turn):
    return [notice["kind"] for notice in turn["notices"]]


@pytest.mark.parametrize(
    ("event", "kind", "start"),
    [
        (BROKEN, "failure", "orders failed: its task failed."),
        (Question("Which order?"), "question", "Which order?"),
        (SignIn("Use your work account."), "sign_in", "orders needs you to sign in."),
        (File("list.csv", content=b"17"), "file", "File from orders: [list.csv](/api/files/"),
        (SAMPLED, "caveat", "The figures are based on a sample."),
    ],
)
async def test_what_comes_beside_an_agents_answer_is_a_notice(event, kind, start):
    async with served_hub(
        model=ScriptedModel([]), agents=[FakeAgent("orders", ["Two 📦.", event])]
    ) as client:
        turn = await chat(client, "@orders how many?")

    [notice] = turn["notices"]
    assert (turn["answer"], notice["kind"]) == ("Two 📦.", kind)
    assert notice["text"].startswith(start)
    assert turn["reply"] == f"Two 📦.\n\n{notice['text']}"


async def test_an_agent_that_says_nothing_leaves_only_a_notice():
    async with served_hub(model=ScriptedModel([]), agents=[FakeAgent("orders", [])]) as client:
        turn = (await client.post("/api/chat", json={"message": "@orders how many?"})).json()

    assert turn["answer"] == ""
    assert turn["notices"] == [{"kind": "empty", "text": "orders finished without giving an answer."}]


async def test_an_approval_and_its_withdrawal_are_notices():
    @tool(approval=True)
    def refund() -> str:
        """Refund the order."""
        return "Refunded."

    agents = [Specialist("refunds", "Refunds orders.", tools=[refund])]
    async with served_hub(model=ScriptedModel([call("refund")]), agents=agents) as client:
        asked = await chat(client, "@refunds please")
        withdrawn = await chat(client, f"withdraw {asked['pending'][0]['code']}")

    assert (asked["answer"], kinds(asked)) == ("", ["approval"])
    assert (withdrawn["answer"], kinds(withdrawn)) == ("", ["outcome"])


async def test_a_stopped_turn_keeps_its_answer_apart():
    agents = [FakeAgent("orders", ["Stopped. Or not yet", asyncio.Event()])]
    async with (
        served_hub(model=ScriptedModel([]), agents=agents) as client,
        streamed_chat(client, "@orders how many?") as stream,
    ):
        _, start = await anext(stream)
        async for name, turn in stream:
            if turn == {"delta": "Stopped. Or not yet"} and name == "text":
                await client.post(f"/api/threads/{start['thread_id']}/stop")

    assert (turn["answer"], kinds(turn)) == ("Stopped. Or not yet", ["interrupted", "stopped"])
    assert turn["reply"].endswith("may already have acted.\n\nStopped.")


async def test_work_in_the_background_is_a_notice():
    config = NO_ACCOUNTS | {"delegation": {"foreground": 0}, "drain_seconds": 0}
    agent = FakeAgent("reports", [Accepted("context", "task"), asyncio.Event()])
    async with served_hub(config, model=ScriptedModel([]), agents=[{"agent": agent, "slow": True}]) as client:
        turn = await chat(client, "@reports the year")

    assert (turn["answer"], kinds(turn)) == ("", ["background"])


async def test_a_tool_that_raises_is_a_notice():
    @tool
    def count() -> int:
        """Count the orders."""
        raise RuntimeError("broken")

    async with served_hub(model=ScriptedModel([call("count"), "I cannot tell."]), tools=[count]) as client:
        turn = await chat(client, "How many?")

    assert turn["answer"] == "I cannot tell."
    assert turn["notices"] == [{"kind": "tool_error", "text": "count failed with an internal error."}]


async def test_a_notice_that_the_model_repeats_is_told_once():
    said = "Sorry.\n\norders failed: its task failed."
    model = ScriptedModel([ask("orders"), said])
    async with served_hub(model=model, agents=[FakeAgent("orders", BROKEN)]) as client:
        turn = await chat(client, "How many?")

    assert (turn["answer"], kinds(turn), turn["reply"]) == ("Sorry.", ["failure"], said)


@pytest.mark.parametrize(("stock", "answer"), [("Five are left.", "Five are left."), (BROKEN, "")])
async def test_with_no_language_model_notices_stay_out_of_the_answer(stock, answer):
    agents = [
        FakeAgent("orders", BROKEN, examples=["Where is my order?"]),
        FakeAgent("stock", stock, examples=["How many kettles are in stock?"]),
    ]
    async with served_hub(agents=agents) as client:
        turn = await chat(client, "Where is my order, and how many kettles are in stock?")

    assert len(turn["calls"]) == 2
    assert turn["answer"] == answer
    assert {"kind": "failure", "text": "orders failed: its task failed."} in turn["notices"]


async def test_a_tools_definition_is_a_notice_that_the_model_cannot_leave_out():
    class Revenue(Tool):
        async def run(self, arguments, context):
            return ToolResult("17", notices=[Notice("definition", "Revenue leaves out refunds.")])

    revenue = Revenue(name="revenue", description="Sum the revenue.", parameters={"type": "object"})
    async with served_hub(model=ScriptedModel([call("revenue"), "It is 17."]), tools=[revenue]) as client:
        turn = await chat(client, "How much?")

    assert (kinds(turn), turn["reply"]) == (["definition"], "It is 17.\n\nRevenue leaves out refunds.")


async def test_an_earlier_request_that_still_waits_is_a_warning():
    @tool(approval=True)
    def refund(amount: int) -> str:
        """Refund the order."""
        return "Refunded."

    model = ScriptedModel([call("refund", amount=5), call("refund", amount=7)])
    async with served_hub(model=model, tools=[refund]) as client:
        first = await chat(client, "Refund 5")
        second = await chat(client, "Make that 7", thread_id=first["thread_id"])

    assert (second["answer"], kinds(second)) == ("", ["approval", "warning"])
    assert f"`withdraw {first['pending'][0]['code']}`" in second["notices"][1]["text"]
