"""What a layer's expressions hold in its database, and their SQL with the numbers read rightly.

It is filled once, at start-up. Left to themselves, databases compare numeric text by its letters, take other
text for zero, drop the remainder of a division, and find no `real` equal to 0.15.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

from sqlglot import exp

from trunkline.semantic.joins import Column
from trunkline.semantic.layer import Layer
from trunkline.semantic.sql import as_number, parse_expression, rendered, table_sql, tables_in
from trunkline.semantic.warehouse import QueryFailed, Run

ValueKind = Literal[
    "integer",
    "decimal",
    "float",
    "numeric text",
    "formatted text",
    "text",
    "date",
    "time",
    "other",
    "unknown",
]
"""Formatted text, such as $1,200 or 9/1/2024, has an order that its letters do not give."""

NUMBERS = ("integer", "decimal", "float")
SAMPLE_ROWS = 200

_TEXTS = ("numeric text", "formatted text", "text", "date", "time")
_POSTGRES_KINDS: dict[str, ValueKind] = {
    "smallint": "integer",
    "integer": "integer",
    "bigint": "integer",
    "numeric": "decimal",
    "double precision": "float",
    "date": "date",
    "timestamp with time zone": "time",
    "timestamp without time zone": "time",
    "text": "text",
    "character varying": "text",
    "character": "text",
}
# Cast straight to NUMERIC, a real keeps only six digits.
_EXACT = {"real": "CAST(CAST({} AS TEXT) AS NUMERIC)", "money": "CAST({} AS NUMERIC)"}
_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*", re.I)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_LARGEST_UNIT_FIRST = re.compile(r"\d{4}[-/](\d\d|[QW]\d)|\d\d:\d\d")
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg, exp.Abs, exp.Round)
_ORDERING = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)


@dataclass(frozen=True, slots=True)
class Expression:
    sql: str
    """SQL that is safe to put beside any operator, and names every column's table."""
    tables: tuple[str, ...]
    kind: ValueKind = "unknown"
    type: str = ""
    """PostgreSQL's name for its type."""


