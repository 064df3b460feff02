"""Trying a layer's file against its database at start-up, so that a mistake names its line."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from sqlglot import exp

from trunkline.config.settings import Location, suggestion
from trunkline.core.errors import ConfigError
from trunkline.semantic.catalog import NUMBERS, Catalog, Expression
from trunkline.semantic.joins import Column
from trunkline.semantic.labels import Labels
from trunkline.semantic.layer import Layer
from trunkline.semantic.sql import BadSql, check_select, instant, parse_expression, table_sql, tables_in
from trunkline.semantic.warehouse import QueryFailed, QueryTimedOut, Run, Warehouse, quoted

_USES = {
    "sum": "SELECT 1.0 * {}",
    "average": "SELECT 1.0 * {}",
    "min": "SELECT MIN({})",
    "max": "SELECT MAX({})",
}


def check_against_database(layer: Layer, warehouse: Warehouse) -> Catalog:
    """Check a layer, and return what was learnt of its columns. A mistake raises `ConfigError`."""
    try:
        with warehouse.connect() as run:
            run("SELECT 1 FROM sqlite_master LIMIT 1" if warehouse.dialect == "sqlite" else "SELECT 1")
            checker = _Checker(layer, warehouse, run)
            checker.tables()
            checker.dimensions()
            checker.metrics()
            checker.keys()
            checker.labels()
            return checker.catalog
    except QueryFailed as error:
        raise ConfigError(f"Cannot read the database {warehouse}: {error}.") from None


def repeats_a_value(layer: Layer, run: Run, column: Column) -> bool:
    name = quoted(column.table, column.name)
    table = table_sql(layer, column.table)
    sql = f"SELECT 1 FROM {table} WHERE {name} IS NOT NULL GROUP BY {name} HAVING COUNT(*) > 1 LIMIT 1"
    return bool(run(sql))


class _Checker:
    def __init__(self, layer: Layer, warehouse: Warehouse, run: Run) -> None:
        self._layer = layer
        self._spec = layer.spec
        self._warehouse = warehouse
        self._run = run
        self._dialect = warehouse.dialect
        self.catalog = Catalog(layer, warehouse.dialect)

    def tables(self) -> None:
        for name in self._spec.tables:
            with self._at(("tables", name), fix="Give its name in the database as `table`."):
                self._run(f"SELECT 1 FROM {table_sql(self._layer, name)} LIMIT 0")
        for name, table in self._spec.tables.items():
            if table.time:
                self._time(("tables", name, "time"), table.time, name)
            if table.freshness:
                with self._at(("tables", name, "freshness", "query")):
                    check_select(table.freshness.query, self._dialect)
                    self._run(table.freshness.query)
        for at, guard in enumerate(self._layer.guards):
            for column in {column for found in guard.deciding.values() for _, column in found}:
                self._column(("row_filters", at, "columns"), column)

    def dimensions(self) -> None:
        for name, dimension in self._spec.dimensions.items():
            where = ("dimensions", name, "sql") if dimension.sql else ("dimensions", name)
            self._try(where, dimension.sql or name, dimension.table, joined=False)

    def labels(self) -> None:
        for name, dimension in self._spec.dimensions.items():
            with self._at(("dimensions", name)):
                labels = Labels(self.catalog, self._run, name, self._columns_of(dimension.table))
                key = dimension.key or labels.default_key()
                if not key and (doubtful := labels.doubtful_key()):
                    self.catalog.doubtful_keys[name] = doubtful
            if key and key != (dimension.sql or name):
                self._column(("dimensions", name, "key"), Column(dimension.table, key))
                self.catalog.keys[name] = key

    def metrics(self) -> None:
        for name, metric in self._spec.metrics.items():
            table = metric.table or ""
            if metric.sql:
                with self._checking(("metrics", name, "sql"), metric.sql, table):
                    value = self.catalog.add_metric(self._run, name)
                    self._select(value, _USES.get(metric.aggregate, "SELECT {}"))
            if metric.where:
                self._try(("metrics", name, "where"), metric.where, table, "SELECT NOT {}")
            if metric.time:
                self._time(("metrics", name, "time"), metric.time, table)
            for at, variant in enumerate(self._spec.definitions.get(metric.definition or "", ())):
                if variant.where:
                    where = ("definitions", metric.definition or "", at, "where")
                    self._try(where, variant.where, table, "SELECT NOT {}")
        for name, metric in self._spec.metrics.items():
            for part in metric.ratio or ():
                is_extreme = self._spec.metrics[part].aggregate in ("min", "max")
                if is_extreme and self.catalog.values[part].kind not in (*NUMBERS, "unknown"):
                    problem = f"{part} is no number to divide."
                    raise self._layer.file.error(("metrics", name, "ratio"), problem)

    def keys(self) -> None:
        keys: dict[Column, Location] = {}
        for at, step in enumerate(self._layer.joins):
            self._column(("joins", at, "many"), step.start)
            keys[step.end] = ("joins", at, "one")
        for name, table in self._spec.tables.items():
            if table.key:
                keys[Column(name, table.key)] = ("tables", name, "key")
        for column, where in keys.items():
            self._column(where, column)
            source = self._layer.source_of(column.table)
            if not self._warehouse.enforces_unique(self._run, source, column.name):
                self.catalog.unenforced.add(column)
                if repeats_a_value(self._layer, self._run, column):
                    problem = f"{column.table}.{column.name} holds a value twice, so rows would count double."
                    raise self._layer.file.error(where, f"{problem} Name a unique column.")

    def _column(self, where: Location, column: Column) -> None:
        source = table_sql(self._layer, column.table)
        with self._at(where, column):
            self._run(f"SELECT {quoted(column.table, column.name)} FROM {source} LIMIT 0")

    def _time(self, where: Location, text: str, table: str) -> None:
        time = self._try(where, text, table)
        # A row whose time cannot be read would drop out of every period, so all are read that time allows.
        with self._at(where), suppress(QueryTimedOut):
            if self._dialect == "postgresql":
                self._select(self.catalog.as_time(time), "SELECT {} < now()")
                return
            tree = parse_expression(text, table, self._dialect)
            used = {column.table for column in tree.find_all(exp.Column)} or {table}
            source = ", ".join(table_sql(self._layer, name) for name in sorted(used))
            limit = " LIMIT 100" if len(used) > 1 else ""  # the tables are not joined here
            filled = f"SELECT {time.sql} AS value FROM {source} WHERE {time.sql} <> ''{limit}"
            unreadable = f"{instant('value', 'sqlite')} IS NULL OR value + 0 IS value"
            if found := self._run(f"SELECT value FROM ({filled}) WHERE {unreadable} LIMIT 1"):
                raise BadSql(
                    f"it holds {str(found[0][0])[:40]!r}, which is no ISO 8601 time. "
                    "For Unix times, write datetime(COLUMN, 'unixepoch')."
                )

    def _try(
        self, where: Location, text: str, table: str, use: str = "SELECT {}", joined: bool = True
    ) -> Expression:
        """Check an expression, and add it to the catalog."""
        with self._checking(where, text, table, joined):
            expression = self.catalog.add_expression(self._run, text, table)
            self._select(expression, use)
        return expression

    def _select(self, expression: Expression, use: str) -> None:
        source = ", ".join(table_sql(self._layer, name) for name in expression.tables)
        self._run(f"{use.format(expression.sql)} FROM {source} LIMIT 0")

    @contextmanager
    def _checking(self, where: Location, text: str, table: str, joined: bool = True) -> Iterator[None]:
        """Refuse an expression that uses a table out of its reach, and name the line of any other mistake."""
        with self._at(where, Column(table, text) if text.isidentifier() else None):
            for other in tables_in(parse_expression(text, table, self._dialect), table)[1:]:
                if not (joined and self._layer.refers_to(table, other)):
                    others = ", or of a table that it refers to by one chain of joins" if joined else ""
                    raise BadSql(f"it cannot use {other}. Use columns of {table}{others}.")
            yield

    @contextmanager
    def _at(self, where: Location, column: Column | None = None, fix: str = "") -> Iterator[None]:
        try:
            yield
        except BadSql as error:
            raise self._layer.file.error(where, str(error)) from None
        except QueryFailed as error:
            if column and column.name not in (known := self._columns_of(column.table)):
                fix = suggestion(column.name, known)
            raise self._layer.file.error(where, f"the database says: {error}. {fix}".strip()) from None

    def _columns_of(self, table: str) -> Collection[str]:
        return self._warehouse.columns_of(self._run, self._layer.source_of(table))
