import asyncio
from contextlib import AsyncExitStack

import pytest

from tests.demo.shop import ADA, ADMIN, BEN, OTHER_STAFF, SELLER, STAFF, Desk, dollars
from trunkline import Asker, Context, Request, ToolError
from trunkline.demo.agents import TRIAGE_ENVIRONMENT
from trunkline.demo.sample import database_path
from trunkline.demo.shop import Shop
from trunkline.demo.tools import cart

ADDRESS = "8 Birch Close, Midvale"
WRITES = [
    ("cancel_order", "Desk Lamp", {"reason": "A mistake"}),
    ("modify_order", "Desk Lamp", {"address": ADDRESS}),
    ("initiate_return", "Rain Jacket", {}),
    ("process_refund", "Speaker", {}),
]
READS = (
    "get_order_details", "get_order_tracking", "check_return_eligibility", "get_return_status",
    "get_tracking_status",
)  # fmt: skip
BY_ORDER = [*WRITES, *((tool, "Speaker", {}) for tool in READS)]


@pytest.fixture
def shop(data):
    opened = Shop(database_path(data.folder))
    yield opened
    opened.close()


def refunds(desk, order):
    return desk.rows("SELECT method, amount_cents FROM refunds WHERE order_id = ?", order)


def total(desk, order):
    return desk.value("SELECT total_cents FROM orders WHERE id = ?", order)


async def test_a_customer_lists_only_their_own_orders_newest_first(desk):
    listed = (await desk.result("get_user_orders"))["orders"]
    own = desk.rows("SELECT 'Order ' || id FROM orders WHERE user_id = 1 ORDER BY placed_at DESC")
    assert [(row["order"],) for row in listed] == own
    assert [row["status"] for row in (await desk.result("get_user_orders", status="shipped"))["orders"]] == [
        "shipped"
    ]
    assert "no orders" in await desk.summary("get_user_orders", SELLER)
    assert len({row["customer"] for row in (await desk.result("get_user_orders", STAFF))["orders"]}) > 1


async def test_details_tracking_and_history_match_the_database(desk):
    order = desk.order("Yoga Mat")
    details = await desk.result("get_order_details", order=order)
    assert details["total"] == dollars(total(desk, order))
    assert {line["product"] for line in details["lines"]} == {
        "Stridon Yoga Mat",
        "Cairnway Steel Water Bottle",
    }
    tracking = await desk.result("get_order_tracking", order="yoga mat")
    assert tracking["tracking_number"] == desk.value("SELECT tracking_number FROM orders WHERE id = ?", order)
    assert "5 days overdue" in tracking["summary"]
    assert tracking["also_to_come"].startswith(f"order {desk.order('Desk Lamp')} ")
    scans = (await desk.result("get_tracking_status", order=order))["scans"]
    assert [scan["place"] for scan in scans] == ["Westhaven warehouse", "Westhaven depot"]
    assert (await desk.result("get_purchase_history"))["purchases"][0]["product"].endswith("Rain Jacket")
    assert (await desk.result("get_user_profile"))["lifetime_spend"] == "$4,250.00"


async def test_no_tool_reads_or_changes_the_order_of_another_customer(desk):
    tools = {tool.name: tool for each in desk.specialists.values() for tool in each.tools}
    takes_order = {name for name, tool in tools.items() if "order" in tool.lookups and tool.allows(BEN)}
    assert takes_order == {tool for tool, _, _ in BY_ORDER}
    for tool, product, arguments in BY_ORDER:
        for user in (BEN, SELLER, Asker("anonymous")):
            order = desk.order(product)
            foreign = await desk.refusal(tool, user, order=order, **arguments)
            absent = await desk.refusal(tool, user, order=9999, **arguments)
            assert foreign.replace(str(order), "9999") == absent


def test_the_tools_check_ownership_even_when_no_lookup_runs(desk, shop):
    tools = {tool.name: tool for each in desk.specialists.values() for tool in each.tools}
    for tool, product, arguments in BY_ORDER:
        with pytest.raises(ToolError, match="cannot find order"):
            tools[tool](
                Context(Request("", BEN), print, "key", state=shop), order=desk.order(product), **arguments
            )


@pytest.mark.parametrize(("tool", "product", "arguments"), WRITES)
async def test_staff_read_any_order_but_only_an_admin_changes_it(desk, tool, product, arguments):
    order = desk.order(product)
    assert "Ada Fenwick" in await desk.summary("get_order_details", STAFF, order=order)
    assert "Only the customer" in await desk.refusal(tool, STAFF, order=order, **arguments)
    assert (await desk.ask(tool, ADMIN, order=order, **arguments)).approvals


@pytest.mark.parametrize(("tool", "product", "arguments"), WRITES)
async def test_a_waiting_or_declined_action_changes_nothing(desk, tool, product, arguments):
    before = desk.everything()
    held = await desk.ask(tool, order=desk.order(product), **arguments)
    assert product in held.approvals[0].summary
    assert "Declined" in (await desk.decide(held, approve=False)).text
    assert (await desk.decide(held)).failure
    assert desk.everything() == before


async def test_cancelling_refunds_in_full_and_stops_at_shipping(desk):
    order = desk.order("Desk Lamp")
    await desk.approved("cancel_order", order=order, reason="A mistake")
    assert desk.value("SELECT status FROM orders WHERE id = ?", order) == "cancelled"
    assert refunds(desk, order) == [("original payment", total(desk, order))]
    assert "already cancelled" in await desk.refusal("cancel_order", order=order, reason="Again")
    assert "already shipped" in await desk.refusal("cancel_order", order="yoga mat", reason="Too slow")
    assert "already shipped" in await desk.refusal("modify_order", order="yoga mat", address=ADDRESS)


