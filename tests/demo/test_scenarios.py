"""The demo's scenarios, through a hub with no language model."""

import pytest

from tests.demo.shop import ADA, SELLER, STAFF, dollars
from trunkline import Hub, Prompts
from trunkline.demo.agents import ASSISTANT_PROMPTS, ASSISTANT_TOOLS, SPECIALISTS, specialist
from trunkline.demo.rules import today
from trunkline.demo.sample.questions import QUESTIONS


@pytest.fixture
async def hub(data, matcher):
    agents = [
        {
            "agent": specialist(name, data.folder),
            "share": ["identity", "history"],
            "auto_route": name != "triage",
        }
        for name in SPECIALISTS
    ]
    async with Hub(agents=agents, instructions=Prompts.load(ASSISTANT_PROMPTS), tools=ASSISTANT_TOOLS) as hub:
        yield hub


async def answered(hub, message, *expected, user=ADA, thread_id=None):
    """The turn, once it is known to have used just these agents and tools."""
    turn = await hub.ask(message, user=user, thread_id=thread_id)
    assert {f"{call.agent}.{tool}" for call in turn.calls for tool in call.tools} == set(expected), turn.reply
    return turn


async def test_the_winter_coat_needs_both_retail_agents(hub, data):
    question = "Which stores carry the winter coat, and what is its stock?"
    turn = await answered(hub, question, "assortment.get_product", "supply-chain.get_stock")
    query = "SELECT name, region, units FROM store_stock JOIN stores ON id = store_id WHERE product_id = ?"
    for name, region, units in data.rows(query, data.product("Winter Coat")):
        assert f"| {name} | {region} | {units} |" in turn.reply


async def test_a_shopper_searches_compares_and_checks_a_price(hub, data):
    wish = "Find noise-cancelling wireless headphones for at most $300"
    found = (await answered(hub, wish, "product-discovery.search_products")).reply
    assert dollars(data.price("Hush 700")) in found and "Studio Pro" not in found
    both = await answered(
        hub, "Compare the Hush 700 with the Studio Pro", "product-discovery.compare_products"
    )
    assert dollars(data.price("Hush 700")) in both.reply and dollars(data.price("Studio Pro")) in both.reply
    price = await answered(
        hub, "Is now a good time to buy the Glide mouse?", "pricing-promotions.get_price_history"
    )
    assert dollars(data.price("Mouse")) in price.reply and "a good deal" in price.reply


async def test_the_newest_order_is_tracked_and_returned_once_approved(hub, data):
    order, tracking = data.rows("SELECT id, tracking_number FROM orders WHERE user_id = 1 ORDER BY -id")[0]
    assert (
        tracking
        in (await answered(hub, "Where is my newest order?", "order-management.get_order_tracking")).reply
    )
    before = data.everything()
    turn = await answered(hub, "Send my most recent order back", "order-management.initiate_return")
    assert data.everything() == before
    assert f"RET-{order}" in (await hub.decide(turn.pending[0].id, True, user=ADA)).reply
    assert data.value("SELECT status FROM returns WHERE order_id = ?", order) == "requested"


async def test_the_vacuum_has_its_rating_and_its_restock_date(hub, data):
    vacuum = data.product("Vacuum")
    opinion = await answered(hub, "How do owners rate the vacuum?", "review-sentiment.analyze_sentiment")
    assert (
        f"{data.value('SELECT avg(stars) FROM reviews WHERE product_id = ?', vacuum):.1f} ★" in opinion.reply
    )
    stock = await answered(hub, "Is the cordless vacuum available?", "inventory-fulfillment.check_stock")
    days = data.value(
        "SELECT julianday(due_on) - julianday(?) FROM restocks WHERE product_id = ?", str(today()), vacuum
    )
    assert "sold out" in stock.reply and f"in {days:.0f} days" in stock.reply


async def test_two_requests_in_one_message_reach_two_agents(hub, data):
    message = "Return the jacket and suggest a warmer one below $200"
    turn = await answered(
        hub, message, "order-management.initiate_return", "product-discovery.semantic_search"
    )
    assert turn.pending[0].arguments["order"] == data.order("Rain Jacket")
    assert dollars(data.price("Down Jacket")) in turn.reply and "Winter Coat" not in turn.reply


async def test_a_follow_up_crosses_from_discovery_to_inventory(hub, data):
    found = await answered(hub, "Show me laptops under $1,000", "product-discovery.search_products")
    _, second = (line.split(" | ")[0][2:] for line in found.reply.splitlines() if "Laptop |" in line)
    turn = await answered(
        hub, "Is the second one in stock?", "inventory-fulfillment.check_stock", thread_id=found.thread_id
    )
    units = data.value("SELECT sum(units) FROM stock WHERE product_id = ?", data.product(second))
    assert f"{second} is in stock: {units} units" in turn.reply


async def test_the_assistant_gives_the_policy_and_meets_a_complaint_with_sympathy_and_action(hub, data):
    assert "within 30 days" in (await answered(hub, "What is your return policy?")).reply
    complaint = "This is ridiculous! The jacket arrived damaged and I want to return it."
    turn = await answered(hub, complaint, "order-management.initiate_return")
    assert turn.reply.startswith("I'm sorry.")
    assert turn.pending[0].arguments["order"] == data.order("Rain Jacket")


async def test_naming_the_order_of_another_customer_picks_none_of_ones_own(hub, data):
    foreign = data.value("SELECT id FROM orders WHERE user_id != 1 AND status = 'placed'")
    turn = await hub.ask(f"Cancel order {foreign} because I changed my mind", user=ADA)
    assert not turn.pending and str(foreign) not in turn.reply


async def test_every_sample_question_reaches_a_tool(hub):
    for user in (ADA, SELLER, STAFF):
        for question in QUESTIONS[user.role]:
            if (
                "policy" not in question and "active customers" not in question
            ):  # no specialist here has these
                turn = await hub.ask(question, user=user)
                assert turn.calls and all(call.tools for call in turn.calls), question
    assert "is late" in (await hub.ask(QUESTIONS["staff"][1], user=STAFF)).reply
