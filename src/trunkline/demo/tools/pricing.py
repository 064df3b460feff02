"""Coupons, promotions and loyalty."""

from typing import Annotated

from pydantic import Field

from trunkline import Context, tool
from trunkline.demo import offers, rules
from trunkline.demo.lookups import CouponCode, OptionalProducts, find_product
from trunkline.demo.shop import Output, account, find_account
from trunkline.demo.wording import count, day, listing, money, perks

Total = Annotated[float | None, Field(gt=0, le=1_000_000, description="In dollars. Leave out for the cart.")]


@tool(
    examples=[
        "Is the code WELCOME10 valid?",
        "Does coupon SAVE20 still work?",
        "How much would TAKE25 save me on a $200 order?",
        "Why is my promo code being refused?",
        "Has the voucher SPRING15 expired?",
        "Check the discount code READ10",
        "Is HOME12 accepted?",
        "Is WINTER30 still good?",
        "What do I get off with BIG100?",
        "Somebody sent me the code FIT10, will it work for me?",
        "What is SAVE20 worth on my cart?",
        "Check code FIT10",
        "My code is not working, why?",
        "Can I still use FIT10?",
        "Is SPRING15 any good, or has it run out?",
        "What would BIG100 knock off my basket?",
        "What is the minimum spend for TAKE25?",
        "What does HOME12 do, and what does it cover?",
        "Would READ10 be accepted today?",
        "When does WINTER30 expire?",
    ]
)
def validate_coupon(context: Context, code: CouponCode, total: Total = None) -> Output:
    """What a coupon would save on the cart or on a total, or why it is refused. It changes nothing."""
    coupon = offers.find_coupon(context, code)
    lines = offers.cart_lines(context) if total is None and find_account(context) else []
    cents = None if total is None else round(total * 100)
    if problem := offers.coupon_problem(coupon, lines or None, cents):
        return {"summary": f"{coupon['code']} cannot be used: {problem}."}
    summary = f"{coupon['code']} is valid: {offers.coupon_terms(coupon)}."
    if cents is not None:
        summary += f" It would save {money(offers.coupon_saving_on(coupon, cents))} on {money(cents)}."
    elif lines:
        summary += f" It would save {money(offers.coupon_saving(coupon, lines))} on your cart."
    return {"summary": summary}


@tool(
    examples=[
        "What deals are on today?",
        "Are there any coupons I can use?",
        "Show me the current promotions",
        "Is there a sale on, or anything discounted?",
        "Got any discount codes?",
        "Any special offers this week?",
        "How long is the current sale running?",
        "Which promo codes are available to me?",
        "Are there any flash sales?",
        "What offers do you have?",
        "Any bargains going?",
        "What is on offer or reduced at the moment?",
        "Have you got a personal voucher for me?",
        "Promos running this weekend",
        "Is anything on clearance or marked down?",
    ]
)
def get_active_deals(context: Context) -> Output:
    """The promotions that are running, and the coupons that the user can use."""
    promotions = offers.live_promotions(context)
    coupons = [coupon for coupon in offers.visible_coupons(context) if not offers.coupon_problem(coupon)]
    return {
        "summary": f"We have {count(len(promotions), 'promotion')} and {count(len(coupons), 'coupon')}.",
        "promotions": [
            {
                "promotion": row["name"],
                "offer": offers.promotion_terms(context, row),
                "ends": day(row["ends_on"]),
            }
            for row in promotions
        ],
        "coupons": [
            {
                "code": row["code"],
                "offer": offers.coupon_terms(row),
                "ends": day(row["ends_on"]) if row["ends_on"] else "never",
            }
            for row in coupons
        ],
    }


@tool(
    examples=[
        "What's the best price I can get on my cart?",
        "Which coupon saves me the most?",
        "Make my basket as cheap as possible",
        "Optimise my cart",
        "How can I pay less for what's in my cart?",
        "Work out all the savings I can stack",
        "With all the discounts combined, what is the least I would pay?",
        "Find the best code for my basket",
        "Which voucher gives the biggest saving on my cart?",
        "Get my cart total down",
        "Am I missing any discounts on my basket?",
        "What is the cheapest way to check out?",
        "Squeeze the most savings out of my cart",
    ]
)
def optimize_cart(context: Context) -> Output:
    """The cart's lowest total: the best coupon, promotions and loyalty, itemised. It changes nothing."""
    lines = offers.basket(context)
    usable = [coupon for coupon in offers.visible_coupons(context) if offers.coupon_saving(coupon, lines)]
    best = max(usable, key=lambda coupon: offers.coupon_saving(coupon, lines), default=None)
    total, savings = offers.bill(context, lines, best)
    advice = f"Apply coupon {best['code']} to get that." if best else "No coupon fits it."
    return {
        "summary": f"Your cart of {money(offers.subtotal(lines))} can come to {money(total)}. {advice}",
        "savings": savings,
    }


