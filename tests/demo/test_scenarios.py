"""The demo's scenarios, against the real command with no language model."""

import os
import re
import signal
import subprocess
import time

import pytest

from tests.demo.command import TRUNKLINE, Demo
from tests.demo.shop import ADA, OTHER_STAFF, SELLER, STAFF, dollars
from trunkline.demo.rules import today
from trunkline.demo.sample.carrier import SAMPLE_KEY
from trunkline.demo.sample.questions import QUESTIONS

pytestmark = pytest.mark.timeout(400)

WINTER_COAT = "Which stores carry the winter coat, and what is its stock?"
RATINGS = "Average review rating by category"
RETURN, REFUND = "order-management.initiate_return", "order-management.process_refund"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    demo = Demo(tmp_path_factory.mktemp("demo"))
    try:
        demo.start()
        yield demo
    finally:
        demo.stop()


def test_the_winter_coat_needs_two_agents_over_a2a(demo):
    reply = demo.reply(WINTER_COAT, "assortment.get_product", "supply-chain.get_stock")
    assert {"assortment", "supply-chain"} <= demo.services.keys()
    query = "SELECT name, region, units FROM store_stock JOIN stores ON id = store_id WHERE product_id = ?"
    stores = demo.rows(query, demo.product("Winter Coat"))
    assert f"carried by {len(stores)} stores" in reply
    for name, region, units in stores:
        assert f"| {name} | {region} | {units} |" in reply


def test_a_shopper_searches_compares_and_checks_a_price(demo):
    hush, studio, mouse = (dollars(demo.price(name)) for name in ("Hush 700", "Studio Pro", "Mouse"))
    wish = "Find noise-cancelling wireless headphones for at most $300"
    found = demo.reply(wish, "product-discovery.search_products")
    assert hush in found and "Studio Pro" not in found
    both = demo.reply("Compare the Hush 700 with the Studio Pro", "product-discovery.compare_products")
    assert hush in both and studio in both
    price = demo.reply("Is now a good time to buy the Glide mouse?", "pricing-promotions.get_price_history")
    assert mouse in price and "a good deal" in price


def test_the_newest_order_is_tracked_and_returned_once_its_code_is_typed(demo):
    order, tracking = demo.rows("SELECT id, tracking_number FROM orders WHERE user_id = 1 ORDER BY -id")[0]
    assert tracking in demo.reply("Where is my newest order?", "order-management.get_order_tracking")
    before = demo.everything()
    turn = demo.ask("Send my most recent order back", RETURN)
    assert "order-management" in demo.services and demo.everything() == before
    assert f"RET-{order}" in demo.reply(f"approve {turn['pending'][0]['code']}", RETURN, after=turn)
    # Deleted, since other tests return the same jacket.
    assert demo.rows("DELETE FROM returns WHERE order_id = ? RETURNING status", order) == [("requested",)]


def test_the_vacuum_has_its_rating_and_its_restock_date(demo):
    vacuum = demo.product("Vacuum")
    opinion = demo.reply("How do owners rate the vacuum?", "review-sentiment.analyze_sentiment")
    assert f"{demo.value('SELECT avg(stars) FROM reviews WHERE product_id = ?', vacuum):.1f} ★" in opinion
    stock = demo.reply("Is the cordless vacuum available?", "inventory-fulfillment.check_stock")
    query = "SELECT julianday(due_on) - julianday(?) FROM restocks WHERE product_id = ?"
    assert "sold out" in stock and f"in {demo.value(query, str(today()), vacuum):.0f} days" in stock


def test_the_jacket_is_returned_and_only_other_jackets_are_suggested(demo):
    message = "Return the jacket and suggest a warmer one below $200"
    turn = demo.ask(message, RETURN, "product-discovery.semantic_search")
    assert turn["pending"][0]["arguments"]["order"] == demo.order("Rain Jacket")
    suggested = {line.split(" | ")[0][2:] for line in turn["reply"].splitlines() if "★" in line}
    assert suggested == {"Fellmark Summit Down Jacket", "Ottery Fleece Jacket"}
    assert dollars(demo.price("Down Jacket")) in turn["reply"]


def test_a_follow_up_crosses_from_discovery_to_inventory(demo):
    found = demo.ask("Show me laptops under $1,000", "product-discovery.search_products")
    _, second = (line.split(" | ")[0][2:] for line in found["reply"].splitlines() if "Laptop |" in line)
    reply = demo.reply("Is the second one in stock?", "inventory-fulfillment.check_stock", after=found)
    units = demo.value("SELECT sum(units) FROM stock WHERE product_id = ?", demo.product(second))
    assert f"{second} is in stock: {units} units" in reply


