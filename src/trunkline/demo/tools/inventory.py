"""Restocks, backorders and shipping."""

from collections import defaultdict

from trunkline import Context, ToolError, tool
from trunkline.demo import offers, rules
from trunkline.demo.lookups import (
    OptionalProduct,
    OptionalProducts,
    Order,
    Product,
    Quantity,
    find_product,
    visible_order,
)
from trunkline.demo.rules import Region
from trunkline.demo.shop import Output, Row, account, find_account, once, shop_of
from trunkline.demo.tools.orders import scans_of, whereabouts
from trunkline.demo.tools.shared import availability, restocks_of, units_by_region
from trunkline.demo.wording import count, day, days_between, due, money


def _rates(context: Context, origin: Region, destination: Region) -> list[Row]:
    """Cheapest first."""
    return shop_of(context).run(
        "SELECT * FROM shipping_rates JOIN carriers ON name = carrier"
        " WHERE origin = ? AND destination = ? ORDER BY price_cents",
        origin,
        destination,
    )


def _rate_row(rate: Row) -> Output:
    return {
        "carrier": f"{rate['carrier']} ({rate['service']})",
        "price": money(rate["price_cents"]),
        "takes": days_between(rate["min_days"], rate["max_days"]),
    }


def _home_region(context: Context) -> Region:
    region: Region | None = account(context)["region"]
    if region is None:
        raise ToolError("Say which region it goes to: east, central or west.")
    return region


def _free_shipping(context: Context, cents: int) -> str:
    user = find_account(context)
    tier = rules.tier_for(user["lifetime_spend_cents"] if user else 0)
    return f" As a {tier.name} member, you would pay no shipping." if tier.ships_free(cents) else ""


@tool(
    examples=[
        "When will this item be back in stock?",
        "When are you getting more stock of it?",
        "What is the restock date for this product?",
        "Which restocks are coming up?",
        "It's sold out, how long until it is available again?",
        "When is it coming back?",
        "Is more of this item coming in?",
        "What stock is due to arrive at the warehouses soon?",
        "When do you expect more?",
        "Any date for the next batch of this item?",
        "Will this item be restocked soon?",
        "When is this item being replenished?",
        "Show the restock calendar",
        "How long is the wait for new stock of this item?",
    ]
)
def get_restock_schedule(context: Context, product: OptionalProduct = None) -> Output:
    """What arrives at which warehouse and when, for one product or for all."""
    if product is None:
        restocks = shop_of(context).run("SELECT * FROM restocks ORDER BY due_on LIMIT 20")
        summary = "These are the next deliveries to our warehouses."
    else:
        restocks = restocks_of(context, product)
        summary = availability(context, product)
    return {
        "summary": summary,
        "restocks": [
            {
                "product": find_product(context, row["product_id"])["name"],
                "warehouse": row["region"],
                "units": row["units"],
                "due": due(row["due_on"]),
            }
            for row in restocks
        ]
        or "none planned",
    }


def _confirm_backorder(context: Context, product: int, quantity: int) -> str:
    account(context)
    item = find_product(context, product)
    if any(units_by_region(context, product).values()):
        raise ToolError(f"{availability(context, product)} Add it to your cart instead of backordering it.")
    return f"Backorder {quantity} × {item['name']} at {money(item['price_cents'])} each."


@tool(
    approval=_confirm_backorder,
    examples=[
        "Backorder this item for me",
        "Place a backorder for 2 of them",
        "Reserve one for me from the next delivery",
        "Put me on the waiting list for it",
        "Pre-order it even though it's out of stock",
        "Reserve two for when it is back in stock",
        "Put my name down for one",
        "Hold one for me for when more come in",
        "Reserve it from the next batch or shipment",
        "Save me one when the new stock lands",
        "Preorder two of this item",
        "Back order it for me",
        "Sign me up for one from the restock",
        "Set one aside for me when it is restocked",
    ],
)
@once
def place_backorder(context: Context, product: Product, quantity: Quantity = 1) -> Output:
    """Reserve a product from its next delivery. Only for one that no warehouse has."""
    _confirm_backorder(context, product, quantity)
    (placed,) = shop_of(context).run(
        "INSERT INTO backorders VALUES (NULL, ?, ?, ?, datetime('now')) RETURNING id",
        *(account(context)["id"], product, quantity),
    )
    reserved = f"Backorder {placed['id']} is placed, for {count(quantity, 'unit')}."
    return {"summary": f"{reserved} {availability(context, product)}"}


