"""Parsing the pieces of SQL that a layer holds. A dialect is named as sqlglot names it."""

import sqlglot
from sqlglot import exp


class BadSql(ValueError):
    """An expression that cannot be used. The message names the fix."""


def _parse(text: str, dialect: str, bound: bool = False) -> exp.Expr:
    try:
        trees = [tree for tree in sqlglot.parse(text, dialect) if tree]
    except sqlglot.errors.SqlglotError:
        raise BadSql(f"this is not valid {dialect} SQL. Check its quotes and brackets.") from None
    if len(trees) != 1:
        raise BadSql("write exactly one piece of SQL here, with no semicolon.")
    if not bound and trees[0].find(exp.Placeholder, exp.Parameter):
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


def check_select(text: str, dialect: str, bound: bool = False) -> exp.Query:
    """Parse a SELECT. It may have parameters only if values are `bound` to it."""
    tree = _parse(text, dialect, bound)
    if not isinstance(tree, exp.Query) or tree.find(exp.DML, exp.Into):
        raise BadSql("this must be a SELECT that changes nothing.")
    return tree
