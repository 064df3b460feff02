"""Reading the user's own database: read-only, with bound parameters and a time limit."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import quote, unquote

from trunkline.core.errors import ConfigError, TrunklineError
from trunkline.core.tracing import mark_failed, span
from trunkline.semantic.engines.dialect import Dialect
from trunkline.semantic.sql import BadSql, check_select

if TYPE_CHECKING:
    from sqlalchemy import URL

CONNECT_SECONDS = 5
DATABASE_SAYS = "the database says: "

SqlRow = tuple[Any, ...]


class QueryFailed(TrunklineError):
    """A statement failed. The message is the database's own, and is for the operator."""


class CannotConnect(QueryFailed):
    pass


class QueryTimedOut(QueryFailed):
    pass


@dataclass(frozen=True, slots=True)
class Result:
    rows: list[SqlRow]
    columns: list[tuple[str, str]]
    """The name and the type of each."""


Execute = Callable[[str, Sequence[Any]], Result]


class Warehouse(ABC):
    name: ClassVar[str]
    """As traces and provenance call it."""
    example: ClassVar[str]
    """A URL, to show with a mistake."""
    driver: ClassVar[str]
    extra: ClassVar[str] = ""
    dialect: Dialect

    name_parts = range(3, 4)
    """Into how many parts a table's name may be cut down from dbt's database.schema.table."""
    is_read_only: ClassVar[bool] = True
    """The connection refuses to write. If not, each statement is parsed and must be a SELECT."""
    limit_saves_work: ClassVar[bool] = True
    """If not, reading a table's first rows costs as much as reading them all."""

    tables_sql: ClassVar[str] = (
        "SELECT table_name FROM information_schema.tables WHERE table_schema = CURRENT_SCHEMA"
    )
    """Selects the names of the tables and views that the URL leads to."""
    unique_sql: ClassVar[str] = ""
    """Selects the schema, table, name and column of each enforced unique key, and whether it is primary.

    The schema is NULL where it is the default one.
    """
    references_sql: ClassVar[str] = ""
    """Selects the table, name and column of each foreign key, and the table and column that it refers to."""

    def __init__(self, url: str) -> None:
        self._given = url

    @abstractmethod
    def _open(self, driver: Any, seconds: float) -> AbstractContextManager[Execute]:
        """Connect, in UTC and so that the database stops a statement after `seconds`."""

    @abstractmethod
    def public_url(self) -> str | None:
        """Return a URL that works from any folder, or None if it may hold a secret."""

    @contextmanager
    def connect(self, seconds: float) -> Iterator["Connection"]:
        """Give a connection that opens with its first statement. It blocks, so use a worker thread."""
        try:
            driver = import_module(self.driver)
        except ImportError:
            from trunkline.config.extras import missing_extra

            raise missing_extra(self.extra, type(self).__name__) from None

        @cache
        def opened() -> Execute:
            try:
                return stack.enter_context(self._open(driver, seconds))
            except Exception as error:  # drivers share no base class, and let their transport's errors out
                raise CannotConnect(self.explain(error)) from None

        with ExitStack() as stack:
            yield Connection(self, opened, seconds)

    def explain(self, error: Exception) -> str:
        return str(error).strip().partition("\n")[0] or type(error).__name__

    def _bad_url(self) -> ConfigError:
        return ConfigError(f"Write the semantic layer's database as {self.example}.")


class FileWarehouse(Warehouse):
    """A database that runs in this process."""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        address = url.partition("://")[2].partition("?")[0]
        if address[:1] not in ("", "/"):
            raise self._bad_url()
        self._location = unquote(address[1:])
        self._path = Path(self._location).absolute()

    def __str__(self) -> str:
        return self._given.partition("?")[0]

    def public_url(self) -> str:
        _, mark, options = self._given.partition("?")
        return f"{self._given.partition('://')[0]}:///{quote(str(self._path))}{mark}{options}"


class ServerWarehouse(Warehouse):
    def __init__(self, url: str) -> None:
        from trunkline.store.engine.urls import parse_url, shown_url  # slow to import

        super().__init__(url)
        parsed = parse_url(url)
        if parsed is None:
            raise self._bad_url()
        self._url: URL = parsed
        self._shown = shown_url(parsed)
        self._options = {name: ",".join(values) for name, values in parsed.normalized_query.items()}

    def __str__(self) -> str:
        return self._shown

    def public_url(self) -> str | None:
        return None if self._url.password or self._options else self._given


class Connection:
    def __init__(self, warehouse: Warehouse, opened: Callable[[], Execute], seconds: float) -> None:
        self.warehouse = warehouse
        self._opened = opened
        self._seconds = seconds

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[SqlRow]:
        return self.run(sql, parameters).rows

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> Result:
        """Run one statement, or raise `QueryFailed`."""
        warehouse = self.warehouse
        execute = self._opened()
        attributes = {"db.system.name": warehouse.name, "db.query.text": sql}
        with span("query", attributes, kind="CLIENT") as current:
            deadline = time.monotonic() + self._seconds
            try:
                if not warehouse.is_read_only:
                    check_select(sql, warehouse.dialect.name, bound=True)
                return execute(sql, parameters)
            except BadSql as error:
                raise QueryFailed(f"the connection is read-only: {error}") from None
            except Exception as error:
                kind = QueryTimedOut if time.monotonic() >= deadline else QueryFailed
                mark_failed(current, kind.__name__)
                raise kind(warehouse.explain(error)) from None


def fetched(cursor: Any, type_name: Callable[[Any], str] = str) -> Result:
    """Read the result of a DB-API cursor."""
    rows = list(map(tuple, cursor.fetchall()))
    return Result(rows, [(column[0], type_name(column[1])) for column in cursor.description or ()])
