"""What a layer defines, how its tables and metrics depend on each other, and what is left out of it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from sqlglot import exp

from trunkline.config.settings import Location
from trunkline.config.yaml_files import YamlFile
from trunkline.semantic.formulas import names_in
from trunkline.semantic.imports.result import Imported
from trunkline.semantic.joins import Column, Hop, Key, Route, Routes, fans_out, route_via
from trunkline.semantic.shapes import Dimension, Input, LayerFile, Metric, RowFilter


def spoken(name: str) -> str:
    return name.replace("__", " ").replace("_", " ")


@dataclass(frozen=True, slots=True)
class Guard:
    """A row filter, with the columns that decide on each table's rows. An open table has none."""

    rule: RowFilter
    deciding: dict[str, list[tuple[Route, Column]]]


class Model:
    def __init__(self, file: YamlFile, imported: Imported | None) -> None:
        self.file = file
        self.spec = file.parse(LayerFile)
        self.imported = imported is not None
        self.left_out = imported.left_out if imported else {}
        """What dbt or Ossie defines and cannot be computed rightly, with the reason."""
        self.formulas: dict[str, exp.Expr] = {}
        """The expression of each metric that is made of others."""
        self.conditions: dict[str, exp.Expr] = {}
        """Each of the `filters` of metrics, by its text."""
        self.keys: dict[Key, Location] = {}
        """The keys that must be unique, and where the file names them."""
        self.joins: list[Hop] = []
        self.routes: dict[str, Routes] = {}
        self.guards: list[Guard] = []
        self._named_routes: dict[tuple[str, str], Route | None] = {}
        self._imported = imported.data if imported else {}

    @property
    def metrics(self) -> dict[str, Metric]:
        """The metrics that can be asked for."""
        return {name: it for name, it in self.spec.metrics.items() if not it.hidden}

    @property
    def dimensions(self) -> dict[str, Dimension]:
        """The dimensions that can be asked for."""
        return {name: it for name, it in self.spec.dimensions.items() if not it.hidden}

    def refers_to(self, table: str, other: str) -> bool:
        """Tell whether each row of `table` has at most one row of `other`, by one chain of joins."""
        route = self.routes[table].get(other)
        return route is not None and not fans_out(route)

    def route_to(self, table: str, name: str) -> Route | None:
        """Find the one chain of joins from a table to a dimension."""
        dimension = self.spec.dimensions[name]
        if not dimension.via:
            return self.routes[table].get(dimension.table)
        if (table, name) not in self._named_routes:
            self._named_routes[table, name] = route_via(table, dimension.via, dimension.table, self.joins)
        route = self._named_routes[table, name]
        return route if all(step.end.table in self.spec.tables for step in route or ()) else None

    def time_of(self, metric: Metric) -> str | None:
        return metric.time or self.spec.tables[metric.table or ""].time

    def source_of(self, table: str) -> str:
        """Return a table's name in the database."""
        return self.spec.tables[table].table or table

    def inputs_of(self, name: str) -> dict[str, Input]:
        """Map each name in a metric's formula to what it stands for."""
        given = self.spec.metrics[name].inputs
        used = names_in(self.formulas[name]) if name in self.formulas else ()
        return {each: given.get(each) or Input(metric=each) for each in used}

    def parts_of(self, metrics: Collection[str]) -> list[str]:
        """List the plain metrics that these are made of, each once."""
        return [name for name in self.needed_for(metrics) if name not in self.formulas]

    def needed_for(self, metrics: Iterable[str]) -> list[str]:
        """List these metrics and all that they are made of, each once and depth first."""
        found: dict[str, None] = {}
        waiting = list(metrics)[::-1]
        while waiting:
            if (name := waiting.pop()) not in found:
                found[name] = None
                waiting += reversed([each.metric for each in self.inputs_of(name).values()])
        return list(found)

    def is_imported(self, kind: str, name: str) -> bool:
        """Tell whether dbt or Ossie defines one of the `tables`, `dimensions` or `metrics`."""
        return name in self._imported.get(kind, ())

    def leave_out(self, kind: str, name: str, reason: str) -> None:
        """Remove one of the `tables`, `dimensions` or `metrics`, and all that needs it."""
        spec = self.spec
        if name not in getattr(spec, kind):
            return
        del getattr(spec, kind)[name]
        self.left_out[f"table {name}" if kind == "tables" else name] = reason
        reason = f"it needs {name}, and {reason}"
        if kind == "tables":
            self._disconnect(name, reason)
            for other in [other for other, it in spec.dimensions.items() if it.table == name]:
                self.leave_out("dimensions", other, reason)
        for other in [other for other in spec.metrics if name in self._needs(other, kind)]:
            self.leave_out("metrics", other, reason)

    def _needs(self, name: str, kind: str) -> list[str | None]:
        metric = self.spec.metrics[name]
        inputs = self.inputs_of(name).values()
        if kind == "tables":
            return [metric.table, metric.once_per]
        if kind == "metrics":
            return [each.metric for each in inputs]
        filters = [*metric.filters, *(text for each in inputs for text in each.filters)]
        return [used for text in filters for used in names_in(self.conditions[text])]

    def _disconnect(self, table: str, reason: str) -> None:
        """A route through the table is not replaced, since another one would mean something else."""
        for at, guard in enumerate(self.guards):
            guard.deciding.pop(table, None)
            routes = (route for found in guard.deciding.values() for route, _ in found)
            if any(step.end.table == table for route in routes for step in route):
                raise self.file.error(("row_filters", at), reason)
        self.keys = {key: where for key, where in self.keys.items() if key.table != table}
        self.joins = [step for step in self.joins if table not in (step.start.table, step.end.table)]
        for routes_of_one in self.routes.values():
            for other, route in routes_of_one.items():
                if any(step.end.table == table for step in route or ()):
                    routes_of_one[other] = None
