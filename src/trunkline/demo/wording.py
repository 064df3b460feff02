"""Values as people read them."""

from collections.abc import Iterable
from datetime import date

from trunkline.demo.rules import Tier, today


def money(cents: float) -> str:
    return f"${cents / 100:,.2f}"


def day(stored: str) -> str:
    """A stored date or time, as "2 Jan 2027"."""
    when = date.fromisoformat(stored[:10])
    return f"{when.day} {when:%b %Y}"


def due(stored: str) -> str:
    """A date to come, as "17 Jan 2027 (in 15 days)"."""
    days = (date.fromisoformat(stored) - today()).days
    distance = (
        f"in {count(days, 'day')}" if days > 0 else f"{count(-days, 'day')} overdue" if days else "today"
    )
    return f"{day(stored)} ({distance})"


def days_between(least: int, most: int, unit: str = "day") -> str:
    return count(most, unit) if least == most else f"{least}–{most} {unit}s"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def stars(rating: float | None) -> str:
    return "unrated" if rating is None else f"{rating:.1f} ★"


def perks(tier: Tier) -> str:
    given = [f"{tier.percent_off}% off"] if tier.percent_off else []
    if (least := tier.free_shipping_from_cents) is not None:
        given.append(f"free shipping from {money(least)}" if least else "free shipping")
    if tier.priority_support:
        given.append("priority support")
    return listing(given) if given else "no perks"
