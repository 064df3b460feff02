"""Reading, cancelling and redirecting orders."""

from trunkline import Context, ToolError, tool
from trunkline.demo import rules
from trunkline.demo.lookups import (
    ORDERS,
    NewAddress,
    Order,
    Reason,
    changeable_order,
    items_of,
    visible_order,
)
from trunkline.demo.shop import Output, Row, account, once, shop_of
from trunkline.demo.wording import day, days_between, due, listing, money

_SHOWN = 15


def named(order: Row) -> str:
    return f"{order['id']} ({listing(items_of(order))})"


def history_of(context: Context, order: int) -> list[Row]:
    return shop_of(context).run("SELECT * FROM order_events WHERE order_id = ? ORDER BY id", order)


def scans_of(context: Context, order: int) -> list[Row]:
    return [event for event in history_of(context, order) if event["place"]]


def whereabouts(context: Context, order: Row) -> str:
    status = order["status"]
    subject = f"Order {named(order)}"
    if status in rules.UNSHIPPED:
        return f"{subject} is {status} and has not shipped yet. Delivery is due on {due(order['due_on'])}."
    if status in rules.IN_TRANSIT:
        scan = scans_of(context, order["id"])[-1]
        seen = f"last scanned at {scan['place']} on {day(scan['happened_at'])}"
        return f"{subject} is {status}, and was {seen}. Delivery is due on {due(order['due_on'])}."
    if status == "delivered":
        return f"{subject} was delivered on {day(order['delivered_on'])}."
    return f"{subject} was {status}."


def record(context: Context, order: int, status: str, note: str) -> None:
    shop = shop_of(context)
    shop.run("UPDATE orders SET status = ? WHERE id = ?", status, order)
    shop.run("INSERT INTO order_events VALUES (NULL, ?, ?, ?, NULL, datetime('now'))", order, status, note)


def pay_refund(context: Context, order: Row, cents: int, method: rules.RefundMethod) -> str:
    """Pay it, and say when the money arrives."""
    shop = shop_of(context)
    shop.run("INSERT INTO refunds VALUES (?, ?, ?, datetime('now'))", order["id"], method, cents)
    if method == "store credit":
        query = "UPDATE users SET store_credit_cents = store_credit_cents + ? WHERE id = ?"
        shop.run(query, cents, order["user_id"])
        return f"{money(cents)} is now available as store credit."
    wait = days_between(*rules.REFUND_BUSINESS_DAYS, "business day")
    return f"{money(cents)} goes back to the original payment in {wait}."


@tool(
    examples=[
        "Show my orders",
        "List my order history",
        "Do I have any open orders?",
        "Which of my orders were cancelled?",
        "Show my delivered orders",
        "What orders have I placed lately?",
        "All my past orders",
        "Have I ordered anything this month?",
        "My order history",
        "Are any of my parcels out for delivery today?",
        "Which of my orders have shipped?",
        "List my recent orders",
        "Pull up all of my orders",
        "Which orders are still pending or processing?",
        "List all the customers' orders that are shipped",
        "How many orders have I made?",
        "Everything I have on order",
    ]
)
def get_user_orders(context: Context, status: rules.OrderStatus | None = None) -> Output:
    """The user's orders, newest first, optionally of one status. Staff get everyone's."""
    staff = context.asker.has_role("staff")
    whose, values = ("", []) if staff else ("AND user_id = ?", [account(context)["id"]])
    query = f"{ORDERS} WHERE status = coalesce(?, status) {whose} ORDER BY orders.id DESC LIMIT {_SHOWN + 1}"
    rows = shop_of(context).run(query, status, *values)
    kind = f"orders with the status {status}" if status else "orders"
    if not rows:
        return {"summary": f"I found no {kind}."}
    latest = f"{_SHOWN} latest " if len(rows) > _SHOWN else ""
    return {
        "summary": f"Here are {'the' if staff else 'your'} {latest}{kind}, newest first.",
        "orders": [
            {
                "order": f"Order {row['id']}",
                **({"customer": row["customer"]} if staff else {}),
                "placed": day(row["placed_at"]),
                "status": row["status"],
                "items": ", ".join(items_of(row)),
                "total": money(row["total_cents"]),
            }
            for row in rows[:_SHOWN]
        ],
    }


@tool(
    examples=[
        "Show the details of order 1042",
        "What was in my last order?",
        "How much did I pay for that order?",
        "Which address is my order going to?",
        "I need the receipt for my latest order",
        "Open order 1100",
        "Which items are in #1042?",
        "What did 1077 come to?",
        "Show the invoice or receipt for the item I bought",
        "Open the first one",
        "Pull up order 1077",
        "Bring up 1100",
        "Look up #1042 for a customer",
        "What was I charged for the item I bought?",
        "Give me the breakdown of order 1100, with shipping and discount",
        "Who placed 1077, and when?",
        "What did I spend on the item I ordered?",
        "Summary of my latest order",
        "What did my newest order contain?",
        "How much did I pay for this item?",
    ]
)
def get_order_details(context: Context, order: Order) -> Output:
    """One order's lines, amounts, address and history."""
    found = visible_order(context, order)
    lines = shop_of(context).run(
        "SELECT name, quantity, order_lines.price_cents FROM order_lines JOIN products ON id = product_id"
        " WHERE order_id = ?",
        order,
    )
    return {
        "summary": f"Order {order}, placed by {found['customer']}, is {found['status']}.",
        "discount": money(found["discount_cents"]),
        "shipping": money(found["shipping_cents"]),
        "total": money(found["total_cents"]),
        "shipping_address": found["shipping_address"],
        "lines": [
            {"product": name, "quantity": units, "price": money(cents)} for name, units, cents in lines
        ],
        "history": [
            {"date": day(row["happened_at"]), "event": row["note"]} for row in history_of(context, order)
        ],
    }


