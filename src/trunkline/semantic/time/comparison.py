"""The earlier period that a period is compared with."""

from datetime import datetime, time, timedelta
from typing import Literal

from trunkline.core.errors import ToolError
from trunkline.semantic.query import Earlier, Interval, Query
from trunkline.semantic.time.calendar import MONTHS_IN

Compare = Literal["previous period", "previous year"]

_WEEKS_OF_A_YEAR = timedelta(weeks=52)


def earlier_period(query: Query, whole_end: datetime, compare: Compare) -> Earlier:
    """Find the same part of the earlier period as the query takes of one that runs to `whole_end`."""
    start = query.start
    end = query.end
    assert start and end
    months = 12 if compare == "previous year" else _months_between(start, whole_end)
    if months and "week" not in query.by:
        _check_groups_match(query, months)
        shift = Interval(months, "month")
        return Earlier(shift.before(start), shift.end_before(end), shift)
    length = _WEEKS_OF_A_YEAR if compare == "previous year" else whole_end - start
    if "week" in query.by:
        length = timedelta(weeks=-(-length // timedelta(weeks=1)))  # so that weekdays match
    if query.grains and (length.seconds or any(grain in MONTHS_IN for grain in query.grains)):
        unit = query.grains[-1].replace("_", " ")
        raise ToolError(f"To compare by {unit}, ask for a period of whole {unit}s, with one unit of time.")
    return Earlier(start - length, end - length, Interval(length.days, "day"))


def _months_between(start: datetime, end: datetime) -> int:
    """Count the months of a period that is made of whole calendar months, or else return 0."""
    is_whole = all(moment.day == 1 and moment.time() == time() for moment in (start, end))
    return (end.year - start.year) * 12 + end.month - start.month if is_whole else 0


def _check_groups_match(query: Query, months: int) -> None:
    for grain in query.grains:
        if months % MONTHS_IN.get(grain, 1):
            unit = grain.replace("_", " ")
            raise ToolError(f"To compare by {unit}, ask for a period of whole {unit}s.")
