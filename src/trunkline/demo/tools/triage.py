"""Investigating late orders, for staff."""

import os

from trunkline import Context, tool
from trunkline.demo import rules
from trunkline.demo.lookups import Order, visible_order
from trunkline.demo.sample import carrier
from trunkline.demo.shop import Output, Row, shop_of
from trunkline.demo.tools.orders import named, scans_of, whereabouts
from trunkline.demo.tools.shared import availability, units_by_region
from trunkline.demo.wording import count, day, due

CARRIER_KEY = "SHOP_CARRIER_KEY"
"""The environment variable that holds the carrier's key. Only triage's own process has it."""

_SHOWN = 15


@tool(
    roles=["staff"],
    examples=[
        "Which orders are late?",
        "List the overdue deliveries",
        "Is anything past its due date?",
        "Show me the delayed orders",
        "What needs chasing today?",
        "Which parcels are running behind?",
        "Is any order stuck or behind schedule?",
    ],
)
def find_late_orders(context: Context) -> Output:
    """The orders that are past their delivery date, most overdue first."""
    rows = shop_of(context).run(
        "SELECT orders.id, name, status, due_on FROM orders JOIN users ON users.id = user_id"
        " WHERE due_on < date('now') AND status IN (?, ?, ?, ?) ORDER BY due_on",
        *rules.OPEN,
    )
    shown = f" Here are the {_SHOWN} most overdue." if len(rows) > _SHOWN else ""
    return {
        "summary": f"I found {count(len(rows), 'late order')}.{shown}",
        "orders": [
            {"order": f"Order {number}", "customer": customer, "status": status, "due": due(due_on)}
            for number, customer, status, due_on in rows[:_SHOWN]
        ],
    }


@tool(
    roles=["staff"],
    examples=[
        "Why is order 1042 late?",
        "Investigate order 1100",
        "Find out what is holding up order 1150",
        "Look into the first one",
        "What went wrong with this delivery?",
        "Dig into the delay on 1077",
        "Get to the root cause of this late order",
    ],
)
def investigate_order(context: Context, order: Order) -> Output:
    """Find out why an order is late, from its scans, the stock and the carrier."""
    found = visible_order(context, order)
    if found["status"] not in rules.OPEN:
        return {"summary": f"{whereabouts(context, found)} There is nothing to investigate."}
    late = found["due_on"] < rules.today().isoformat()

    context.progress(f"Reading the scans of order {order}")
    scans = [f"{scan['place']} on {day(scan['happened_at'])}" for scan in scans_of(context, order)]
    context.progress("Checking the stock")
    shortages = _shortages(context, found)
    context.progress(f"Asking {found['carrier']}")
    note = _ask_carrier(found, late)

    if not late:
        conclusion = f"is not late: it is due on {due(found['due_on'])}."
    elif found["tracking_number"]:
        conclusion = f"is late in the hands of {found['carrier']}. {note}"
    elif shortages:
        conclusion = f"is late for lack of stock. {shortages}"
    else:
        conclusion = "is late in the warehouse: everything is in stock, but it has not been packed."
    return {
        "summary": f"Order {named(found)} {conclusion}",
        "findings": [
            {"check": "scans", "finding": f"Last seen at {scans[-1]}." if scans else "None yet."},
            {"check": "stock", "finding": shortages or "Nothing is missing."},
            {"check": "carrier", "finding": note},
        ],
    }


def _shortages(context: Context, order: Row) -> str:
    if order["status"] not in rules.UNSHIPPED:
        return ""
    lines = shop_of(context).run(
        "SELECT product_id, quantity FROM order_lines WHERE order_id = ?", order["id"]
    )
    short = [id for id, quantity in lines if sum(units_by_region(context, id).values()) < quantity]
    return " ".join(availability(context, id) for id in short)


def _ask_carrier(order: Row, late: bool) -> str:
    """The key is used here and goes nowhere else: no result, event or prompt holds it."""
    if not order["tracking_number"]:
        return "The carrier has not been given the parcel."
    if not (key := os.environ.get(CARRIER_KEY)):
        return f"I could not ask the carrier: {CARRIER_KEY} is not set."
    try:
        return carrier.trace(key, order["tracking_number"], overdue=late)
    except PermissionError as error:
        return f"I could not get a trace: {error}."
