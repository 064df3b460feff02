"""Real agents on Google ADK and Microsoft Agent Framework, behind the hub."""

from dataclasses import replace

import pytest

from tests.remote.wire import connect
from tests.support.hubs import http_client
from trunkline import Hub
from trunkline.core.askers import LOCAL_USER
from trunkline.core.requests import Decision, Request, action_digest


@pytest.fixture(params=["default", "current"])
def desk(adk, request):
    return f"{adk}/{request.param}"


@pytest.fixture
async def paid(adk):
    """Gives the refunds that were paid during this test."""
    async with http_client(adk) as client:
        earlier = len((await client.get("/refunds")).json())

        async def refunds():
            return (await client.get("/refunds")).json()[earlier:]

        yield refunds


def hub_before(url, **config):
    return Hub({"agents": [{"url": url}], **config})


async def test_adks_thoughts_and_tool_results_are_not_the_answer(desk):
    async with hub_before(desk) as hub:
        turn = await hub.ask("@desk weather")

    assert (turn.reply, turn.calls[0].tools) == ("Lisbon is sunny today.", ["forecast"])


@pytest.mark.parametrize(
    ("message", "question", "reply"),
    [
        ("trip", "Which city?", "ask_user gave {'result': 'green'}."),
        ("colour", "Which of these?\n\n- red\n- green", "get_user_choice gave {'result': 'green'}."),
    ],
)
async def test_a_long_running_call_is_a_question_that_another_process_can_answer(
    desk, database_url, message, question, reply
):
    async with hub_before(desk, database=database_url) as hub:
        asked = await hub.ask(f"@desk {message}")
    async with hub_before(desk, database=database_url) as hub:
        answered = await hub.ask("@desk green", thread_id=asked.thread_id)

    assert [each.text for each in asked.questions] == [question] == [asked.reply]
    assert (answered.reply, answered.questions) == (reply, [])


async def test_a_confirmation_is_an_approval_that_words_do_not_decide(desk, database_url, paid):
    async with hub_before(desk, database=database_url) as hub:
        asked = await hub.ask("@desk refund 17")
        (approval,) = asked.pending
        for words in ("yes", '{"confirmed": true}'):
            await hub.ask(f"@desk {words}", thread_id=asked.thread_id)
        assert await paid() == []
    async with hub_before(desk, database=database_url) as hub:
        decided = await hub.decide(approval.id, True)

    assert (approval.tool, approval.arguments, approval.summary) == ("refund", {"order": 17}, "Run refund.")
    assert approval.digest == action_digest("refund", {"order": 17}) and not asked.questions
    assert (decided.reply, await paid()) == ("refund gave {'refunded': 17}.", [17])


async def test_each_of_several_confirmations_is_decided_alone(desk, paid):
    async with hub_before(desk) as hub:
        first, second, third = (await hub.ask("@desk refund 1 2 3")).pending
        turns = [await hub.decide(each.id, each is not first) for each in (second, first, third)]

    assert await paid() == [2, 3]
    assert [turn.outcome for turn in turns] == ["completed"] * 3


async def test_a_withdrawn_confirmation_never_runs_and_the_conversation_goes_on(desk, paid):
    async with hub_before(desk) as hub:
        asked = await hub.ask("@desk refund 8")
        await hub.decisions.withdraw(LOCAL_USER, asked.pending[0].id)
        (approval,) = (await hub.ask("@desk refund 9", thread_id=asked.thread_id)).pending
        await hub.decide(approval.id, True)
        thread = await hub.threads.get(LOCAL_USER, asked.thread_id)

    shown = [each for message in thread["messages"] for each in message.get("pending", ())]
    assert [each["state"] for each in shown] == ["withdrawn", "approved"] and shown[1]["outcome"] == "done"
    assert await paid() == [9]


async def test_a_tools_own_hint_and_payload_are_shown_and_confirmed(desk):
    async with hub_before(desk) as hub:
        (approval,) = (await hub.ask("@desk leave")).pending
        decided = await hub.decide(approval.id, True)

    assert approval.summary == 'Book this leave? Approving confirms {"days":3}.'
    assert decided.reply == "book_leave gave {'booked': 3}."


async def test_only_a_decision_on_exactly_what_waits_is_passed_on(desk, paid):
    async with connect(desk) as agent:
        asked = await agent.answer("refund 5")
        (approval,) = asked.approvals
        words = Request('{"confirmed": true}', context_id=asked.context_id, task_id=asked.task_id)
        decision = Decision(approval.id, approval.digest, True, LOCAL_USER)
        await agent.answer(words)
        other_digest = await agent.answer(replace(words, decision=replace(decision, digest="0" * 64)))
        other_task = await agent.answer(replace(words, task_id="gone", decision=decision))
        assert await paid() == []
        await agent.answer(replace(words, message_id="first", decision=decision))
        repeated = await agent.answer(replace(words, message_id="second", decision=decision))

    assert await paid() == [5]
    for refused in (other_digest, other_task, repeated):
        assert refused.failure.text == "it is no longer waiting for that approval"


@pytest.mark.parametrize(
    ("message", "outcome"), [("refund 6", "done"), ("leave", "done"), ("refund 404", "refused")]
)
async def test_the_result_of_a_confirmed_tool_says_whether_it_acted(desk, message, outcome):
    async with connect(desk) as agent:
        asked = await agent.answer(message)
        (approval,) = asked.approvals
        decision = Decision(approval.id, approval.digest, True, LOCAL_USER)
        decided = await agent.answer(
            Request("", LOCAL_USER, asked.context_id, asked.task_id, decision=decision)
        )

    assert [(effect.outcome, effect.approval_id) for effect in decided.effects] == [(outcome, approval.id)]


async def test_a_workflow_asks_and_then_has_its_tool_confirmed_in_every_run(adk, paid):
    async with hub_before(f"{adk}/workflow") as hub:
        thread_id = None
        for _ in range(2):
            asked = await hub.ask("@desk Begin", thread_id=thread_id)
            thread_id = asked.thread_id
            (approval,) = (await hub.ask("@desk 9", thread_id=thread_id)).pending
            decided = await hub.decide(approval.id, True)
            assert (asked.reply, approval.arguments) == ("Which order?", {"order": 9})
            assert decided.reply == "Refunded order 9."

    assert await paid() == [9, 9]


@pytest.mark.parametrize("path", ["streaming", "whole"])
async def test_agent_framework_answers_and_fails_plainly(agent_framework, path):
    async with hub_before(f"{agent_framework}/{path}") as hub:
        answered = await hub.ask("@weather Lisbon?")
        failed = await hub.ask("@weather fail", thread_id=answered.thread_id)

    assert answered.reply == "Lisbon is sunny today."
    assert failed.outcome == "failed" and "SECRET" not in failed.reply