@tool(
    examples=[
        "Where is my order?",
        "Track my latest order or package",
        "When will my package arrive?",
        "Has order 1042 shipped yet?",
        "Where is my item?",
        "The thing I ordered still hasn't turned up",
        "What's the status of my most recent order?",
        "When is my delivery getting here?",
        "Track number 1077",
        "Where has order 1042 got to?",
        "What is the ETA of the item I ordered?",
        "Was my item delivered?",
        "Where's order 1100?",
        "Where is order 1042?",
        "Is the item I ordered on its way?",
        "Why is order 1042 late?",
        "Any update on my latest order?",
        "I'm still waiting for my item, when does it come?",
        "No sign of my parcel yet",
        "My order has not arrived",
        "Has my item been dispatched?",
        "Track #1100",
        "When should I expect the item I bought?",
        "What is happening with 1077?",
        "Will my item show up today?",
        "What is the tracking number of my order?",
        "Is there news of my package?",
    ]
)
def get_order_tracking(context: Context, order: Order) -> Output:
    """Where an order is now, and when it is due."""
    found = visible_order(context, order)
    result = {"summary": whereabouts(context, found)}
    if found["tracking_number"]:
        result |= {"carrier": found["carrier"], "tracking_number": found["tracking_number"]}
    others = shop_of(context).run(
        f"{ORDERS} WHERE user_id = ? AND orders.id != ? AND status IN (?, ?, ?, ?)"
        " ORDER BY orders.id DESC LIMIT 3",
        *(found["user_id"], order, *rules.OPEN),
    )
    if others:
        result["also_to_come"] = "; ".join(f"order {named(other)}" for other in others)
    return result


def _unshipped(context: Context, order: int, action: str) -> Row:
    found = changeable_order(context, order)
    if found["status"] not in rules.UNSHIPPED:
        raise ToolError(f"Order {named(found)} is already {found['status']}, so it cannot be {action}.")
    return found


def _confirm_cancellation(context: Context, order: int, reason: str) -> str:
    found = _unshipped(context, order, "cancelled")
    return f"Cancel order {named(found)} and refund {money(found['total_cents'])} to the original payment."


@tool(
    approval=_confirm_cancellation,
    examples=[
        "Cancel my order",
        "Please cancel order 1042 because I ordered it by mistake",
        "I changed my mind, stop that order",
        "Call off my last order, I found it cheaper elsewhere",
        "Don't ship that order, I no longer want it",
        "Cancel 1077, I don't need it now",
        "Scrap order 1100, I ordered twice",
        "Kill that order",
        "Void my latest order",
        "Withdraw order 1077",
        "Abort the order for this item, it is taking too long",
        "Cancel the item I just ordered",
    ],
)
@once
def cancel_order(context: Context, order: Order, reason: Reason) -> Output:
    """Cancel an order that has not shipped, for a full refund.

    Args:
        reason: A few words on why it is no longer wanted.
    """
    found = _unshipped(context, order, "cancelled")
    record(context, order, "cancelled", f"Cancelled: {reason}")
    refund = pay_refund(context, found, found["total_cents"], "original payment")
    return {"summary": f"Order {named(found)} is cancelled. {refund}"}


def _confirm_new_address(context: Context, order: int, address: str) -> str:
    found = _unshipped(context, order, "redirected")
    return f"Send order {named(found)} to {address} instead of {found['shipping_address']}."


@tool(
    approval=_confirm_new_address,
    examples=[
        "Change the delivery address of order 1042 to 8 Birch Close, Midvale",
        "Send my last order to 41 Dock Road, Eastmere instead",
        "Update the address on my order, I put the wrong one",
        "Redirect order 1077 to a different address",
        "I've moved, can the order I placed go to my new place?",
        "Reroute my order to 2 Mill Walk, Midvale",
        "Deliver order 1042 to 7 Quay Street, Eastmere",
        "Fix the shipping address on my latest order",
        "Get order 1100 delivered to 5 Elm Row, Westhaven",
        "Switch order 1042 to 9 Fen Lane, Midvale",
        "Correct the address on 1077, it should be 3 Ash Grove, Eastmere",
        "Ship order 1100 to 6 Holt Way, Westhaven",
        "Amend order 1042 so that it goes to 12 Weir Road, Midvale",
        "Divert the item I ordered to my new address",
    ],
)
@once
def modify_order(context: Context, order: Order, address: NewAddress) -> Output:
    """Change the delivery address of an order that has not shipped. Nothing else can be changed.

    Args:
        address: The street, number and town.
    """
    found = _unshipped(context, order, "redirected")
    shop_of(context).run("UPDATE orders SET shipping_address = ? WHERE id = ?", address, order)
    record(context, order, found["status"], "Delivery address changed")
    return {"summary": f"Order {named(found)} has a new delivery address.", "shipping_address": address}
