"""A semantic layer: its file, checked, with the routes between its tables."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlglot import exp

from trunkline.config.settings import Location, suggestion
from trunkline.core.errors import ConfigError
from trunkline.semantic.formulas import names_in, parse_formula
from trunkline.semantic.imports.files import read_layer
from trunkline.semantic.joins import Column, Hop, Key, Route, fans_out, route_via, routes_from
from trunkline.semantic.shapes import GRAINS as GRAINS
from trunkline.semantic.shapes import Dimension, Input, LayerFile, Metric, RowFilter
from trunkline.semantic.sql import BadSql

_OF_ANY_METRIC = {"unit", "description", "aliases", "hidden", "filters"}


def spoken(name: str) -> str:
    return name.replace("__", " ").replace("_", " ")


@dataclass(frozen=True, slots=True)
class Guard:
    """A row filter, with the columns that decide on each table's rows. An open table has none."""

    rule: RowFilter
    deciding: dict[str, list[tuple[Route, Column]]]


class Layer:
    """A checked layer. Each mistake that shows without the database raises `ConfigError` with its line."""

    def __init__(self, path: Path | str, dialect: str = "") -> None:
        """`dialect` is sqlglot's name for the SQL of the database."""
        self._dialect = dialect
        self.file, imported = read_layer(Path(path), dialect)
        self.imported = imported is not None
        self.left_out = imported.left_out if imported else {}
        """What dbt or Ossie defines and cannot be computed rightly, with the reason."""
        self.spec = spec = self.file.parse(LayerFile)
        self.formulas: dict[str, exp.Expr] = {}
        """The expression of each metric that is made of others."""
        self.conditions: dict[str, exp.Expr] = {}
        """Each of the `filters` of metrics, by its text."""
        self.keys: dict[Key, Location] = {}
        """The keys that must be unique, and where the file names them."""
        self.joins: list[Hop] = []
        self._read_keys()
        self.routes = {table: routes_from(table, self.joins) for table in spec.tables}
        self._named_routes: dict[tuple[str, str], Route | None] = {}
        self.guards = [self._guard(("row_filters", at), rule) for at, rule in enumerate(spec.row_filters)]
        for name, dimension in spec.dimensions.items():
            self._check_dimension(name, dimension)
        for name in list(spec.metrics):
            if name in spec.metrics:
                with self._checking(name, imported.data["metrics"] if imported else ()):
                    self._check_metric(name, spec.metrics[name])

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
        parts = []
        for name in metrics:
            inputs = [each.metric for each in self.inputs_of(name).values()]
            parts += self.parts_of(inputs) if inputs else [name]
        return list(dict.fromkeys(parts))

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

    @contextmanager
    def _checking(self, name: str, imported: Collection[str]) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            if name not in imported or self.spec.metrics[name].definition:
                raise
            self.leave_out("metrics", name, str(error).split(": ", 2)[-1])

    def _known(self, where: Location, name: str, known: Collection[str], kind: str) -> None:
        if name in self.left_out and name not in known:
            raise self.file.error(where, f"it needs {name}, and {self.left_out[name]}")
        if name not in known:
            fix = suggestion(name, known) if known else f"Add it under `{kind}s`."
            raise self.file.error(where, f"there is no {kind} {name!r}. {fix}")

    def _column(self, where: Location, text: str) -> Column:
        table, _, name = text.rpartition(".")
        if not table or not name:
            raise self.file.error(where, "write it as table.column.")
        self._known(where, table, self.spec.tables, "table")
        return Column(table, name)

    def _key(self, where: Location, texts: Sequence[str]) -> Key:
        columns = [self._column(where, text) for text in texts]
        if len({column.table for column in columns}) > 1:
            raise self.file.error(where, "name columns of one table.")
        return Key(columns[0].table, tuple(column.name for column in columns))

    def _read_keys(self) -> None:
        joined = set()
        for at, join in enumerate(self.spec.joins):
            start = self._key(("joins", at, "many"), join.many)
            end = self._key(("joins", at, "one"), join.one)
            if len(start.names) != len(end.names):
                raise self.file.error(("joins", at), "give `many` and `one` the same number of columns.")
            if (start.table, end.table, join.name) in joined or (start.table == end.table and not join.name):
                fix = f"List it again under another name, with `table: {end.table}`, and join to that."
                raise self.file.error(("joins", at), f"{end.table} would play two parts here. {fix}")
            joined.add((start.table, end.table, join.name))
            self.joins.append(Hop(start, end, join.name))
            self.keys[end] = ("joins", at, "one")
        for name, table in self.spec.tables.items():
            if table.key:
                self.keys[Key(name, tuple(table.key))] = ("tables", name, "key")

    def _check_dimension(self, name: str, dimension: Dimension) -> None:
        self._known(("dimensions", name, "table"), dimension.table, self.spec.tables, "table")
        if name in GRAINS or name in self.spec.metrics:
            problem = f"{name!r} is taken by a metric or a unit of time. Give it another name."
            raise self.file.error(("dimensions", name), problem)
        for join in () if self.imported else dimension.via:
            self._known(("dimensions", name, "via"), join, {it.name for it in self.joins} - {""}, "join")

    def _check_metric(self, name: str, metric: Metric) -> None:
        where = ("metrics", name)
        self._check_filters((*where, "filters"), metric.filters)
        if metric.ratio or metric.formula:
            self._check_derived(name, metric)
            return
        if metric.table is None:
            raise self.file.error(where, "give it a `table`, a `formula`, or a `ratio` of two other metrics.")
        self._known((*where, "table"), metric.table, self.spec.tables, "table")
        if metric.aggregate == "count" and metric.sql:
            fix = "Say how to `aggregate` it: sum, average, median, min, max or count_distinct."
            raise self.file.error((*where, "sql"), f"a count of rows has no use for this. {fix}")
        if metric.aggregate != "count" and not metric.sql:
            raise self.file.error(where, f"add `sql`, the column to take the {spoken(metric.aggregate)} of.")
        if metric.inputs:
            raise self.file.error((*where, "inputs"), "only a `formula` has inputs.")
        if (metric.aggregate == "percentile") != ("percentile" in metric.model_fields_set):
            raise self.file.error(
                where, "write `aggregate: percentile` together with, say, `percentile: 0.9`."
            )
        if metric.once_per and not (
            metric.once_per != metric.table and self.refers_to(metric.table, metric.once_per)
        ):
            raise self.file.error((*where, "once_per"), f"name a table that {metric.table} refers to.")
        if metric.definition:
            self._known((*where, "definition"), metric.definition, self.spec.definitions, "definition")
        dated = any(variant.within_days for variant in self.spec.definitions.get(metric.definition or "", ()))
        if (dated or metric.cumulative) and not self.time_of(metric):
            cause = "its definition has `within_days`" if dated else "it is cumulative"
            raise self.file.error(where, f"{cause}, so give it or its table a `time`.")
        if (
            metric.cumulative
            and sum(map(bool, (dated, metric.cumulative.window, metric.cumulative.to_date))) > 1
        ):
            problem = "use only one of `window`, `to_date` and a definition's `within_days`."
            raise self.file.error((*where, "cumulative"), problem)

    def _check_derived(self, name: str, metric: Metric) -> None:
        kind = "ratio" if metric.ratio else "formula"
        where = ("metrics", name, kind)
        if extra := metric.model_fields_set - _OF_ANY_METRIC - {kind, "inputs"}:
            raise self.file.error(
                ("metrics", name, min(extra)), f"a {kind} takes this from its metrics. Remove it."
            )
        for alias, each in metric.inputs.items():
            self._check_filters(("metrics", name, "inputs", alias, "filters"), each.filters)
        if metric.ratio:
            top, bottom = map(exp.column, metric.ratio)
            self.formulas[name] = exp.Div(this=top, expression=bottom)
        else:
            self.formulas[name] = self._parse(where, metric.formula or "")
        if not self.inputs_of(name):
            raise self.file.error(where, "use at least one metric.")
        for each in self.inputs_of(name).values():
            self._known(where, each.metric, self.spec.metrics, "metric")
        if self._leads_to(name, name):
            del self.formulas[name]
            raise self.file.error(where, f"{name} is made of itself.")

    def _leads_to(self, name: str, wanted: str) -> bool:
        inputs = [each.metric for each in self.inputs_of(name).values()]
        return wanted in inputs or any(self._leads_to(each, wanted) for each in inputs)

    def _check_filters(self, where: Location, filters: Sequence[str]) -> None:
        for text in filters:
            self.conditions[text] = self._parse(where, text)
            for name in names_in(self.conditions[text]):
                if name not in GRAINS:
                    self._known(where, name, self.spec.dimensions, "dimension")

    def _parse(self, where: Location, text: str) -> exp.Expr:
        try:
            return parse_formula(text, self._dialect)
        except BadSql as error:
            raise self.file.error(where, str(error)) from None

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
