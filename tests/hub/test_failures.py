import asyncio
import gc
import tracemalloc
from dataclasses import replace

import pytest

from tests.remote.wire import DONE, chunk, scripted, stream
from tests.support.hubs import FakeAgent
from tests.support.servers import until
from trunkline import Asker, Failure, Hub, Question, ScriptedModel
from trunkline.core.event_json import as_json
from trunkline.core.events import Accepted
from trunkline.hub.fleet import health
from trunkline.models.scripted import ask, call

BROKEN = Failure("failed", "its task failed", detail="Traceback: SELECT secret")
BUSY = Failure("busy", "it is busy", retryable=True, resendable=True)
FULL = Failure("context_full", "its context is full")
GATEWAY = Failure("gateway", "a gateway failed")


def hub_of(*agents, model=(), **delegation):
    return Hub({"delegation": delegation}, model=ScriptedModel(model), agents=agents)


async def test_the_user_and_the_model_learn_of_a_failure_and_only_the_operator_of_its_detail(caplog):
    model = ScriptedModel([ask("orders", final=True), "All fine!", "Hello again."])
    async with Hub(model=model, agents=[FakeAgent("orders", BROKEN)]) as hub:
        turn = await hub.ask("Where is order 17?")
        await hub.ask("Hello", thread_id=turn.thread_id)

    assert turn.reply == "All fine!\n\norders failed: its task failed."
    assert [(call.agent, call.outcome) for call in turn.calls] == [("orders", "failed")]
    assert "orders failed" in model.requests[1].tool_results[0].text
    assert "SELECT secret" in caplog.text
    assert "SELECT" not in repr(as_json(turn)) + repr([request.messages for request in model.requests])
    later = model.requests[2].tool_results[0].text
    assert "earlier turn" in later and "its task failed" not in later


async def test_a_silent_model_loses_no_answer_beside_a_failure():
    agents = FakeAgent("stock", "Five left."), FakeAgent("orders", ["It is in", BROKEN])
    async with hub_of(*agents, model=[[ask("stock"), ask("orders")], ""]) as hub:
        turn = await hub.ask("Any left, and where is mine?")

    assert sorted(turn.reply.split("\n\n")) == ["Five left.", "It is in", "orders failed: its task failed."]


async def test_the_model_cannot_repeat_a_call_that_a_gateway_may_have_passed_on():
    orders = FakeAgent("orders", GATEWAY)
    async with hub_of(orders, model=[ask("orders"), ask("orders"), "Sorry."]) as hub:
        turn = await hub.ask("Order a coat")

    assert len(orders.requests) == 1
    assert turn.reply.endswith("Check before asking again.")


async def test_a_request_under_a_wrong_name_does_not_send_the_users_whole_message():
    orders = FakeAgent("orders")
    async with hub_of(orders, model=[call("ask_orders", query="17"), ask("orders", "17"), "Done."]) as hub:
        await hub.ask("Where is order 17? And book my doctor.")

    assert [request.text for request in orders.requests] == ["17"]


