"""Loading a semantic layer, and checking all that shows without its database."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path

from sqlglot import exp

from trunkline.config.settings import Location, suggestion
from trunkline.core.errors import ConfigError
from trunkline.semantic.formulas import names_in, parse_formula
from trunkline.semantic.imports.files import read_layer
from trunkline.semantic.joins import Column, Hop, Key, fans_out, routes_from
from trunkline.semantic.model import Guard, Model, spoken
from trunkline.semantic.shapes import GRAINS, Dimension, Metric, RowFilter
from trunkline.semantic.sql import BadSql

__all__ = ["GRAINS", "Guard", "Layer", "spoken"]

_OF_ANY_METRIC = {"unit", "description", "aliases", "hidden", "filters"}


class Layer(Model):
    """A checked layer. Each mistake that shows without the database raises `ConfigError` with its line."""

    def __init__(self, path: Path | str, dialect: str = "") -> None:
        """`dialect` is sqlglot's name for the SQL of the database."""
        self._dialect = dialect
        super().__init__(*read_layer(Path(path), dialect))
        spec = self.spec
        self._read_keys()
        self.routes = {table: routes_from(table, self.joins) for table in spec.tables}
        self.guards = [self._guard(("row_filters", at), rule) for at, rule in enumerate(spec.row_filters)]
        for name, dimension in spec.dimensions.items():
            self._check_dimension(name, dimension)
        for check in (self._check_metric, self._check_reach):
            for name in list(spec.metrics):
                if name in spec.metrics:  # or else it was left out with something that it needs
                    with self._checking(name):
                        check(name, spec.metrics[name])

    @contextmanager
    def _checking(self, name: str) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            if not self.is_imported("metrics", name) or self.spec.metrics[name].definition:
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
        if metric.snapshot and (metric.cumulative or metric.once_per or not self.time_of(metric)):
            problem = "a snapshot needs a `time`, and goes with neither `cumulative` nor `once_per`."
            raise self.file.error((*where, "snapshot"), problem)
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
        if name in self.needed_for(each.metric for each in self.inputs_of(name).values()):
            del self.formulas[name]
            raise self.file.error(where, f"{name} is made of itself.")

    def _check_reach(self, name: str, metric: Metric) -> None:
        """A filter must say one thing of each row that it is applied to."""
        uses = [(name, metric.filters), *((it.metric, it.filters) for it in self.inputs_of(name).values())]
        for used, filters in uses:
            tables = {self.spec.metrics[part].table or "" for part in self.parts_of([used])}
            dimensions = {each for text in filters for each in names_in(self.conditions[text])} - set(GRAINS)
            for table, dimension in product(sorted(tables), sorted(dimensions)):
                route = self.route_to(table, dimension)
                if route is None or fans_out(route):
                    problem = f"no single many-to-one chain of joins leads from {table} to {dimension}."
                    raise self.file.error(("metrics", name, "filters"), problem)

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
