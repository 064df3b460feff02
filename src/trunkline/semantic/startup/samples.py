"""Finding out what an expression holds, from its type and the first rows of its table."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlglot import exp

from trunkline.semantic.catalog import SMALL_ROWS, Catalog
from trunkline.semantic.engines.expressions import Expression, ValueKind, binary, call, common_type, literal
from trunkline.semantic.engines.warehouse import Connection, QueryFailed, Result, SqlRow

SAMPLE_ROWS = 200

_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*", re.I)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_LARGEST_UNIT_FIRST = re.compile(r"\d{4}[-/](\d\d|[QW]\d)|\d\d:\d\d")

VALUE = "sampled_value"


class Sampler:
    """Runs the statements of start-up, none of which reads more than the first rows of a table."""

    def __init__(self, catalog: Catalog, connection: Connection) -> None:
        self._catalog = catalog
        self._dialect = catalog.dialect
        self._connection = connection
        self._is_untyped = self._dialect.name == "sqlite"
        self._types: dict[exp.Expr, str] = {}
        self._samples: dict[exp.Expr, list[Any]] = {}

    def run(self, select: exp.Expr) -> Result:
        return self._connection.run(self._dialect.render(select)[0])

    def select(self, trees: Sequence[exp.Expr], tables: Sequence[str], limit: int) -> exp.Select:
        """Select from these tables, which are not joined. The first column is named `VALUE`."""
        catalog = self._catalog.first_rows(SAMPLE_ROWS) if limit and len(tables) > 1 else self._catalog
        first, *others = map(catalog.named, tables)
        columns = [
            exp.Alias(this=tree.copy(), alias=exp.to_identifier(f"{VALUE}{at or ''}"))
            for at, tree in enumerate(trees)
        ]
        return exp.Select(
            expressions=columns,
            from_=exp.From(this=first),
            joins=[exp.Join(this=other, kind="CROSS") for other in others],
            limit=exp.Limit(expression=literal(0 if self._catalog.unsampled & set(tables) else limit)),
        )

    def measure(self, table: str) -> None:
        """Find out whether a table is large, by counting no further than that takes."""
        count = None
        if self._connection.warehouse.limit_saves_work:
            rows = self.select([literal(1)], [table], SMALL_ROWS + 1).subquery("first_rows", copy=False)
            with suppress(QueryFailed):
                [(count,)] = self.run(exp.select(call("COUNT", exp.Star())).from_(rows, copy=False)).rows
        if count is None:
            self._catalog.unsampled.add(table)
        if count is None or count > SMALL_ROWS:
            self._catalog.large.add(table)

    def preload(self, table: str, columns: Sequence[exp.Expr]) -> None:
        """Examine many columns in one statement. If that fails, each shows its own mistake later."""
        with suppress(QueryFailed):
            result = self.run(self.select(columns, [table], SAMPLE_ROWS))
            for at, column in enumerate(columns):
                self._types[column] = result.columns[at][1]
                self._samples[column] = [row[at] for row in result.rows]

    def examine(self, tree: exp.Expr, tables: tuple[str, ...]) -> Expression:
        """Raises `QueryFailed` if the database does not accept the expression."""
        if tree not in self._types:
            self._types[tree] = self.run(self.select([tree], tables, 0)).columns[0][1]
        type, kind = common_type(self._types[tree])
        found = Expression(tree, tables, kind, type, sampled=not self._catalog.large.isdisjoint(tables))
        if not (self._is_untyped or kind == "text"):
            return self._dialect.exact(found)
        values = self._samples.get(tree, [])
        if not all(value is not None and str(value).strip() for value in values[:1] or [None]):
            # A column may be empty in its oldest rows.
            is_filled = binary(exp.NEQ, self._dialect.as_text(exp.column(VALUE)), "")
            values = self.matching(tree, tables, is_filled)
        return replace(found, kind=kind_of(values))

    def matching(self, tree: exp.Expr, tables: Sequence[str], test: exp.Expr) -> list[Any]:
        """List some of the first values that pass a test of the column `VALUE`."""
        rows = self.select([tree], tables, SMALL_ROWS).subquery("first_rows", copy=False)
        select = exp.select(exp.column(VALUE)).from_(rows, copy=False).where(test, copy=False)
        return [value for (value,) in self._rows(select.limit(SAMPLE_ROWS, copy=False))]

    def first_rows(self, trees: Sequence[exp.Expr], table: str) -> list[SqlRow]:
        if all(tree in self._samples for tree in trees):
            return list(zip(*(self._samples[tree] for tree in trees), strict=False))
        return self._rows(self.select(trees, [table], SAMPLE_ROWS))

    def _rows(self, select: exp.Expr) -> list[SqlRow]:
        """The sample is empty if it cannot be had. A query that needs those rows will say why."""
        with suppress(QueryFailed):
            return self.run(select).rows
        return []


def kind_of(values: Sequence[Any]) -> ValueKind:
    filled = [value for value in values if value is not None and str(value).strip()]
    if not filled:
        return "unknown"
    if not any(isinstance(value, str) for value in filled):
        return "float" if any(isinstance(value, float) for value in filled) else "integer"
    spelt = list(map(str, filled))
    if 2 * sum(bool(_NUMBER.fullmatch(text)) for text in spelt) >= len(spelt):
        return "numeric text"
    if all(map(_DATE.match, spelt)):
        return "date" if all(map(_DATE.fullmatch, spelt)) else "time"
    has_digits = 2 * sum(any(map(str.isdigit, text)) for text in spelt) >= len(spelt)
    return "formatted text" if has_digits and not all(map(_LARGEST_UNIT_FIRST.match, spelt)) else "text"