async def test_an_order_that_ships_while_approval_waits_is_not_cancelled(desk):
    order = desk.order("Desk Lamp")
    held = await desk.ask("cancel_order", order=order, reason="A mistake")
    desk.rows("UPDATE orders SET status = 'shipped' WHERE id = ?", order)
    assert "already shipped" in (await desk.decide(held)).text
    assert refunds(desk, order) == []


async def test_redirecting_changes_the_address_and_nothing_else(desk):
    query = f"SELECT * FROM orders WHERE id = {desk.order('Desk Lamp')}"
    (before,) = desk.rows(query)
    await desk.approved("modify_order", order="lamp", address=ADDRESS)
    assert [new for old, new in zip(before, desk.rows(query)[0], strict=True) if new != old] == [ADDRESS]


async def test_a_return_opens_once_and_is_not_refunded_before_receipt(desk):
    order = desk.order("Rain Jacket")
    assert "No return" in await desk.refusal("process_refund", order=order)
    assert f"RET-{order}" in (await desk.approved("initiate_return", order="latest", reason="Too thin")).text
    status = await desk.result("get_return_status", order=order)
    assert (status["reason"], status["refund"]) == ("Too thin", "$116.99 to original payment")
    assert "already has a return" in await desk.refusal("initiate_return", order=order)
    assert "after we receive" in await desk.refusal("process_refund", order=order)
    assert "not delivered" in await desk.refusal("initiate_return", order="lamp")


@pytest.mark.parametrize(("age", "said"), [(29, "1 day left"), (30, "last day"), (31, "more than 30 days")])
async def test_the_return_window_includes_its_last_day(desk, age, said):
    order = desk.order("Rain Jacket")
    desk.rows("UPDATE orders SET delivered_on = date('now', ?) WHERE id = ?", f"-{age} days", order)
    assert said in await desk.summary("check_return_eligibility", order=order)
    assert bool((await desk.ask("initiate_return", order=order)).approvals) == (age <= 30)


async def test_a_refund_is_paid_once_under_concurrent_approvals(desk):
    order = desk.order("Speaker")
    async with AsyncExitStack() as stack:
        desks = [desk, Desk(desk.folder, stack)] * 3
        held = [await each.ask("process_refund", order=order, refund_to="store credit") for each in desks]
        decisions = [each.decide(one) for each, one in zip(desks, held, strict=True) for _ in range(2)]
        answers = await asyncio.gather(*decisions)
    assert sum("is now available" in answer.text for answer in answers) == 1
    assert not any("internal" in answer.text for answer in answers)
    assert refunds(desk, order) == [("store credit", total(desk, order))]
    assert desk.value("SELECT store_credit_cents FROM users WHERE id = 1") == total(desk, order)


@pytest.mark.parametrize(("cents", "needs_staff"), [(500_00, False), (500_01, True)])
async def test_only_a_refund_above_500_dollars_waits_for_staff(desk, cents, needs_staff):
    order = desk.order("Espresso")
    desk.rows("UPDATE returns SET amount_cents = ? WHERE order_id = ?", cents, order)
    answer = await desk.approved("process_refund", order=order)
    if needs_staff:
        assert answer.approvals[0].role == "staff"
        assert (await desk.decide(answer, by=ADA)).failure and (await desk.decide(answer, by=BEN)).failure
        assert refunds(desk, order) == []
        await desk.decide(answer, by=OTHER_STAFF)
    assert refunds(desk, order) == [("original payment", cents)]


def test_a_write_that_is_repeated_with_its_key_happens_once(data, shop):
    context, kettle = Context(Request("", ADA), print, "key", state=shop), data.product("Kettle")
    assert cart.add_to_cart(context, product=kettle) == cart.add_to_cart(context, product=kettle)
    assert data.value("SELECT quantity FROM cart_lines WHERE product_id = ?", kettle) == 1


async def test_triage_is_for_staff_and_lists_the_late_orders(desk):
    assert "no tool named" in await desk.refusal("find_late_orders")
    assert "no tool named" in await desk.refusal("investigate_order", order=desk.order("Yoga Mat"))
    late = [row["order"] for row in (await desk.result("find_late_orders", STAFF))["orders"]]
    assert f"Order {desk.order('Yoga Mat')}" in late and f"Order {desk.order('Desk Lamp')}" not in late
    assert "lack of stock" in await desk.summary("investigate_order", STAFF, order=late[0])


async def test_triage_reports_each_step_and_keeps_its_key_to_itself(desk, monkeypatch):
    ((variable, key),) = TRIAGE_ENVIRONMENT.items()
    order = desk.order("Yoga Mat")
    monkeypatch.setenv(variable, key)
    request = Request(f'["investigate_order", {{"order": {order}}}]', STAFF)
    events = [event async for event in (await desk.agent_for("investigate_order")).ask(request)]
    assert sum(event.type == "progress" for event in events) == 3
    assert "parcel is held" in repr(events)
    assert key not in repr([events, [(each.instructions, each.messages) for each in desk.model.requests]])

    monkeypatch.setenv(variable, "wrong")
    assert "refused the key" in await desk.summary("investigate_order", STAFF, order=order)
    monkeypatch.delenv(variable)
    assert f"{variable} is not set" in await desk.summary("investigate_order", STAFF, order=order)
