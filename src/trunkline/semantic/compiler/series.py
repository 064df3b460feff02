"""Joining rows to a calendar of the days on which they count, as for a running total."""

from sqlglot import exp

from trunkline.semantic.compiler.aggregates import DAY, VALUE, Aggregation, for_each_group
from trunkline.semantic.compiler.draft import Draft, all_of, any_of
from trunkline.semantic.compiler.timing import Timing
from trunkline.semantic.engines.expressions import binary, call
from trunkline.semantic.query import Days, Query
from trunkline.semantic.shapes import Cumulative

_FIRST_DAY = "__first_day"


class Series:
    def __init__(
        self, draft: Draft, query: Query, timing: Timing, cumulative: Cumulative | None, dimensions: list[str]
    ) -> None:
        """`dimensions` names the columns of the groups, other than those of time."""
        self._draft = draft
        self._grains = query.grains
        self._timing = timing
        self._dimensions = dimensions
        self._is_endless = bool(cumulative and not (cumulative.window or cumulative.to_date))
        self._take = cumulative.take if cumulative and query.grains and "day" not in query.by else None
        """Which of a group's days stand for it, if it has several."""
        if self._is_endless and self._take == "last":
            self._take = "end"  # once it has a value, it has one on every day

    def values(self, rows: exp.Select, aggregation: Aggregation, days: Days) -> tuple[exp.Expr, exp.Expr]:
        """Return a source `each_row`, and the aggregate that gives each group's value."""
        draft = self._draft
        groups = [*self._grains, *self._dimensions]
        carried = [*self._dimensions, VALUE, *aggregation.once]
        calendar = draft.dialect.days(*days)
        day = draft.name("calendar", "day")
        on = self._timing.counts_on(draft.name("dated", DAY), day.copy())
        is_first = self._is_endless and self._take == "first"
        if is_first or self._take == "end":
            calendar = self._bounds(calendar)
        if is_first:
            rows = self._with_first_day(rows, carried)
            is_opening = binary(exp.EQ, draft.name("dated", DAY), draft.name("dated", _FIRST_DAY))
            on.append(
                any_of(
                    [
                        binary(exp.LTE, draft.name("dated", DAY), draft.name("calendar", _FIRST_DAY)),
                        is_opening,
                    ]
                )
            )
        times = self._timing.groups(day.copy()) if self._grains else {}
        joined = draft.select(
            {**times, DAY: day.copy(), **draft.names("dated", carried)},
            draft.subquery(calendar, "calendar"),
            [exp.Join(this=draft.subquery(rows, "dated"), kind="INNER", on=all_of(on))],
            self._timing.has_counterpart(day),
        )
        if is_first or self._take is None or self._take == "end":
            return aggregation.of_rows(joined, groups, aggregation.has_subtotals)
        by_day = [*groups, DAY]
        source, value = aggregation.of_rows(joined, by_day, aggregation.has_subtotals)
        daily = draft.select(draft.names("each_row", by_day) | {VALUE: value}, source, groups=len(by_day))
        return for_each_group(draft, daily, groups, self._take)

    def _bounds(self, days: exp.Select) -> exp.Select:
        """Select the first and the last day of each group, so that rows are joined to no others."""
        draft = self._draft
        day = draft.name("every_day", "day")
        bounds = {_FIRST_DAY: call("MIN", day.copy()), "day": call("MAX", day.copy())}
        select = draft.select(bounds, draft.subquery(days, "every_day"))
        select.set("group", exp.Group(expressions=list(self._timing.groups(day).values())))
        return select

    def _with_first_day(self, rows: exp.Select, carried: list[str]) -> exp.Select:
        """A total that begins within a month has its first value on the day of its own first row."""
        draft = self._draft
        apart = list(draft.names("by_day", self._dimensions).values())
        first = exp.Window(this=call("MIN", draft.name("by_day", DAY)), partition_by=apart)
        return draft.select(
            draft.names("by_day", [*carried, DAY]) | {_FIRST_DAY: first}, draft.subquery(rows, "by_day")
        )