@tool(
    examples=[
        "How much is shipping for this item?",
        "How long would it take to ship this to me?",
        "What are the delivery options for this product to the east?",
        "Can I get it delivered by tomorrow?",
        "Estimate postage on 2 of them",
        "If I order it today, how fast can you deliver?",
        "How soon could this item reach me?",
        "Is there overnight or express delivery for this item?",
        "Could this item get here by Friday?",
        "What would delivery of this item cost me?",
        "What is the postage to the west for this item?",
        "How many days would this item take to arrive if I bought it?",
        "Quote me next-day shipping on this item",
        "Shipping fee for 3 of this item to central",
        "How much to post it?",
    ]
)
def estimate_shipping(
    context: Context, product: Product, destination: Region | None = None, quantity: Quantity = 1
) -> Output:
    """Each carrier's price and time for a product, and its warehouse. By default, to the user's region."""
    item = find_product(context, product)
    units = units_by_region(context, product)
    destination = destination or _home_region(context)
    origin = rules.ships_from(units, destination, quantity)
    if units[origin] < quantity:
        raise ToolError(
            f"No warehouse can ship {count(quantity, 'unit')} now. {availability(context, product)}"
        )
    route = f"{item['name']} would ship from the {origin} warehouse to the {destination} region."
    return {
        "summary": route + _free_shipping(context, item["price_cents"] * quantity),
        "options": list(map(_rate_row, _rates(context, origin, destination))),
    }


@tool(
    examples=[
        "Compare carriers from east to west",
        "Which courier is cheapest from central to east?",
        "What's the fastest way to ship from the west to the central region?",
        "Show the carriers' rates between two regions",
        "Which delivery company is best from west to east?",
        "Quickest service out of the east warehouse to the west",
        "Who should I send a parcel with, central to west?",
        "Courier prices and transit times, east to central",
        "Lowest cost way to move a box from west to east",
    ]
)
def compare_carriers(context: Context, origin: Region, destination: Region) -> Output:
    """The cheapest and the fastest carrier between two regions."""
    rates = _rates(context, origin, destination)
    cheapest = rates[0]["carrier"]
    fastest = min(rates, key=lambda rate: rate["max_days"])["carrier"]
    return {
        "summary": f"From {origin} to {destination}, {cheapest} is cheapest and {fastest} is fastest.",
        "carriers": list(map(_rate_row, rates)),
    }


@tool(
    examples=[
        "Will my cart arrive in one parcel?",
        "How would you ship these two together?",
        "Make a fulfilment plan for my basket",
        "How many packages will these be split into?",
        "Which warehouses would my items be sent from?",
        "Would this item and that item come in the same box?",
        "Will my basket ship all at once or separately?",
        "Where would each thing in my cart be dispatched from?",
        "Plan the shipments for these items to the east",
    ]
)
def calculate_fulfillment_plan(
    context: Context, products: OptionalProducts = None, destination: Region | None = None
) -> Output:
    """Split some products, or by default the cart, into one parcel per warehouse."""
    lines = offers.basket(context, products)
    destination = destination or _home_region(context)
    parcels: dict[Region, list[str]] = defaultdict(list)
    unavailable = []
    for line in lines:
        units = units_by_region(context, line.product["id"])
        needed = line.quantity
        while needed and any(units.values()):
            origin = rules.ships_from(units, destination, needed)
            taken = min(needed, units[origin])
            parcels[origin].append(f"{taken} × {line.product['name']}")
            units[origin] -= taken
            needed -= taken
        if needed:
            unavailable.append({"product": line.product["name"], "short_by": needed})
    cheapest = {origin: _rates(context, origin, destination)[0] for origin in parcels}
    cost = money(sum(rate["price_cents"] for rate in cheapest.values()))
    plan = f"That makes {count(len(parcels), 'parcel')} to the {destination} region, from {cost} in all."
    return {
        "summary": plan + _free_shipping(context, offers.subtotal(lines))
        if parcels
        else "None of it can ship now.",
        "parcels": [
            {"warehouse": origin, "items": ", ".join(items)} | _rate_row(cheapest[origin])
            for origin, items in parcels.items()
        ],
        "unavailable": unavailable,
    }


@tool(
    examples=[
        "Show the carrier scans for order 1042",
        "List every checkpoint my parcel has been through",
        "Which depot scanned the shipment last?",
        "Give me the shipment's full scan log",
        "What route has the courier taken with it?",
        "Which hubs and depots did order 1077 pass through?",
        "Scan history of 1100",
        "Where was parcel 1042 last scanned?",
        "Show each stop on its journey, with the carrier's events",
    ]
)
def get_tracking_status(context: Context, order: Order) -> Output:
    """The carrier's scans of a shipped order."""
    return {
        "summary": whereabouts(context, visible_order(context, order)),
        "scans": [
            {"date": day(scan["happened_at"]), "place": scan["place"], "scan": scan["note"]}
            for scan in scans_of(context, order)
        ],
    }
