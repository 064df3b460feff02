"""What coupons, promotions and loyalty take off a basket. Each is worked out on undiscounted prices."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from trunkline import Context, ToolError
from trunkline.demo.lookups import find_product
from trunkline.demo.rules import percent_of, tier_for, today
from trunkline.demo.shop import Output, Row, account, find_account, shop_of
from trunkline.demo.wording import day, listing, money


@dataclass(frozen=True)
class CartLine:
    product: Row
    quantity: int

    @property
    def cents(self) -> int:
        return int(self.product["price_cents"]) * self.quantity


def subtotal(lines: Sequence[CartLine]) -> int:
    return sum(line.cents for line in lines)


def cart_lines(context: Context) -> list[CartLine]:
    rows = shop_of(context).run(
        "SELECT products.*, quantity FROM cart_lines JOIN products ON id = product_id"
        " WHERE user_id = ? ORDER BY cart_lines.rowid",
        account(context)["id"],
    )
    return [CartLine(row, row["quantity"]) for row in rows]


def basket(context: Context, products: Sequence[int] | None = None) -> list[CartLine]:
    """These products, or else the asker's cart."""
    named = [CartLine(find_product(context, id), quantity) for id, quantity in Counter(products).items()]
    if lines := named or cart_lines(context):
        return lines
    raise ToolError("Your cart is empty. Add something to it first.")


def _covered(offer: Row, lines: Sequence[CartLine]) -> list[CartLine]:
    categories = offer["categories"]
    return [line for line in lines if not categories or line.product["category"] in categories.split(",")]


def visible_coupons(context: Context) -> list[Row]:
    """The public ones, and the asker's own."""
    user = find_account(context)
    query = "SELECT * FROM coupons WHERE owner_id IS NULL OR owner_id = ?"
    return shop_of(context).run(query, user and user["id"])


def find_coupon(context: Context, code: str) -> Row:
    for coupon in visible_coupons(context):
        if coupon["code"] == code.upper():
            return coupon
    raise ToolError(f"There is no coupon {code.upper()} that you can use.")


def coupon_problem(
    coupon: Row, lines: Sequence[CartLine] | None = None, cents: int | None = None
) -> str | None:
    """Why it cannot be used now. Its conditions are checked against the lines or the total, if given."""
    now = today().isoformat()
    if lines is not None:
        cents = subtotal(lines)
    if coupon["starts_on"] and now < coupon["starts_on"]:
        return f"it starts on {day(coupon['starts_on'])}"
    if coupon["ends_on"] and now > coupon["ends_on"]:
        return f"it expired on {day(coupon['ends_on'])}"
    if coupon["use_limit"] is not None and coupon["uses"] >= coupon["use_limit"]:
        return "it has been used up"
    if cents is not None and cents < (coupon["minimum_cents"] or 0):
        return f"it needs a spend of {money(coupon['minimum_cents'])}, and this is {money(cents)}"
    if lines and not _covered(coupon, lines):
        return f"it is only for {listing(coupon['categories'].split(','))}"
    return None


def coupon_saving_on(coupon: Row, cents: int) -> int:
    saving: int = coupon["amount_cents"] or percent_of(cents, coupon["percent"])
    return min(saving, cents, coupon["cap_cents"] or cents)


def coupon_saving(coupon: Row, lines: Sequence[CartLine]) -> int:
    return 0 if coupon_problem(coupon, lines) else coupon_saving_on(coupon, subtotal(_covered(coupon, lines)))


def coupon_terms(coupon: Row) -> str:
    terms = f"{coupon['percent']}% off" if coupon["percent"] else f"{money(coupon['amount_cents'])} off"
    if coupon["categories"]:
        terms += f" {listing(coupon['categories'].split(','))}"
    if coupon["cap_cents"]:
        terms += f", up to {money(coupon['cap_cents'])}"
    if coupon["minimum_cents"]:
        terms += f", on {money(coupon['minimum_cents'])} or more"
    return f"{terms}, just for you" if coupon["owner_id"] else terms


def live_promotions(context: Context) -> list[Row]:
    query = "SELECT * FROM promotions WHERE ? BETWEEN starts_on AND ends_on"
    return shop_of(context).run(query, today().isoformat())


def bundled(promotion: Row) -> list[int]:
    return list(json.loads(promotion["product_ids"]))


def promotion_saving(promotion: Row, lines: Sequence[CartLine]) -> int:
    if needed := bundled(promotion):
        parts = [line for line in lines if line.product["id"] in needed]
        sets = min(line.quantity for line in parts) if len(parts) == len(needed) else 0
        cents = sets * sum(line.product["price_cents"] for line in parts)
    else:
        covered = _covered(promotion, lines)
        enough = sum(line.quantity for line in covered) >= promotion["minimum_units"]
        cents = subtotal(covered) if enough else 0
    return percent_of(cents, promotion["percent"])


def promotion_terms(context: Context, promotion: Row) -> str:
    if needed := bundled(promotion):
        what = f"{listing(find_product(context, id)['name'] for id in needed)} together"
    else:
        what = listing(promotion["categories"].split(","))
    least = promotion["minimum_units"]
    return f"{promotion['percent']}% off {f'{least} or more ' if least > 1 else ''}{what}"


def bill(context: Context, lines: Sequence[CartLine], coupon: Row | None) -> tuple[int, list[Output]]:
    """The total before shipping, and a table of the savings that went into it."""
    tier = tier_for(account(context)["lifetime_spend_cents"])
    savings = {f"Coupon {coupon['code']}": coupon_saving(coupon, lines)} if coupon else {}
    savings |= {
        f"{row['name']} {row['kind']}": promotion_saving(row, lines) for row in live_promotions(context)
    }
    savings[f"{tier.name.title()} loyalty"] = percent_of(subtotal(lines), tier.percent_off)
    table = [{"offer": name, "saving": money(cents)} for name, cents in savings.items() if cents]
    return max(0, subtotal(lines) - sum(savings.values())), table
