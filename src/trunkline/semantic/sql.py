"""The pieces of SQL that a layer's file holds, and those that differ between databases."""

from dataclasses import dataclass
from functools import lru_cache

import sqlglot
from sqlglot import exp

from trunkline.semantic.warehouse import quoted

_SQLGLOT = {"sqlite": "sqlite", "postgresql": "postgres"}

_GRAINS = {
    "sqlite": {
        "day": "date({0})",
        "week": "date({0}, 'weekday 0', '-6 days')",
        "month": "strftime('%Y-%m', {0})",
        "quarter": "strftime('%Y', {0}) || '-Q' || ((strftime('%m', {0}) + 2) / 3)",
        "year": "strftime('%Y', {0})",
    },
    "postgresql": {
        "day": "to_char({0}, 'YYYY-MM-DD')",
        "week": "to_char(date_trunc('week', {0}), 'YYYY-MM-DD')",
        "month": "to_char({0}, 'YYYY-MM')",
        "quarter": "to_char({0}, 'YYYY-\"Q\"Q')",
        "year": "to_char({0}, 'YYYY')",
    },
}


class BadSql(ValueError):
    """The message names the fix."""


@dataclass(frozen=True, slots=True)
class Fragment:
    sql: str
    """Safe to put beside any operator, and with every column's table named."""
    tables: tuple[str, ...]


def _parse(text: str, dialect: str) -> exp.Expr:
    try:
        trees = [tree for tree in sqlglot.parse(text, _SQLGLOT[dialect]) if tree]
    except sqlglot.errors.SqlglotError:
        raise BadSql(f"this is not valid {dialect} SQL. Check its quotes and brackets.") from None
    if len(trees) != 1:
        raise BadSql("write exactly one piece of SQL here, with no semicolon.")
    if trees[0].find(exp.Placeholder, exp.Parameter):
        raise BadSql("it cannot take parameters. Write the value in.")
    return trees[0]


@lru_cache(maxsize=4096)
def fragment(text: str, table: str, dialect: str) -> Fragment:
    """An expression on one row of `table`."""
    # Alone, a column such as `key` or `comment` could be read as the start of a statement.
    if text.isidentifier():
        return Fragment(quoted(table, text), (table,))
    tree = _parse(text, dialect)
    if tree.find(exp.Query, exp.Table):
        raise BadSql(
            "a query in here would escape the row filters. Make it a view, and list that as a table."
        )
    if any(not found.expressions or found.key not in ("min", "max") for found in tree.find_all(exp.AggFunc)):
        raise BadSql("write the value of one row here. A metric's `aggregate` does the rest.")
    tables = [table]
    for column in tree.find_all(exp.Column):
        tables.append(column.table or table)
        column.set("table", exp.to_identifier(tables[-1], quoted=True))
    sql = tree.sql(_SQLGLOT[dialect], comments=False)
    return Fragment(sql if isinstance(tree, exp.Column) else f"({sql})", tuple(dict.fromkeys(tables)))


def check_select(text: str, dialect: str) -> None:
    tree = _parse(text, dialect)
    if not isinstance(tree, exp.Query) or tree.find(exp.DML, exp.Into):
        raise BadSql("this must be a SELECT that changes nothing.")


def instant(sql: str, dialect: str, *, parameter: bool = False) -> str:
    """A time in a form that compares rightly. SQLite keeps times as text, in several spellings."""
    if dialect == "sqlite":
        return sql if parameter else f"datetime({sql})"
    return f"CAST({sql} AS TIMESTAMPTZ)" if parameter else sql


def truncated_to(grain: str, sql: str, dialect: str) -> str:
    return _GRAINS[dialect][grain].format(sql)
