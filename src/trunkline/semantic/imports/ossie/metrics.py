"""Splitting an Ossie metric into aggregates of one table each, and a formula on those.

Run as it is over the joined tables, SUM(store.employees) would count a store once for each of its sales.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from sqlglot import exp

from trunkline.core.events import Json
from trunkline.semantic.imports.result import Unsupported, folded

_AGGREGATES: dict[type, str] = {
    exp.Count: "count",
    exp.Sum: "sum",
    exp.Avg: "average",
    exp.Min: "min",
    exp.Max: "max",
    exp.Median: "median",
}
_WHOLE_CALL = (exp.WithinGroup, exp.Filter)


@dataclass(slots=True)
class Datasets:
    dialect: str
    fields: dict[str, dict[str, exp.Expr | None]]
    """Each dataset's fields, by their names in lower case. One that cannot be used is None."""
    references: list[tuple[str, str, str]] = field(default_factory=list)
    """Each relationship's two datasets, and its name."""

    def named(self, name: str) -> str:
        if found := next((it for it in self.fields if it.lower() == name.lower()), None):
            return found
        raise Unsupported(f"there is no dataset {name}")

    def sql(self, tree: exp.Expr, dataset: str, qualified: bool = False) -> str:
        """Write a field's expression for this database."""
        written = self._qualified(tree, dataset)
        if isinstance(written, exp.Column) and written.name.isidentifier() and not qualified:
            return written.name
        return written.sql(self.dialect)

    def expanded(self, tree: exp.Expr) -> exp.Expr:
        """Put the expression of each field in place of its name."""
        return tree.transform(lambda node: self._field(node) if isinstance(node, exp.Column) else node)

    def root_of(self, datasets: Collection[str]) -> str | None:
        """Find the one of these datasets that refers to all of the others."""
        return next((it for it in datasets if self._reached_from(it).issuperset(datasets)), None)

    def _reached_from(self, dataset: str) -> set[str]:
        reached = {dataset}
        while onward := {end for start, end, _ in self.references if start in reached} - reached:
            reached |= onward
        return reached

    def _field(self, column: exp.Column) -> exp.Expr:
        name = column.name.lower()
        holders = [it for it, fields in self.fields.items() if name in fields] or list(self.fields)
        if not column.table and len(holders) > 1:
            raise Unsupported(f"it does not say which dataset has {column.name}")
        dataset = self.named(column.table) if column.table else holders[0]
        tree = self.fields[dataset].get(name, exp.Column(this=column.this.copy()))
        if tree is None:
            raise Unsupported(f"it needs the field {column.name}, which is left out")
        written = self._qualified(tree, dataset)
        return written if isinstance(written, exp.Column) else exp.Paren(this=written)

    def _qualified(self, tree: exp.Expr, dataset: str) -> exp.Expr:
        tree = tree.copy()
        for column in tree.find_all(exp.Column):
            if isinstance(column.this, exp.Identifier) and not column.this.quoted:
                column.set("this", exp.to_identifier(folded(column.name, self.dialect), quoted=True))
            if column.table.lower() in ("", dataset.lower()):
                column.set("table", exp.to_identifier(dataset, quoted=True))
        return tree


def split_metric(name: str, tree: exp.Expr, datasets: Datasets) -> dict[str, Json]:
    """Return the metric by its name, after any hidden ones that it is made of."""
    if tree.find(exp.Window, exp.Query):
        raise Unsupported("a window function or a subquery is not supported")
    formula = exp.Paren(this=tree)
    found = formula.find_all(exp.AggFunc, bfs=False)
    calls = [_whole_call(each) for each in found]
    parts = [_aggregate(each, datasets) for each in calls]
    homes = [datasets.root_of(used) if used else None for _, used in parts]
    root = datasets.root_of(list(filter(None, homes)))
    metrics = {}
    for at, (call, (metric, used), home) in enumerate(zip(calls, parts, homes, strict=True), 1):
        if not used and len(set(homes) - {None} or datasets.fields) == 1:
            home = root or next(iter(datasets.fields))
        if home is None:
            raise Unsupported(f"no one dataset has the rows that {call.sql()} is taken over")
        ignores_repeats = metric["aggregate"] in ("count_distinct", "min", "max")
        # Sales per head are over the stores that sold, but a sum of two tables must lose no row of either.
        metric["table"] = root if root and (ignores_repeats or _is_in_divisor(call)) else home
        if home != metric["table"] and not ignores_repeats:
            metric["once_per"] = home
        if call is tree:
            return {name: metric}
        metrics[f"{name}__part_{at}"] = metric | {"hidden": True}
        call.replace(exp.column(f"{name}__part_{at}", quoted=True))
    if any(column.table for column in formula.find_all(exp.Column)):
        raise Unsupported("it uses a field outside of any aggregate")
    return metrics | {name: {"formula": formula.this.sql(datasets.dialect)}}


def _is_in_divisor(node: exp.Expr) -> bool:
    if node.parent is None:
        return False
    return (isinstance(node.parent, exp.Div) and node.arg_key == "expression") or _is_in_divisor(node.parent)


def _whole_call(call: exp.Expr) -> exp.Expr:
    while isinstance(call.parent, _WHOLE_CALL) and call.arg_key == "this":
        call = call.parent
    return call


def _aggregate(call: exp.Expr, datasets: Datasets) -> tuple[Json, list[str]]:
    """Return an aggregate as a metric with no table, and the datasets that it uses."""
    written = call.sql()
    where = None
    if isinstance(call, exp.Filter):
        where = datasets.expanded(call.expression.this)
        call = call.this
    metric, value = _kind(call, written)
    if isinstance(value, exp.Column) and value.is_star:
        return metric, [datasets.named(value.table)]
    value = datasets.expanded(value)
    used = [column.table for it in (value, where) if it for column in it.find_all(exp.Column)]
    if metric["aggregate"] == "count" and not isinstance(value, exp.Star | exp.Literal):
        metric["aggregate"] = "sum"
        value = exp.case().when(exp.paren(value).is_(exp.Null()), "0").else_("1")
    if metric["aggregate"] != "count":
        metric["sql"] = value.sql(datasets.dialect)
    if where:
        metric["where"] = where.sql(datasets.dialect)
    return metric, list(dict.fromkeys(used))


def _kind(call: exp.Expr, written: str) -> tuple[Json, exp.Expr]:
    if isinstance(call, exp.WithinGroup) and isinstance(call.this, exp.PercentileCont | exp.PercentileDisc):
        order, *others = call.expression.expressions
        fraction = call.this.this
        if fraction.is_number and 0 <= float(fraction.name) <= 1 and not (others or order.args.get("desc")):
            is_discrete = isinstance(call.this, exp.PercentileDisc)
            return {
                "aggregate": "percentile",
                "percentile": float(fraction.name),
                "discrete": is_discrete,
            }, order.this
    elif isinstance(call.this, exp.Distinct):
        if isinstance(call, exp.Count) and len(call.this.expressions) == 1:
            return {"aggregate": "count_distinct"}, call.this.expressions[0]
    elif call.this and not call.expressions and type(call) in _AGGREGATES:
        return {"aggregate": _AGGREGATES[type(call)]}, call.this
    raise Unsupported(f"the aggregate {written} is not supported")