async def test_a_large_answer_is_freed_when_its_turn_ends_without_waiting_for_the_collector():
    size = 1_000_000
    replies = [stream(chunk("x" * length), DONE) for length in (1, size, size, size, size, 1)]
    async with scripted(*replies) as agent, hub_of(agent) as hub:
        await hub.ask("@scripted warm up")
        gc.disable()
        tracemalloc.start()
        try:
            for _ in range(4):
                assert len((await hub.ask("@scripted go")).reply) == size
            await hub.ask("@scripted one more")  # the database's thread holds on to its latest write
            held = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/trunkline/*")])
        finally:
            tracemalloc.stop()
            gc.enable()

    assert sum(trace.size for trace in held.traces) < 4 * size


async def test_a_failure_after_relayed_text_is_appended():
    async with hub_of(FakeAgent("orders", ["It is in", BROKEN]), model=[ask("orders", final=True)]) as hub:
        assert (await hub.ask("Where?")).reply == "It is in\n\norders failed: its task failed."


async def test_completing_with_nothing_is_an_outcome_of_its_own():
    async with hub_of(FakeAgent("orders", []), model=[ask("orders", final=True), "Made up."]) as hub:
        turn = await hub.ask("Where?")

    assert turn.calls[0].outcome == "empty"
    assert turn.reply.endswith("orders finished without giving an answer.")


async def test_an_agent_that_raises_is_a_failure_like_any_other():
    async with hub_of(FakeAgent("orders", RuntimeError("password=hunter2"))) as hub:
        assert (await hub.ask("@orders go")).reply == "orders failed: it hit an internal error."


async def test_only_what_surely_did_not_run_is_sent_again_and_with_the_same_id():
    busy, gateway = FakeAgent("busy", BUSY, "Done."), FakeAgent("gateway", GATEWAY, "Done.")
    async with hub_of(busy, gateway) as hub:
        assert (await hub.ask("@busy go")).reply == "Done."
        assert (await hub.ask("@gateway go")).outcome == "failed"

    assert busy.requests[0].message_id == busy.requests[1].message_id
    assert len(gateway.requests) == 1


@pytest.mark.parametrize(
    ("reply", "sends"), [(BUSY, 3), (replace(BUSY, retry_after=3600), 1), (["Half", BUSY], 1)]
)
async def test_retries_are_bounded(reply, sends):
    async with hub_of(agent := FakeAgent("orders", reply)) as hub:
        assert "orders failed: it is busy" in (await hub.ask("@orders go")).reply

    assert len(agent.requests) == sends


async def test_a_task_that_failed_for_now_is_tried_again_as_a_new_message():
    async with hub_of(agent := FakeAgent("orders", [Accepted("c", "t"), BUSY], "Done.")) as hub:
        assert (await hub.ask("@orders go")).reply == "Done."

    assert agent.requests[0].message_id != agent.requests[1].message_id


async def test_the_model_cannot_repeat_a_call_whose_outcome_is_unknown():
    agent = FakeAgent("pay", Failure("disconnected", "the connection broke"))
    async with hub_of(agent, model=[ask("pay", "Pay"), ask("pay", "Pay"), "Sorry."]) as hub:
        turn = await hub.ask("Pay the bill")

    assert len(agent.requests) == 1
    assert turn.calls[0].outcome == "unknown" and "outcome is unknown" in turn.reply


async def test_at_the_deadline_what_arrived_is_kept_and_the_task_is_canceled():
    agent = FakeAgent("orders", [Accepted("c", "t"), "So far", asyncio.Event()])
    async with hub_of(agent, timeout=0.5) as hub:
        turn = await hub.ask("@orders go")

    assert turn.reply.startswith("So far\n\norders did not finish: it timed out after 0.5 s.")
    assert "unconfirmed" in turn.reply and agent.canceled == ["t"]


async def test_the_breaker_opens_after_five_failures_in_transport_and_closes_again(monkeypatch):
    monkeypatch.setattr(health, "OPEN_SECONDS", 1)
    sick, failing = FakeAgent("sick", *[GATEWAY] * 5, "Better."), FakeAgent("failing", BROKEN)
    async with hub_of(sick, failing) as hub:
        await asyncio.gather(*(hub.ask("@failing go") for _ in range(7)))
        await asyncio.gather(*(hub.ask("@sick go") for _ in range(5)))
        assert "was not called" in (await hub.ask("@sick go")).reply
        assert (len(sick.requests), len(failing.requests)) == (5, 7)

        async def is_let_through():
            return (await hub.ask("@sick go")).reply == "Better."

        await until(is_let_through)
        assert await is_let_through()
        assert len(sick.requests) == 7


async def test_calls_past_an_agents_limit_queue_and_slow_nobody_else():
    release = asyncio.Event()
    narrow = FakeAgent("narrow", [release, "Done."])
    async with hub_of({"agent": narrow, "concurrency": 2}, FakeAgent("other")) as hub:
        streams = [await hub.submit("@narrow go") for _ in range(5)]
        assert (await hub.ask("@other go")).outcome == "completed"
        assert len(narrow.requests) == 2
        release.set()
        assert [(await stream.result()).reply for stream in streams] == ["Done."] * 5


async def test_a_question_reaches_the_user_and_the_reply_resumes_its_task_once():
    agent = FakeAgent(
        "returns", [Accepted("c", "t"), Question("Which order?")], [Accepted("c", "t"), "Done."]
    )
    model = [ask("returns", "Return it"), "One moment.", ask("returns", "17", final=True)]
    async with hub_of(agent, model=model) as hub:
        turn = await hub.ask("Return it")
        await hub.ask("17", thread_id=turn.thread_id)
        await hub.ask("@returns and another", thread_id=turn.thread_id)

    assert turn.reply == "One moment.\n\nWhich order?" and turn.calls[0].outcome == "input_required"
    assert [(r.context_id, r.task_id) for r in agent.requests] == [(None, None), ("c", "t"), ("c", None)]


async def test_two_calls_to_one_agent_both_work_and_the_second_is_no_answer_to_the_first():
    replies = [Accepted("c", "t1"), Question("Which order?")], [Accepted("c", "t2"), "30 days."], "Done."
    agent = FakeAgent("returns", *replies)
    async with hub_of(
        agent, model=[[ask("returns", "Return it"), ask("returns", "Policy?")], "Merged."]
    ) as hub:
        turn = await hub.ask("Return it, and what is the policy?")
        await hub.ask("@returns 17", thread_id=turn.thread_id)

    assert [call.outcome for call in turn.calls] == ["input_required", "completed"]
    assert [(r.context_id, r.task_id) for r in agent.requests] == [(None, None), ("c", None), ("c", "t1")]


async def test_a_full_context_is_renewed_with_a_recap_of_only_that_agents_exchanges():
    agent = FakeAgent("orders", [Accepted("old", "1"), "It is blue."], FULL, [Accepted("new", "2"), "Large."])
    async with hub_of(agent, FakeAgent("bank", "Balance: 12")) as hub:
        thread_id = (await hub.ask("@orders colour?")).thread_id
        await hub.ask("@bank balance?", thread_id=thread_id)
        assert (await hub.ask("@orders size?", thread_id=thread_id)).reply == "Large."
        await hub.ask("@orders price?", thread_id=thread_id)

    assert [request.context_id for request in agent.requests] == [None, "old", None, "new"]
    recap = agent.requests[2].text
    assert (
        "colour?" in recap and "It is blue." in recap and recap.endswith("size?") and "Balance" not in recap
    )
    assert agent.requests[3].text == "price?"


async def test_a_task_that_produced_something_before_overflowing_is_not_sent_again():
    agent = FakeAgent("orders", [Accepted("old", "1"), "One."], ["Refunded half", FULL], "Three.")
    async with hub_of(agent) as hub:
        thread_id = (await hub.ask("@orders one")).thread_id
        assert (await hub.ask("@orders two", thread_id=thread_id)).outcome == "failed"
        await hub.ask("@orders three", thread_id=thread_id)

    assert [request.context_id for request in agent.requests] == [None, "old", None]
    assert "One." in agent.requests[2].text


async def test_a_template_makes_the_context_id_with_the_epoch_in_its_last_part():
    agent = FakeAgent("adk", "One.", FULL, "Two.")
    entry = {"agent": agent, "context_id": "ADK/{app}/{user}/{session}", "share": ["identity"]}
    async with hub_of(entry) as hub:
        user = Asker("1", email="a/b@example.com")
        thread_id = (await hub.ask("@adk one", user=user)).thread_id
        await hub.ask("@adk two", thread_id=thread_id, user=user)

    first = f"ADK/adk/a_b@example.com/{thread_id}"
    assert [request.context_id for request in agent.requests] == [first, first, f"{first}-1"]


async def test_stop_cancels_the_task_keeps_the_text_and_promises_nothing():
    agent = FakeAgent("orders", [Accepted("c", "t"), "So far", asyncio.Event(), "late"], "Next.")
    async with hub_of(agent) as hub:
        live = await hub.submit("@orders go", user=(user := Asker("u", "t")))
        await until(lambda: agent.requests)
        assert await hub.turns.stop(user, live.thread_id) == 1
        turn = await live.result()
        assert (await hub.ask("@orders again", thread_id=turn.thread_id, user=user)).reply == "Next."

    assert turn.reply == "So far\n\norders was asked to stop, but may already have acted.\n\nStopped."
    assert (turn.outcome, turn.calls[0].outcome, agent.canceled) == ("stopped", "stopped", ["t"])
