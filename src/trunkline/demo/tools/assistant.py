"""What the assistant answers itself: policies and complaints."""

from typing import Annotated

from trunkline import tool
from trunkline.demo import rules
from trunkline.demo.lookups import synonyms
from trunkline.demo.wording import days_between, listing, money, perks

_SERVICES = (
    f"{it.name} {money(it.cents)} ({days_between(it.min_days, it.max_days)})" for it in rules.SERVICES
)
_TIERS = (f"{tier.name.title()}, from {money(tier.from_cents)}: {perks(tier)}." for tier in rules.TIERS)

_POLICIES = {
    # topic: (other words for it, the policy)
    "returns": (
        ["return", "send back", "exchange"],
        f"You can return a whole order, once, within {rules.RETURN_DAYS} days of its delivery. "
        "We issue a label, and refund you when the parcel reaches us.",
    ),
    "refunds": (
        ["refund", "money back", "store credit"],
        "A refund follows our receipt of the return: at once as store credit, or to the original payment in "
        f"{days_between(*rules.REFUND_BUSINESS_DAYS, 'business day')}. "
        f"Our staff approve those above {money(rules.LARGE_REFUND_CENTS)}.",
    ),
    "cancellations": (
        ["cancel", "cancelling", "change an order", "address"],
        "Until an order ships, you can cancel it for a full refund, or change its delivery address.",
    ),
    "shipping": (
        ["delivery", "postage", "ship"],
        f"Within a region we offer {listing(_SERVICES)}. Each move to a neighbouring region adds "
        f"{listing(money(it.hop_cents) for it in rules.SERVICES)} respectively, and up to a day. "
        "Higher loyalty tiers get free shipping.",
    ),
    "coupons": (
        ["coupon", "discount", "promo code", "voucher", "promotions"],
        "A cart takes one coupon. It adds up with promotions and your loyalty discount, each worked out on "
        "undiscounted prices.",
    ),
    "loyalty": (["membership", "rewards", "tiers"], f"Tiers follow lifetime spend. {' '.join(_TIERS)}"),
}


_TOPICS = synonyms({topic: words for topic, (words, _) in _POLICIES.items()})


@tool(
    examples=[
        "What is your return policy?",
        "How do returns work here?",
        "What is your refund policy?",
        "What are the rules on cancelling?",
        "What is your shipping policy, and is it ever free?",
        "What are the rules on combining coupons?",
        "How many days is the return window?",
        "What are the shop's terms and policies?",
        "How long do refunds usually take?",
        "Do you charge for returns?",
        "How much must I spend for free shipping?",
        "Am I allowed to cancel once an order has shipped?",
        "Can two codes be used together?",
    ]
)
def get_policy(topics: Annotated[list[str] | None, _TOPICS] = None) -> str:
    """The shop's policy on returns, refunds, cancellations, shipping, coupons or loyalty.

    Args:
        topics: Any of those. By default, all.
    """
    return "\n\n".join(f"**{topic.title()}.** {_POLICIES[topic][1]}" for topic in topics or _POLICIES)


@tool(
    examples=[
        "I want to make a complaint",
        "This is unacceptable!",
        "I'm really disappointed with your service",
        "I am so frustrated and angry",
        "What a terrible experience, I'm fed up",
        "I'm very upset and not happy at all",
        "This is outrageous, absolutely ridiculous",
        "I'm furious, this is awful",
        "Worst shop I have ever used",
        "Your service is a joke, I have had enough",
    ]
)
def acknowledge_complaint() -> str:
    """Words of sympathy for an unhappy customer, and what can be done for them. It changes nothing."""
    return (
        "I'm sorry. That is not the experience you should have had, and I'd like to put it right. "
        "I can track an order, cancel one that has not shipped, or arrange a return."
    )
