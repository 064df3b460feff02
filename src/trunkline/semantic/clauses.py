"""The clauses that every SELECT of a statement shares: joins, row filters, conditions and bound values."""

from collections.abc import Iterable, Sequence
from typing import Any

from trunkline.core.askers import Asker
from trunkline.core.errors import ToolError
from trunkline.semantic.access import restrictions_on
from trunkline.semantic.catalog import NUMBERS, Catalog, Expression
from trunkline.semantic.joins import Column, Hop, Route
from trunkline.semantic.layer import spoken
from trunkline.semantic.query import Condition, Namesake, Statement
from trunkline.semantic.sql import as_number, table_sql
from trunkline.semantic.warehouse import quoted


class Select:
    """One SELECT from `table`. Whatever it is asked for is joined, and filtered for the asker."""

    def __init__(self, catalog: Catalog, asker: Asker, statement: Statement, table: str) -> None:
        self._catalog = catalog
        self._layer = catalog.layer
        self._asker = asker
        self._statement = statement
        self._table = table
        self._needed = [table]

    def use(self, expression: Expression) -> str:
        self._needed += expression.tables
        return expression.sql

    def expression(self, text: str) -> str:
        return self.use(self._catalog.expression(text, self._table))

    def dimension(self, name: str) -> str:
        return self.use(self._catalog.dimension(name))

    def key(self, name: str) -> str:
        table = self._layer.spec.dimensions[name].table
        self._needed.append(table)
        return quoted(table, self._catalog.keys[name])

    def bind(self, value: Any) -> str:
        self._statement.parameters.append(value)
        return f"${len(self._statement.parameters)}"

    def condition(self, condition: Condition) -> str:
        value = self.dimension(condition.dimension)
        if condition.operator == "is":
            return self._one_of(condition.dimension, condition.values)
        if condition.operator == "is not":
            # A row with no value is none of them, where NOT IN would drop it.
            return f"({self._one_of(condition.dimension, condition.values)}) IS NOT TRUE"
        [bound] = condition.values
        dimension = self._catalog.dimension(condition.dimension)
        if dimension.kind in ("date", "time"):
            value = self._catalog.as_time(dimension).sql
        elif not isinstance(bound, str) and dimension.kind not in NUMBERS:
            value = as_number(value, self._catalog.dialect)
        return f"{value} {condition.operator} {self.bind(bound)}"

    def _one_of(self, name: str, values: Sequence[Any]) -> str:
        tests = []
        if plain := [value for value in values if value is not None and not isinstance(value, Namesake)]:
            tests.append(f"{self.dimension(name)} IN ({', '.join(map(self.bind, plain))})")
        if keys := [value.key for value in values if isinstance(value, Namesake)]:
            tests.append(f"{self.key(name)} IN ({', '.join(map(self.bind, keys))})")
        if None in values:
            tests.append(f"{self.dimension(name)} IS NULL")
        return tests[0] if len(tests) == 1 else f"({' OR '.join(tests)})"

    def source(self, where: Iterable[str] = ()) -> str:
        """Write FROM and WHERE. Call this last, once all that needs a join has been asked for."""
        lines = [f"FROM {self._named(self._table)}"]
        steps: dict[Hop, None] = {}
        for other in self._needed:
            route = self._layer.routes[self._table].get(other)
            if route is None:
                raise ToolError(f"No single chain of joins links {spoken(self._table)} to {spoken(other)}.")
            steps |= dict.fromkeys(route)
        for step in steps:
            if not step.fans_out:
                self._statement.unique.add(step.end)
            on = [f"{_column(step.end)} = {_column(step.start)}", *self._visible(step.end.table)]
            lines.append(f"LEFT JOIN {self._named(step.end.table)} ON {' AND '.join(on)}")
        if conditions := [*where, *self._visible(self._table)]:
            lines.append("WHERE " + "\n  AND ".join(conditions))
        return "\n".join(lines)

    def _visible(self, table: str) -> list[str]:
        conditions = []
        for restriction in restrictions_on(self._layer, self._asker, table):
            self._statement.restrictions[restriction.guard.rule.equals] = restriction.values
            for route, column in restriction.guard.deciding[table]:
                allowed = ", ".join(map(self.bind, restriction.values))
                conditions.append(self._leading_to(route, f"{_column(column)} IN ({allowed})"))
        return conditions

    def _leading_to(self, route: Route, condition: str) -> str:
        for step in reversed(route):
            self._statement.unique.add(step.end)
            inner = f"SELECT {_column(step.end)} FROM {self._named(step.end.table)} WHERE {condition}"
            condition = f"{_column(step.start)} IN ({inner})"
        return condition

    def _named(self, table: str) -> str:
        if table not in self._statement.tables:
            self._statement.tables.append(table)
        return table_sql(self._layer, table)


def key_column(dimension: str) -> str:
    return quoted(f"{dimension} key")


def _column(column: Column) -> str:
    return quoted(column.table, column.name)
