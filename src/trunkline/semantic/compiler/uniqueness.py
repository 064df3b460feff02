"""Catching a join that is not unique, within the statement that relies on it.

A check gives the place in `Statement.checked` of a key that holds a value twice, or else 0.
"""

from collections.abc import Sequence

from sqlglot import exp

from trunkline.semantic.compiler.draft import Draft, count_rows, has_value
from trunkline.semantic.compiler.scan import Scan
from trunkline.semantic.engines.expressions import binary, call, case, literal
from trunkline.semantic.joins import Key


def repeated_key(draft: Draft, otherwise: exp.Expr | None) -> exp.Expr | None:
    """Look at each key that the database does not enforce. If all are unique, give `otherwise`."""
    keys = [key for key in draft.unique if key in draft.catalog.unenforced]
    tests = [exp.If(this=_repeats(draft, key), true=_place(draft, key)) for key in keys]
    return exp.Case(ifs=tests, default=otherwise or literal(0)) if tests else otherwise


def adds_rows(draft: Draft, key: Key, unjoined: Scan, where: Sequence[exp.Expr]) -> exp.Expr:
    """Compare the rows of all groups with those before a join. Grouping by its key costs far more."""
    before = unjoined.select({"unjoined": count_rows()}, [condition.copy() for condition in where])
    after = exp.Window(this=call("SUM", count_rows()))
    return case(binary(exp.GT, after, exp.Subquery(this=before)), _place(draft, key), literal(0))


def _place(draft: Draft, key: Key) -> exp.Expr:
    checked = draft.statement.checked
    if key not in checked:
        checked.append(key)
    return literal(checked.index(key) + 1)


def _repeats(draft: Draft, key: Key) -> exp.Expr:
    columns = {column.name: draft.written(draft.catalog.column(column).tree) for column in key.columns}
    where = [has_value(node.copy()) for node in columns.values()]
    select = draft.select(columns, draft.table(key.table, key.table), where=where, groups=len(columns))
    select.set("having", exp.Having(this=binary(exp.GT, count_rows(), 1)))
    return exp.Exists(this=select)
