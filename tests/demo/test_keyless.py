"""Whole conversations with the shop's hub, with no language model."""

import pytest

from tests.demo.shop import ADA, BEN, Data
from trunkline import Hub
from trunkline.cli.shop import _config
from trunkline.demo.sample import prepare_data
from trunkline.demo.services import DATA_VARIABLE
from trunkline.store.database import IN_MEMORY


class Shopper(Data):
    hub = None

    async def say(self, *messages, user=ADA):
        """The last turn of a new thread."""
        thread_id = None
        for message in messages:
            turn = await self.hub.ask(message, thread_id=thread_id, user=user)
            thread_id = turn.thread_id
        return turn

    def in_cart(self, words):
        query = "SELECT coalesce(sum(quantity), 0) FROM cart_lines WHERE user_id = 1 AND product_id = ?"
        return self.value(query, self.product(words))


@pytest.fixture
async def shopper(tmp_path, monkeypatch):
    prepare_data(tmp_path)
    monkeypatch.setenv(DATA_VARIABLE, str(tmp_path))
    shopper = Shopper(tmp_path)
    async with Hub(_config({}) | {"database": IN_MEMORY}) as shopper.hub:
        yield shopper


def tools_of(turn):
    return {tool for call in turn.calls for tool in call.tools}


async def test_one_beanie_of_three_is_removed_after_a_yes(shopper):
    turn = await shopper.say("Add three beanies to my cart", "yes", "Remove one beanie")
    assert "Ottery Knit Beanie, Quantity: 1" in turn.reply
    assert shopper.in_cart("Beanie") == 3
    await shopper.say("Remove one beanie", "yes")
    assert shopper.in_cart("Beanie") == 2


async def test_a_negation_or_an_unknown_name_gets_no_answer_to_another_question(shopper):
    turn = await shopper.say("Return order 1127, not as store credit", user=BEN)
    assert "did not understand" in turn.reply and not turn.pending
    for message in ("How many orders were not cancelled?", "Where is my laptop?", "laptop delivery status"):
        turn = await shopper.say(message)
        assert turn.questions and not tools_of(turn), message


async def test_the_second_one_is_in_the_last_list_shown(shopper):
    before = shopper.everything()
    turn = await shopper.say("Show me books", "Any coupons?", "add the second one")
    assert turn.reply == "Which product do you mean?"
    assert shopper.everything() == before

    laptops = ("Show me laptops under $1,000", "Is the second one in stock?")
    await shopper.say(*laptops, "Add the second one to my cart", "yes")
    assert shopper.in_cart("Air 13") == 1


async def test_a_second_request_with_it_is_met_and_one_that_cannot_be_is_named(shopper):
    turn = await shopper.say("is the tent in stock and add it to my cart")
    assert "is in stock" in turn.reply and "Shall I" in turn.reply
    turn = await shopper.say("What does the kettle cost and what does the kayak cost")
    assert "Kettle" in turn.reply and "“what does the kayak cost”" in turn.reply


async def test_a_second_question_needs_neither_a_question_mark_nor_a_pronoun(shopper):
    for second in ("what is its stock", "what is the stock level in each store", "how many units are left"):
        turn = await shopper.say(f"Which stores carry the winter coat and {second}")
        assert len(tools_of(turn)) == 2 and not turn.questions, second
        assert turn.reply.count("Winter Coat") > 1