class Catalog:
    def __init__(self, layer: Layer, dialect: str) -> None:
        self.layer = layer
        self.dialect = dialect
        self.unenforced: set[Column] = set()
        """The keys whose uniqueness the database does not enforce."""
        self.keys: dict[str, str] = {}
        """For each dimension that labels things, the column that tells them apart."""
        self.doubtful_keys: dict[str, str] = {}
        """The keys of dimensions that may be categories. Their equal labels are merged, with a remark."""
        self.values: dict[str, Expression] = {}
        """What each metric aggregates."""
        self._expressions: dict[tuple[str, str], Expression] = {}
        self._columns: dict[str, Expression] = {}

    def expression(self, text: str, table: str) -> Expression:
        return self._expressions[text, table]

    def dimension(self, name: str) -> Expression:
        dimension = self.layer.spec.dimensions[name]
        return self.expression(dimension.sql or name, dimension.table)

    def add_expression(self, run: Run, text: str, table: str) -> Expression:
        if (text, table) not in self._expressions:
            tree = parse_expression(text, table, self.dialect)
            self._expressions[text, table] = self._read(run, tree, table)
        return self._expressions[text, table]

    def add_metric(self, run: Run, name: str) -> Expression:
        metric = self.layer.spec.metrics[name]
        table = metric.table or ""
        tree = parse_expression(metric.sql or "", table, self.dialect)
        if metric.aggregate == "count_distinct":
            value = self._read(run, tree, table)
        else:
            self._widen(run, tree)
            value = self._column(run, tree) if isinstance(tree, exp.Column) else self._read(run, tree, table)
            value = self._aggregable(value, adds=metric.aggregate in ("sum", "average"))
        self.values[name] = value
        return value

    def as_time(self, value: Expression) -> Expression:
        """A date or a time in a form that compares rightly, also if it is stored as text."""
        if self.dialect == "sqlite":
            return replace(value, sql=f"{'date' if value.kind == 'date' else 'datetime'}({value.sql})")
        if value.kind not in ("date", "time") or _POSTGRES_KINDS[value.type] != "text":
            return value
        name = "date" if value.kind == "date" else "timestamp with time zone"
        return replace(value, sql=f"CAST(NULLIF(TRIM({value.sql}), '') AS {name})", type=name)

    def _aggregable(self, value: Expression, adds: bool) -> Expression:
        if value.kind == "numeric text" or (adds and self.dialect == "sqlite" and value.kind not in NUMBERS):
            kind: ValueKind = "float" if self.dialect == "sqlite" else "decimal"
            return Expression(as_number(value.sql, self.dialect), value.tables, kind, "numeric")
        if value.kind == "unknown":
            return replace(value, sql=as_number(value.sql, self.dialect, keep_text=True))
        if value.kind in ("date", "time"):
            return self.as_time(value)
        if value.kind == "text" and self.dialect == "sqlite":
            return replace(value, sql=f"NULLIF({value.sql}, '')")
        if adds and value.type == "double precision":
            return Expression(f"CAST({value.sql} AS NUMERIC)", value.tables, "decimal", "numeric")
        return value

    def _widen(self, run: Run, tree: exp.Expr) -> None:
        """Keep the remainder of a division, unless the result is cast, and let no product overflow."""
        for division in list(tree.find_all(exp.Div)):
            cast = division.find_ancestor(exp.Cast)
            has_fraction = any(side.is_number and not side.is_int for side in division.iter_expressions())
            if not has_fraction and not (cast and cast.to.is_type(*exp.DataType.INTEGER_TYPES)):
                division.set("this", exp.Mul(this=division.this, expression=exp.Literal.number("1.0")))
        for column in list(tree.find_all(exp.Column)) if self.dialect == "postgresql" else ():
            if isinstance(column.parent, exp.Mul) and self._column(run, column).kind == "integer":
                column.replace(exp.cast(column.copy(), "BIGINT"))

    def _read(self, run: Run, tree: exp.Expr, table: str) -> Expression:
        tables = tables_in(tree, table)
        columns = [] if isinstance(tree, exp.Column) else list(tree.find_all(exp.Column))
        exact = [(column, self._exact(run, column)) for column in columns]
        for column, sql in exact:
            column.replace(exp.var(sql))
        return self._probe(run, rendered(tree, self.dialect), tables)

    def _exact(self, run: Run, column: exp.Column) -> str:
        """A column, as the expression around it should read it."""
        sql = (
            self._column(run, column).sql if self.dialect == "postgresql" else rendered(column, self.dialect)
        )
        if _is_matched_with_number(column) and self._column(run, column).kind == "numeric text":
            return as_number(sql, self.dialect, keep_text=True)
        # PostgreSQL itself refuses to take other text for a number.
        texts = _TEXTS if self.dialect == "sqlite" else ("numeric text",)
        if self._is_used_as_number(run, column) and self._column(run, column).kind in texts:
            return as_number(sql, self.dialect)
        return sql

    def _is_used_as_number(self, run: Run, column: exp.Column) -> bool:
        operand: exp.Expr = column
        while isinstance(operand.parent, exp.Paren | exp.Coalesce):
            operand = operand.parent
        if not isinstance(operand.parent, _ORDERING):
            return isinstance(operand.parent, _ARITHMETIC)
        return all(
            self._column(run, other).kind in (*NUMBERS, "numeric text")
            if isinstance(other, exp.Column)
            else other.is_number or isinstance(other.unnest(), _ARITHMETIC)
            for other in operand.parent.iter_expressions()
            if other is not operand
        )

    def _column(self, run: Run, column: exp.Column) -> Expression:
        sql = rendered(column, self.dialect)
        if sql not in self._columns:
            found = self._probe(run, sql, (column.table,))
            # In SQLite, any row of a column of numbers can hold text, such as the '' of an imported file.
            if self.dialect == "sqlite" and found.kind in (*NUMBERS, "unknown"):
                source = table_sql(self.layer, column.table)
                texts = _sample(run, f"SELECT {sql} FROM {source} WHERE typeof({sql}) = 'text'")
                if texts:
                    found = replace(found, kind="numeric text" if found.kind in NUMBERS else _kind_of(texts))
            self._columns[sql] = found
        return self._columns[sql]

    def _probe(self, run: Run, sql: str, tables: tuple[str, ...]) -> Expression:
        select = f"SELECT {sql} FROM {', '.join(table_sql(self.layer, name) for name in tables)}"
        # A column may be empty in its oldest rows. Several tables are not searched, as they are not joined.
        filled = f"{select} WHERE CAST({sql} AS TEXT) <> ''" if len(tables) == 1 else select
        if self.dialect == "sqlite":
            return Expression(sql, tables, _kind_of(_sample(run, filled)))
        # COALESCE gives the type that a domain is based on.
        [(name,)] = run(f"SELECT CAST(pg_typeof(COALESCE(({select} LIMIT 0), NULL)) AS TEXT)")
        if name in _EXACT:
            return Expression(_EXACT[name].format(sql), tables, "decimal", "numeric")
        kind = _POSTGRES_KINDS.get(name, "other")
        if kind == "text" and (spelt := _kind_of(_sample(run, filled))) != "unknown":
            kind = spelt
        return Expression(sql, tables, kind, name)


def _is_matched_with_number(column: exp.Column) -> bool:
    test = column.parent
    return isinstance(test, exp.EQ | exp.NEQ | exp.In) and any(it.is_number for it in test.iter_expressions())


def _sample(run: Run, select: str) -> list[Any]:
    """The sample is empty if it cannot be had. A query that needs those rows will say why."""
    with suppress(QueryFailed):
        return [value for (value,) in run(f"{select} LIMIT {SAMPLE_ROWS}") if value is not None]
    return []


def _kind_of(values: Sequence[Any]) -> ValueKind:
    filled = [value for value in values if str(value).strip()]
    texts = [value for value in values if isinstance(value, str)]
    if not filled:
        return "unknown"
    if not texts:
        return "float" if any(isinstance(value, float) for value in filled) else "integer"
    if 2 * sum(bool(_NUMBER.fullmatch(str(value))) for value in filled) >= len(filled):
        return "numeric text"
    spelt = list(map(str, filled))
    if all(map(_DATE.match, spelt)):
        return "date" if all(map(_DATE.fullmatch, spelt)) else "time"
    has_digits = 2 * sum(any(map(str.isdigit, text)) for text in spelt) >= len(spelt)
    return "formatted text" if has_digits and not all(map(_LARGEST_UNIT_FIRST.match, spelt)) else "text"
