"""A weak model's repeats, silences and wrong arguments cost as little as they can."""

from typing import Annotated

import pytest

from tests.support.hubs import FakeAgent
from trunkline import Failure, Hub, Lookup, Option, ScriptedModel
from trunkline.models.scripted import ask, call


@pytest.mark.parametrize(
    ("rounds", "sent"),
    [
        (["a"] * 6, "a"),
        (["aa"], "a"),
        (["ab", "ab"], "ab"),
        (["a", "ab"], "ab"),
        (["ab", "a", "b"], "ab"),
        (["a", "ab", "a"], "aba"),
        (["a", "b", "a"], "aba"),
    ],
)
async def test_a_repeat_with_no_other_call_between_gets_the_first_result(rounds, sent):
    agent = FakeAgent("stock", "First.", "Second.", "Third.")
    model = ScriptedModel([*([ask("stock", text) for text in each] for each in rounds), "Done."])
    async with Hub(model=model, agents=[agent]) as hub:
        assert (await hub.ask("Count")).reply == "Done."

    assert "".join(request.text for request in agent.requests) == sent
    results = model.requests[-1].tool_results
    assert len(results) == len("".join(rounds)) and all("<agent_answer" in it.text for it in results)


async def test_a_read_that_ran_beside_a_write_is_made_again_and_the_write_is_not():
    made = []

    def add_item() -> str:
        """Add an item."""
        made.append("write")
        return "Added."

    def count_items() -> str:
        """Count the items."""
        made.append("read")
        return "Counted."

    both = [call("add_item"), call("count_items")]
    script = [both, call("count_items"), "Done.", both, call("add_item"), "Done."]
    async with Hub(model=ScriptedModel(script), tools=[add_item, count_items]) as hub:
        await hub.ask("Add one")
        await hub.ask("Add another")

    assert (made.count("write"), made.count("read")) == (2, 3)


@pytest.mark.parametrize(("script", "reply"), [(["", "Hello."], "Hello."), ([" ", ""], "an empty answer")])
async def test_an_empty_reply_is_tried_once_more(script, reply):
    async with Hub(model=(model := ScriptedModel(script))) as hub:
        assert reply in (await hub.ask("Hi")).reply and len(model.requests) == 2


async def test_all_wrong_arguments_are_reported_at_once():
    products = Lookup(lambda context, words: [Option(1, "lamp")])

    def quote(
        product: Annotated[int, products], other: Annotated[int, products], count: int, city: str
    ) -> str:
        """Quote a price."""
        return "$5"

    wrong = [
        call("quote", product="zebra", other="kayak", count="many", colour="red"),
        call("ask_stock", request=5, files="a.csv"),
        call("ask_stock", files=["a.csv", "b.csv"]),
    ]
    model = ScriptedModel([wrong, "Sorry."])
    async with Hub(model=model, tools=[quote], agents=[FakeAgent("stock")]) as hub:
        await hub.ask("Quote")

    named = [("zebra", "kayak", "count", "city", "colour"), ("`request`", "`files`"), ("a.csv", "b.csv")]
    for result, words in zip(model.requests[1].tool_results, named, strict=True):
        assert [word for word in words if word not in result.text] == []


class Trickling(ScriptedModel):
    async def reply(self, request, on_text):
        reply = await super().reply(request, lambda _: None)
        for character in reply.message.text:
            on_text(character)
        return reply


@pytest.mark.parametrize("kind", [ScriptedModel, Trickling])
@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("Sorry, the billing agent failed because its ledger is locked.", ""),
        ("Billing is unavailable right now. See example.com.", "See example.com."),
        ("It is sunny.\n\nbilling failed: its ledger is locked.", "It is sunny."),
        ("Billing failed, so pay by cheque.", "Billing failed, so pay by cheque."),
    ],
)
async def test_a_failure_is_told_once(kind, said, kept):
    billing = FakeAgent("billing", Failure("failed", "its ledger is locked"))
    model = kind([ask("billing", "Pay"), ask("billing", "Pay it"), said])
    async with Hub(model=model, agents=[billing]) as hub:
        turn = await hub.ask("Pay, and give me the weather")

    assert turn.answer == kept
    assert [notice.text for notice in turn.notices] == ["billing failed: its ledger is locked."]
