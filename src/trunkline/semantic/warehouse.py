"""Reading the user's own database: read-only, with bound parameters and a time limit."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Protocol

from trunkline.config.extras import missing_extra
from trunkline.core.errors import ConfigError, TrunklineError
from trunkline.core.tracing import mark_failed, span
from trunkline.store.engine.urls import parse_url, shown_url

SqlRow = tuple[Any, ...]

_POSTGRES = {"connect_timeout": 5, "tcp_user_timeout": 10_000, "client_encoding": "utf8"}
_IS_UNIQUE = {
    "sqlite": """
        SELECT 1 FROM pragma_table_info($1) WHERE pk GROUP BY NULL HAVING COUNT(*) = 1 AND MAX(name) = $2
        UNION ALL
        SELECT 1 FROM pragma_index_list($1) AS i, pragma_index_info(i.name) AS c
        WHERE i."unique" AND NOT i.partial GROUP BY i.name HAVING COUNT(*) = 1 AND MAX(c.name) = $2""",
    "postgresql": """
        SELECT 1 FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
        WHERE indrelid = to_regclass($1) AND attname = $2
        AND indisunique AND indisvalid AND indnkeyatts = 1 AND indpred IS NULL""",
}
_COLUMNS = {
    "sqlite": "SELECT name FROM pragma_table_info($1)",
    "postgresql": "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0",
}


class QueryFailed(TrunklineError):
    """A statement failed. The message is the database's own, and is for the operator."""


class QueryTimedOut(QueryFailed):
    pass


class Run(Protocol):
    def __call__(self, sql: str, parameters: Sequence[Any] = ()) -> list[SqlRow]:
        """Run one statement, whose parameters are written $1, $2 and so on."""


def quoted(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


class Warehouse:
    def __init__(self, url: str, seconds: float) -> None:
        usage = "Write the semantic layer's database as sqlite:///shop.db or postgresql://USER@HOST/NAME."
        parsed = parse_url(url)
        if not parsed:
            raise ConfigError(usage)
        self._url = parsed
        backend = self._url.get_backend_name()
        self.dialect = "postgresql" if backend == "postgres" else backend
        if self.dialect not in _IS_UNIQUE or (self.dialect == "sqlite" and not self._url.database):
            raise ConfigError(usage)
        self.seconds = seconds

    def __str__(self) -> str:
        return shown_url(self._url)

    @contextmanager
    def connect(self) -> Iterator[Run]:
        """Open a connection, or raise `QueryFailed`. This blocks, so use it on a worker thread."""
        with self._sqlite() if self.dialect == "sqlite" else self._postgresql() as execute:

            def run(sql: str, parameters: Sequence[Any] = ()) -> list[SqlRow]:
                attributes = {"db.system.name": self.dialect, "db.query.text": sql}
                with span("query", attributes, kind="CLIENT") as current:
                    try:
                        return execute(sql, parameters)
                    except QueryFailed as error:
                        mark_failed(current, type(error).__name__)
                        raise

            yield run

    def enforces_unique(self, run: Run, table: str, column: str) -> bool:
        return bool(run(_IS_UNIQUE[self.dialect], [self._in_catalog(table), column]))

    def columns_of(self, run: Run, table: str) -> list[str]:
        return [name for (name,) in run(_COLUMNS[self.dialect], [self._in_catalog(table)])]

    def _in_catalog(self, table: str) -> str:
        return table if self.dialect == "sqlite" else quoted(*table.split("."))

    @contextmanager
    def _sqlite(self) -> Iterator[Run]:
        def execute(sql: str, parameters: Sequence[Any] = ()) -> list[SqlRow]:
            deadline = time.monotonic() + self.seconds
            connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
            numbered = {str(at): value for at, value in enumerate(parameters, 1)}
            try:
                return connection.execute(sql, numbered).fetchall()
            except sqlite3.Error as error:
                raise (QueryTimedOut if time.monotonic() > deadline else QueryFailed)(str(error)) from None

        uri = f"{Path(self._url.database or '').absolute().as_uri()}?mode=ro"
        try:
            connection = sqlite3.connect(uri, timeout=self.seconds, uri=True)
        except sqlite3.Error as error:
            raise QueryFailed(str(error)) from None
        with closing(connection):
            yield execute

    @contextmanager
    def _postgresql(self) -> Iterator[Run]:
        try:
            import psycopg
        except ImportError:
            raise missing_extra("postgres", "PostgreSQL") from None

        def execute(sql: str, parameters: Sequence[Any] = ()) -> list[SqlRow]:
            try:
                # Set for one transaction only, which a connection pooler cannot lose or pass on.
                with connection.transaction(force_rollback=True):
                    connection.execute(f"SET LOCAL statement_timeout = {max(1, int(self.seconds * 1000))}")
                    connection.execute("SET LOCAL TIME ZONE 'UTC'; SET LOCAL extra_float_digits = 1")
                    return psycopg.RawCursor(connection).execute(sql, parameters).fetchall()
            except psycopg.Error as error:
                kind = QueryTimedOut if isinstance(error, psycopg.errors.QueryCanceled) else QueryFailed
                raise kind(error.diag.message_primary or str(error)) from None

        # Given one by one, since libpq and SQLAlchemy escape a URL differently.
        address = self._url.translate_connect_args(username="user", database="dbname")
        options: dict[str, Any] = _POSTGRES | address
        options |= {name: ",".join(values) for name, values in self._url.normalized_query.items()}
        try:
            connection = psycopg.connect(prepare_threshold=None, **options)
        except psycopg.Error as error:
            raise QueryFailed(str(error).splitlines()[0]) from None
        with closing(connection):
            connection.read_only = True
            yield execute
