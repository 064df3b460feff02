"""Catching a join that is not unique, within the statement that relies on it."""

from sqlglot import exp

from trunkline.semantic.compiler.draft import Draft, count_rows, has_value
from trunkline.semantic.engines.expressions import binary, literal
from trunkline.semantic.joins import Key


def repeated_key(draft: Draft) -> exp.Expr | None:
    """Write the place in `Statement.checked` of a key that holds a value twice, or 0."""
    keys = draft.statement.checked = [key for key in draft.unique if key in draft.catalog.unenforced]
    tests = [exp.If(this=_repeats(draft, key), true=literal(at)) for at, key in enumerate(keys, 1)]
    return exp.Case(ifs=tests, default=literal(0)) if tests else None


def _repeats(draft: Draft, key: Key) -> exp.Expr:
    columns = {column.name: draft.catalog.column(column).tree.copy() for column in key.columns}
    where = [has_value(node.copy()) for node in columns.values()]
    select = draft.select(columns, draft.table(key.table, key.table), where=where, groups=len(columns))
    select.set("having", exp.Having(this=binary(exp.GT, count_rows(), 1)))
    return exp.Exists(this=select)
