"""A manifest's metrics as ours."""

from collections.abc import Sequence

from sqlglot import exp

from trunkline.core.events import Json
from trunkline.semantic.imports.dbt.filters import read_filter
from trunkline.semantic.imports.dbt.manifest import (
    Aggregation,
    Dimension,
    Input,
    Manifest,
    Metric,
    Model,
    Parameters,
    Window,
)
from trunkline.semantic.imports.dbt.models import UNITS, Models
from trunkline.semantic.imports.result import Imported, Unsupported, parse, quoted

_SAME = ("sum", "average", "min", "max", "count_distinct", "median")


class MetricReader:
    def __init__(self, manifest: Manifest, models: Models, imported: Imported) -> None:
        self._models = models
        self._imported = imported
        self._measures = {it.name: (model, it) for model in manifest.semantic_models for it in model.measures}
        self._metrics = {metric.name: metric for metric in manifest.metrics}
        for name, (_, measure) in self._measures.items():
            if measure.create_metric and name not in self._metrics:
                self._metrics[name] = Metric(
                    name=name, type="simple", type_params=Parameters(measure=Input(name=name))
                )

    def read(self) -> None:
        readers = {
            "simple": self._simple,
            "cumulative": self._cumulative,
            "ratio": self._ratio,
            "derived": self._derived,
        }
        for name, metric in self._metrics.items():
            with self._imported.leaving_out(name):
                if metric.type not in readers:
                    raise Unsupported(f"{metric.type} metrics are not supported")
                is_new_label = metric.label and metric.label.lower().replace(" ", "_") != name
                self._imported.data["metrics"][name] = readers[metric.type](metric) | {
                    "description": " ".join(metric.description.split()),
                    "aliases": [metric.label] if is_new_label else [],
                    "hidden": metric.type_params.is_private,
                }

    def _simple(self, metric: Metric) -> Json:
        given = metric.type_params
        use = given.measure or Input(name=metric.name)
        aggregation: Aggregation
        if given.measure and use.name in self._measures:
            model, aggregation = self._measures[use.name]
            sql = self._models.sql_of(self._measures[use.name][1])
        elif (own := given.metric_aggregation_params) and own.semantic_model in self._models.by_name:
            model = self._models.by_name[own.semantic_model]
            aggregation = own
            sql = self._models.sql(given.expr or metric.name)
        else:
            raise Unsupported("no semantic model has its measure")
        return {
            "table": model.name,
            **self._aggregate(aggregation, sql),
            **self._time(model, aggregation),
            "snapshot": self._snapshot(model, aggregation),
            "filters": self._filters([*use.filter, *metric.filter], model),
            "fill": next(
                (it for it in (use.fill_nulls_with, given.fill_nulls_with) if it is not None), "no data"
            ),
            "every_period": use.join_to_timespine or given.join_to_timespine,
        }

    def _aggregate(self, aggregation: Aggregation, sql: str) -> Json:
        kind = aggregation.agg
        operand = quoted(sql, self._models.dialect) if sql.isidentifier() else f"({sql}\n)"
        if kind == "percentile":
            given = aggregation.agg_params
            return {
                "aggregate": kind,
                "sql": sql,
                "percentile": given.percentile,
                "discrete": given.use_discrete_percentile,
            }
        if kind in ("count", "sum") and sql == "1":
            return {"aggregate": "sum", "sql": "1"}
        if kind in ("count", "sum_boolean"):
            test = f"{operand} IS NOT NULL" if kind == "count" else operand
            # dbt may have made this change already.
            is_made = kind == "sum_boolean" and sql.upper().endswith("THEN 1 ELSE 0 END")
            return {"aggregate": "sum", "sql": sql if is_made else f"CASE WHEN {test} THEN 1 ELSE 0 END"}
        if kind not in _SAME:
            raise Unsupported(f"the aggregation {kind} is not supported")
        return {"aggregate": kind, "sql": sql}

    def _time(self, model: Model, aggregation: Aggregation) -> Json:
        name = aggregation.agg_time_dimension or model.defaults.agg_time_dimension
        time: Dimension | None = next((it for it in model.dimensions if it.name == name), None)
        if time is None:
            return {}
        grain = time.type_params.time_granularity
        return {"time": self._models.sql_of(time), "grain": grain if grain in UNITS else "day"}

    def _snapshot(self, model: Model, aggregation: Aggregation) -> Json | None:
        given = aggregation.non_additive_dimension
        if given is None:
            return None
        is_by_days = any(
            it.name == given.name and it.type_params.time_granularity in UNITS for it in model.dimensions
        )
        if not is_by_days or given.name != (
            aggregation.agg_time_dimension or model.defaults.agg_time_dimension
        ):
            raise Unsupported("its non-additive dimension is not the day that it is counted on")
        entities = {it.name: self._models.sql_of(it) for it in model.entities}
        if not entities.keys() >= set(given.window_groupings):
            raise Unsupported(f"its window_groupings are not entities of {model.name}")
        per = [self._models.column(model, name, entities[name]) for name in given.window_groupings]
        return {"take": "first" if given.window_choice == "min" else "last", "per": per}

    def _cumulative(self, metric: Metric) -> Json:
        given = metric.type_params
        own = given.cumulative_type_params
        if given.measure or not own.metric:
            simple = self._simple(metric)
        elif (base := self._metrics.get(own.metric.name)) and base.type == "simple":
            simple = self._simple(
                base.model_copy(update={"filter": [*base.filter, *own.metric.filter, *metric.filter]})
            )
        else:
            raise Unsupported("it accumulates what is not a simple metric")
        if simple.get("grain") != "day":
            raise Unsupported("it accumulates rows that have no day")
        if used := given.measure or own.metric:
            self._imported.accumulated[metric.name] = used.name
        window = _length(own.window or given.window)
        to_date = _unit(own.grain_to_date or given.grain_to_date)
        return simple | {"cumulative": {"window": window, "to_date": to_date, "take": own.period_agg}}

    def _ratio(self, metric: Metric) -> Json:
        given = metric.type_params
        if not (given.numerator and given.denominator):
            raise Unsupported("it lacks a numerator or a denominator")
        inputs = {"numerator": self._input(given.numerator), "denominator": self._input(given.denominator)}
        return {
            "formula": "numerator / denominator",
            "inputs": inputs,
            "filters": self._filters(metric.filter),
        }

    def _derived(self, metric: Metric) -> Json:
        inputs = {each.alias or each.name: self._input(each) for each in metric.type_params.metrics}
        formula = exp.Paren(this=parse(metric.type_params.expr, self._models.dialect))
        for column in formula.find_all(exp.Column):
            column.set("this", exp.to_identifier(column.name.lower(), quoted=True))
            if column.name not in inputs:
                raise Unsupported(f"its expression uses {column.name}, which is none of its metrics")
        sql = formula.this.sql(self._models.dialect)
        return {"formula": sql, "inputs": inputs, "filters": self._filters(metric.filter)}

    def _input(self, use: Input) -> Json:
        base = self._metrics.get(use.name)
        measure = base and base.type_params.measure and self._measures.get(base.type_params.measure.name)
        return {
            "metric": use.name,
            "filters": self._filters(use.filter, measure[0] if measure else None),
            "offset": _length(use.offset_window),
            "offset_to": _unit(use.offset_to_grain),
        }

    def _filters(self, templates: Sequence[str], own: Model | None = None) -> list[str]:
        return [read_filter(template, self._models, own) for template in templates]


def _unit(name: str) -> str | None:
    if name and name.removesuffix("s") not in UNITS:
        raise Unsupported(
            f"it counts time by the {name}, and only days, weeks, months, quarters and years are known"
        )
    return name.removesuffix("s") or None


def _length(window: Window | None) -> str | None:
    if window and not 0 < window.count < 10_000:
        raise Unsupported(f"it has a window of {window.count}")
    return f"{window.count} {_unit(window.granularity)}" if window else None
