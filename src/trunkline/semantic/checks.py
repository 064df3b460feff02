"""Trying a layer's file against its database at start-up, so that a mistake names its line."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from trunkline.core.errors import ConfigError
from trunkline.core.settings import Location, suggestion
from trunkline.semantic.compiler import table_sql
from trunkline.semantic.joins import Column, fans_out
from trunkline.semantic.layer import Layer
from trunkline.semantic.sql import BadSql, check_select, fragment, instant
from trunkline.semantic.warehouse import QueryFailed, Run, Warehouse, quoted


def check_against_database(layer: Layer, warehouse: Warehouse) -> set[Column]:
    """Returns the keys whose uniqueness the database does not enforce. Raises `ConfigError`."""
    try:
        with warehouse.connect() as run:
            run("SELECT 1 FROM sqlite_master LIMIT 1" if warehouse.dialect == "sqlite" else "SELECT 1")
            checker = _Checker(layer, warehouse, run)
            checker.tables()
            checker.dimensions()
            checker.metrics()
            return checker.keys()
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

    def metrics(self) -> None:
        for name, metric in self._spec.metrics.items():
            table = metric.table or ""
            if metric.sql:
                use = "SELECT {}" if metric.aggregate == "count_distinct" else "SELECT 1.0 * {}"
                self._try(("metrics", name, "sql"), metric.sql, table, use)
            if metric.where:
                self._try(("metrics", name, "where"), metric.where, table, "SELECT NOT {}")
            if metric.time:
                self._time(("metrics", name, "time"), metric.time, table)
            for at, variant in enumerate(self._spec.definitions.get(metric.definition or "", ())):
                if variant.where:
                    where = ("definitions", metric.definition or "", at, "where")
                    self._try(where, variant.where, table, "SELECT NOT {}")

    def keys(self) -> set[Column]:
        keys: dict[Column, Location] = {}
        for at, step in enumerate(self._layer.joins):
            self._column(("joins", at, "many"), step.start)
            keys[step.end] = ("joins", at, "one")
        keys |= {
            Column(name, it.key): ("tables", name, "key") for name, it in self._spec.tables.items() if it.key
        }
        unenforced = set()
        for column, where in keys.items():
            self._column(where, column)
            if not self._warehouse.enforces_unique(
                self._run, self._layer.source_of(column.table), column.name
            ):
                unenforced.add(column)
                if repeats_a_value(self._layer, self._run, column):
                    problem = f"{column.table}.{column.name} holds a value twice, so rows would count double."
                    raise self._layer.file.error(where, f"{problem} Name a unique column.")
        return unenforced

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
        """Have the database check an expression. Returns it, and what to select it from."""
        with self._at(where, Column(table, text) if text.isidentifier() else None):
            found = fragment(text, table, self._dialect)
            for other in found.tables[1:]:
                route = self._layer.routes[table].get(other)
                if not joined or route is None or fans_out(route):
                    others = ", or of a table that it refers to by one chain of joins" if joined else ""
                    raise BadSql(f"it cannot use {other}. Use columns of {table}{others}.")
            source = ", ".join(table_sql(self._layer, name) for name in found.tables)
            self._run(f"{use.format(found.sql)} FROM {source} LIMIT 0")
        return found.sql, source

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
