"""Expressions whose names stand for a layer's metrics or dimensions, and not for columns."""

from sqlglot import exp

from trunkline.semantic.sql import BadSql, parse_expression


def parse_formula(text: str, dialect: str) -> exp.Expr:
    tree = parse_expression(text, "_", dialect)
    if tree.find(exp.Window):
        raise BadSql(
            "a window function would see only the groups of one answer. Use total() or `cumulative`."
        )
    for node in tree.walk():
        if isinstance(node, exp.Column) and node.table != "_":
            raise BadSql(f"write a name from this file in place of {node.table}.{node.name}.")
        if is_total(node) and [type(it) for it in node.expressions] != [exp.Column]:
            raise BadSql("total() takes the name of one metric.")
    return tree


def names_in(formula: exp.Expr) -> list[str]:
    return list(dict.fromkeys(column.name for column in formula.find_all(exp.Column, bfs=False)))


def is_total(node: exp.Expr) -> bool:
    return isinstance(node, exp.Anonymous) and node.name.lower() == "total"


def is_linear(node: exp.Expr) -> bool:
    """Tell whether a formula only adds, subtracts and scales, so that its groups add up as its metrics do."""
    node = node.unnest()
    if isinstance(node, exp.Add | exp.Sub):
        return is_linear(node.left) and is_linear(node.right)
    if isinstance(node, exp.Mul) and node.left.is_number:
        return is_linear(node.right)
    if isinstance(node, exp.Mul | exp.Div):
        return is_linear(node.left) and node.right.is_number
    if isinstance(node, exp.Coalesce):
        return is_linear(node.this) and [it.sql() for it in node.expressions] == ["0"]
    return is_linear(node.this) if isinstance(node, exp.Neg) else isinstance(node, exp.Column)