@tool(
    examples=[
        "Is there a bundle for this item and that item?",
        "Do I get a discount for buying these two together?",
        "Does my cart qualify for any bundle?",
        "Is it cheaper to buy them as a set?",
        "Is this part of a combo deal?",
        "Is there a package offer on both of them?",
        "Is there a multi-buy on this item and that item?",
        "Do I save by getting both this item and that item?",
        "Any multibuy or kit price on these?",
        "What must I add to unlock a bundle?",
        "Do this item and that item count as a set?",
    ]
)
def check_bundle_eligibility(context: Context, products: OptionalProducts = None) -> Output:
    """The bundles and offers that some products, or by default the cart, unlock or nearly unlock."""
    lines = offers.basket(context, products)
    have = {line.product["id"] for line in lines}
    unlocked = []
    near = []
    for promotion in offers.live_promotions(context):
        row = {"promotion": promotion["name"], "offer": offers.promotion_terms(context, promotion)}
        needed = offers.bundled(promotion)
        if saving := offers.promotion_saving(promotion, lines):
            unlocked.append(row | {"saving": money(saving)})
        elif have.intersection(needed):
            missing = (find_product(context, id)["name"] for id in needed if id not in have)
            near.append(row | {"still_needed": listing(missing)})
    names = listing(line.product["name"] for line in lines)
    return {
        "summary": f"Buying {names} unlocks {count(len(unlocked), 'offer') if unlocked else 'no offer'}.",
        "unlocked": unlocked,
        "within_reach": near,
    }


@tool(
    examples=[
        "What is my loyalty tier?",
        "Am I a gold member?",
        "How much more must I spend to reach the next level?",
        "What's my rewards status?",
        "How close am I to silver?",
        "Which membership level am I on?",
        "How far off gold am I?",
        "Have I been moved up a tier yet?",
        "Am I bronze or silver?",
        "Where do I stand in the rewards scheme?",
    ]
)
def get_loyalty_tier(context: Context) -> Output:
    """The user's loyalty tier, and the spend that the next one needs."""
    spent = account(context)["lifetime_spend_cents"]
    tier = rules.tier_for(spent)
    above = next((other for other in rules.TIERS if other.from_cents > spent), None)
    ahead = (
        f"Spend {money(above.from_cents - spent)} more for {above.name}."
        if above
        else "That is the top tier."
    )
    return {
        "summary": f"You are a {tier.name} member, with {perks(tier)}. {ahead}",
        "lifetime_spend": money(spent),
    }


@tool(
    examples=[
        "How much is my loyalty discount on $250?",
        "What would my membership save me on a $90 order?",
        "Work out my member price for 400 dollars",
        "How much does my tier take off my cart?",
        "Calculate my loyalty savings",
        "What does my tier knock off 120 bucks?",
        "What is the member rate on $75?",
        "On 300, how much comes off for loyalty?",
    ]
)
def calculate_loyalty_discount(context: Context, total: Total = None) -> Output:
    """What the user's tier saves on a total, or on the cart."""
    tier = rules.tier_for(account(context)["lifetime_spend_cents"])
    cents = offers.subtotal(offers.basket(context)) if total is None else round(total * 100)
    saving = rules.percent_of(cents, tier.percent_off)
    return {
        "summary": f"Your {tier.name} tier saves {money(saving)} ({tier.percent_off}%) on {money(cents)}.",
        "you_pay": money(cents - saving),
        "shipping": "free" if tier.ships_free(cents) else "charged as usual",
    }


@tool(
    examples=[
        "What are the benefits of each loyalty tier?",
        "What perks do gold members get?",
        "Explain the rewards programme",
        "What is the difference between silver and gold?",
        "List the membership levels",
        "What is in it for me if I reach gold?",
        "How does the loyalty scheme work?",
        "What does silver get you?",
        "Do members get free delivery or other extras?",
        "What spend does each tier take?",
    ]
)
def get_loyalty_benefits() -> Output:
    """Every loyalty tier, with its threshold and perks."""
    return {
        "summary": "Your tier follows your lifetime spend.",
        "tiers": [
            {"tier": tier.name, "from": money(tier.from_cents), "perks": perks(tier)} for tier in rules.TIERS
        ],
    }
