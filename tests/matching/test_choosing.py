import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.matching import Known, known, shop
from trunkline.core.cards import Skill
from trunkline.matching.matcher import Matcher

SHOP = shop()
AGENTS = {agent.name: agent for agent in SHOP}


async def chosen(matcher, message, previous=None):
    choices = await matcher.index(SHOP).choose(message, AGENTS.get(previous))
    return [(choice.item.name, choice.text) for choice in choices]


@pytest.mark.parametrize(
    ("message", "agent"),
    [
        ("Has my order shipped yet?", "orders"),
        ("Compare the Aurora headphones and the Nimbus headphones", "discovery"),
        ("Is the salt and pepper grinder in stock?", "supply"),
        ("I bought a jacket last week. Can I return it?", "orders"),
        ("Hi! Where is my order? Can you help?", "orders"),
        ("Find me a laptop. It should be light and cost under $900.", "discovery"),
        ("Cancel order 12. Cancel order 12.", "orders"),
    ],
)
async def test_one_request_goes_whole_to_one_agent(either, message, agent):
    assert await chosen(either, message) == [(agent, message)]


@pytest.mark.parametrize(
    ("template", "parts"),
    [
        (
            "{}, and {}",
            [("assortment", "Which stores carry the winter coat"), ("supply", "what is its stock?")],
        ),
        ("{} and {}", [("orders", "Return the jacket"), ("discovery", "suggest a warmer one below $200")]),
        ("{} and {}", [("orders", "Track order 5"), ("orders", "track order 7")]),
        ("{} {}", [("orders", "where is my order"), ("supply", "how many kettles are in stock")]),
        (
            "{}\r\n- {}\r\n- {}",
            [
                ("orders", "Where is my order?"),
                ("discovery", "Find a tent"),
                ("reviews", "Show reviews of the lamp"),
            ],
        ),
    ],
)
async def test_each_request_in_a_message_goes_to_its_own_agent(either, template, parts):
    assert await chosen(either, template.format(*(text for _, text in parts))) == parts


async def test_a_clause_that_fits_nobody_is_not_dropped(either):
    message = "Where is my order? Also, write a limerick."
    assert await chosen(either, message) == [("orders", message)]


@pytest.mark.parametrize("message", ["write me a poem", "asdf qwer", "???", " "])
async def test_nobody_is_chosen_when_nothing_fits(either, message):
    assert await chosen(either, message) == []


@pytest.mark.parametrize(
    ("previous", "message", "expected"),
    [
        ("orders", "yes", ["orders"]),
        ("orders", "12 Mill Lane, Springfield", ["orders"]),
        ("supply", "what about the red one?", ["supply"]),
        ("discovery", "is the second one in stock?", ["supply"]),
        ("orders", "What do people think of the kettle?", ["reviews"]),
        ("reviews", "Write me a poem about autumn", []),
    ],
)
async def test_a_follow_up_stays_unless_it_clearly_moves_on(either, previous, message, expected):
    assert [name for name, _ in await chosen(either, message, previous)] == expected


@pytest.mark.parametrize("shape", ["Where is my order? {}", "{} Where is my order?"])
async def test_a_request_beside_a_long_paste_is_found_and_nothing_is_cut(either, shape):
    message = shape.format("Lorem ipsum dolor sit amet. " * 3000)
    assert await chosen(either, message) == [("orders", message)]


async def test_a_card_without_examples_competes_with_those_that_have_them(matcher):
    weather = known("weather", ("forecast", "Weather forecasts for any city."))
    [choice] = await matcher.index([*SHOP, weather]).choose("Will it rain in Oslo tomorrow?")
    assert choice.item is weather


async def test_a_skill_with_unrelated_examples_matches_each_of_them(matcher):
    examples = [
        "Reset my password",
        "Book a meeting room",
        "The printer is jammed",
        "How much leave do I have?",
        "Where can I park?",
        "Send me my payslip",
    ]
    desk = known("desk", ("help", "", *examples))
    [choice] = await matcher.index([*SHOP, desk]).choose("Is there parking nearby?")
    assert choice.item is desk


async def test_a_tag_catches_only_what_fits_nobody(either):
    gear = Known("gear", (Skill("advise", "Advice on equipment.", tags=("zorb ball",)),))
    index = either.index([*SHOP, gear])

    assert [choice.item for choice in await index.choose("yesterday's purple zorb balls")] == [gear]
    assert [choice.item.name for choice in await index.choose("Return my zorb ball order")] == ["orders"]


async def test_one_tool_or_none_is_enough(either):
    index = either.index([AGENTS["reviews"]])
    assert len(await index.choose("Show reviews of the kettle")) == 1
    assert await index.choose("write a poem") == []
    empty = either.index([])
    assert await empty.choose("Hello") == await empty.rank("Hello") == await empty.shortlist("Hello", 3) == []


async def test_the_shortcut_takes_a_plain_first_message(matcher):
    assert await matcher.index(SHOP).certain("Cancel my last order please") is AGENTS["orders"]


@pytest.mark.parametrize(
    "message",
    [
        "Cancel my last order and the newsletter",
        "Cancel my last order. Who won the match?",
        "cancel my last order what is the time in Lima",
        "Tell me about the desk lamp",
        "write me a poem",
    ],
)
async def test_the_shortcut_refuses_several_clauses_and_any_doubt(matcher, message):
    assert await matcher.index(SHOP).certain(message) is None


async def test_after_the_first_turn_the_shortcut_leads_only_to_the_previous_agent(matcher):
    index, orders = matcher.index(SHOP), AGENTS["orders"]
    assert await index.certain("Cancel that order", orders, first_turn=False) is orders
    assert await index.certain("Cancel that order", AGENTS["supply"], first_turn=False) is None
    assert await index.certain("Cancel that order", None, first_turn=False) is None


async def test_words_alone_never_take_the_shortcut():
    assert await Matcher(None).index(SHOP).certain("Cancel my last order") is None


PIECES = [
    "Where is my order",
    "find a tent",
    " and ",
    ", ",
    "? ",
    "\n",
    "\0",
    "\ud800",
    "注文",
    "İ",
    "also",
    "1. ",
]


@pytest.mark.parametrize("semantic", [True, False])
@given(pieces=st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=12))
async def test_any_text_is_routed_without_losing_a_request(matcher, semantic, pieces):
    message = "".join(pieces)
    choices = await (matcher if semantic else Matcher(None)).index(SHOP).choose(message)
    kept = "\n".join(choice.text for choice in choices)
    assert not choices or all(kept.count(piece) == message.count(piece) for piece in PIECES[:2])
