"""Reading a filter's values as the database holds them, and refusing filters that no row could pass."""

import operator
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal
from itertools import product
from typing import Any

from trunkline.core.errors import ToolError
from trunkline.semantic.answers.wording import UNORDERED, as_text, worded_condition
from trunkline.semantic.engines.expressions import NUMBERS, TRUTH, AnyCase, ValueKind, read_number
from trunkline.semantic.layer import spoken
from trunkline.semantic.query import BLANK, NONE, Condition, Namesake, label_of

_COMPARE = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def is_spelt(known: Any, given: str) -> bool:
    if isinstance(known, int) and given.casefold() in TRUTH:
        return known == TRUTH[given.casefold()]
    if isinstance(known, int | float | Decimal):
        return read_number(given) is not None and read_number(+known) == read_number(given)
    if isinstance(known, date):
        return _moment(known) == _moment(given)
    return _folded(known) == _folded(given)


def as_given(given: str, kind: ValueKind) -> list[Any]:
    """Take a value that was not found on trust, unless the dimension cannot hold it."""
    if kind in NUMBERS:
        number = TRUTH.get(given.casefold(), read_number(given))
        return [] if number is None else [+number]
    if kind == "boolean":
        return [given] if given.casefold() in TRUTH else []
    if kind in ("date", "time"):
        return [given] if _moment(given) else []
    return [""] if given == BLANK else [AnyCase(given)]


def _folded(value: Any) -> str:
    return spoken(label_of(value)).casefold().strip()


def comparison(condition: Condition, kind: ValueKind, zone: tzinfo) -> Condition:
    """Convert the value to the dimension's own kind, since SQLite ranks any text above any number."""
    [given] = condition.values
    refusal = f"I cannot compare {spoken(condition.dimension)} with “{as_text(given)}”"
    if kind == "formatted text":
        raise ToolError(f"{refusal}, since {UNORDERED}.")
    if kind in ("date", "time"):
        try:
            return _time_comparison(condition, kind, zone)
        except (ValueError, OverflowError):
            raise ToolError(f"{refusal}. Write a date, such as 2026-12-01.") from None
    number = read_number(given)
    if number is None:
        if given == NONE or kind in (*NUMBERS, "numeric text"):
            raise ToolError(f"{refusal}. Write a plain number, such as 1200.5.")
        return condition
    if kind in ("text", "boolean", "other"):
        raise ToolError(f"{refusal}, since it holds no numbers.")
    is_whole = number == number.to_integral_value() and abs(number) < 2**63
    return replace(condition, values=[int(number) if is_whole else float(number)])


def _time_comparison(condition: Condition, kind: ValueKind, zone: tzinfo) -> Condition:
    [given] = condition.values
    if kind == "date":
        return replace(condition, values=[str(date.fromisoformat(given))])
    moment = datetime.fromisoformat(given)
    if _day(given) and condition.operator in (">", "<="):  # a day lasts until the next one begins
        moment += timedelta(days=1)
        condition = replace(condition, operator=">=" if condition.operator == ">" else "<")
    local = moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
    return replace(condition, values=[local.replace(microsecond=0)])


def check_consistent(conditions: Sequence[Condition]) -> None:
    """All filters must hold, so a contradiction would give a zero that says nothing about the data."""
    for name in dict.fromkeys(condition.dimension for condition in conditions):
        own = [condition for condition in conditions if condition.dimension == name]
        if not _can_all_hold(own):
            filters = " and ".join(map(worded_condition, own))
            raise ToolError(
                f"These filters contradict each other, since all must hold: {filters}. "
                "For either of several values, list them in one filter."
            )


def _can_all_hold(conditions: Sequence[Condition]) -> bool:
    if candidates := [value for each in conditions if each.operator == "is" for value in each.values]:
        return any(all(_passes(value, each) for each in conditions) for value in candidates)
    lower = [each for each in conditions if each.operator in (">", ">=")]
    upper = [each for each in conditions if each.operator in ("<", "<=")]
    return all(
        _passes(low.values[0], high) and _passes(high.values[0], low) for low, high in product(lower, upper)
    )


def _passes(value: Any, condition: Condition) -> bool:
    label = value.label if isinstance(value, Namesake) else value
    if condition.operator not in _COMPARE:
        return (value in condition.values or label in condition.values) == (condition.operator == "is")
    if label is None:
        return False
    for read in (read_number, _moment):
        left = read(label)
        right = read(condition.values[0])
        if left is not None and right is not None:
            return bool(_COMPARE[condition.operator](left, right))
    return True  # only the database knows how it orders other values


def _moment(value: Any) -> datetime | None:
    with suppress(ValueError):
        moment = datetime.fromisoformat(str(value))
        return moment.replace(tzinfo=moment.tzinfo or UTC)
    return None


def _day(value: Any) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(str(value))
    return None
