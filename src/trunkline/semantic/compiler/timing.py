"""Which days' rows a term reads, and in which group of time each of them is shown."""

from datetime import date, datetime, timedelta

from sqlglot import exp

from trunkline.core.errors import ToolError
from trunkline.semantic.compiler.draft import Draft
from trunkline.semantic.compiler.terms import Term
from trunkline.semantic.engines.expressions import binary
from trunkline.semantic.layer import spoken
from trunkline.semantic.query import Days, Interval, Query

_DAY = timedelta(days=1)
_SECOND = timedelta(seconds=1)


def length_of(grain: str) -> Interval:
    return Interval.read(f"1 {grain.removeprefix('fiscal_')}")


class Timing:
    """Most terms move each row's day forward into its group.

    That cannot work where one row counts on several days: in a running total, or on the 29th to the 31st of
    March, which all look back a month to the end of February. Such a term is joined to a calendar.
    """

    def __init__(self, draft: Draft, query: Query, term: Term) -> None:
        self._draft = draft
        self._dialect = draft.dialect
        self._calendar = draft.dialect.calendar
        self._query = query
        self._name = spoken(term.metric)
        self._metric = draft.layer.spec.metrics[term.metric]
        self._earlier = query.earlier if term.earlier else None
        self._forward: list[Interval] = []
        self._backward: list[Interval | str] = []
        self.start = self._earlier.start if self._earlier else query.start
        self.end = self._earlier.end if self._earlier else query.end
        if term.offsets and query.grains and not self._earlier:
            self._stop_at_today()
        for step in term.offsets:
            self._add_offset(step)
        self._check_grain()
        cumulative = self._metric.cumulative
        is_bounded = bool(cumulative and (cumulative.window or cumulative.to_date))
        self.uses_calendar = bool(self._backward or is_bounded or (cumulative and query.grains))
        if cumulative and not self.uses_calendar:
            self.start = None

    def groups(self, day: exp.Expr) -> dict[str, exp.Expr]:
        """Write the groups of time in which a day is shown."""
        for step in [*reversed(self._forward), *([self._earlier.shift] if self._earlier else [])]:
            day = self._dialect.add(day, step.count, step.unit)
        *others, last = self._query.grains
        groups = {grain: self._dialect.truncate(grain, day.copy()) for grain in others}
        return groups | {last: self._dialect.truncate(last, day)}

    def has_counterpart(self, day: exp.Expr) -> list[exp.Expr]:
        """Leave out the 30th of January where it would be added to the 28th of February."""
        shift = self._earlier and self._earlier.shift
        if not shift or shift.unit == "day" or "day" not in self._query.by:
            return []
        for step in reversed(self._forward):  # it is the day that a row is shown on that needs one
            day = self._dialect.add(day, step.count, step.unit)
        later = self._dialect.add(day.copy(), shift.count, "month")
        return [binary(exp.EQ, self._dialect.add(later, -shift.count, "month"), day)]

    def calendar_days(self, days: Days | None) -> Days | None:
        """Find the days to work out a value for, given those of the answer."""
        if not self._query.grains:
            last = (min(self.end or self._draft.now, self._draft.now) - _SECOND).date()
            return last, last
        if self._earlier:
            days = (self._earlier.start.date(), (self._earlier.end - _SECOND).date())
        for step in self._forward:
            days = days and (step.before(days[0]), step.end_before(days[1] + _DAY) - _DAY)
        return days

    def reach(self, first: date) -> datetime | None:
        """Find the first moment that the calendar's first day looks back to."""
        cumulative = self._metric.cumulative
        steps = list(self._backward)
        if cumulative and cumulative.window:
            steps.append(Interval.read(cumulative.window))
        elif cumulative and cumulative.to_date:
            steps.append(cumulative.to_date)
        elif cumulative:
            return None
        for step in steps:
            first = self._calendar.first_day(step, first) if isinstance(step, str) else step.before(first)
        return self._calendar.midnight(first)

    def counts_on(self, row_day: exp.Expr, day: exp.Expr) -> list[exp.Expr]:
        """Test whether the rows of one day count on a day of the calendar."""
        dialect = self._dialect
        for step in self._backward:
            day = (
                dialect.truncate(step, day)
                if isinstance(step, str)
                else dialect.add(day, -step.count, step.unit)
            )
        cumulative = self._metric.cumulative
        tests = [binary(exp.LTE if cumulative else exp.EQ, row_day, day)]
        if cumulative and cumulative.window:
            window = Interval.read(cumulative.window)
            tests.append(binary(exp.GT, row_day.copy(), dialect.add(day.copy(), -window.count, window.unit)))
        elif cumulative and cumulative.to_date:
            tests.append(binary(exp.GTE, row_day.copy(), dialect.truncate(cumulative.to_date, day.copy())))
        return tests

    def _stop_at_today(self) -> None:
        """Last year's rows must not make groups of the months to come."""
        today = self._draft.now.date()
        ends = []
        for grain in self._query.grains:
            length = length_of(grain)
            following = Interval(-length.count, length.unit).before(self._calendar.first_day(grain, today))
            ends.append(self._calendar.midnight(following))
        self.end = min([*ends, self.end] if self.end else ends)

    def _add_offset(self, step: Interval | str) -> None:
        grains = self._query.grains
        if "day" in grains and (self._backward or isinstance(step, str) or step.unit == "month"):
            self._backward.append(step)
            return
        if isinstance(step, str):
            raise ToolError(
                f"That takes {self._name} from the first day of the {spoken(step)}. Ask for it by day."
            )
        if not self._fits(step):
            unit = "month" if step.unit == "month" else "day"
            length = f"{step.count} {unit}{'s' * (step.count > 1)}"
            raise ToolError(
                f"That takes {self._name} from {length} before. Ask for it by {unit}, or for one {unit}."
            )
        self._forward.append(step)
        self.start = self.start and step.before(self.start)
        self.end = self.end and step.end_before(self.end)

    def _fits(self, step: Interval) -> bool:
        """Tell whether an offset leads from each group to one that can be set beside it."""
        lengths = list(map(length_of, self._query.grains))
        if not lengths:
            return bool(self.start and self.end)
        if step.unit == "day":
            return True
        by_months = all(each.unit == "month" for each in lengths)
        return by_months and any(step.count % each.count == 0 for each in lengths)

    def _check_grain(self) -> None:
        """A row that stands for a month cannot be split, or be counted for a part of that month."""
        grain = self._metric.grain
        if grain == "day":
            return
        own = length_of(grain)
        asked = map(length_of, self._query.grains)
        splits = any(each.unit != own.unit or each.count % own.count for each in asked)
        bounds = (moment for moment in (self.start, self.end) if moment)
        cuts = any(self._calendar.midnight(self._calendar.first_day(grain, it.date())) != it for it in bounds)
        if splits or cuts:
            raise ToolError(f"I have {self._name} only for each whole {grain}.")
