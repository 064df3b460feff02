"""The asker's cart. Edits are easy to undo, so they need no approval."""

from typing import Annotated

from pydantic import Field

from trunkline import Context, ToolError, tool
from trunkline.demo import offers
from trunkline.demo.lookups import CartProduct, CouponCode, NewAddress, Product, Quantity, find_product
from trunkline.demo.rules import MAX_QUANTITY
from trunkline.demo.shop import Output, Row, account, once, shop_of
from trunkline.demo.tools.shared import availability, units_by_region
from trunkline.demo.wording import count, money


def _cart(context: Context) -> Row:
    return shop_of(context).run("SELECT * FROM carts WHERE user_id = ?", account(context)["id"])[0]


def _coupon(context: Context) -> Row | None:
    code = _cart(context)["coupon_code"]
    return offers.find_coupon(context, code) if code else None


def _totals(context: Context) -> str:
    lines = offers.cart_lines(context)
    coupon = _coupon(context)
    if not lines:
        return "Your cart is empty."
    total, _ = offers.bill(context, lines, coupon)
    items = count(sum(line.quantity for line in lines), "item")
    said = f"Your cart has {items} and comes to {money(total)} after savings, before shipping."
    if coupon and (problem := offers.coupon_problem(coupon, lines)):
        said += f" Coupon {coupon['code']} does not count: {problem}."
    return said


def _quantity_of(context: Context, product: int) -> int:
    return sum(line.quantity for line in offers.cart_lines(context) if line.product["id"] == product)


def _set_quantity(context: Context, product: int, quantity: int) -> Output:
    shop = shop_of(context)
    user = account(context)["id"]
    name = find_product(context, product)["name"]
    if quantity == 0:
        shop.run("DELETE FROM cart_lines WHERE user_id = ? AND product_id = ?", user, product)
        return {"summary": f"I removed {name}. {_totals(context)}"}
    if quantity > MAX_QUANTITY:
        raise ToolError(f"A cart holds at most {MAX_QUANTITY} of one product.")
    if quantity > max(_quantity_of(context, product), sum(units_by_region(context, product).values())):
        raise ToolError(f"I cannot put {quantity} in your cart. {availability(context, product)}")
    shop.run(
        "INSERT INTO cart_lines VALUES (?, ?, ?)"
        " ON CONFLICT (user_id, product_id) DO UPDATE SET quantity = excluded.quantity",
        *(user, product, quantity),
    )
    return {"summary": f"You now have {quantity} × {name}. {_totals(context)}"}


def _change_line(context: Context, product: int, quantity: int) -> Output:
    if not _quantity_of(context, product):
        raise ToolError(f"{find_product(context, product)['name']} is not in your cart.")
    return _set_quantity(context, product, quantity)


def _store(context: Context, column: str, value: str | None) -> None:
    shop_of(context).run(f"UPDATE carts SET {column} = ? WHERE user_id = ?", value, account(context)["id"])


@tool(
    examples=[
        "What's in my cart?",
        "Show my basket",
        "How much does my cart come to?",
        "Let me see my shopping bag",
        "Is it in my cart already?",
        "What are my shipping and billing addresses?",
        "What have I picked out so far?",
        "Review my basket before I check out",
        "What is my total at checkout?",
        "Did I put this item in my basket yet?",
        "What am I about to buy?",
        "How many things are sitting in my trolley?",
        "View cart",
        "Which address is my basket set to go to?",
        "Remind me what I have added",
    ]
)
def get_cart(context: Context) -> Output:
    """The user's cart: lines, savings, total and addresses."""
    cart = _cart(context)
    lines = offers.cart_lines(context)
    return {
        "summary": _totals(context),
        "subtotal": money(offers.subtotal(lines)),
        "shipping_address": cart["shipping_address"],
        "billing_address": cart["billing_address"] or "the same",
        "lines": [
            {"product": line.product["name"], "quantity": line.quantity, "amount": money(line.cents)}
            for line in lines
        ],
        "savings": offers.bill(context, lines, _coupon(context))[1],
    }


@tool(
    writes=True,
    examples=[
        "Add this item to my cart",
        "Put 2 of them in my basket",
        "I'll take the first one",
        "Buy this one",
        "Throw three in my cart as well",
        "Stick it in my bag",
        "Order two of those for me",
        "Pop another in the basket",
        "I'd like to purchase that item",
        "I wish to buy two of these",
        "Chuck it in my shopping cart",
        "Toss that item in the trolley",
        "Grab me one of those",
        "Order this item for me",
        "I'll have two, then",
        "I'll take three",
        "Get me a pack of this item",
        "Include this item in my basket too",
        "Place two of them in my cart",
        "I'll go with the second one",
        "Bung a box of those in my bag",
        "Gimme two of this item",
        "Slip this item into the cart",
        "Drop this item in my basket",
        "I'll take this item",
    ],
)
@once
def add_to_cart(context: Context, product: Product, quantity: Quantity = 1) -> Output:
    """Add a product to the cart, or bag, on top of any that are there."""
    return _set_quantity(context, product, _quantity_of(context, product) + quantity)


