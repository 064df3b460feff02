"""Finding and comparing products."""

import json
import re
from collections import Counter
from typing import Annotated

from pydantic import Field

from trunkline import Context, tool
from trunkline.demo.lookups import Product, ProductsToCompare, find_product, synonyms
from trunkline.demo.rules import RETURN_DAYS, Category
from trunkline.demo.shop import Output, Row, Shop, shop_of
from trunkline.demo.wording import count, money, stars

SearchText = Annotated[str, Field(max_length=500)]
Dollars = Annotated[float | None, Field(ge=0)]
Rating = Annotated[float | None, Field(ge=1, le=5)]
_ORDERINGS = {
    "best rated": ["top rated", "highest rated", "best"],
    "cheapest": ["cheap", "lowest price", "least expensive", "affordable"],
    "priciest": ["expensive", "highest price"],
}
ProductOrdering = Annotated[str, synonyms(_ORDERINGS), Field(description=f"One of: {', '.join(_ORDERINGS)}.")]

_SHOWN = 10
_SUGGESTED = 4
_LEAST_SIMILARITY = 0.2
_SHARE_OF_BEST = 0.7
_FILLER = frozenset(
    re.findall(
        r"\w+",
        "a all an and any are at buy by carry do for from gear have i in is it item items me my of on or "
        "sell stuff that the to with you",
    )
)


def _row(product: Row) -> Output:
    return {
        "product": product["name"],
        "price": money(product["price_cents"]),
        "rating": stars(product["rating"]),
        "about": product["description"],
    }


def _within(
    shop: Shop,
    *,
    category: Category | None = None,
    min_price: float | None = None,
    max_price: float | None = None,
    min_rating: float | None = None,
) -> list[Row]:
    return shop.run(
        "SELECT id, name, aliases, description, price_cents, rating FROM products"
        " WHERE category = coalesce(?, category) AND coalesce(rating, 0) + 0.05 >= ?"  # as shown, rounded
        " AND price_cents BETWEEN round(? * 100) AND coalesce(round(? * 100), price_cents)"
        " ORDER BY rating DESC",
        *(category, min_rating or 0, min_price or 0, max_price),
    )


def _meaning(product: Row) -> str:
    return f"{product['aliases'].replace(';', ', ')}: {product['description']}"


def _nearest(shop: Shop, wish: str, candidates: list[Row]) -> list[Row]:
    scores = shop.matcher.similarities(wish, [_meaning(row) for row in candidates])
    ranked = sorted(zip(scores, candidates, strict=True), key=lambda pair: -pair[0])
    least = max(_LEAST_SIMILARITY, _SHARE_OF_BEST * max(scores, default=0))
    return [row for score, row in ranked[:_SUGGESTED] if score >= least]


def embed_catalog(shop: Shop) -> None:
    """The matcher keeps the products' vectors, so that the first shopper need not wait for them."""
    _nearest(shop, "", _within(shop))


def _best_matches(shop: Shop, keywords: set[str]) -> set[int]:
    """The products that have the most keywords. One in a name counts for more than one in a description."""
    scores: Counter[int] = Counter()
    query = "SELECT rowid FROM product_search WHERE product_search MATCH ?"
    for word in keywords:
        for phrase in (f'"{word}"', f'{{name aliases category}}: "{word}"'):
            scores.update(row[0] for row in shop.run(query, phrase))
    best = max(scores.values(), default=0)
    return {id for id, score in scores.items() if score == best}


