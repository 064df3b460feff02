"""The shop's business rules. The tools, the sample data and the policy answers all read them from here."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Literal, get_args

Category = Literal["electronics", "clothing", "home", "sports", "books"]
Region = Literal["east", "central", "west"]
OrderStatus = Literal[
    "placed", "confirmed", "shipped", "out for delivery", "delivered", "cancelled", "returned"
]
RefundMethod = Literal["original payment", "store credit"]

REGIONS: tuple[Region, ...] = get_args(Region)
UNSHIPPED = ("placed", "confirmed")
"""While an order has one of these statuses, it can be cancelled or sent elsewhere."""
IN_TRANSIT = ("shipped", "out for delivery")
OPEN = (*UNSHIPPED, *IN_TRANSIT)

RETURN_DAYS = 30
REFUND_BUSINESS_DAYS = (5, 7)
LARGE_REFUND_CENTS = 500_00
"""Staff approve a return's refund above this."""

MAX_QUANTITY = 99
LOW_STOCK_UNITS = 10
GOOD_DEAL_PERCENT = 5

VERDICTS = (
    (4.5, "very positive"),
    (3.5, "positive"),
    (2.5, "mixed"),
    (1.5, "negative"),
    (0, "very negative"),
)
TREND_STARS = 0.2
STOCK_PRAISE = ("best ever", "amazing product", "highly recommend", "five stars", "must buy")
STOCK_PRAISE_LENGTH = 100
RISK_PERCENTS = ((30, "high"), (10, "medium"))


@dataclass(frozen=True)
class Tier:
    name: str
    from_cents: int
    percent_off: int = 0
    free_shipping_from_cents: int | None = None
    priority_support: bool = False

    def ships_free(self, subtotal_cents: int) -> bool:
        return self.free_shipping_from_cents is not None and subtotal_cents >= self.free_shipping_from_cents


TIERS = (Tier("bronze", 0), Tier("silver", 1000_00, 5, 75_00), Tier("gold", 3000_00, 10, 0, True))


@dataclass(frozen=True)
class Service:
    name: str
    cents: int
    min_days: int
    max_days: int
    hop_cents: int
    hop_delays_earliest: bool = True

    def rate(self, origin: Region, destination: Region) -> tuple[int, int, int]:
        """The price in cents, and the fewest and most days. A hop is a move to the neighbouring region."""
        hops = abs(REGIONS.index(origin) - REGIONS.index(destination))
        earliest = self.min_days + (hops if self.hop_delays_earliest else 0)
        return self.cents + hops * self.hop_cents, earliest, self.max_days + hops


SERVICES = (
    Service("standard", 5_99, 5, 7, 2_00),
    Service("express", 14_99, 2, 3, 3_00),
    Service("overnight", 29_99, 1, 1, 5_00, hop_delays_earliest=False),
)


def today() -> date:
    return datetime.now(UTC).date()


def percent_of(cents: int, percent: int) -> int:
    """Half a cent rounds up."""
    return (cents * percent + 50) // 100


def tier_for(lifetime_spend_cents: int) -> Tier:
    return next(tier for tier in reversed(TIERS) if lifetime_spend_cents >= tier.from_cents)


def return_days_left(delivered_on: date) -> int:
    """Zero on the last day, and negative after it."""
    return RETURN_DAYS - (today() - delivered_on).days


def stock_level(units: int) -> str:
    return "sold out" if units == 0 else "low" if units <= LOW_STOCK_UNITS else "in stock"


def ships_from(units: dict[Region, int], destination: Region, quantity: int = 1) -> Region:
    """The buyer's own region if it has enough, or else the fullest warehouse."""
    return destination if units[destination] >= quantity else max(units, key=units.__getitem__)


def is_good_deal(price_cents: int, mean_cents: float) -> bool:
    return price_cents * 100 <= mean_cents * (100 - GOOD_DEAL_PERCENT)


def verdict(stars: float) -> str:
    return next(name for least, name in VERDICTS if stars >= least)


def trend(earlier_stars: float, later_stars: float) -> str:
    move = round(later_stars - earlier_stars, 6)
    return "improving" if move > TREND_STARS else "declining" if move < -TREND_STARS else "steady"


def suspicion(stars: int, text: str, *, verified: bool, flagged: bool) -> str | None:
    """Why a review may be fake, if there is a reason."""
    if flagged:
        return "flagged"
    if stars == 5 and not verified:
        return "five stars with no verified purchase"
    if len(text) < STOCK_PRAISE_LENGTH and any(phrase in text.lower() for phrase in STOCK_PRAISE):
        return "short stock praise"
    return None


def fake_review_risk(suspects: int, reviews: int) -> str:
    return next((name for percent, name in RISK_PERCENTS if suspects * 100 > reviews * percent), "low")
