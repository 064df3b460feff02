"""Rewriting a layer's expressions so that their numbers are read rightly.

Left to themselves, databases compare numeric text by its letters, take other text for zero, drop the
remainder of a division, and find no `real` equal to 0.15.
"""

from dataclasses import replace

import sqlglot
from sqlglot import exp

from trunkline.semantic.catalog import Catalog
from trunkline.semantic.engines.expressions import NUMBERS, Expression, binary, call, grouped
from trunkline.semantic.sql import parse_expression, tables_in
from trunkline.semantic.startup.samples import VALUE, Sampler, kind_of

_TEXTS = ("numeric text", "formatted text", "text", "date", "time", "unknown")
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg, exp.Abs, exp.Round)
_ORDERING = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)


class ExpressionReader:
    """Its methods raise `BadSql` or `QueryFailed` for an expression that cannot be used."""

    def __init__(self, catalog: Catalog, sampler: Sampler) -> None:
        self._dialect = catalog.dialect
        self._sampler = sampler
        self._is_sqlite = self._dialect.name == "sqlite"
        self._columns: dict[exp.Expr, Expression] = {}

    def expression(self, text: str, table: str) -> Expression:
        return self._read(parse_expression(text, table, self._dialect.name), table)

    def metric_value(self, text: str, table: str, aggregate: str) -> Expression:
        tree = parse_expression(text, table, self._dialect.name)
        if aggregate in ("count", "count_distinct"):
            return self._dialect.distinguished(self._read(tree, table))
        self._widen(tree)
        value = self._column(tree) if isinstance(tree, exp.Column) else self._read(tree, table)
        return self._aggregable(value, adds=aggregate not in ("min", "max"))

    def _aggregable(self, value: Expression, adds: bool) -> Expression:
        dialect = self._dialect
        if self._may_hold_text(value) and isinstance(value.tree, exp.Column):
            return replace(value, tree=dialect.as_number(value.tree.copy()))
        is_no_number = adds and self._is_sqlite and value.kind not in NUMBERS
        if value.kind == "numeric text" or is_no_number or (value.kind == "unknown" and not self._is_sqlite):
            return replace(value, tree=dialect.as_number(value.tree.copy()), kind="float", type="numeric")
        if value.kind == "unknown":
            return replace(value, tree=dialect.as_number(value.tree.copy(), keep_text=True))
        if value.kind in ("date", "time"):
            return dialect.as_time(value)
        if value.kind == "text" and self._is_sqlite:
            return replace(value, tree=call("NULLIF", value.tree.copy(), ""))
        return dialect.distinguished(value)

    def _may_hold_text(self, value: Expression) -> bool:
        """In SQLite, any row that is added later can hold text, such as the '' of an imported file."""
        return self._is_sqlite and value.kind in NUMBERS

    def _widen(self, tree: exp.Expr) -> None:
        """Keep the remainder of a division, unless the result is cast, and let no product overflow."""
        dialect = self._dialect
        if dialect.name in ("postgres", "duckdb", "trino"):
            for column in list(tree.find_all(exp.Column)):
                if isinstance(column.parent, exp.Mul) and self._column(column).kind == "integer":
                    column.replace(dialect.cast(column.copy(), "bigint"))
        if sqlglot.Dialect.get_or_raise(dialect.name).TYPED_DIVISION or dialect.name == "clickhouse":
            for division in list(tree.find_all(exp.Div)):
                cast = division.find_ancestor(exp.Cast)
                if not (cast and cast.to.is_type(*exp.DataType.INTEGER_TYPES)):
                    # As a product, SQLite's operand is still seen to be used as a number.
                    left = division.this
                    wide = binary(exp.Mul, left, 1.0) if self._is_sqlite else dialect.number(left)
                    division.set("this", wide)

    def _read(self, tree: exp.Expr, table: str) -> Expression:
        tables = tables_in(tree, table)
        columns = [] if isinstance(tree, exp.Column) else list(tree.find_all(exp.Column))
        for column, read in [(column, self._as_used(column)) for column in columns]:
            column.replace(read)
        return self._sampler.examine(grouped(tree), tables)

    def _as_used(self, column: exp.Column) -> exp.Expr:
        """Return a column as the expression around it should read it."""
        found = self._column(column)
        tree = found.tree.copy()
        if found.kind == "numeric text" and _is_matched_with_number(column):
            return self._dialect.as_number(tree, keep_text=True)
        # The other databases themselves refuse to take other text for a number.
        is_text = found.kind in (_TEXTS if self._is_sqlite else ("numeric text",))
        is_text = is_text or self._may_hold_text(found)
        return self._dialect.as_number(tree) if is_text and self._is_used_as_number(column) else tree

    def _is_used_as_number(self, column: exp.Column) -> bool:
        operand: exp.Expr = column
        while isinstance(operand.parent, exp.Paren | exp.Coalesce):
            operand = operand.parent
        if not isinstance(operand.parent, _ORDERING):
            return isinstance(operand.parent, _ARITHMETIC)
        return all(
            self._column(other).kind in (*NUMBERS, "numeric text")
            if isinstance(other, exp.Column)
            else other.is_number or isinstance(other.unnest(), _ARITHMETIC)
            for other in operand.parent.iter_expressions()
            if other is not operand
        )

    def _column(self, column: exp.Column) -> Expression:
        if column not in self._columns:
            found = self._sampler.examine(column.copy(), (column.table,))
            if self._is_sqlite and found.kind in (*NUMBERS, "unknown"):
                is_text = binary(exp.EQ, call("typeof", exp.column(VALUE)), "text")
                if texts := self._sampler.matching(column, found.tables, is_text):
                    found = replace(found, kind="numeric text" if found.kind in NUMBERS else kind_of(texts))
            self._columns[column.copy()] = found
        return self._columns[column]


def _is_matched_with_number(column: exp.Column) -> bool:
    test = column.parent
    return isinstance(test, exp.EQ | exp.NEQ | exp.In) and any(it.is_number for it in test.iter_expressions())