@tool(
    examples=[
        "Find me a waterproof speaker for under $100",
        "Do you sell any tents?",
        "Show me your best rated backpacks",
        "I'm looking for running shoes",
        "What is your cheapest laptop?",
        "Wireless earbuds between $50 and $150",
        "Any novels with 4 stars or more?",
        "I need a new coffee machine, what have you got?",
        "Have you got any hats?",
        "Browse clothing below 60 dollars",
        "Show me items",
        "Which is the most expensive one you sell?",
        "Do you carry or stock any travel books?",
        "Anything in leather or cotton?",
        "Do you have anything made from steel?",
        "Got any umbrellas going cheap?",
        "List everything in sports at around 20 to 40 dollars",
        "I'm after a decent lamp, nothing over fifty",
        "Top rated kitchen gear",
        "Hunting for a monitor on a $300 budget",
    ]
)
def search_products(
    context: Context,
    query: SearchText = "",
    category: Category | None = None,
    min_price: Dollars = None,
    max_price: Dollars = None,
    min_rating: Rating = None,
    sort_by: ProductOrdering = "best rated",
) -> Output:
    """Search for electronics, clothing, home goods, sports gear or books by keywords, price or rating."""
    shop = shop_of(context)
    found = _within(shop, category=category, min_price=min_price, max_price=max_price, min_rating=min_rating)
    if keywords := set(re.findall(r"[^\W_]{2,}", query.lower())) - _FILLER:
        matches = _best_matches(shop, keywords)
        if not matches and (near := _nearest(shop, query, found)):
            return {
                "summary": "Nothing has those words. These come nearest.",
                "products": list(map(_row, near)),
            }
        found = [row for row in found if row["id"] in matches]
    if sort_by != "best rated":
        found.sort(key=lambda row: row["price_cents"], reverse=sort_by == "priciest")
    if not found:
        return {
            "summary": "I found nothing like that. What else might it be called, or can the limits be wider?"
        }
    shown = f" Here are the first {_SHOWN}." if len(found) > _SHOWN else ""
    limit = f" for {money(max_price * 100)} or less" if max_price is not None else ""
    return {
        "summary": f"I found {count(len(found), 'product')}{limit}.{shown}",
        "products": [_row(row) for row in found[:_SHOWN]],
    }


@tool(
    examples=[
        "Something to help me sleep better",
        "Suggest a gift for someone who loves the outdoors",
        "I need something for rainy days, under $150",
        "What would you recommend for getting fit at home?",
        "Any ideas for a keen cook?",
        "Recommend a lighter one for less than $100",
        "What can I use to keep my drinks cold?",
        "My feet are always freezing, what would help?",
        "I want to take up a new hobby, where should I begin?",
        "I have a problem with dust at home",
        "A present for a child who likes stories",
        "Help me concentrate when it is loud",
        "What should I get for a long trip?",
        "Is there a book that teaches this?",
        "What could I wear to a wedding?",
        "Something smart for the office",
        "No idea what to buy my dad for his birthday",
        "My back aches from sitting all day, any suggestions?",
        "What do I need for a first camping trip?",
        "Something good to read on holiday",
        "Inspire me, I am moving into a new flat",
    ]
)
def semantic_search(context: Context, query: SearchText, max_price: Dollars = None) -> Output:
    """Suggest products for a vague wish or need, matched by meaning. Leaves out those just delivered."""
    shop = shop_of(context)
    delivered = shop.run(
        "SELECT product_id FROM users JOIN orders ON user_id = users.id"
        " JOIN order_lines ON order_id = orders.id WHERE email = ? AND delivered_on >= date('now', ?)",
        *(context.asker.email, f"-{RETURN_DAYS} days"),
    )
    owned = {row["product_id"] for row in delivered}
    found = _nearest(
        shop, query, [row for row in _within(shop, max_price=max_price) if row["id"] not in owned]
    )
    summary = "These fit best." if found else "Nothing in the catalogue comes close to that."
    return {"summary": summary, "products": list(map(_row, found))}


@tool(
    examples=[
        "Tell me more about this item",
        "What are the specs of this product?",
        "How much does it cost?",
        "How big is it, and what features does it have?",
        "How heavy is it, and how long does the battery last?",
        "More info on the first one",
        "What is it made of?",
        "How much storage does this model have?",
        "What is the price of this item?",
        "Is this item waterproof?",
        "Does this item come with Bluetooth?",
        "What is that book about, and how long is it?",
        "Describe this item",
        "What does this item go for?",
        "Give me the rundown on this item",
        "Will this item survive rain or a splash?",
        "What size, weight and colour is this item?",
        "How many watts, litres or pages does it have?",
        "Is this item wireless, and can it be washed?",
        "Item specs and dimensions",
        "What material is this item, and who makes it?",
    ]
)
def get_product_details(context: Context, product: Product) -> Output:
    """One product's description, price, rating and specifications."""
    item = find_product(context, product)
    return {
        "summary": f"{item['name']}: {item['description']}",
        "price": money(item["price_cents"]),
        "list_price": money(item["list_price_cents"]),
        "rating": stars(item["rating"]),
        "brand": item["brand"],
        "category": item["category"],
        **json.loads(item["specs"]),
    }


