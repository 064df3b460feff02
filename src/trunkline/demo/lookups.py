"""Arguments that name a product or an order, and who may reach which.

A lookup only lists the candidates. Trunkline matches the user's words, or a model's, against them.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import AfterValidator, Field

from trunkline import Context, Lookup, Option, ToolError
from trunkline.demo.rules import MAX_QUANTITY
from trunkline.demo.shop import Row, shop_of

_CANDIDATES = 60

ORDERS = """
    SELECT orders.*, users.name AS customer, users.email, (
        SELECT json_group_array(products.name) FROM order_lines JOIN products ON products.id = product_id
        WHERE order_id = orders.id
    ) AS items
    FROM orders JOIN users ON users.id = user_id
"""


def items_of(order: Row) -> list[str]:
    return list(json.loads(order["items"]))


def _numbers_in(words: str) -> str:
    return json.dumps([int(number) for number in re.findall(r"\b\d{1,9}\b", words)])


def _option(product: Row) -> Option:
    return Option(product["id"], product["name"], [*product["aliases"].split(";"), product["sku"]])


def products(context: Context, words: str) -> list[Option]:
    """All of a small catalogue. Of a large one, first those with a word that starts like one of these."""
    shop = shop_of(context)
    starts = " OR ".join(f'"{start}"*' for start in set(re.findall(r"\b\w{2,4}", words.lower())))
    found = [
        *shop.run("SELECT * FROM products WHERE id IN (SELECT value FROM json_each(?))", _numbers_in(words)),
        *shop.run(
            "SELECT products.* FROM product_search JOIN products ON id = product_search.rowid"
            " WHERE product_search MATCH ? ORDER BY rank LIMIT ?",
            "{name aliases}: (" + (starts or '""') + ")",
            _CANDIDATES,
        ),
        *shop.run("SELECT * FROM products LIMIT ?", _CANDIDATES),
    ]
    return list({row["id"]: _option(row) for row in found}.values())


def cart_products(context: Context, words: str) -> list[Option]:
    rows = shop_of(context).run(
        "SELECT products.* FROM users JOIN cart_lines ON user_id = users.id"
        " JOIN products ON products.id = product_id WHERE email = ? ORDER BY cart_lines.rowid",
        context.asker.email,
    )
    return list(map(_option, rows))


def orders(context: Context, words: str) -> list[Option]:
    """The asker's latest orders, and any other that they may see and name by its number."""
    return _orders(context, words, "orders.id DESC")


def returns_first(context: Context, words: str) -> list[Option]:
    """The same, but "my latest" means the latest that has a return."""
    return _orders(context, words, "orders.id NOT IN (SELECT order_id FROM returns), orders.id DESC")


def _orders(context: Context, words: str, ordering: str) -> list[Option]:
    shop = shop_of(context)
    asker = context.asker
    numbers = "SELECT orders.id FROM orders JOIN users ON users.id = user_id"
    own = shop.run(f"{numbers} WHERE email = ? ORDER BY {ordering} LIMIT ?", asker.email, _CANDIDATES)
    named = shop.run(
        f"{numbers} WHERE orders.id IN (SELECT value FROM json_each(?)) AND (email = ? OR ?)",
        _numbers_in(words),
        asker.email,
        asker.has_role("staff"),
    )
    options = []
    for number in dict.fromkeys(order["id"] for order in [*own, *named]):
        bought = shop.run(
            "SELECT name, aliases FROM order_lines JOIN products ON id = product_id WHERE order_id = ?",
            number,
        )
        names = [name for row in bought for name in (row["name"], *row["aliases"].split(";"))]
        options.append(Option(number, f"Order {number}", [str(number), *names]))
    return options


def synonyms(choices: Mapping[str, Sequence[str]]) -> Lookup:
    """For an argument with fixed values, each of which people have other words for."""
    return Lookup(lambda context, words: [Option(value, value, others) for value, others in choices.items()])


def _full_address(text: str) -> str:
    if not re.search(r"\d", text):
        raise ValueError("give the whole address, with its house number or postcode")
    return " ".join(text.split())


_WHICH_ORDER = Field(description='Its number, a product in it, or "latest".')

Product = Annotated[int, Lookup(products)]
OptionalProduct = Annotated[int | None, Lookup(products)]
OptionalProducts = Annotated[list[int] | None, Lookup(products), Field(max_length=50)]
ProductsToCompare = Annotated[list[int], Lookup(products), Field(min_length=2, max_length=3)]
CartProduct = Annotated[int, Lookup(cart_products)]
Order = Annotated[int, Lookup(orders, newest_first=True), _WHICH_ORDER]
ReturnedOrder = Annotated[int, Lookup(returns_first, newest_first=True), _WHICH_ORDER]
Quantity = Annotated[int, Field(ge=1, le=MAX_QUANTITY)]
NewAddress = Annotated[str, Field(min_length=8, max_length=200), AfterValidator(_full_address)]
Reason = Annotated[str, Field(min_length=2, max_length=300)]
CouponCode = Annotated[str, Field(pattern=r"^[A-Za-z]{2,16}[0-9]{1,4}$")]


def find_product(context: Context, product: int) -> Row:
    if found := shop_of(context).first("SELECT * FROM products WHERE id = ?", product):
        return found
    raise ToolError("There is no such product in the catalogue.")


def visible_order(context: Context, order: int) -> Row:
    """One of the asker's orders, or any for staff. Another's looks the same as one that does not exist."""
    asker = context.asker
    query = f"{ORDERS} WHERE orders.id = ? AND (email = ? OR ?)"
    if found := shop_of(context).first(query, order, asker.email, asker.has_role("staff")):
        return found
    raise ToolError(f"I cannot find order {order} among yours.")


def changeable_order(context: Context, order: int) -> Row:
    found = visible_order(context, order)
    if found["email"] != (context.asker.email or "").lower() and not context.asker.has_role("admin"):
        raise ToolError(f"Only the customer who placed order {order}, or an admin, can change it.")
    return found
