"""Sample orders, with their histories and returns."""

import sqlite3
from dataclasses import dataclass

from trunkline.demo import rules
from trunkline.demo.sample.catalog import CARRIERS, CITIES
from trunkline.demo.sample.writer import Writer, day, moment

_STANDARD, _EXPRESS, _ = rules.SERVICES
_REASONS = ("It did not fit", "Not as described", "It arrived damaged", "I changed my mind")
_MIX = {
    # status: its share in twenty orders, and the least and most days since it was placed
    "delivered": (8, 9, 89),
    "confirmed": (3, 2, 8),
    "shipped": (3, 3, 10),
    "placed": (2, 1, 2),
    "returned": (2, 20, 89),
    "cancelled": (2, 2, 89),
}


@dataclass(frozen=True)
class _Sale:
    user: sqlite3.Row
    status: str
    age: int
    quantities: dict[int, int]
    service: rules.Service = _STANDARD
    return_status: str | None = None


def add_orders(writer: Writer) -> None:
    gold, *others = writer.rows("SELECT * FROM users WHERE role = 'customer' ORDER BY id")

    def one_of(*names: str) -> dict[int, int]:
        return {writer.product(name): 1 for name in names}

    orders = [
        _Sale(gold, "delivered", 4, one_of("Rain Jacket"), _EXPRESS),
        _Sale(gold, "confirmed", 5, one_of("Desk Lamp", "Salt Orchard")),
        _Sale(gold, "shipped", 12, one_of("Yoga Mat", "Water Bottle")),
        _Sale(gold, "returned", 21, one_of("Speaker"), return_status="received"),
        _Sale(gold, "returned", 26, one_of("Espresso", "Grinder"), return_status="received"),
        _Sale(gold, "delivered", 58, one_of("Running Shoes")),
        _Sale(gold, "cancelled", 70, one_of("Blender")),
        _Sale(others[0], "confirmed", 14, one_of("Vacuum")),
        _Sale(others[0], "out for delivery", 6, one_of("Earbuds")),
        _Sale(others[1], "delivered", 16, one_of("Jeans"), return_status="shipped back"),
        _Sale(others[2], "delivered", 24, one_of("Helmet"), return_status="denied"),
        _Sale(others[3], "delivered", 8, one_of("Sweater"), return_status="requested"),
        _Sale(others[4], "delivered", 8, one_of("Skillet"), return_status="requested"),
    ]
    products = [row["id"] for row in writer.rows("SELECT id FROM products ORDER BY id")]
    statuses = [status for status, (share, _, _) in _MIX.items() for _ in range(share)]
    random = writer.random
    for at in range(200 * writer.scale - len(orders)):
        status = statuses[at % len(statuses)]
        lines = {id: random.choice((1, 1, 1, 2)) for id in random.sample(products, random.randint(1, 4))}
        service = _STANDARD if status in ("confirmed", "shipped") else random.choice(rules.SERVICES)
        age = random.randint(*_MIX[status][1:])
        returned = "refunded" if status == "returned" else None
        # Three customers have lapsed, so that teams which define "active" differently get different counts.
        orders.append(
            _Sale(random.choice(others if age > 35 else others[:-3]), status, age, lines, service, returned)
        )
    prices = {row["id"]: row["price_cents"] for row in writer.rows("SELECT id, price_cents FROM products")}
    for number, order in enumerate(sorted(orders, key=lambda order: -order.age), 1001):
        _add_order(writer, number, order, prices)


def _add_order(writer: Writer, number: int, order: _Sale, prices: dict[int, int]) -> None:
    user = order.user
    placed = -order.age
    tier = rules.tier_for(user["lifetime_spend_cents"])
    subtotal = sum(prices[id] * quantity for id, quantity in order.quantities.items())
    discount = rules.percent_of(subtotal, tier.percent_off)
    shipping = 0 if tier.ships_free(subtotal) else order.service.cents
    total = subtotal - discount + shipping
    arrival = placed + order.service.min_days
    delivered = order.status in ("delivered", "returned")
    tracking = f"TL{number * 7919:010}" if delivered or order.status in rules.IN_TRANSIT else None
    writer.add(
        "orders", number, user["id"], order.status, user["region"], user["address"], user["address"],
        CARRIERS[order.service.name], tracking, subtotal, discount, shipping, total, moment(placed, hour=9),
        day(placed + order.service.max_days), day(arrival) if delivered else None,
    )  # fmt: skip
    for id, quantity in order.quantities.items():
        writer.add("order_lines", number, id, quantity, prices[id])

    city = CITIES[user["region"]]
    history = [
        ("placed", "Order placed", None, moment(placed, 9)),
        ("confirmed", "Payment confirmed", None, moment(placed, 10)),
        ("shipped", "Collected by the carrier", f"{city} warehouse", moment(placed, 17)),
        ("shipped", "Arrived at the depot", f"{city} depot", moment(placed, 23)),
        ("out for delivery", "Out for delivery", city, moment(arrival, 7)),
        ("delivered", "Left at the front door", city, moment(arrival, 14)),
    ]
    steps = {"placed": 1, "cancelled": 1, "confirmed": 2, "shipped": 4, "out for delivery": 5}
    history = history[: steps.get(order.status)]
    if order.status == "cancelled":
        history.append(("cancelled", "Cancelled: ordered by mistake", None, moment(placed, 15)))
        writer.add("refunds", number, "original payment", total, moment(placed, 15))
    elif order.status == "returned":
        history.append(("returned", "Return received", None, moment(arrival + 9, 11)))
    for event in history:
        writer.add("order_events", None, number, *event)

    if order.return_status:
        terms = (writer.random.choice(_REASONS), "original payment", total, f"RET-{number}", day(arrival + 3))
        writer.add("returns", number, order.return_status, *terms)
    if order.return_status == "refunded":
        writer.add("refunds", number, "original payment", total, moment(arrival + 10, 11))
