"""Refusing a metric by a dimension where the number would be wrong, or would mislead."""

from trunkline.core.errors import ToolError
from trunkline.semantic.compiler.draft import Draft
from trunkline.semantic.compiler.terms import Term
from trunkline.semantic.formulas import names_in
from trunkline.semantic.joins import fans_out
from trunkline.semantic.layer import GRAINS, Layer, spoken
from trunkline.semantic.query import Query
from trunkline.semantic.shapes import Metric

_FITTING_NAMED = 20


def repeats_rows(draft: Draft, query: Query, term: Term) -> bool:
    """Tell whether a join repeats the term's rows. That is refused where it would change the number."""
    layer = draft.layer
    metric = layer.spec.metrics[term.metric]
    table = metric.table or ""
    repeats = False
    # A metric's own filter may exclude as well.
    own = [name for name in _filtered_by(layer, term) if name not in GRAINS]
    excluded = [*own, *(each.dimension for each in query.conditions if each.operator == "is not")]
    for dimension in (*query.dimensions, *own, *(each.dimension for each in query.conditions)):
        route = layer.route_to(table, dimension)
        if route is None:
            raise _refusal(layer, term, dimension, "no single chain of joins links them")
        if not fans_out(route):
            continue
        repeats = True
        is_countable = metric.aggregate == "count" and layer.spec.tables[table].key
        is_safe = is_countable or metric.once_per or metric.aggregate in ("count_distinct", "min", "max")
        if not is_safe or dimension in excluded:
            reason = f"one row of {spoken(table)} can have several, so the number would mislead"
            raise _refusal(layer, term, dimension, reason)
        if dimension in query.by and term.metric not in draft.statement.overlapping:
            draft.statement.overlapping.append(term.metric)
    return repeats


def check_time_axis(draft: Draft, query: Query, term: Term) -> None:
    """Where a value comes from other days, a condition on its day could mean either the rows' or its own."""
    layer = draft.layer
    metric = layer.spec.metrics[term.metric]
    if metric.snapshot and any(_is_time_of(layer, metric, name) for name in query.dimensions):
        raise ToolError(f"{spoken(term.metric)} is a balance. Ask for it by day or month.")
    if not (metric.cumulative or term.offsets):
        return
    for name in (*query.dimensions, *_filtered_by(layer, term), *(it.dimension for it in query.conditions)):
        if name in GRAINS or _is_time_of(layer, metric, name):
            problem = f"I cannot give {spoken(term.metric)} by {spoken(name)}, since it looks back over time."
            raise ToolError(f"{problem} Ask for a period, or by day or month.")
    running = metric.cumulative
    if running and running.take != "end" and query.start and not (query.grains or running.window):
        # MetricFlow counts only the period's rows here, against its own definition, so either would mislead.
        problem = (
            f"{spoken(term.metric)} is a running total, so a period alone does not say which rows count."
        )
        raise ToolError(f"{problem} Ask for it by day or month, or as of one date.")
    if metric.cumulative and metric.every_period and query.grains and "day" not in query.by:
        raise ToolError(f"I can give {spoken(term.metric)} only by day.")


def _is_time_of(layer: Layer, metric: Metric, name: str) -> bool:
    dimension = layer.spec.dimensions[name]
    return (dimension.table, dimension.sql or name) == (metric.table, layer.time_of(metric))


def _filtered_by(layer: Layer, term: Term) -> list[str]:
    return [name for text in term.filters for name in names_in(layer.conditions[text])]


def _refusal(layer: Layer, term: Term, dimension: str, reason: str) -> ToolError:
    routes = {name: layer.route_to(it.table, dimension) for name, it in layer.metrics.items() if it.table}
    fitting = [spoken(name) for name, route in routes.items() if route is not None and not fans_out(route)]
    instead = f" By {spoken(dimension)} I have: {', '.join(fitting[:_FITTING_NAMED])}." if fitting else ""
    return ToolError(f"I cannot give {spoken(term.metric)} by {spoken(dimension)}: {reason}.{instead}")
