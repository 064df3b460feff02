"""MySQL and MariaDB, which by themselves ignore case, and take any text for a number with only a warning."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any, ClassVar

from sqlglot import exp

from trunkline.semantic.engines.dialect import Dialect
from trunkline.semantic.engines.expressions import Expression, binary, call
from trunkline.semantic.engines.warehouse import (
    CONNECT_SECONDS,
    Execute,
    QueryFailed,
    Result,
    ServerWarehouse,
    fetched,
)

_TYPES = {
    **dict.fromkeys((1, 2, 3, 8, 9, 13), "integer"),
    **dict.fromkeys((0, 246), "decimal"),
    **dict.fromkeys((7, 12), "timestamp"),
    **dict.fromkeys((15, 247, 248, 249, 250, 251, 252, 253, 254), "text"),
    4: "real",
    5: "double",
    10: "date",
}
"""The protocol's codes."""
_BAD_VALUE = (1292, 1366, 1411)
"""The warnings of a value that was replaced by 0 or NULL."""
_SESSION = (
    "SET time_zone = '+00:00', sql_mode = 'NO_UNSIGNED_SUBTRACTION', div_precision_increment = 20, "
    "sql_select_limit = 18446744073709551615, max_sort_length = 8192"
)


class MySQLDialect(Dialect):
    name = "mysql"
    marker = "?"
    types: ClassVar = {
        "text": "CHAR",
        "bigint": "SIGNED",
        "timestamp": "DATETIME(6)",
        "timestamptz": "DATETIME(6)",
    }
    not_a_number = "incorrect (DOUBLE|DECIMAL) value"
    not_a_time = "(?i)incorrect (date|datetime|integer) value"
    series = (
        "WITH RECURSIVE series(day) AS (SELECT DATE '{first}' UNION ALL "
        "SELECT day + INTERVAL 1 DAY FROM series WHERE day < DATE '{last}') SELECT day FROM series"
    )
    collation: ClassVar[str] = "utf8mb4_0900_bin"

    def distinguished(self, expression: Expression) -> Expression:
        if expression.type != "text" or isinstance(expression.tree, exp.Collate):
            return expression
        collated = exp.Collate(this=self.as_text(expression.tree), expression=exp.Var(this=self.collation))
        return replace(expression, tree=collated)

    def _parsed(self, text: exp.Expr, type: str) -> exp.Expr:
        if type == "timestamptz":
            text = call("REPLACE", call("REPLACE", text, "Z", ""), "+00:00", "")
        # Without the inner cast, MySQL reads a NULLIF as an integer on the way, and warns.
        return super()._parsed(self.as_text(text), type)

    def _local(self, time: Expression) -> exp.Expr:
        """CONVERT_TZ gives NULL unless the server's tables of zones were loaded."""
        return call("TIMESTAMPADD", exp.Var(this="MINUTE"), self._offset(time.tree), time.tree)

    def _first_day(self, unit: str, day: exp.Expr) -> exp.Expr:
        if unit == "week":
            return call("SUBDATE", day, call("WEEKDAY", day.copy()))
        if unit == "quarter":
            quarters = binary(exp.Sub, call("QUARTER", day.copy()), 1)
            return call("TIMESTAMPADD", exp.Var(this="QUARTER"), quarters, self._first_day("year", day))
        return self.cast(call("DATE_FORMAT", day, "%Y-%m-01" if unit == "month" else "%Y-01-01"), "date")


class MariaDBDialect(MySQLDialect):
    collation = "utf8mb4_nopad_bin"


class MySQL(ServerWarehouse):
    name = "mysql"
    example = "mysql://USER@HOST/NAME"
    driver = "pymysql"
    extra = "mysql"
    dialect: Dialect = MySQLDialect()
    name_parts = range(1, 3)

    tables_sql = "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()"
    unique_sql = """
        SELECT NULLIF(table_schema, DATABASE()), table_name, index_name, column_name, index_name = 'PRIMARY'
        FROM information_schema.statistics WHERE NOT non_unique AND table_schema = DATABASE()"""
    references_sql = """
        SELECT table_name, constraint_name, column_name, referenced_table_name, referenced_column_name
        FROM information_schema.key_column_usage
        WHERE table_schema = DATABASE() AND referenced_table_schema = DATABASE()"""

    def explain(self, error: Exception) -> str:
        return str(error.args[-1]) if error.args else super().explain(error)

    @contextmanager
    def _open(self, driver: Any, seconds: float) -> Iterator[Execute]:
        def execute(sql: str, parameters: Sequence[Any]) -> Result:
            # The driver would paste values into the statement. Prepared, the server keeps them apart.
            names = [f"@p{at}" for at in range(len(parameters))]
            cursor.execute("PREPARE query FROM %s", [sql])
            if parameters:
                cursor.execute(f"SET {', '.join(f'{name} = %s' for name in names)}", parameters)
            cursor.execute(f"EXECUTE query USING {', '.join(names)}" if names else "EXECUTE query")
            result = fetched(cursor, lambda code: _TYPES.get(code, "other"))
            for _, code, message in connection.show_warnings() if cursor.warning_count else ():
                if code in _BAD_VALUE or "interrupted" in message:
                    raise QueryFailed(message)
            return result

        address = self._url.translate_connect_args(username="user")
        waits = {"connect_timeout": CONNECT_SECONDS, "read_timeout": seconds + 2 * CONNECT_SECONDS}
        options = address | self._options | waits | {"charset": "utf8mb4", "autocommit": True}
        with closing(driver.connect(**options)) as connection:
            cursor = connection.cursor()
            if "MariaDB" in connection.get_server_info():
                self.dialect = MariaDBDialect()
                limits = f"max_statement_time = {seconds + 0.001:f}, max_recursive_iterations = 4000000"
            else:
                milliseconds = math.ceil(seconds * 1000) + 1
                limits = f"max_execution_time = {milliseconds}, cte_max_recursion_depth = 4000000"
            cursor.execute(f"{_SESSION}, {limits}")
            cursor.execute("SET SESSION TRANSACTION READ ONLY")
            yield execute
