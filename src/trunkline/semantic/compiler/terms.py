"""Taking a metric apart into terms, each of which is one aggregate of one table."""

from dataclasses import dataclass, replace

from sqlglot import exp

from trunkline.semantic.compiler.draft import Draft
from trunkline.semantic.engines.expressions import NUMBERS, Expression, call, grouped
from trunkline.semantic.formulas import is_total
from trunkline.semantic.query import Interval
from trunkline.semantic.shapes import Input, Metric

COUNTS = ("count", "count_distinct")
ADDING_UP = (*COUNTS, "sum")


@dataclass(frozen=True, slots=True)
class Term:
    metric: str
    filters: tuple[str, ...] = ()
    """Those of the metric, and of the formulas that use it."""
    offsets: tuple[Interval | str, ...] = ()
    """The steps back to the day whose value is taken: a length, or a unit to go to the start of."""
    earlier: bool = False
    """It is of the period to compare with."""
    total: bool = False
    """It is taken over all groups."""


class Terms:
    """The terms of one statement, each with the name of its column."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._layer = draft.layer
        self.columns: dict[Term, str] = {}
        self.places: list[tuple[Term, exp.Expr]] = []
        """Each use of a term, and the node that its column is to be written in."""

    def value(self, term: Term) -> exp.Expr:
        """Write a metric as an expression on terms."""
        metric = self._layer.spec.metrics[term.metric]
        term = replace(term, filters=(*term.filters, *metric.filters)) if metric.filters else term
        if metric.table is None:
            formula = self._layer.formulas[term.metric].copy()
            return grouped(self._expanded(formula, self._layer.inputs_of(term.metric), term))
        if term not in self.columns:
            is_taken = term.metric in self.columns.values()
            self.columns[term] = f"{term.metric}__{len(self.columns)}" if is_taken else term.metric
        place = exp.Var()
        self.places.append((term, place))
        return self._filled(place, term.metric, metric)

    def _expanded(self, node: exp.Expr, inputs: dict[str, Input], outer: Term) -> exp.Expr:
        if is_total(node):
            return self._expanded(node.expressions[0], inputs, replace(outer, total=True))
        if isinstance(node, exp.Column):
            used = inputs[node.name]
            steps = filter(None, (used.offset and Interval.read(used.offset), used.offset_to))
            filters = (*outer.filters, *used.filters)
            return self.value(
                replace(outer, metric=used.metric, filters=filters, offsets=(*outer.offsets, *steps))
            )
        for child in list(node.iter_expressions()):
            child.replace(self._expanded(child, inputs, outer))
        return divided(self._draft, node.this, node.expression) if isinstance(node, exp.Div) else node

    def _filled(self, node: exp.Expr, name: str, metric: Metric) -> exp.Expr:
        if metric.fill is not None:
            return node if metric.fill == "no data" else call("COALESCE", node, metric.fill)
        if metric.aggregate not in ADDING_UP:
            return node
        return call("COALESCE", node, "0" if other_type(self._draft, name) else 0)  # such as an interval


def other_type(draft: Draft, name: str) -> Expression | None:
    """Return what a plain metric aggregates, unless the result is a number."""
    value = draft.catalog.values.get(name)
    is_count = draft.layer.spec.metrics[name].aggregate in COUNTS
    return None if value is None or is_count or value.kind in (*NUMBERS, "unknown") else value


def divided(draft: Draft, top: exp.Expr, bottom: exp.Expr) -> exp.Expr:
    return draft.dialect.divide(top, call("NULLIF", bottom, 0))
