"""Turning a question about metrics into one SQL statement.

Each metric is aggregated on its own table, and only the aggregates are put side by side, so two metrics
never multiply each other's rows. A join that repeats rows is used only for what repeats cannot change.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal

from trunkline.core.askers import Asker
from trunkline.core.errors import ToolError
from trunkline.semantic.access import definition_for, restrictions_on
from trunkline.semantic.joins import Column, Route, Step, fans_out
from trunkline.semantic.layer import GRAINS, Layer, spoken
from trunkline.semantic.sql import fragment, instant, truncated_to
from trunkline.semantic.warehouse import quoted

Operator = Literal["is", "is not", ">", ">=", "<", "<="]

_AGGREGATES = {
    "count": "COUNT(*)",
    "count_distinct": "COUNT(DISTINCT {})",
    "sum": "SUM({})",
    "average": "AVG({})",
    "min": "MIN({})",
    "max": "MAX({})",
}


@dataclass(frozen=True, slots=True)
class Condition:
    dimension: str
    operator: Operator
    values: Sequence[Any]


@dataclass(frozen=True, slots=True)
class Query:
    metrics: Sequence[str]
    by: Sequence[str] = ()
    conditions: Sequence[Condition] = ()
    start: datetime | None = None
    end: datetime | None = None
    """In UTC, as `start` is, and not included."""
    top: int | None = None
    lowest_first: bool = False


@dataclass(slots=True)
class Statement:
    sql: str = ""
    parameters: list[Any] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    """Every table that it reads."""
    unique: set[Column] = field(default_factory=set)
    """Its numbers are right only if these columns hold no value twice."""
    definitions: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Each term's meaning, and whose that is."""
    windowed: set[str] = field(default_factory=set)
    """Metrics whose period is set by their definition."""
    window_end: datetime | None = None
    """When that period ends, if not now."""
    restrictions: dict[str, str] = field(default_factory=dict)
    """The asker's attributes that rows were filtered by."""
    overlapping: list[str] = field(default_factory=list)
    """Metrics that may count a thing in several groups."""


