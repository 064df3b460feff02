"""Reading one table's rows, with the joins that they need and the row filters that bind the asker."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from trunkline.core.errors import ToolError
from trunkline.semantic.access import restrictions_on
from trunkline.semantic.compiler.draft import Columns, Draft, all_of, any_of, is_null
from trunkline.semantic.engines.expressions import Expression, binary, case, literal
from trunkline.semantic.joins import Column, Key, Route, fans_out
from trunkline.semantic.layer import spoken
from trunkline.semantic.query import Condition, Namesake
from trunkline.semantic.time.calendar import as_date

COMPARISONS = {"is": exp.EQ, "is not": exp.NEQ, ">": exp.GT, ">=": exp.GTE, "<": exp.LT, "<=": exp.LTE}


class Scan:
    """One SELECT from `table`. Whatever it is asked for is joined."""

    def __init__(self, draft: Draft, table: str, lists_values: bool = False) -> None:
        """With `lists_values`, a dimension is read from this table, whichever joins lead here."""
        self._lists_values = lists_values
        self._draft = draft
        self._catalog = draft.catalog
        self._layer = draft.layer
        self._dialect = draft.dialect
        self._table = table
        self._aliases: dict[Route, str] = {(): table}
        self._watched: Key | None = None

    def copy(self) -> "Scan":
        """Return a scan with the joins that this one has so far."""
        scan = Scan(self._draft, self._table)
        scan._aliases = dict(self._aliases)
        return scan

    @property
    def has_joins(self) -> bool:
        return len(self._aliases) > 1

    def joins_small_to_large(self) -> bool:
        steps = [route[-1] for route in self._aliases if route]
        are_small = all(step.end.table not in self._catalog.large and not step.fans_out for step in steps)
        return bool(steps) and are_small and self._table in self._catalog.large

    def starts(self) -> dict[str, exp.Expr]:
        """Write this table's columns that its joins start from."""
        keys = [route[0].start for route in self._aliases if route]
        return {column.name: self.column(column) for key in keys for column in key.columns}

    def watch(self, before: "Scan") -> Key | None:
        """Choose a large table, joined since `before`, whose key the caller will check by counting rows."""
        added = [route[-1] for route in self._aliases if route not in before._aliases]
        catalog = self._catalog
        keys = (
            step.end for step in added if step.end.table in catalog.large and step.end in catalog.unenforced
        )
        self._watched = None if fans_out(tuple(added)) else next(keys, None)
        return self._watched

    def use(self, expression: Expression) -> exp.Expr:
        """Write an expression on this table, or on the tables that it leads to."""
        return self._draft.written(
            expression.tree, {it: self._alias(self._route(it)) for it in expression.tables}
        )

    def expression(self, text: str) -> exp.Expr:
        return self.use(self._catalog.expression(text, self._table))

    def column(self, column: Column) -> exp.Expr:
        return self.use(self._catalog.column(column))

    def dimension(self, name: str) -> exp.Expr:
        expression = self._catalog.dimension(name)
        node = self._beside(name, expression)
        grain = self._layer.spec.dimensions[name].grain
        return self._dialect.truncate(grain, self._dialect.day(node, expression)) if grain else node

    def key(self, name: str, column: str | None = None) -> exp.Expr:
        """Write the column that tells apart the things that a dimension labels."""
        return self._beside(name, self._key_of(name, column))

    def condition(self, condition: Condition) -> exp.Expr:
        name = condition.dimension
        if condition.operator == "is":
            return self._one_of(name, condition.values)
        if condition.operator == "is not":
            # A row with no value is none of them, where NOT IN would drop it.
            return binary(exp.EQ, case(self._one_of(name, condition.values), literal(1), literal(0)), 0)
        [value] = condition.values
        if self._layer.spec.dimensions[name].grain in (None, "day"):
            expression = self._catalog.dimension(name)
            node = self._beside(name, expression)
        else:
            expression = self._held_by(name)
            node = self.dimension(name)
            value = as_date(value)
        sides = self._dialect.comparable(node, expression, value, self._draft.bind)
        return binary(COMPARISONS[condition.operator], *sides)

    def select(
        self,
        columns: Columns,
        where: Iterable[exp.Expr] = (),
        groups: int = 0,
        subtotals: exp.Select | None = None,
    ) -> exp.Select:
        """Call this last, once all that needs a join has been asked for.

        `subtotals` takes the table's place. It has been filtered, and has the columns of `starts`.
        """
        draft = self._draft
        conditions = [] if subtotals else [*where, *self._visible(self._table, self._table)]
        source = (
            draft.subquery(subtotals, self._table) if subtotals else draft.table(self._table, self._table)
        )
        joins = []
        for route, alias in list(self._aliases.items())[1:]:
            step = route[-1]
            if not step.fans_out and step.end != self._watched:
                draft.unique[step.end] = None
            starts = self._columns(step.start, self._aliases[route[:-1]])
            if subtotals and len(route) == 1:
                starts = [draft.name(self._table, name) for name in step.start.names]
            pairs = zip(self._columns(step.end, alias), starts, strict=True)
            on = [*(binary(exp.EQ, *pair) for pair in pairs), *self._visible(step.end.table, alias)]
            joins.append(exp.Join(this=draft.table(step.end.table, alias), side="LEFT", on=all_of(on)))
        return draft.select(columns, source, joins, conditions, groups)

    def _route(self, table: str) -> Route:
        route = self._layer.routes[self._table].get(table)
        if route is None:
            raise ToolError(f"No single chain of joins links {spoken(self._table)} to {spoken(table)}.")
        return route

    def _alias(self, route: Route) -> str:
        """A table that two routes lead to is joined twice."""
        if route not in self._aliases:
            self._alias(route[:-1])
            table = route[-1].end.table
            is_taken = table in self._aliases.values()
            self._aliases[route] = f"{table}__{len(self._aliases)}" if is_taken else table
        return self._aliases[route]

    def _beside(self, name: str, expression: Expression) -> exp.Expr:
        """Write an expression on the row that a dimension describes."""
        table = self._layer.spec.dimensions[name].table
        route = () if self._lists_values else self._layer.route_to(self._table, name)
        if route is None:
            raise ToolError(f"No single chain of joins links {spoken(self._table)} to {spoken(name)}.")
        return self._draft.written(expression.tree, {table: self._alias(route)})

    def _key_of(self, name: str, column: str | None = None) -> Expression:
        table = self._layer.spec.dimensions[name].table
        return self._catalog.column(Column(table, column or self._catalog.keys[name]))

    def _held_by(self, name: str) -> Expression:
        expression = self._catalog.dimension(name)
        is_cut = self._layer.spec.dimensions[name].grain
        return replace(expression, kind="date", type="date") if is_cut else expression

    def _one_of(self, name: str, values: Sequence[Any]) -> exp.Expr:
        bind = self._draft.bind
        tests = []
        if plain := [value for value in values if value is not None and not isinstance(value, Namesake)]:
            tests.append(self._dialect.one_of(self.dimension(name), self._held_by(name), plain, bind))
        if keys := [value.key for value in values if isinstance(value, Namesake)]:
            tests.append(self._dialect.one_of(self.key(name), self._key_of(name), keys, bind))
        if None in values:
            tests.append(is_null(self.dimension(name)))
        return any_of(tests)

    def _columns(self, key: Key, alias: str) -> list[exp.Expr]:
        return [
            self._draft.written(self._catalog.column(column).tree, {key.table: alias})
            for column in key.columns
        ]

    def _visible(self, table: str, alias: str) -> list[exp.Expr]:
        conditions = []
        for restriction in restrictions_on(self._layer, self._draft.asker, table):
            self._draft.statement.restrictions[restriction.guard.rule.equals] = restriction.values
            for route, column in restriction.guard.deciding[table]:
                conditions.append(self._allowed(alias, route, column, restriction.values))
        return conditions

    def _allowed(self, alias: str, route: Route, column: Column, values: Sequence[str]) -> exp.Expr:
        """Test whether a row leads to one that has one of these values in a column."""
        draft = self._draft
        if not route:
            expression = self._catalog.column(column)
            node = self._draft.written(expression.tree, {column.table: alias})
            return self._dialect.one_of(node, expression, values, draft.bind)
        step = route[0]
        table = step.end.table
        draft.unique[step.end] = None
        where = [self._allowed(table, route[1:], column, values)]
        starts = self._columns(step.start, alias)
        ends = dict(zip(step.end.names, self._columns(step.end, table), strict=True))
        parents = exp.Subquery(this=draft.select(ends, draft.table(table, table), where=where))
        return exp.In(this=starts[0] if len(starts) == 1 else exp.Tuple(expressions=starts), query=parents)
