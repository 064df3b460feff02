"""The pieces of SQL that a layer's file holds, and those that differ between databases."""

from datetime import date

import sqlglot
from sqlglot import exp

from trunkline.semantic.layer import Layer
from trunkline.semantic.warehouse import quoted

NOT_A_NUMBER = {"sqlite": "malformed JSON", "postgresql": "invalid input syntax for type numeric"}
"""What each database says when `as_number` meets other text."""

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
    """An expression that cannot be used. The message names the fix."""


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


def parse_expression(text: str, table: str, dialect: str) -> exp.Expr:
    """An expression on one row of `table`, with every column's table named."""
    # Alone, a column such as `key` or `comment` could be read as the start of a statement.
    if text.isidentifier():
        return exp.column(text, table, quoted=True)
    tree = _parse(text, dialect)
    if tree.find(exp.Query, exp.Table):
        fix = "Make it a view, and list that as a table."
        raise BadSql(f"a query in here would escape the row filters. {fix}")
    if any(not found.expressions or found.key not in ("min", "max") for found in tree.find_all(exp.AggFunc)):
        raise BadSql("write the value of one row here. A metric's `aggregate` does the rest.")
    for column in tree.find_all(exp.Column):
        column.set("table", exp.to_identifier(column.table or table, quoted=True))
    return tree


def tables_in(tree: exp.Expr, table: str) -> tuple[str, ...]:
    """The expression's own table, and then any others that it uses."""
    return tuple(dict.fromkeys([table, *(column.table for column in tree.find_all(exp.Column))]))


def rendered(tree: exp.Expr, dialect: str) -> str:
    """Write an expression as SQL that is safe to put beside any operator."""
    sql = tree.sql(_SQLGLOT[dialect], comments=False)
    return sql if isinstance(tree, exp.Column) else f"({sql})"


def table_sql(layer: Layer, table: str) -> str:
    source = layer.source_of(table)
    return quoted(table) if source == table else f"{quoted(*source.split('.'))} AS {quoted(table)}"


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


def days_between(first: date, last: date, dialect: str) -> str:
    """A table with the column `day`, which holds both of these days and all between them."""
    if dialect == "sqlite":
        following = f"SELECT date(day, '+1 day') FROM days WHERE day < '{last}'"
        return f"(WITH RECURSIVE days(day) AS (SELECT '{first}' UNION ALL {following}) SELECT day FROM days)"
    return f"generate_series(TIMESTAMP '{first}', TIMESTAMP '{last}', INTERVAL '1 day') AS days(day)"


def as_number(sql: str, dialect: str, *, keep_text: bool = False) -> str:
    """The number that a text spells, or NULL for a blank. Other text is an error, unless it is kept."""
    if dialect == "postgresql":
        return f"CAST(NULLIF(TRIM({sql}), '') AS NUMERIC)"
    # SQLite casts any text to 0, and a query has no way to raise an error but to call a function wrongly.
    other = sql if keep_text else f"json('not a number: ' || {sql})"
    number = f"CAST({sql} AS NUMERIC)"
    return f"CASE WHEN {sql} = {number} THEN {number} WHEN TRIM({sql}) <> '' THEN {other} END"


def float_sum(sql: str) -> str:
    """SQLite's sum of floats, without the digits that adding makes unsure: 0.1 + 0.2 - 0.3 is 0."""
    unsure = f"LENGTH(CAST(SUM(ABS({sql})) * COUNT(*) AS INTEGER))"
    return f"ROUND(SUM({sql}), MAX(2, 15 - {unsure}))"