class Compiler:
    """Builds one statement for one asker. Raises `ToolError` for what has no right answer."""

    def __init__(self, layer: Layer, dialect: str, asker: Asker, now: datetime) -> None:
        self._layer, self._spec, self._dialect, self._asker, self._now = (
            layer,
            layer.spec,
            dialect,
            asker,
            now,
        )
        self._statement = Statement()

    def values_of(self, name: str, limit: int, spelt: Sequence[str] = ()) -> Statement:
        """The values of a dimension in the rows that the asker may see, or only those `spelt` in any case."""
        table = self._spec.dimensions[name].table
        needed = [table]
        value = self._dimension(name, needed)
        wanted = ", ".join(f"LOWER({self._bind(text)})" for text in spelt)
        where = f"LOWER(CAST({value} AS TEXT)) IN ({wanted})" if spelt else f"{value} IS NOT NULL"
        self._statement.sql = (
            f"SELECT DISTINCT {value}\n{self._source(table, needed, [where])}\nLIMIT {limit}"
        )
        return self._statement

    def answer(self, query: Query, limit: int) -> Statement:
        parts = self._layer.parts_of(query.metrics)
        groups = [quoted(name) for name in query.by]
        if len(parts) == 1 and parts == list(query.metrics):
            sql = self._select(parts[0], parts, query)
        else:
            columns = [*groups, *(f"{self._merged(name)} AS {quoted(name)}" for name in query.metrics)]
            selects = "\nUNION ALL\n".join(self._select(name, parts, query) for name in parts)
            sql = f"SELECT {', '.join(columns)}\nFROM (\n{selects}\n) AS parts{_group_by(groups)}"
        if groups:
            order = [str(at) for at, name in enumerate(query.by, 1) if name in GRAINS and not query.top]
            order.append(f"{len(groups) + 1} {'ASC' if query.lowest_first else 'DESC'} NULLS LAST")
            order += (str(at) for at in range(1, len(groups) + 1) if str(at) not in order)
            sql += f"\nORDER BY {', '.join(order)}\nLIMIT {limit}"
        self._statement.sql = sql
        return self._statement

    def _merged(self, name: str) -> str:
        metric = self._spec.metrics[name]
        if metric.ratio:
            return f"1.0 * {self._merged(metric.ratio[0])} / NULLIF({self._merged(metric.ratio[1])}, 0)"
        value = f"MAX(parts.{quoted(name)})"
        return value if metric.aggregate in ("average", "min", "max") else f"COALESCE({value}, 0)"

    def _select(self, name: str, parts: Sequence[str], query: Query) -> str:
        """One metric by the query's groups, with an empty column for each of the other `parts`."""
        metric = self._spec.metrics[name]
        table = metric.table or ""
        needed = [table]
        time = self._time(name, query, needed)
        columns = []
        for group in query.by:
            sql = (
                truncated_to(group, time, self._dialect)
                if group in GRAINS
                else self._dimension(group, needed)
            )
            columns.append(f"{sql} AS {quoted(group)}")
        where = [self._fragment(metric.where, table, needed)] if metric.where else []
        where += self._window(name, query, time, needed)
        where += (self._condition(condition, needed) for condition in query.conditions)
        value = self._aggregate(name, query, needed)
        columns += (
            f"{value if part == name else 'CAST(NULL AS NUMERIC)'} AS {quoted(part)}" for part in parts
        )
        return f"SELECT {', '.join(columns)}\n{self._source(table, needed, where)}{_group_by(query.by)}"

    def _aggregate(self, name: str, query: Query, needed: list[str]) -> str:
        metric = self._spec.metrics[name]
        table = metric.table or ""
        key = self._spec.tables[table].key
        value = self._fragment(metric.sql, table, needed) if metric.sql else ""
        repeats = False
        excluded = [condition.dimension for condition in query.conditions if condition.operator == "is not"]
        for dimension in (*query.by, *(condition.dimension for condition in query.conditions)):
            if dimension in GRAINS:
                continue
            refusal = f"I cannot give {spoken(name)} by {spoken(dimension)}"
            route = self._layer.routes[table].get(self._spec.dimensions[dimension].table)
            if route is None:
                raise ToolError(f"{refusal}: no single chain of joins links them.{self._instead(dimension)}")
            if not fans_out(route):
                continue
            repeats = True
            keyless = metric.aggregate == "count" and not key
            if keyless or metric.aggregate in ("sum", "average") or dimension in excluded:
                reason = f"one row of {spoken(table)} can have several, so the number would mislead"
                raise ToolError(f"{refusal}: {reason}.{self._instead(dimension)}")
            if dimension in query.by and name not in self._statement.overlapping:
                self._statement.overlapping.append(name)
        if repeats and key and metric.aggregate == "count":
            self._statement.unique.add(Column(table, key))
            return f"COUNT(DISTINCT {quoted(table, key)})"
        sql = _AGGREGATES[metric.aggregate].format(value)
        return f"COALESCE({sql}, 0)" if metric.aggregate == "sum" else sql

    def _instead(self, dimension: str) -> str:
        target = self._spec.dimensions[dimension].table
        routes = {
            name: self._layer.routes.get(metric.table or "", {}).get(target)
            for name, metric in self._spec.metrics.items()
        }
        fitting = [
            spoken(name) for name, route in routes.items() if route is not None and not fans_out(route)
        ]
        return f" By {spoken(dimension)} I have: {', '.join(fitting)}." if fitting else ""

    def _time(self, name: str, query: Query, needed: list[str]) -> str:
        metric = self._spec.metrics[name]
        if text := self._layer.time_of(metric):
            timed = (
                query.start or query.end or metric.definition or any(group in GRAINS for group in query.by)
            )
            return self._fragment(text, metric.table or "", needed) if timed else ""
        if query.start or query.end or any(group in GRAINS for group in query.by):
            raise ToolError(f"I have no dates for {spoken(name)}, so I can only give it for all time.")
        return ""

    def _window(self, name: str, query: Query, time: str, needed: list[str]) -> list[str]:
        """The period and the asker's definition, as conditions."""
        metric, start, end, where = self._spec.metrics[name], query.start, query.end, []
        if metric.definition:
            definition, scope = definition_for(self._layer, self._asker, metric.definition)
            self._statement.definitions[metric.definition] = (definition.means, scope)
            if definition.where:
                where.append(self._fragment(definition.where, metric.table or "", needed))
            if definition.within_days:
                if any(group in GRAINS for group in query.by):
                    reason = f"it is counted over {definition.within_days} days"
                    raise ToolError(f"I cannot split {spoken(name)} over time: {reason}. Ask for one date.")
                self._statement.windowed.add(name)
                self._statement.window_end = end if end and end < self._now else None
                end = self._statement.window_end or self._now
                start = end - timedelta(days=definition.within_days)
        for operator, moment in ((">=", start), ("<", end)):
            if moment:
                bound = self._bind(moment.replace(tzinfo=None).isoformat(" ", "seconds"))
                left, right = instant(time, self._dialect), instant(bound, self._dialect, parameter=True)
                where.append(f"{left} {operator} {right}")
        return where

    def _condition(self, condition: Condition, needed: list[str]) -> str:
        value = self._dimension(condition.dimension, needed)
        bound = ", ".join(map(self._bind, condition.values))
        if condition.operator == "is":
            return f"{value} IN ({bound})"
        if condition.operator == "is not":
            return f"({value} NOT IN ({bound}) OR {value} IS NULL)"
        return f"{value} {condition.operator} {bound}"

    def _dimension(self, name: str, needed: list[str]) -> str:
        dimension = self._spec.dimensions[name]
        return self._fragment(dimension.sql or name, dimension.table, needed)

    def _fragment(self, text: str, table: str, needed: list[str]) -> str:
        found = fragment(text, table, self._dialect)
        needed += found.tables
        return found.sql

    def _source(self, table: str, needed: Iterable[str], where: list[str]) -> str:
        """FROM and WHERE, with the row filters on every table."""
        lines = [f"FROM {self._table(table)}"]
        steps: dict[Step, None] = {}
        for other in needed:
            route = self._layer.routes[table].get(other)
            if route is None:
                raise ToolError(f"No single chain of joins links {spoken(table)} to {spoken(other)}.")
            steps |= dict.fromkeys(route)
        for step in steps:
            if not step.fans_out:
                self._statement.unique.add(step.end)
            on = [f"{_column(step.end)} = {_column(step.start)}", *self._visible(step.end.table)]
            lines.append(f"LEFT JOIN {self._table(step.end.table)} ON {' AND '.join(on)}")
        if conditions := [*where, *self._visible(table)]:
            lines.append("WHERE " + "\n  AND ".join(conditions))
        return "\n".join(lines)

    def _visible(self, table: str) -> list[str]:
        conditions = []
        for restriction in restrictions_on(self._layer, self._asker, table):
            self._statement.restrictions[restriction.guard.rule.equals] = restriction.value
            for route, column in restriction.guard.deciding[table]:
                conditions.append(
                    self._leading_to(route, f"{_column(column)} = {self._bind(restriction.value)}")
                )
        return conditions

    def _leading_to(self, route: Route, condition: str) -> str:
        for step in reversed(route):
            self._statement.unique.add(step.end)
            inner = f"SELECT {_column(step.end)} FROM {self._table(step.end.table)} WHERE {condition}"
            condition = f"{_column(step.start)} IN ({inner})"
        return condition

    def _table(self, table: str) -> str:
        if table not in self._statement.tables:
            self._statement.tables.append(table)
        return table_sql(self._layer, table)

    def _bind(self, value: Any) -> str:
        self._statement.parameters.append(value)
        return f"${len(self._statement.parameters)}"


def table_sql(layer: Layer, table: str) -> str:
    source = layer.source_of(table)
    return quoted(table) if source == table else f"{quoted(*source.split('.'))} AS {quoted(table)}"


def _column(column: Column) -> str:
    return quoted(column.table, column.name)


def _group_by(groups: Sequence[str]) -> str:
    return f"\nGROUP BY {', '.join(str(at) for at in range(1, len(groups) + 1))}" if groups else ""
