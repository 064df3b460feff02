"""Databricks SQL. This follows its documentation, and has not been run."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, ClassVar

from sqlglot import exp

from trunkline.semantic.engines.dialect import Dialect
from trunkline.semantic.engines.expressions import Expression, call
from trunkline.semantic.engines.warehouse import Execute, Result, ServerWarehouse, fetched


class DatabricksDialect(Dialect):
    name = "databricks"
    marker = ":p{}"
    types: ClassVar = {"text": "STRING", "timestamptz": "TIMESTAMP"}
    series = "SELECT explode(sequence(DATE '{first}', DATE '{last}')) AS day"

    def percentile(self, node: exp.Expr, fraction: float, discrete: bool) -> exp.Expr | None:
        return None if discrete else call("percentile", self.number(node), fraction)

    def _local(self, time: Expression) -> exp.Expr:
        return call("from_utc_timestamp", time.tree, str(self.calendar.zone))


class Databricks(ServerWarehouse):
    name = "databricks"
    example = "databricks://token:TOKEN@HOST?http_path=PATH&catalog=NAME&schema=NAME"
    driver = "databricks.sql"
    extra = "databricks"
    dialect = DatabricksDialect()
    is_read_only = False
    tables_sql = "SELECT table_name FROM information_schema.tables WHERE table_schema = current_schema()"

    @contextmanager
    def _open(self, driver: Any, seconds: float) -> Iterator[Execute]:
        def execute(sql: str, parameters: Sequence[Any]) -> Result:
            with connection.cursor() as cursor:
                return fetched(cursor.execute(sql, {f"p{at}": it for at, it in enumerate(parameters, 1)}))

        session = {"TIMEZONE": "UTC", "ANSI_MODE": "true", "STATEMENT_TIMEOUT": str(math.ceil(seconds))}
        connection = driver.connect(
            self._url.host, access_token=self._url.password, session_configuration=session, **self._options
        )
        with closing(connection):
            yield execute
