"""Snowflake. This follows its documentation, and has not been run."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, ClassVar

from sqlglot import exp

from trunkline.semantic.engines.dialect import Dialect
from trunkline.semantic.engines.expressions import Expression, call
from trunkline.semantic.engines.warehouse import Execute, Result, ServerWarehouse, fetched

_TYPES = {"FIXED": "decimal", "REAL": "double"}
# Names are written in quotes, and Snowflake stores most in capitals.
_SESSION = {"TIMEZONE": "UTC", "WEEK_START": 1, "QUOTED_IDENTIFIERS_IGNORE_CASE": True}


class SnowflakeDialect(Dialect):
    name = "snowflake"
    marker = "?"
    types: ClassVar = {"timestamp": "TIMESTAMP_NTZ", "timestamptz": "TIMESTAMP_LTZ"}
    series = (
        "SELECT DATEADD(day, index, DATE '{first}') AS day "
        "FROM TABLE(FLATTEN(ARRAY_GENERATE_RANGE(0, {count})))"
    )

    def percentile(self, node: exp.Expr, fraction: float, discrete: bool) -> exp.Expr:
        return self._within_group(node, fraction, discrete)

    def _local(self, time: Expression) -> exp.Expr:
        return call("CONVERT_TIMEZONE", str(self.calendar.zone), self.cast(time.tree, "timestamptz"))


class Snowflake(ServerWarehouse):
    name = "snowflake"
    example = "snowflake://USER:PASSWORD@ACCOUNT/DATABASE/SCHEMA?warehouse=NAME"
    driver = "snowflake.connector"
    extra = "snowflake"
    dialect = SnowflakeDialect()
    is_read_only = False

    @contextmanager
    def _open(self, driver: Any, seconds: float) -> Iterator[Execute]:
        def type_name(code: int) -> str:
            name: str = driver.constants.FIELD_ID_TO_NAME[code]
            return _TYPES.get(name, name)

        def execute(sql: str, parameters: Sequence[Any]) -> Result:
            return fetched(connection.cursor().execute(sql, parameters), type_name)

        options = self._url.translate_connect_args(username="user", host="account") | self._options
        options["database"], _, schema = options.get("database", "").partition("/")
        session = _SESSION | {"STATEMENT_TIMEOUT_IN_SECONDS": math.ceil(seconds)}
        connection = driver.connect(
            **{"schema": schema or None, **options}, paramstyle="qmark", session_parameters=session
        )
        with closing(connection):
            yield execute
