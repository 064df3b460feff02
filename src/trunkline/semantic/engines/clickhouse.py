"""ClickHouse: a server, or chDB in this process."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from decimal import Decimal
from typing import Any, ClassVar
from urllib.parse import parse_qsl

from sqlglot import exp

from trunkline.semantic.engines.dialect import FUNCTIONS, Dialect
from trunkline.semantic.engines.expressions import Expression, call, case
from trunkline.semantic.engines.warehouse import (
    CONNECT_SECONDS,
    Execute,
    FileWarehouse,
    Result,
    ServerWarehouse,
    Warehouse,
)

# Left to itself, it fills a failed join with zeros, and reads a name as the alias before the column.
_STANDARD_SQL = {
    "join_use_nulls": 1,
    "join_default_strictness": "ALL",
    "prefer_column_name_to_alias": 1,
    "cast_keep_nullable": 1,
    "count_distinct_implementation": "uniqExact",
    "enable_extended_results_for_datetime_functions": 1,
    "precise_float_parsing": 1,
    "session_timezone": "UTC",
    "timeout_overflow_mode": "throw",
    "timeout_before_checking_execution_speed": 0,
}
_PARAMETER_TYPES = {bool: "Bool", int: "Int64"}
_FIRST_DAYS = {"week": "toMonday", "month": "toStartOfMonth", "quarter": "toStartOfQuarter"}


class ClickHouseDialect(Dialect):
    name = "clickhouse"
    types: ClassVar = {
        "text": "String",
        "bigint": "Int64",
        "double": "Float64",
        "date": "Date32",
        "timestamp": "DateTime64(6, 'UTC')",
        "timestamptz": "DateTime64(6, 'UTC')",
    }
    not_a_number = "Cannot (parse|read).*(Float|floating)"
    not_a_time = "Cannot (parse|read) (string .* as )?Date"
    series = "SELECT toDate32('{first}') + number AS day FROM numbers({count})"

    def _placeholder(self, place: int, value: Any) -> str:
        marker = f"{{p{place}:{_PARAMETER_TYPES.get(type(value), 'String')}}}"
        if isinstance(value, Decimal):
            return f"toDecimal256({marker}, {max(0, -int(value.as_tuple().exponent))})"
        # A parameter of this type would be read with less precision.
        return f"toFloat64({marker})" if isinstance(value, float) else marker

    def _aggregate(self, kind: str, node: exp.Expr, expression: Expression) -> exp.Expr:
        """Of no rows, the plain functions give 0 or 1970."""
        return call(f"{FUNCTIONS[kind].lower()}OrNull", node)

    def percentile(self, node: exp.Expr, fraction: float, discrete: bool) -> exp.Expr | None:
        return None if discrete else call(f"quantileExactInclusiveOrNull({fraction})", self.number(node))

    def _parsed(self, text: exp.Expr, type: str) -> exp.Expr:
        """Where text may be NULL, a conversion that fails gives NULL too."""
        filled = call("ifNull", text.copy(), "0" if type == "numeric" else "2000-01-01")
        parsed = call("toFloat64" if type == "numeric" else "toDate32", filled)
        if type == "timestamptz":
            parsed = call("parseDateTime64BestEffort", filled, 6, "UTC")
        return case(call("isNotNull", text), parsed)

    def day(self, node: exp.Expr, expression: Expression) -> exp.Expr:
        """A column can have a zone of its own, so even UTC is named."""
        time = self.as_time(Expression(node, (), expression.kind, expression.type))
        if time.kind == "date":
            return call("toDate32", time.tree)
        return call("toDate32", call("toTimeZone", time.tree, str(self.calendar.zone)))

    def _first_day(self, unit: str, day: exp.Expr) -> exp.Expr:
        return call(_FIRST_DAYS.get(unit, "toStartOfYear"), day)


class _ClickHouse(Warehouse):
    name = "clickhouse"
    driver = "clickhouse_connect"
    extra = "clickhouse"
    dialect = ClickHouseDialect()
    name_parts = range(1, 3)
    is_read_only = False  # a statement can set `readonly` only for itself
    tables_sql = "SELECT name FROM system.tables WHERE database = currentDatabase()"

    @contextmanager
    def _client(self, driver: Any, seconds: float, **options: Any) -> Iterator[Execute]:
        def execute(sql: str, parameters: Sequence[Any]) -> Result:
            named = {f"p{at}": value for at, value in enumerate(parameters, 1)}
            result = client.query(sql, named or None, settings)
            types = [column.name for column in result.column_types]
            columns = list(zip(result.column_names, types, strict=True))
            if not columns:  # a result with no rows does not name them
                described = client.query(f"DESCRIBE ({sql})", named or None, settings)
                columns = [(row[0], row[1]) for row in described.result_rows]
            return Result(list(map(tuple, result.result_rows)), columns)

        settings = _STANDARD_SQL | {"max_execution_time": seconds, "readonly": 2}
        with closing(driver.get_client(**options)) as client:
            yield execute


class ClickHouse(_ClickHouse, ServerWarehouse):
    example = "clickhouse://USER@HOST:8123/NAME"

    def _open(self, driver: Any, seconds: float) -> Any:
        waits = {"connect_timeout": CONNECT_SECONDS, "send_receive_timeout": seconds + 2 * CONNECT_SECONDS}
        options = self._url.translate_connect_args() | self._options | waits
        return self._client(driver, seconds, query_retries=0, **options)


class EmbeddedClickHouse(_ClickHouse, FileWarehouse):
    example = "chdb:///FOLDER?database=NAME"

    def _open(self, driver: Any, seconds: float) -> Any:
        if not self._path.is_dir():
            raise FileNotFoundError("there is no such folder")
        options = dict(parse_qsl(self._given.partition("?")[2]))
        return self._client(driver, seconds, interface="chdb", path=str(self._path), **options)
