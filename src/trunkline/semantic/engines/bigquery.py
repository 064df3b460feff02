"""BigQuery. This follows its documentation, and has not been run."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from decimal import Decimal
from typing import Any, ClassVar

from sqlglot import exp

from trunkline.semantic.engines.dialect import Dialect
from trunkline.semantic.engines.expressions import Expression, call
from trunkline.semantic.engines.warehouse import Execute, Result, ServerWarehouse

_PARAMETER_TYPES = {bool: "BOOL", int: "INT64", float: "FLOAT64", Decimal: "BIGNUMERIC"}
_TYPES = {"FLOAT": "double", "TIMESTAMP": "timestamp with time zone"}


class BigQueryDialect(Dialect):
    name = "bigquery"
    marker = "@p{}"
    types: ClassVar = {
        "text": "STRING",
        "double": "FLOAT64",
        "timestamp": "DATETIME",
        "timestamptz": "TIMESTAMP",
    }
    series = "SELECT day FROM UNNEST(GENERATE_DATE_ARRAY(DATE '{first}', DATE '{last}')) AS day"

    def _local(self, time: Expression) -> exp.Expr:
        return call("DATE", self.cast(time.tree, "timestamptz"), str(self.calendar.zone))

    def _first_day(self, unit: str, day: exp.Expr) -> exp.Expr:
        return call("DATE_TRUNC", day, exp.Var(this="ISOWEEK" if unit == "week" else unit.upper()))


class BigQuery(ServerWarehouse):
    name = "bigquery"
    example = "bigquery://PROJECT/DATASET"
    driver = "google.cloud.bigquery"
    extra = "bigquery"
    dialect = BigQueryDialect()
    is_read_only = False
    limit_saves_work = False
    tables_sql = "SELECT table_name FROM INFORMATION_SCHEMA.TABLES"

    @contextmanager
    def _open(self, driver: Any, seconds: float) -> Iterator[Execute]:
        def execute(sql: str, parameters: Sequence[Any]) -> Result:
            bound = [
                driver.ScalarQueryParameter(f"p{at}", _PARAMETER_TYPES.get(type(value), "STRING"), value)
                for at, value in enumerate(parameters, 1)
            ]
            job = driver.QueryJobConfig(
                query_parameters=bound, default_dataset=dataset, job_timeout_ms=math.ceil(seconds * 1000)
            )
            rows = client.query_and_wait(sql, job_config=job, wait_timeout=seconds)
            columns = [(it.name, _TYPES.get(it.field_type, it.field_type)) for it in rows.schema]
            return Result([row.values() for row in rows], columns)

        dataset = self._url.database and f"{self._url.host}.{self._url.database}"
        with closing(driver.Client(self._url.host, location=self._options.get("location"))) as client:
            yield execute
