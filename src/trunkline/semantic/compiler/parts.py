"""Aggregating terms on their own table, so that two metrics never multiply each other's rows."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from sqlglot import exp

from trunkline.core.errors import ToolError
from trunkline.semantic.access import definition_for
from trunkline.semantic.compiler.aggregates import DAY, VALUE, Aggregation, on_one_day
from trunkline.semantic.compiler.draft import Columns, Draft, has_value, key_column
from trunkline.semantic.compiler.refusals import check_time_axis, repeats_rows
from trunkline.semantic.compiler.scan import Scan
from trunkline.semantic.compiler.series import Series
from trunkline.semantic.compiler.terms import Term
from trunkline.semantic.compiler.timing import Timing
from trunkline.semantic.compiler.uniqueness import adds_rows
from trunkline.semantic.engines.expressions import Expression, binary, call, grouped
from trunkline.semantic.joins import Column
from trunkline.semantic.layer import GRAINS, spoken
from trunkline.semantic.query import Days, Query

Padding = Callable[[dict[Term, exp.Expr]], Columns]
"""Names the values of some terms, and adds an empty column for each of the others."""


def group_columns(draft: Draft, query: Query) -> list[str]:
    return [*query.by, *(key_column(name) for name in query.by if name in draft.catalog.keys)]


def parts_for(draft: Draft, query: Query, terms: Iterable[Term]) -> list["Part"]:
    """Put together the terms that one pass over a table can give."""
    parts: dict[object, Part] = {}
    for term in terms:
        metric = draft.layer.spec.metrics[term.metric]
        aggregation = Aggregation(draft, term.metric, repeats_rows(draft, query, term))
        rows = (metric.table, metric.time, metric.grain, metric.where, metric.definition, term.filters)
        is_alone = metric.cumulative or term.offsets or aggregation.needs_rows
        shared = term if is_alone else (rows, term.earlier)
        if shared not in parts:
            parts[shared] = Part(draft, query, term)
        parts[shared].aggregations[term] = aggregation
    return list(parts.values())


class Part:
    """One SELECT of the query's groups, and of terms that are of the same rows."""

    def __init__(self, draft: Draft, query: Query, term: Term) -> None:
        self._draft = draft
        self._dialect = draft.dialect
        self._query = query
        self._term = term
        self._metric = draft.layer.spec.metrics[term.metric]
        self._scan = Scan(draft, self._metric.table or "")
        self._timing = Timing(draft, query, term)
        self._groups = group_columns(draft, query)
        self.aggregations: dict[Term, Aggregation] = {}
        self.repeated: exp.Expr | None = None
        """A further column for the SELECT, which tells of a key that holds a value twice."""
        check_time_axis(draft, query, term)

    def select(self, days: Days | None, padded: Padding) -> exp.Select:
        if self._timing.uses_calendar and self._metric.snapshot:
            raise ToolError(
                f"I cannot take {spoken(self._term.metric)} from another month by day. Ask for it by month."
            )
        if self._timing.uses_calendar:
            return self._over_calendar(days, padded)
        scan = self._scan
        where = self._conditions(self._timing.start, self._timing.end)
        filtered = scan.copy()
        groups = self._dimensions()
        if self._query.grains:
            groups |= self._timing.groups(self._day())
            where += self._timing.has_counterpart(self._day()) if self._term.earlier else ()
        groups = {name: groups[name] for name in self._groups}
        aggregation = self.aggregations[self._term]
        if aggregation.needs_rows:
            source, value = aggregation.of_rows(
                self._rows(groups | aggregation.row(scan), where), self._groups
            )
            return self._grouped(source, padded({self._term: value}))
        values = {term: each.of_scan(scan) for term, each in self.aggregations.items()}
        if (
            not filtered.has_joins
            and scan.joins_small_to_large()
            and (select := self._joined_last(groups, where, padded))
        ):
            return select
        if not (self._term.total or self._term.earlier) and (key := scan.watch(filtered)):
            self.repeated = adds_rows(self._draft, key, filtered, where)
        return scan.select({**groups, **padded(values)}, where, len(groups))

    def days(self) -> exp.Select:
        """Select the first and the last day that has rows."""
        columns = {"first_day": call("MIN", self._day()), "last_day": call("MAX", self._day())}
        return self._scan.select(columns, self._conditions(self._query.start, self._query.end))

    def _rows(self, columns: Columns, where: list[exp.Expr]) -> exp.Select:
        snapshot = self._metric.snapshot
        if snapshot is None:
            return self._scan.select(columns, where)
        table = self._metric.table or ""
        things = {f"__per_{at}": self._scan.column(Column(table, it)) for at, it in enumerate(snapshot.per)}
        day = self._dialect.truncate(self._metric.grain, self._day())
        known = [has_value(node.copy()) for node in things.values()]
        rows = self._scan.select({**columns, **things, DAY: day}, [*where, *known])
        return on_one_day(self._draft, rows, list(columns), [*self._query.grains, *things], snapshot.take)

    def _joined_last(self, groups: Columns, where: list[exp.Expr], padded: Padding) -> exp.Select | None:
        """Add up a large table by its keys, and join only the subtotals to small tables, which is faster."""
        draft = self._draft
        table = self._metric.table or ""
        own = Scan(draft, table)
        joined = {name for name in self._query.dimensions if draft.layer.route_to(table, name)}
        joined |= set(map(key_column, joined))
        values = {term: each.of_scan(own) for term, each in self.aggregations.items()}
        if self._query.grains:
            own.use(self._time())
        if own.has_joins or not all(each.has_subtotals for each in self.aggregations.values()):
            return None
        local = {
            f"__group_{at}": node for at, (name, node) in enumerate(groups.items()) if name not in joined
        }
        keys = self._scan.starts()
        subtotals = {f"{VALUE}_{at}": node for at, node in enumerate(values.values())}
        rows = own.select(local | keys | subtotals, where, len(local) + len(keys))
        columns = {
            name: node if name in joined else draft.name(table, f"__group_{at}")
            for at, (name, node) in enumerate(groups.items())
        }
        totals = {
            term: each.of_values(draft.name(table, name))
            for (term, each), name in zip(self.aggregations.items(), subtotals, strict=True)
        }
        return self._scan.select({**columns, **padded(totals)}, groups=len(columns), subtotals=rows)

    def _grouped(self, source: exp.Expr, values: Columns) -> exp.Select:
        columns = {**self._draft.names("each_row", self._groups), **values}
        return self._draft.select(columns, source, groups=len(self._groups))

    def _over_calendar(self, days: Days | None, padded: Padding) -> exp.Select:
        """Read the rows by their day, for a term in which one row counts on several days."""
        draft = self._draft
        timing = self._timing
        aggregation = self.aggregations[self._term]
        days = timing.calendar_days(days)
        first, last = days or (draft.now.date(), draft.now.date())
        where = self._conditions(timing.reach(first), timing.end)
        where += () if days else [binary(exp.EQ, 1, 0)]
        dimensions = self._dimensions()
        dated = {**dimensions, DAY: self._day()}
        if aggregation.has_subtotals:
            rows = self._scan.select(dated | {VALUE: aggregation.of_scan(self._scan)}, where, len(dated))
        else:
            rows = self._scan.select(dated | aggregation.row(self._scan), where)

        series = Series(draft, self._query, timing, self._metric.cumulative, list(dimensions))
        source, value = series.values(rows, aggregation, (first, last))
        return self._grouped(source, padded({self._term: value}))

    def _dimensions(self) -> dict[str, exp.Expr]:
        names = self._query.dimensions
        keys = {key_column(name): self._scan.key(name) for name in names if name in self._draft.catalog.keys}
        return {name: self._scan.dimension(name) for name in names} | keys

    def _time(self) -> Expression:
        text = self._draft.layer.time_of(self._metric)
        if not text:
            raise ToolError(
                f"I have no dates for {spoken(self._term.metric)}, so I can only give it for all time."
            )
        return self._draft.catalog.expression(text, self._metric.table or "")

    def _day(self) -> exp.Expr:
        time = self._time()
        return self._dialect.day(self._scan.use(time), time)

    def _conditions(self, start: datetime | None, end: datetime | None) -> list[exp.Expr]:
        scan = self._scan
        where = [scan.expression(self._metric.where)] if self._metric.where else []
        where += map(self._filter, self._term.filters)
        if self._metric.definition:
            definition, scope = definition_for(self._draft.layer, self._draft.asker, self._metric.definition)
            self._draft.statement.definitions[self._metric.definition] = (definition.means, scope)
            where += [scan.expression(definition.where)] if definition.where else []
            if definition.within_days:
                start, end = self._window(definition.within_days, end)
        for operator, moment in ((">=", start), ("<", end)):
            if moment:
                time = self._time()
                where.append(
                    self._dialect.time_test(scan.use(time), time, operator, moment, self._draft.bind)
                )
        return [*where, *map(scan.condition, self._query.conditions)]

    def _window(self, days: int, end: datetime | None) -> tuple[datetime, datetime]:
        """A definition's days take the place of the period, and count back from its end."""
        statement = self._draft.statement
        if self._query.grains:
            reason = f"it is counted over {days} days"
            raise ToolError(
                f"I cannot split {spoken(self._term.metric)} over time: {reason}. Ask for one date."
            )
        end = end if end and end < self._draft.now else None
        statement.windowed.update(term.metric for term in self.aggregations)
        if not (self._term.earlier or self._term.offsets):
            statement.window_end = end
        end = end or self._draft.now
        return end - timedelta(days=days), end

    def _filter(self, text: str) -> exp.Expr:
        condition = exp.Paren(this=self._draft.layer.conditions[text].copy())
        for column in list(condition.find_all(exp.Column)):
            name = column.name
            is_time = name in GRAINS
            column.replace(
                grouped(self._dialect.truncate(name, self._day()) if is_time else self._scan.dimension(name))
            )
        return condition
