"""A semantic layer: its file, checked, with the routes between its tables."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from trunkline.config.settings import Location, suggestion
from trunkline.config.yaml_files import read_yaml
from trunkline.semantic.joins import Column, Hop, Route, fans_out, routes_from
from trunkline.semantic.shapes import LayerFile, Metric, RowFilter

GRAINS = ("day", "week", "month", "quarter", "year")


def spoken(name: str) -> str:
    return name.replace("_", " ")


@dataclass(frozen=True, slots=True)
class Guard:
    """A row filter, with the columns that decide on each table's rows. An open table has none."""

    rule: RowFilter
    deciding: dict[str, list[tuple[Route, Column]]]


class Layer:
    """A checked layer. Each mistake that shows without the database raises `ConfigError` with its line."""

    def __init__(self, path: Path | str) -> None:
        self.file = read_yaml(path)
        self.spec = spec = self.file.parse(LayerFile)
        self.joins = [
            Hop(self._column(("joins", at, "many"), join.many), self._column(("joins", at, "one"), join.one))
            for at, join in enumerate(spec.joins)
        ]
        self._check_joins()
        self.routes = {table: routes_from(table, self.joins) for table in spec.tables}
        for name, dimension in spec.dimensions.items():
            self._known(("dimensions", name, "table"), dimension.table, spec.tables, "table")
            if name in GRAINS or name in spec.metrics:
                problem = f"{name!r} is taken by a metric or a unit of time. Give it another name."
                raise self.file.error(("dimensions", name), problem)
        for name, metric in spec.metrics.items():
            (self._check_ratio if metric.ratio else self._check_metric)(("metrics", name), metric)
        self.guards = [self._guard(("row_filters", at), rule) for at, rule in enumerate(spec.row_filters)]

    def _known(self, where: Location, name: str, known: Collection[str], kind: str) -> None:
        if name not in known:
            fix = suggestion(name, known) if known else f"Add it under `{kind}s`."
            raise self.file.error(where, f"there is no {kind} {name!r}. {fix}")

    def _column(self, where: Location, text: str) -> Column:
        table, _, name = text.rpartition(".")
        if not table or not name:
            raise self.file.error(where, "write it as table.column.")
        self._known(where, table, self.spec.tables, "table")
        return Column(table, name)

    def _check_joins(self) -> None:
        joined = set()
        for at, step in enumerate(self.joins):
            pair = (step.start.table, step.end.table)
            if pair in joined or pair[0] == pair[1]:
                fix = f"List it again under another name, with `table: {pair[1]}`, and join to that."
                raise self.file.error(("joins", at), f"{pair[1]} would play two parts here. {fix}")
            joined.add(pair)

    def _check_ratio(self, where: Location, metric: Metric) -> None:
        if extra := metric.model_fields_set - {"ratio", "unit", "description", "aliases"}:
            raise self.file.error((*where, min(extra)), "a ratio takes this from its two metrics. Remove it.")
        for part in metric.ratio or ():
            self._known((*where, "ratio"), part, self.spec.metrics, "metric")
            if self.spec.metrics[part].ratio:
                raise self.file.error((*where, "ratio"), f"{part} is a ratio itself. Name two plain metrics.")

    def _check_metric(self, where: Location, metric: Metric) -> None:
        if metric.table is None:
            raise self.file.error(where, "give it a `table`, or a `ratio` of two other metrics.")
        self._known((*where, "table"), metric.table, self.spec.tables, "table")
        if metric.aggregate == "count" and metric.sql:
            fix = "Say how to `aggregate` it: sum, average, min, max or count_distinct."
            raise self.file.error((*where, "sql"), f"a count of rows has no use for this. {fix}")
        if metric.aggregate != "count" and not metric.sql:
            raise self.file.error(where, f"add `sql`, the column to take the {spoken(metric.aggregate)} of.")
        if metric.definition:
            self._known((*where, "definition"), metric.definition, self.spec.definitions, "definition")
            dated = any(variant.within_days for variant in self.spec.definitions[metric.definition])
            if dated and not self.time_of(metric):
                problem = "its definition has `within_days`, so give it or its table a `time`."
                raise self.file.error(where, problem)

    def _guard(self, where: Location, rule: RowFilter) -> Guard:
        columns = [self._column((*where, "columns"), text) for text in rule.columns]
        for table in rule.open_tables:
            self._known((*where, "open_tables"), table, self.spec.tables, "table")
            if any(column.table == table for column in columns):
                problem = f"{table} is filtered by `columns`. Remove one."
                raise self.file.error((*where, "open_tables"), problem)
        for at, who in enumerate(rule.unless):
            # Nobody has a misspelt attribute, so "has none" of it would exempt everyone.
            if blank := [name for name, values in who.items() if None in values and name != rule.equals]:
                problem = f"only {rule.equals} may be null here. Give this a value."
                raise self.file.error((*where, "unless", at, blank[0]), problem)
        deciding = {}
        for table in self.spec.tables.keys() - set(rule.open_tables):
            routes = [(self.routes[table].get(column.table), column) for column in columns]
            found = [(route, column) for route, column in routes if route is not None and not fans_out(route)]
            if not found:
                fix = "Add a column of it to `columns`, join it to one, or list it under `open_tables`."
                raise self.file.error(where, f"no single many-to-one route filters the table {table}. {fix}")
            nearest = min(len(route) for route, _ in found)
            deciding[table] = [(route, column) for route, column in found if len(route) == nearest]
        return Guard(rule, deciding)

    def refers_to(self, table: str, other: str) -> bool:
        """Tell whether each row of `table` has at most one row of `other`, by one chain of joins."""
        route = self.routes[table].get(other)
        return route is not None and not fans_out(route)

    def time_of(self, metric: Metric) -> str | None:
        return metric.time or self.spec.tables[metric.table or ""].time

    def source_of(self, table: str) -> str:
        """Return a table's name in the database."""
        return self.spec.tables[table].table or table

    def parts_of(self, metrics: Collection[str]) -> list[str]:
        """List the plain metrics that these are made of, each once."""
        parts = (part for name in metrics for part in self.spec.metrics[name].ratio or [name])
        return list(dict.fromkeys(parts))
