"""Trying a layer's file against its database at start-up, so that a mistake names its line."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from trunkline.core.errors import ConfigError
from trunkline.core.settings import Location, suggestion
from trunkline.semantic.catalog import NUMBERS, Catalog
from trunkline.semantic.joins import Column
from trunkline.semantic.labels import default_key
from trunkline.semantic.layer import Layer
from trunkline.semantic.sql import (
    BadSql,
    check_select,
    instant,
    parse_expression,
    rendered,
    table_sql,
    tables_in,
)
from trunkline.semantic.warehouse import QueryFailed, Run, Warehouse, quoted

_USES = {
    "sum": "SELECT 1.0 * {}",
    "average": "SELECT 1.0 * {}",
    "min": "SELECT MIN({})",
    "max": "SELECT MAX({})",
}


def check_against_database(layer: Layer, warehouse: Warehouse) -> Catalog:
    """Returns what was learnt on the way. Raises `ConfigError`."""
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
    name, table = quoted(column.table, column.name), table_sql(layer, column.table)
    return bool(
        run(f"SELECT 1 FROM {table} WHERE {name} IS NOT NULL GROUP BY {name} HAVING COUNT(*) > 1 LIMIT 1")
    )


class _Checker:
    def __init__(self, layer: Layer, warehouse: Warehouse, run: Run) -> None:
        self._layer, self._spec, self._warehouse, self._run = layer, layer.spec, warehouse, run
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
                columns = self._columns_of(dimension.table)
                key = dimension.key or default_key(self.catalog, self._run, name, columns)
            if key and key != (dimension.sql or name):
                self._column(("dimensions", name, "key"), Column(dimension.table, key))
                self.catalog.keys[name] = key

    def metrics(self) -> None:
        for name, metric in self._spec.metrics.items():
            table = metric.table or ""
            if metric.sql:
                self._check(
                    ("metrics", name, "sql"), metric.sql, table, _USES.get(metric.aggregate, "SELECT {}")
                )
                with self._at(("metrics", name, "sql")):
                    self.catalog.add_metric(self._run, name)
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
                    raise self._layer.file.error(
                        ("metrics", name, "ratio"), f"{part} is no number to divide."
                    )

    def keys(self) -> None:
        keys: dict[Column, Location] = {}
        for at, step in enumerate(self._layer.joins):
            self._column(("joins", at, "many"), step.start)
            keys[step.end] = ("joins", at, "one")
        keys |= {
            Column(name, it.key): ("tables", name, "key") for name, it in self._spec.tables.items() if it.key
        }
        for column, where in keys.items():
            self._column(where, column)
            if not self._warehouse.enforces_unique(
                self._run, self._layer.source_of(column.table), column.name
            ):
                self.catalog.unenforced.add(column)
                if repeats_a_value(self._layer, self._run, column):
                    problem = f"{column.table}.{column.name} holds a value twice, so rows would count double."
                    raise self._layer.file.error(where, f"{problem} Name a unique column.")

    def _column(self, where: Location, column: Column) -> None:
        source = table_sql(self._layer, column.table)
        with self._at(where, column):
            self._run(f"SELECT {quoted(column.table, column.name)} FROM {source} LIMIT 0")

    def _time(self, where: Location, text: str, table: str) -> None:
        if self._dialect == "postgresql":
            self._try(where, text, table, "SELECT {} < now()")
            return
        sql, source = self._try(where, text, table)
        sample = f"SELECT {sql} AS value FROM {source} WHERE {sql} <> '' LIMIT 100"
        with self._at(where):
            if self._run(
                f"SELECT 1 FROM ({sample}) WHERE {instant('value', 'sqlite')} IS NULL OR value + 0 IS value"
            ):
                raise BadSql(
                    "it holds no ISO 8601 times. For Unix times, write datetime(COLUMN, 'unixepoch')."
                )

    def _try(
        self, where: Location, text: str, table: str, use: str = "SELECT {}", joined: bool = True
    ) -> tuple[str, str]:
        """Check an expression, and add it to the catalog. Returns it, and what to select it from."""
        checked = self._check(where, text, table, use, joined)
        with self._at(where):
            self.catalog.add_expression(self._run, text, table)
        return checked

    def _check(
        self, where: Location, text: str, table: str, use: str, joined: bool = True
    ) -> tuple[str, str]:
        with self._at(where, Column(table, text) if text.isidentifier() else None):
            tree = parse_expression(text, table, self._dialect)
            tables = tables_in(tree, table)
            if other := next(
                (it for it in tables[1:] if not (joined and self._layer.refers_to(table, it))), None
            ):
                others = ", or of a table that it refers to by one chain of joins" if joined else ""
                raise BadSql(f"it cannot use {other}. Use columns of {table}{others}.")
            sql = rendered(tree, self._dialect)
            source = ", ".join(table_sql(self._layer, name) for name in tables)
            self._run(f"{use.format(sql)} FROM {source} LIMIT 0")
        return sql, source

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
