"""Trino."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, ClassVar

from sqlglot import exp

from trunkline.semantic.engines.dialect import Dialect
from trunkline.semantic.engines.expressions import Expression, call
from trunkline.semantic.engines.warehouse import Execute, Result, ServerWarehouse, fetched


class TrinoDialect(Dialect):
    name = "trino"
    marker = "?"
    types: ClassVar = {
        "text": "VARCHAR",
        "timestamp": "TIMESTAMP(6)",
        "timestamptz": "TIMESTAMP(6) WITH TIME ZONE",
    }
    not_a_number = "Cannot cast .* to DOUBLE"
    not_a_time = "cannot be cast to (date|timestamp)|Invalid format"
    # One sequence holds at most 10,000 numbers.
    series = (
        "SELECT date_add('day', high + low, DATE '{first}') AS day "
        "FROM UNNEST(sequence(0, {count}, 1000)) AS highs(high) "
        "CROSS JOIN UNNEST(sequence(0, 999)) AS lows(low) WHERE high + low < {count}"
    )

    def _parsed(self, text: exp.Expr, type: str) -> exp.Expr:
        if type != "timestamptz":
            return super()._parsed(text, type)
        return call("from_iso8601_timestamp", call("replace", text, " ", "T"))

    def day(self, node: exp.Expr, expression: Expression) -> exp.Expr:
        """Each value can have a zone of its own, so even UTC is named."""
        time = self.as_time(Expression(node, (), expression.kind, expression.type))
        return (
            self.cast(self._local(time), "date")
            if time.type == "timestamptz"
            else super().day(node, expression)
        )

    def _local(self, time: Expression) -> exp.Expr:
        return call("at_timezone", self.cast(time.tree, "timestamptz"), str(self.calendar.zone))


class Trino(ServerWarehouse):
    name = "trino"
    example = "trino://USER@HOST:8080/CATALOG/SCHEMA"
    driver = "trino"
    extra = "trino"
    dialect = TrinoDialect()
    is_read_only = False

    def explain(self, error: Exception) -> str:
        return getattr(error, "message", None) or super().explain(error)

    @contextmanager
    def _open(self, driver: Any, seconds: float) -> Iterator[Execute]:
        def execute(sql: str, parameters: Sequence[Any]) -> Result:
            return fetched(connection.cursor().execute(sql, list(parameters) or None))

        url = self._url
        catalog, _, schema = (url.database or "").partition("/")
        options: dict[str, Any] = {"user": url.username or "trunkline", "port": url.port, **self._options}
        if url.password:
            options["auth"] = driver.auth.BasicAuthentication(url.username, url.password)
            options.setdefault("http_scheme", "https")
        connection = driver.dbapi.connect(
            url.host,
            catalog=catalog or None,
            schema=schema or None,
            timezone="UTC",
            session_properties={"query_max_run_time": f"{math.ceil(seconds * 1000)}ms"},
            **options,
        )
        with closing(connection):
            yield execute
