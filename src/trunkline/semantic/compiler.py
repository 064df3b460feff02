"""Turning a question about metrics into one SQL statement.

Each metric is aggregated on its own table, and only the aggregates are put side by side, so two metrics
never multiply each other's rows. A join that repeats rows is used only for what repeats cannot change.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from trunkline.core.askers import Asker
from trunkline.core.errors import ToolError
from trunkline.semantic.access import definition_for
from trunkline.semantic.catalog import NUMBERS, Catalog
from trunkline.semantic.clauses import Select, key_column
from trunkline.semantic.groups import Days, Groups
from trunkline.semantic.joins import Column, fans_out
from trunkline.semantic.layer import GRAINS, spoken
from trunkline.semantic.query import Condition, Query, Statement
from trunkline.semantic.sql import float_sum, instant, truncated_to
from trunkline.semantic.warehouse import quoted
from trunkline.semantic.wording import UNORDERED

_AGGREGATES = {
    "count_distinct": "COUNT(DISTINCT {})",
    "sum": "SUM({})",
    "average": "AVG({})",
    "min": "MIN({})",
    "max": "MAX({})",
}


class Compiler:
    """A builder of one statement for one asker. It raises `ToolError` for what has no right answer."""

    def __init__(self, catalog: Catalog, asker: Asker, now: datetime) -> None:
        self._catalog = catalog
        self._layer = catalog.layer
        self._spec = catalog.layer.spec
        self._dialect = catalog.dialect
        self._asker = asker
        self._now = now
        self._statement = Statement()

    def values_of(self, name: str, limit: int, spelt: Sequence[str] = ()) -> Statement:
        """Select a dimension's values that the asker may see, or only those `spelt` in any case."""
        select = self._select_from(self._spec.dimensions[name].table)
        value = select.dimension(name)
        wanted = ", ".join(f"LOWER({select.bind(text)})" for text in spelt)
        where = f"LOWER(CAST({value} AS TEXT)) IN ({wanted})" if spelt else f"{value} IS NOT NULL"
        return self._finish(f"SELECT DISTINCT {value}\n{select.source([where])}\nLIMIT {limit}")

    def things_called(self, name: str, labels: Sequence[object], limit: int) -> Statement:
        """Select the label and key of each thing that has one of these labels and is visible."""
        select = self._select_from(self._spec.dimensions[name].table)
        columns = f"{select.dimension(name)}, {select.key(name)}"
        source = select.source([select.condition(Condition(name, "is", labels))])
        return self._finish(f"SELECT DISTINCT {columns}\n{source}\nORDER BY 2\nLIMIT {limit}")

    def shared_labels(self, name: str, key: str, labels: Sequence[object]) -> Statement:
        """Select those of these labels that go with several values of `key`, and with how many."""
        table = self._spec.dimensions[name].table
        select = self._select_from(table)
        count = f"COUNT(DISTINCT {quoted(table, key)})"
        source = select.source([select.condition(Condition(name, "is", labels))])
        columns = f"{select.dimension(name)}, {count}"
        return self._finish(f"SELECT {columns}\n{source}\nGROUP BY 1 HAVING {count} > 1")

    def any_row(self, table: str) -> Statement:
        return self._finish(f"SELECT 1\n{self._select_from(table).source()}\nLIMIT 1")

    def days_of(self, query: Query) -> Statement:
        """Select the first and the last day on which the query has rows."""
        parts = self._parts(replace(query, by=["day"]))
        return self._finish(f'SELECT MIN("day"), MAX("day")\nFROM (\n{parts}\n) AS parts')

    def answer(self, query: Query, limit: int, empty_groups: bool, days: Days | None = None) -> Statement:
        """With `empty_groups`, a query that is grouped by time needs its `days`."""
        keyed = self._statement.keyed = self._keyed(query)
        parts = self._layer.parts_of(query.metrics)
        groups = [quoted(name) for name in query.by]
        keys = list(map(key_column, keyed))
        sql = self._parts(query)
        if empty_groups:
            listed = Groups(self._catalog, self._asker, self._statement, query).sql(days)
            columns = [*groups, *map(self._null, parts), *keys]
            sql += f"\nUNION ALL\nSELECT {', '.join(columns)}\nFROM (\n{listed}\n) AS all_groups"
        if empty_groups or len(parts) > 1 or parts != list(query.metrics):
            columns = [*groups, *(f"{self._merged(name)} AS {quoted(name)}" for name in query.metrics), *keys]
            grouping = _group_by(len(groups), len(query.metrics), len(keys))
            sql = f"SELECT {', '.join(columns)}\nFROM (\n{sql}\n) AS parts{grouping}"
        if groups:
            order = {} if query.top else {query.by.index(grain) + 1: "" for grain in query.grains}
            order[len(groups) + 1] = " ASC" if query.lowest_first else " DESC"
            order |= dict.fromkeys(_places(len(groups), len(query.metrics), len(keys)), "")
            terms = ", ".join(f"{at}{way} NULLS LAST" for at, way in order.items())
            sql += f"\nORDER BY {terms}\nLIMIT {limit}"
        return self._finish(sql)

    def _finish(self, sql: str) -> Statement:
        self._statement.sql = sql
        return self._statement

    def _select_from(self, table: str) -> Select:
        return Select(self._catalog, self._asker, self._statement, table)

    def _keyed(self, query: Query) -> list[str]:
        return [name for name in query.by if name in self._catalog.keys]

    def _merged(self, name: str) -> str:
        metric = self._spec.metrics[name]
        if metric.ratio:
            return f"1.0 * {self._merged(metric.ratio[0])} / NULLIF({self._merged(metric.ratio[1])}, 0)"
        value = f"MAX(parts.{quoted(name)})"
        return value if metric.aggregate in ("average", "min", "max") else self._or_zero(name, value)

    def _or_zero(self, name: str, value: str) -> str:
        zero = "0" if self._type_of(name) == "NUMERIC" else "'0'"  # such as an interval
        return f"COALESCE({value}, {zero})"

    def _null(self, name: str) -> str:
        """PostgreSQL needs the types in a UNION to agree."""
        return "NULL" if self._dialect == "sqlite" else f"CAST(NULL AS {self._type_of(name)})"

    def _type_of(self, name: str) -> str:
        value = self._catalog.values.get(name)
        if value is None or value.kind in NUMBERS or self._spec.metrics[name].aggregate == "count_distinct":
            return "NUMERIC"
        return value.type

    def _parts(self, query: Query) -> str:
        parts = self._layer.parts_of(query.metrics)
        return "\nUNION ALL\n".join(self._part(name, parts, query) for name in parts)

    def _part(self, name: str, parts: Sequence[str], query: Query) -> str:
        """Select one metric by the query's groups, with an empty column for each of the other `parts`."""
        metric = self._spec.metrics[name]
        select = self._select_from(metric.table or "")
        time = self._time(name, query, select)
        columns = []
        for group in query.by:
            sql = truncated_to(group, time, self._dialect) if group in GRAINS else select.dimension(group)
            columns.append(f"{sql} AS {quoted(group)}")
        where = [select.expression(metric.where)] if metric.where else []
        where += self._window(name, query, time, select)
        where += map(select.condition, query.conditions)
        value = self._aggregate(name, query, select)
        columns += (f"{value if part == name else self._null(part)} AS {quoted(part)}" for part in parts)
        keys = [f"{select.key(group)} AS {key_column(group)}" for group in self._keyed(query)]
        grouping = _group_by(len(query.by), len(parts), len(keys))
        return f"SELECT {', '.join([*columns, *keys])}\n{select.source(where)}{grouping}"

    def _aggregate(self, name: str, query: Query, select: Select) -> str:
        metric = self._spec.metrics[name]
        table = metric.table or ""
        key = self._spec.tables[table].key
        repeats = self._repeats_rows(name, query)
        if metric.aggregate == "count":
            if not (repeats and key):
                return "COUNT(*)"
            self._statement.unique.add(Column(table, key))
            return f"COUNT(DISTINCT {quoted(table, key)})"
        expression = self._catalog.values[name]
        if expression.kind == "formatted text" and metric.aggregate in ("min", "max"):
            raise ToolError(f"I cannot give {spoken(name)}, since {UNORDERED}.")
        value = select.use(expression)
        sql = _AGGREGATES[metric.aggregate].format(value)
        is_inexact = self._dialect == "sqlite" and expression.kind == "float"
        if is_inexact and metric.aggregate in ("sum", "average"):
            sql = float_sum(value) if metric.aggregate == "sum" else f"{float_sum(value)} / COUNT({value})"
        return self._or_zero(name, sql) if metric.aggregate == "sum" else sql

    def _repeats_rows(self, name: str, query: Query) -> bool:
        """Tell whether a join repeats the metric's rows. That is refused where it would change the number."""
        metric = self._spec.metrics[name]
        table = metric.table or ""
        repeats = False
        excluded = [condition.dimension for condition in query.conditions if condition.operator == "is not"]
        filtered = [condition.dimension for condition in query.conditions]
        for dimension in (*query.dimensions, *filtered):
            refusal = f"I cannot give {spoken(name)} by {spoken(dimension)}"
            route = self._layer.routes[table].get(self._spec.dimensions[dimension].table)
            if route is None:
                raise ToolError(f"{refusal}: no single chain of joins links them.{self._instead(dimension)}")
            if not fans_out(route):
                continue
            repeats = True
            keyless = metric.aggregate == "count" and not self._spec.tables[table].key
            if keyless or metric.aggregate in ("sum", "average") or dimension in excluded:
                reason = f"one row of {spoken(table)} can have several, so the number would mislead"
                raise ToolError(f"{refusal}: {reason}.{self._instead(dimension)}")
            if dimension in query.by and name not in self._statement.overlapping:
                self._statement.overlapping.append(name)
        return repeats

    def _instead(self, dimension: str) -> str:
        target = self._spec.dimensions[dimension].table
        fitting = [
            spoken(name)
            for name, metric in self._spec.metrics.items()
            if metric.table and self._layer.refers_to(metric.table, target)
        ]
        return f" By {spoken(dimension)} I have: {', '.join(fitting)}." if fitting else ""

    def _time(self, name: str, query: Query, select: Select) -> str:
        metric = self._spec.metrics[name]
        timed = query.start or query.end or query.grains
        if text := self._layer.time_of(metric):
            time = self._catalog.expression(text, metric.table or "")
            time = self._catalog.as_time(time) if self._dialect == "postgresql" else time
            return select.use(time) if timed or metric.definition else ""
        if timed:
            raise ToolError(f"I have no dates for {spoken(name)}, so I can only give it for all time.")
        return ""

    def _window(self, name: str, query: Query, time: str, select: Select) -> list[str]:
        """Write the period and the asker's definition as conditions."""
        metric = self._spec.metrics[name]
        start = query.start
        end = query.end
        where = []
        if metric.definition:
            definition, scope = definition_for(self._layer, self._asker, metric.definition)
            self._statement.definitions[metric.definition] = (definition.means, scope)
            if definition.where:
                where.append(select.expression(definition.where))
            if definition.within_days:
                if query.grains:
                    reason = f"it is counted over {definition.within_days} days"
                    raise ToolError(f"I cannot split {spoken(name)} over time: {reason}. Ask for one date.")
                self._statement.windowed.add(name)
                self._statement.window_end = end if end and end < self._now else None
                end = self._statement.window_end or self._now
                start = end - timedelta(days=definition.within_days)
        for operator, moment in ((">=", start), ("<", end)):
            if moment:
                bound = select.bind(moment.replace(tzinfo=None).isoformat(" ", "seconds"))
                left = instant(time, self._dialect)
                right = instant(bound, self._dialect, parameter=True)
                where.append(f"{left} {operator} {right}")
        return where


def _places(groups: int, metrics: int, keys: int) -> list[int]:
    """Find where the groups and their keys are in a row, which holds groups, then metrics, then keys."""
    return [*range(1, groups + 1), *range(groups + metrics + 1, groups + metrics + keys + 1)]


def _group_by(groups: int, metrics: int, keys: int) -> str:
    return f"\nGROUP BY {', '.join(map(str, _places(groups, metrics, keys)))}" if groups else ""