def test_a_cart_edit_over_a2a_waits_for_a_yes(demo):
    before = demo.everything()
    shown = demo.ask("Add two beanies to my cart")
    assert "Ottery Knit Beanie, Quantity: 2" in shown["reply"] and demo.everything() == before
    assert "2 × Ottery Knit Beanie" in demo.reply("yes", "order-management.add_to_cart", after=shown)
    demo.rows("DELETE FROM cart_lines WHERE product_id = ?", demo.product("Beanie"))


def test_the_assistant_gives_the_policy_and_meets_a_complaint_with_sympathy_and_action(demo):
    assert "within 30 days" in demo.reply("What is your return policy?")
    turn = demo.ask("This is ridiculous! The jacket arrived damaged and I want to return it.", RETURN)
    assert turn["reply"].startswith("I'm sorry.")
    assert turn["pending"][0]["arguments"]["order"] == demo.order("Rain Jacket")


def test_naming_the_order_of_another_customer_picks_none_of_ones_own(demo):
    foreign = demo.value("SELECT id FROM orders WHERE user_id != 1 AND status = 'placed'")
    turn = demo.ask(f"Cancel order {foreign} because I changed my mind")
    assert not turn["pending"] and str(foreign) not in turn["reply"]


def test_triage_answers_only_staff_who_name_it_and_keeps_its_credential(demo):
    question = "Why is order 1118 late?"
    assert "wrong lorry" in demo.reply(f"@triage {question}", "triage.investigate_order", user=STAFF)
    demo.ask(question, "order-management.get_order_tracking", user=STAFF)
    assert "no agent named" in demo.reply(f"@triage {question}")
    assert not any(SAMPLE_KEY.encode() in file.read_bytes() for file in demo.folder.iterdir())


def test_the_overdue_source_brings_its_caveat_and_its_rows(demo):
    turn = demo.ask(RATINGS, "analytics.query", user=STAFF)
    assert re.search(r"The data from `reviews` \(\d days old\) is overdue", turn["reply"])
    sheet = demo.call(f"/api/turns/{turn['turn_id']}/sources/0.csv", user=STAFF).text
    rows = (line.replace('"', "").split(",") for line in sheet.splitlines()[1:])
    query = "SELECT category, avg(stars) FROM reviews JOIN products p ON p.id = product_id GROUP BY 1"
    assert {category: float(mean) for category, mean in rows} == pytest.approx(dict(demo.rows(query)))


def test_the_caveat_shows_in_the_terminal(demo):
    command = [*TRUNKLINE, "ask", "--url", demo.url, "--as", STAFF.email, RATINGS]
    assert "is overdue for a refresh" in subprocess.check_output(command, text=True)


def test_every_sample_question_is_answered_by_a_tool(demo):
    for user in (ADA, SELLER, STAFF):
        for question in (each for each in QUESTIONS[user.role] if "policy" not in each):
            calls = demo.call("/api/chat", {"message": question}, user).json()["calls"]
            assert calls and all(call["tools"] for call in calls), question


def test_a_large_refund_outlasts_a_restart_and_is_paid_once_staff_approve(demo):
    order = demo.order("Espresso")
    paid = f"SELECT count(*) FROM refunds WHERE order_id = {order}"
    [own] = demo.ask("Refund the espresso machine", REFUND)["pending"]
    demo.stop()
    demo.start()
    demo.call(f"/api/approvals/{own['id']}", {"approve": True}).raise_for_status()
    [waiting] = demo.call("/api/approvals", user=STAFF).json()
    path = f"/api/approvals/{waiting['id']}"
    assert demo.call(path, {"approve": True}).status_code == 404 and demo.value(paid) == 0
    assert [demo.call(path, {"approve": True}, by).status_code for by in (STAFF, OTHER_STAFF)] == [200, 409]
    assert demo.value(paid) == 1


def test_a_killed_service_is_said_to_be_missing_and_is_started_again(demo):
    # A service starts in the data folder, so it cannot come back while this hides the package.
    obstacle = demo.folder / "trunkline.py"
    obstacle.write_text("raise SystemExit(1)")
    os.kill(demo.services["supply-chain"], signal.SIGKILL)
    reply = demo.reply(WINTER_COAT, "assortment.get_product")
    assert "is carried by" in reply and "supply-chain failed" in reply

    obstacle.unlink()
    deadline = time.monotonic() + 240
    while "supply-chain failed" in (
        reply := demo.call("/api/chat", {"message": WINTER_COAT}).json()["reply"]
    ):
        assert time.monotonic() < deadline, reply
        time.sleep(1)
    assert "is carried by" in reply
