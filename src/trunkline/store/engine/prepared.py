"""Statements that every turn runs. SQLAlchemy's own execution would cost more than the database's."""

from typing import Any

from sqlalchemy import ClauseElement, Connection
from sqlalchemy.exc import DBAPIError

from trunkline.core.events import Json


class Prepared:
    """A statement that is compiled once for each dialect, and run on the driver's cursor. Rows are tuples."""

    def __init__(self, statement: ClauseElement) -> None:
        self._statement = statement
        self._compiled: dict[tuple[str, ...], tuple[str, Json]] = {}

    def __call__(self, connection: Connection, values: Json) -> Any:
        dialect = connection.dialect
        key = (dialect.name, *values)
        if key not in self._compiled:
            compiled = self._statement.compile(dialect=dialect, column_keys=list(values))
            self._compiled[key] = str(compiled), dict(compiled.params or {})
        sql, literals = self._compiled[key]
        raw: Any = connection.connection.dbapi_connection
        try:
            return raw.execute(sql, literals | values)
        except dialect.loaded_dbapi.Error as error:
            if broken := dialect.is_disconnect(error, raw, None):
                connection.invalidate()
            kind = dialect.loaded_dbapi.Error
            raise DBAPIError.instance(sql, None, error, kind, True, broken, dialect) from None
