"""Parsing the pieces of SQL that a layer holds. A dialect is named as sqlglot names it."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlglot
from sqlglot import exp

MAX_DEPTH = 250
"""Much that walks a tree calls itself. A chain such as `a + b + c` is as deep as it is long."""

_TOO_DEEP = "this SQL is nested too deep, or chains too many terms. Move a part of it into a view."


class BadSql(ValueError):
    """An expression that cannot be used. The message names the fix."""


@contextmanager
def _reading(dialect: str) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise BadSql(_TOO_DEEP) from None
    except Exception:  # For odd SQL, sqlglot also lets out errors that are not its own.
        raise BadSql(f"this is not valid {dialect} SQL. Check its quotes and brackets.") from None


def _only_tree(text: str, dialect: str) -> exp.Expr:
    with _reading(dialect):
        trees = [tree for tree in sqlglot.parse(text, dialect) if tree]
    if len(trees) != 1:
        raise BadSql("write exactly one piece of SQL here, with no semicolon.")
    return trees[0]


def parse_sql(text: str, dialect: str) -> exp.Expr:
    """Parse what a person wrote, and make sure that it can be walked and written out again."""
    tree = _only_tree(text, dialect)
    with _reading(dialect):
        tree.sql(dialect, unsupported_level=sqlglot.ErrorLevel.IGNORE)
    level = [tree]
    for _ in range(MAX_DEPTH):
        if not (level := [child for node in level for child in node.iter_expressions()]):
            return tree
    raise BadSql(_TOO_DEEP)


def _parse(text: str, dialect: str) -> exp.Expr:
    tree = parse_sql(text, dialect)
    if tree.find(exp.Placeholder, exp.Parameter):
        raise BadSql("it cannot take parameters. Write the value in.")
    return tree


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
    tree = _only_tree(text, dialect) if bound else _parse(text, dialect)
    if not isinstance(tree, exp.Query) or tree.find(exp.DML, exp.Into):
        raise BadSql("this must be a SELECT that changes nothing.")
    return tree
