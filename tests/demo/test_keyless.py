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


@pytest.mark.parametrize("message", ["Which orders were not cancelled?", "list my non-cancelled orders"])
async def test_the_opposite_of_a_negated_question_is_not_offered(shopper, message):
    assert (await shopper.say(message)).questions
    assert not tools_of(await shopper.say(message, "yes"))


@pytest.mark.parametrize("word", ["uncancelled", "stornierte"])
async def test_an_opposite_or_a_foreign_word_is_asked_about_wherever_it_stands(shopper, word):
    turn = await shopper.say(f"{word} orders of mine")
    assert f"did not understand “{word}" in turn.reply and not tools_of(turn)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("is the first one in stock", "Workmate 15 Laptop is"),
        ("add number 2", "Air 13 Laptop, Quantity: 1)"),
    ],
)
async def test_a_place_in_a_list_is_no_id_and_picks_no_agent(shopper, message, expected):
    assert expected in (await shopper.say("Show me laptops under $1,000", message)).reply


async def test_no_half_of_a_message_is_dropped_in_silence(shopper):
    assert len(tools_of(await shopper.say("how much is the kettle is it in stock"))) == 2
    assert "by itself: “stock”" in (await shopper.say("kettle reviews and stock")).reply
    assert "by itself" not in (await shopper.say("compare the tent and the sleeping bag")).reply


@pytest.mark.parametrize(
    "messages",
    [("Show me laptops under $1,000", "tell me about #2"), ("show my orders", "is the 2nd one in stock")],
)
async def test_a_row_that_could_mean_two_things_is_asked_about(shopper, messages):
    turn = await shopper.say(*messages)
    assert turn.questions and not tools_of(turn)


async def test_half_a_dozen_is_six(shopper):
    assert "Quantity: 6)" in (await shopper.say("I'll take half a dozen kettles")).reply


@pytest.mark.parametrize(
    ("message", "named"),
    [
        ("What is your return policy and who won the world cup?", "by itself: “who won the world cup?”"),
        ("Remove the Zorblax from my cart and show my orders", "by itself: “show my orders”"),
        ("Show me laptops under $1,000 and tablets under $300", "not understand “under $300”"),
    ],
)
async def test_a_request_that_is_left_undone_is_named(shopper, message, named):
    assert named in (await shopper.say(message)).reply


async def test_courtesy_is_not_taken_for_a_request_that_was_left_undone(shopper):
    reply = (await shopper.say("Can you help me? What is your return policy? Thanks and goodbye")).reply
    assert reply.startswith("**Returns.**")
