"""DuckDB: a database file, or Parquet and CSV files."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from threading import Timer
from typing import Any, ClassVar

from sqlglot import exp

from trunkline.semantic.engines.data_files import DataFiles, is_data_file
from trunkline.semantic.engines.dialect import Dialect
from trunkline.semantic.engines.expressions import call
from trunkline.semantic.engines.warehouse import Execute, FileWarehouse, QueryFailed, Result, fetched

# Left to itself, DuckDB downloads extensions, and reads Python's variables as tables.
_SESSION = (
    "SET autoinstall_known_extensions = false; SET python_enable_replacements = false; "
    "SET TimeZone = 'UTC'; SET enable_progress_bar = false"
)


class DuckDBDialect(Dialect):
    name = "duckdb"
    types: ClassVar = {"text": "VARCHAR"}
    not_a_number = "Could not convert string .* to (DOUBLE|.*INT)"
    not_a_time = "(date|timestamp) field"
    series = "SELECT DATE '{first}' + CAST(n AS INTEGER) AS day FROM range({count}) AS numbers(n)"

    def percentile(self, node: exp.Expr, fraction: float, discrete: bool) -> exp.Expr:
        if discrete:
            return call("quantile_disc", node, fraction)
        return call("quantile_cont", self.number(node), fraction)


class DuckDB(FileWarehouse):
    name = "duckdb"
    example = "duckdb:///shop.duckdb, or duckdb:///FOLDER for Parquet and CSV files"
    driver = "duckdb"
    extra = "duckdb"
    dialect = DuckDBDialect()

    tables_sql = """
        SELECT CASE WHEN table_schema <> current_schema() THEN table_schema || '.' ELSE '' END || table_name
        FROM information_schema.tables WHERE table_catalog = current_database()"""
    unique_sql = """
        SELECT NULLIF(schema_name, current_schema()), table_name, constraint_index,
            unnest(constraint_column_names), constraint_type = 'PRIMARY KEY'
        FROM duckdb_constraints() WHERE constraint_type IN ('PRIMARY KEY', 'UNIQUE')"""
    references_sql = """
        SELECT prefix || table_name, constraint_index, unnest(constraint_column_names),
            prefix || referenced_table, unnest(referenced_column_names)
        FROM duckdb_constraints(),
            (SELECT CASE WHEN schema_name <> current_schema() THEN schema_name || '.' ELSE '' END AS prefix)
        WHERE constraint_type = 'FOREIGN KEY'"""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        is_empty = self._location in ("", ":memory:")
        has_files = not is_empty and (self._path.is_dir() or is_data_file(self._path))
        self._files = DataFiles(self._path) if has_files else None
        self._is_database = not (is_empty or has_files)
        self.name_parts = range(2, 4) if self._is_database else range(1, 2)

    @contextmanager
    def _open(self, driver: Any, seconds: float) -> Iterator[Execute]:
        def execute(sql: str, parameters: Sequence[Any]) -> Result:
            # A read-only database would still let COPY write a file.
            if [it.type for it in connection.extract_statements(sql)] != [driver.StatementType.SELECT]:
                raise QueryFailed("the connection is read-only")
            timer = Timer(seconds, connection.interrupt)
            timer.start()
            try:
                return fetched(connection.execute(sql, parameters))
            finally:
                timer.cancel()

        path = str(self._path) if self._is_database else ":memory:"
        with closing(driver.connect(path, read_only=self._is_database)) as connection:
            connection.execute(_SESSION)
            if self._files:
                self._files.create_views(driver, connection)
            yield execute
