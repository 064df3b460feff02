"""Tools that several specialists have."""

from typing import Literal

from trunkline import Context, ToolError, tool
from trunkline.demo import rules
from trunkline.demo.lookups import OptionalProduct, Product, find_product
from trunkline.demo.shop import Output, Row, account, shop_of
from trunkline.demo.wording import count, day, due, money


def units_by_region(context: Context, product: int) -> dict[rules.Region, int]:
    rows = shop_of(context).run("SELECT region, units FROM stock WHERE product_id = ?", product)
    return {row["region"]: row["units"] for row in rows}


def restocks_of(context: Context, product: int) -> list[Row]:
    return shop_of(context).run("SELECT * FROM restocks WHERE product_id = ? ORDER BY due_on", product)


def availability(context: Context, product: int) -> str:
    """A sentence that says whether a product can be had, and if not, when."""
    name = find_product(context, product)["name"]
    if total := sum(units_by_region(context, product).values()):
        return f"{name} is in stock: {count(total, 'unit')} in all."
    if restocks := restocks_of(context, product):
        return f"{name} is sold out everywhere. More is due on {due(restocks[0]['due_on'])}."
    return f"{name} is sold out everywhere, and no delivery is planned."


@tool(
    examples=[
        "Show my profile",
        "Who am I signed in as?",
        "What are my account details?",
        "How much have I spent with you altogether?",
        "What is my store credit balance?",
        "Which email is on my account?",
        "What do you have on file about me?",
        "Have I any credit left on my account?",
        "What name and role am I logged in under?",
        "My account info",
        "What is my lifetime spend?",
    ]
)
def get_user_profile(context: Context) -> Output:
    """The user's own account: name, role, loyalty tier, lifetime spend and store credit."""
    user = account(context)
    return {
        "summary": f"You are signed in as {user['name']}.",
        "email": user["email"],
        "role": context.asker.role,
        "tier": rules.tier_for(user["lifetime_spend_cents"]).name,
        "lifetime_spend": money(user["lifetime_spend_cents"]),
        "store_credit": money(user["store_credit_cents"]),
    }


@tool(
    examples=[
        "What have I bought before?",
        "Show my purchase history",
        "Which products did I buy recently?",
        "What kinds of things do I usually buy?",
        "Remind me of my past purchases",
        "List all the products I have ever bought here",
        "What stuff have I got from you in the past?",
        "Have I bought this item before?",
        "My previous buys",
    ]
)
def get_purchase_history(context: Context) -> Output:
    """The products that the user bought lately, with their categories."""
    rows = shop_of(context).run(
        "SELECT name, category, order_id, placed_at FROM orders JOIN order_lines ON order_id = orders.id"
        " JOIN products ON products.id = product_id WHERE user_id = ? AND status != 'cancelled'"
        " ORDER BY order_id DESC LIMIT 20",
        account(context)["id"],
    )
    return {
        "summary": "Here is what you bought lately." if rows else "You have not bought anything yet.",
        "purchases": [
            {"product": name, "category": category, "order": str(order), "bought": day(placed_at)}
            for name, category, order, placed_at in rows
        ],
    }


@tool(
    examples=[
        "Is this item in stock?",
        "Is it in stock?",
        "Is this product available?",
        "How many of these are left?",
        "Is that one sold out?",
        "Do you still have it, or is it out of stock?",
        "Check the availability of this model",
        "Is it available to order right now?",
        "Any of this item left?",
        "How many of them do you have?",
        "Have you got enough of this item for me to buy 10?",
        "Could you supply 20 of them?",
        "Has this item run out?",
        "Can I get hold of this item at the moment?",
        "How many units of this item remain?",
    ]
)
def check_stock(context: Context, product: Product) -> Output:
    """Whether a product is in stock online, with the units in each warehouse."""
    return {
        "summary": availability(context, product),
        "warehouses": [
            {"warehouse": region, "units": units, "level": rules.stock_level(units)}
            for region, units in units_by_region(context, product).items()
        ],
    }


@tool(
    examples=[
        "Which warehouses have this item?",
        "Give me the warehouse breakdown, with incoming deliveries",
        "Does the west warehouse hold this product?",
        "Which warehouse is it kept in?",
        "Show the warehouse inventory of the products I sell",
        "Which of my listings are running low?",
        "How is my own inventory doing?",
        "Stock levels across all my products",
        "Inventory report for what I sell",
        "Where is this item stored, east, central or west?",
        "Units of this item by warehouse",
        "Am I about to run out of any of my lines?",
    ]
)
def get_warehouse_availability(context: Context, product: OptionalProduct = None) -> Output:
    """A product's units and next delivery per warehouse. With no product, a seller's whole stock."""
    if product is None:
        return _seller_stock(context)
    deliveries = {
        row["region"]: f"{row['units']} on {day(row['due_on'])}"
        for row in reversed(restocks_of(context, product))
    }
    result = check_stock.function(context, product)
    for row in result["warehouses"]:
        row["next_delivery"] = deliveries.get(row["warehouse"], "none planned")
    return dict(result)


def _seller_stock(context: Context) -> Output:
    if not context.asker.has_role("seller"):
        raise ToolError("Name the product that you want me to check.")
    rows = shop_of(context).run(
        "SELECT id, name FROM products JOIN stock ON product_id = id WHERE seller_id = ?"
        " GROUP BY id ORDER BY min(units) LIMIT 25",
        account(context)["id"],
    )
    heading = f"Your products' units per warehouse, scarcest first. {rules.LOW_STOCK_UNITS} or fewer is low."
    return {
        "summary": heading if rows else "You sell no products.",
        "stock": [{"product": row["name"]} | dict(units_by_region(context, row["id"])) for row in rows],
    }


@tool(
    examples=[
        "Is this a good time to buy this item?",
        "Has the price dropped lately?",
        "Show its price history over 90 days",
        "Should I buy it now or wait?",
        "What is the lowest price it has been?",
        "Is this model a good deal at the moment?",
        "Was it cheaper last month?",
        "Is the price going up or down?",
        "Is that a fair price for it, or is it usually less?",
        "Has this item ever been cheaper?",
        "What did this item cost a few weeks ago?",
        "Did you put the price of this item up?",
        "Is the discount on this item real?",
        "Price trend of this item over two months",
        "Am I overpaying if I get it today?",
    ]
)
def get_price_history(context: Context, product: Product, days: Literal[30, 60, 90] = 30) -> Output:
    """A product's lowest, highest and mean price over a period, and whether today's is a good deal."""
    item = find_product(context, product)
    query = "SELECT price_cents FROM prices WHERE product_id = ? ORDER BY priced_on DESC LIMIT ?"
    prices = [row["price_cents"] for row in shop_of(context).run(query, product, days)]
    now = item["price_cents"]
    mean = sum(prices) / len(prices)
    gap = f"{abs(now - mean) / mean:.1%} {'below' if now <= mean else 'above'} its {days}-day mean"
    advice = "That is a good deal." if rules.is_good_deal(now, mean) else "That is no special deal."
    return {
        "summary": f"{item['name']} costs {money(now)}, {gap}. {advice}",
        "lowest": money(min(prices)),
        "highest": money(max(prices)),
        "mean": money(mean),
        "direction": "falling" if now < prices[-1] else "rising" if now > prices[-1] else "steady",
    }