@tool(
    examples=[
        "Compare this model with that one",
        "What is the difference between these two?",
        "This one vs that one",
        "Which of the two should I get?",
        "Compare their specs and prices side by side",
        "How does it stack up against the other?",
        "Compare this item and that item",
        "How do they differ?",
        "Line up this item, that item and the other next to each other",
        "Put these two head to head",
        "I'm torn between this item and that item",
        "Item or item, which is better?",
        "Is this item lighter or bigger than that item?",
        "What does this item have that the other lacks?",
        "Item versus item",
    ]
)
def compare_products(context: Context, products: ProductsToCompare) -> Output:
    """Two or three products side by side: price, rating and specifications."""
    items = [find_product(context, product) for product in products]
    specs = [json.loads(item["specs"]) for item in items]
    features = dict.fromkeys(name for spec in specs for name in spec)
    cheapest = min(items, key=lambda item: item["price_cents"])
    best = max(items, key=lambda item: item["rating"] or 0)
    rated = "" if best is cheapest else f"{best['name']} "
    return {
        "summary": f"{cheapest['name']} costs the least, and {rated}is rated highest.",
        "comparison": [
            {"product": item["name"], "price": money(item["price_cents"]), "rating": stars(item["rating"])}
            | {name: spec.get(name, "–") for name in features}
            for item, spec in zip(items, specs, strict=True)
        ],
    }


@tool(
    examples=[
        "What is similar to this item?",
        "What are the alternatives to this model?",
        "Anything else like it?",
        "More products like this one",
        "What could I get instead of it?",
        "Is there a comparable substitute?",
        "Other options like this item for under $80",
        "Something like it, but cheaper",
        "Other books along the lines of this one",
        "I loved it, what else is in the same vein?",
        "This item isn't quite right, what comes close?",
        "What is the nearest match to this item?",
        "This item is too pricey, what else would do the same job?",
        "I can't get this item, so what is the next best?",
        "Show me its rivals or equivalents",
        "Anything resembling this item from another brand?",
        "A replacement for this item",
        "Got anything like this item for less than 60?",
    ]
)
def find_similar_products(context: Context, product: Product, max_price: Dollars = None) -> Output:
    """The nearest alternatives to a product."""
    shop = shop_of(context)
    item = find_product(context, product)
    others = _within(shop, category=item["category"], max_price=max_price)
    found = _nearest(shop, _meaning(item), [row for row in others if row["id"] != product])
    summary = f"These are closest to {item['name']}." if found else f"Nothing else is like {item['name']}."
    return {"summary": summary, "products": list(map(_row, found))}


@tool(
    examples=[
        "What is popular right now?",
        "Show me your best sellers",
        "What's trending in electronics?",
        "What sold the most in the last 7 days?",
        "What is everyone else buying?",
        "Top sellers in books this month",
        "What are the hot items at the moment?",
        "What is hot in sports?",
        "What is flying off the shelves this week?",
        "Which home goods are most in demand?",
        "Bestselling books",
        "What are other shoppers into these days?",
        "Most bought clothing lately",
        "What are the current favourites and big hits?",
    ]
)
def get_trending_products(
    context: Context, category: Category | None = None, days: Annotated[int, Field(ge=1, le=365)] = 30
) -> Output:
    """The products that sold the most units lately."""
    rows = shop_of(context).run(
        "SELECT name, products.price_cents, sum(quantity) AS sold FROM orders"
        " CROSS JOIN order_lines ON order_id = orders.id JOIN products ON products.id = product_id"
        " WHERE placed_at >= date('now', ?) AND status NOT IN ('cancelled', 'returned')"
        " AND category = coalesce(?, category) GROUP BY product_id ORDER BY sold DESC, name LIMIT 5",
        f"-{days} days",
        category,
    )
    scope = f"{f'in {category} ' if category else ''}over the last {count(days, 'day')}"
    return {
        "summary": f"The best sellers {scope}." if rows else f"Nothing sold {scope}.",
        "products": [
            {"product": name, "price": money(cents), "units_sold": sold} for name, cents, sold in rows
        ],
    }
