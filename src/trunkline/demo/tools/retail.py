"""The physical stores: what they carry, and what they have."""

from trunkline import Context, cite, tool
from trunkline.demo.lookups import OptionalProduct, Product, find_product
from trunkline.demo.rules import Category
from trunkline.demo.shop import Output, shop_of
from trunkline.demo.wording import count, due, listing

_SHOWN = 50
_STORE_STOCK = (
    "SELECT name AS store, region, units FROM store_stock JOIN stores ON id = store_id"
    " WHERE product_id = ? ORDER BY name"
)


@tool(
    examples=[
        "Which stores carry this item?",
        "Which of your shops sell this product?",
        "What stores carry it?",
        "Which branches stock this item?",
        "What is its SKU?",
        "Is it carried in any physical store?",
        "Is it still in the stores' range, or discontinued?",
        "Can I find this item in a shop near me?",
        "Does the Old Town store sell it?",
        "Is this item active, or has it been delisted?",
        "SKU of this item",
        "Look up the product code or stock number of this item",
        "Has this item been discontinued?",
        "Where can I see this item in person?",
        "Which outlets have this item, so that I can try it first?",
        "Is this item sold in store, or online only?",
        "Do we still list this item as an active line?",
    ]
)
def get_product(context: Context, product: Product) -> Output:
    """Which stores carry a product, with its SKU, its category and whether it is active."""
    item = find_product(context, product)
    stores = [row["store"] for row in shop_of(context).run(_STORE_STOCK, product)]
    carried = f"{count(len(stores), 'store')}: {listing(stores)}" if stores else "no store"
    return {
        "summary": f"{item['name']} is carried by {carried}.",
        "SKU": item["sku"],
        "category": item["category"],
        "status": "active" if item["active"] else "inactive",
    }


@tool(
    examples=[
        "Show the active catalogue",
        "What is in the stores' current range?",
        "List the active clothing SKUs",
        "Which products make up the store assortment?",
        "Which electronics do the physical stores carry?",
        "What kinds of home goods are sold in your shops?",
        "Everything that we currently range in sports",
        "Full list of live lines in the shops",
        "Which books are active in the catalog?",
        "What do your high street branches sell?",
    ]
)
def get_active_catalog(context: Context, category: Category | None = None) -> Output:
    """The products in the stores' current range, optionally of one category."""
    rows = shop_of(context).run(
        "SELECT name AS product, sku AS SKU, category, count(*) AS stores FROM products"
        " JOIN store_stock ON product_id = id WHERE active AND category = coalesce(?, category) GROUP BY id",
        category,
    )
    scope = f" in {category}" if category else ""
    shown = f" Here are the first {_SHOWN}." if len(rows) > _SHOWN else ""
    return {
        "summary": f"The stores' range has {count(len(rows), 'product')}{scope}.{shown}",
        "products": list(map(dict, rows[:_SHOWN])),
    }


@tool(
    examples=[
        "What is this item's stock per store?",
        "How many units does each store have?",
        "What are its stock levels in the stores?",
        "What is its stock?",
        "Which branch has the most units on the shelf?",
        "How much stock does the Riverside store have?",
        "How many are there at Northgate?",
        "Does the Hillcrest branch have it on its shelves?",
        "Is it in stock at the Lakeside store?",
        "Store by store count of this item",
        "Which shops have run out of this item?",
        "Could I pick this item up at the Airport store today?",
        "On-hand units of this item at Market Square",
        "Has Seafront got any of this item left?",
        "What is the stock of this item?",
        "And what is their stock?",
    ]
)
def get_stock(context: Context, product: Product) -> Output:
    """A product's units in each physical store."""
    name = find_product(context, product)["name"]
    rows = shop_of(context).run(_STORE_STOCK, product)
    cite(context, _STORE_STOCK, parameters=[product], dialect="sqlite", rows=rows)
    return {
        "summary": f"The stores have {count(sum(row['units'] for row in rows), 'unit')} of {name}.",
        "stores": list(map(dict, rows)),
    }


@tool(
    examples=[
        "What shipments are on their way to the stores?",
        "Is a shipment of it in transit?",
        "Show inbound store deliveries",
        "When does the next truck arrive?",
        "Which replenishment shipments are due?",
        "Are more of these being sent to a store?",
        "What is heading to the branches this week?",
        "When does the Riverside store get its next delivery of this item?",
        "Any transfers of this item en route to the shops?",
        "Incoming store shipments",
    ]
)
def get_shipments(context: Context, product: OptionalProduct = None) -> Output:
    """What is on its way to which store, for one product or for all."""
    what = "" if product is None else f" of {find_product(context, product)['name']}"
    rows = shop_of(context).run(
        "SELECT products.name, stores.name, units, due_on FROM shipments"
        " JOIN products ON products.id = product_id JOIN stores ON stores.id = store_id"
        " WHERE product_id = coalesce(?, product_id) ORDER BY due_on LIMIT ?",
        product,
        _SHOWN,
    )
    return {
        "summary": f"The next shipments{what} to the stores."
        if rows
        else f"No shipment{what} is on its way.",
        "shipments": [
            {"product": name, "store": store, "units": units, "due": due(due_on)}
            for name, store, units, due_on in rows
        ],
    }