@tool(
    writes=True,
    examples=[
        "Remove this item from my cart",
        "Take that out of my basket",
        "Delete this item from the cart",
        "Remove one of them",
        "Get rid of it",
        "I don't want it in my cart any more",
        "Drop that from my bag",
        "Ditch that item",
        "Scrap this one from my shopping cart",
        "Take it off, I no longer need it",
        "I've changed my mind about it, pull it out",
        "Lose that item from the basket",
        "Bin that item from my basket",
        "Clear this item out of my cart",
        "Cut that from the basket",
        "Discard this item",
        "Kick it out of my trolley",
        "Chuck that item out of my bag",
        "Cancel this item from my cart",
    ],
)
@once
def remove_from_cart(context: Context, product: CartProduct, quantity: Quantity | None = None) -> Output:
    """Take a product out of the cart: all of it, unless a quantity is given."""
    left = max(0, _quantity_of(context, product) - quantity) if quantity else 0
    return _change_line(context, product, left)


@tool(
    writes=True,
    examples=[
        "Change the quantity of this item to 3",
        "Make it 2 in my cart",
        "I only want 1 of those",
        "Set the quantity to 4",
        "Reduce that item in my basket to one",
        "Increase it to 3",
        "Update my cart to have 5 of them",
        "Bump it up to 2",
        "Lower the qty to 2",
        "Raise the number of them to 6",
        "Adjust the amount to 3",
        "Cut it down to 2",
        "Take the quantity of this item down to 1",
        "Decrease this item to 2 packs",
        "I only need one lot of them",
        "Bring it down to 1 in my basket",
        "Put the quantity at 3",
        "Edit the count of this item to 4",
        "Knock that down to two",
    ],
)
@once
def update_cart_quantity(
    context: Context, product: CartProduct, quantity: Annotated[int, Field(ge=0, le=MAX_QUANTITY)]
) -> Output:
    """Set the quantity of a product that is in the cart. Zero removes it."""
    return _change_line(context, product, quantity)


@tool(
    writes=True,
    examples=[
        "Apply coupon WELCOME10",
        "Use the code TAKE5 on my cart",
        "Add promo code SAVE20 to my basket",
        "Redeem my voucher TECH15",
        "Put this discount code on my cart",
        "Enter TAKE25 at checkout",
        "Apply that code to this order",
        "Use it",
        "Swap the code on my cart for this one",
        "Switch to coupon TECH15",
        "Apply HOME12",
        "Pop READ10 on my basket",
        "Stick the voucher BIG100 on for me",
        "Activate promo STYLE20",
        "Attach ACTIVE15 to my cart",
        "Chuck code TAKE5 on it",
        "Throw SAVE20 on my bag",
        "Punch in the code HOME12",
    ],
)
@once
def apply_coupon_to_cart(context: Context, code: CouponCode) -> Output:
    """Check a coupon and attach it to the cart, in place of any other."""
    coupon = offers.find_coupon(context, code)
    lines = offers.basket(context)
    if problem := offers.coupon_problem(coupon, lines):
        raise ToolError(f"{coupon['code']} cannot be used: {problem}.")
    _store(context, "coupon_code", coupon["code"])
    saving = money(offers.coupon_saving(coupon, lines))
    return {"summary": f"{coupon['code']} is applied, and saves {saving}. {_totals(context)}"}


@tool(
    writes=True,
    examples=[
        "Set my shipping address to 8 Birch Close, Midvale",
        "Ship my cart to 41 Dock Road, Eastmere",
        "My delivery address is 5 Elm Row, Westhaven",
        "Change the shipping address on my cart",
        "Deliver my basket to a different address",
        "Update the delivery address to 2 Mill Walk, Midvale",
        "Use 7 Quay Street, Eastmere as the shipping address",
        "Send my basket to 5 Elm Row, Westhaven",
        "Post everything in my cart to 9 Fen Lane, Midvale",
        "Have my basket delivered to 3 Ash Grove, Eastmere",
        "Ship it all to my new place at 12 Weir Road, Midvale",
        "Make 6 Holt Way, Westhaven my delivery address",
        "Send this stuff to 3 Ash Grove, Eastmere",
        "Send the whole cart to 2 Mill Walk, Midvale",
    ],
)
@once
def set_shipping_address(context: Context, address: NewAddress) -> Output:
    """Set where the cart will be delivered. Orders that are already placed keep their address."""
    _store(context, "shipping_address", address)
    return {"summary": "Your cart has a new shipping address.", "shipping_address": address}


@tool(
    writes=True,
    examples=[
        "Set my billing address to 8 Birch Close, Midvale",
        "Bill me at 41 Dock Road, Eastmere",
        "Send the invoice to 5 Elm Row, Westhaven",
        "Update my billing address",
        "My card is registered at a different address",
        "Change the billing address to 2 Mill Walk, Midvale",
        "Use 7 Quay Street, Eastmere for billing",
        "Make 6 Holt Way, Westhaven my billing address",
        "Invoice me at 9 Fen Lane, Midvale",
        "Put 3 Ash Grove, Eastmere down as the billing address",
        "Billing should go to 12 Weir Road, Midvale",
    ],
)
@once
def set_billing_address(context: Context, address: NewAddress) -> Output:
    """Set the cart's billing address."""
    _store(context, "billing_address", address)
    return {"summary": "Your cart has a new billing address.", "billing_address": address}


@tool(
    writes=True,
    examples=[
        "Billing is the same as shipping",
        "Use my shipping address for billing too",
        "Bill me at the delivery address",
        "Use one address for both",
        "Make my billing address match where it ships",
        "Set billing to the same address",
        "Copy the shipping address to billing",
        "Invoice me at the place where it is being sent",
        "Match billing to delivery",
        "Send the bill to the same place as the parcel",
    ],
)
@once
def set_billing_same_as_shipping(context: Context) -> Output:
    """Use the cart's shipping address for billing too."""
    _store(context, "billing_address", None)
    return {
        "summary": "Billing now follows your shipping address.",
        "address": _cart(context)["shipping_address"],
    }
