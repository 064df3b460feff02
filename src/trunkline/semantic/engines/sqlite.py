"""SQLite, where any row of any column can hold text, and times are text."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlglot import exp

from trunkline.semantic.engines.dialect import BOUNDS, FUNCTIONS, Bind, Dialect, utc_text
from trunkline.semantic.engines.expressions import NUMBERS, Expression, binary, call, case, read_number
from trunkline.semantic.engines.warehouse import Execute, FileWarehouse, Result, fetched
from trunkline.semantic.time.calendar import MONTHS_IN


def _failure(problem: str) -> exp.Expr:
    """A query has no way to raise an error but to call a function wrongly. This one quotes its path."""
    return call("json_extract", "{}", problem)


class SQLiteDialect(Dialect):
    name = "sqlite"
    not_a_number = "not a number"
    not_a_time = "not a time"
    series = (
        "WITH RECURSIVE series(day) AS (SELECT '{first}' UNION ALL "
        "SELECT date(day, '+1 day') FROM series WHERE day < '{last}') SELECT day FROM series"
    )

    def number(self, node: exp.Expr) -> exp.Expr:
        return self.cast(node, "real")

    def as_number(self, node: exp.Expr, keep_text: bool = False) -> exp.Expr:
        # A cast makes 0 of any other text.
        number = self.cast(node.copy(), "numeric")
        other = node.copy() if keep_text else _failure(self.not_a_number)
        is_filled = binary(exp.NEQ, call("TRIM", node.copy()), "")
        return case(binary(exp.EQ, node, number.copy()), number, case(is_filled, other))

    def aggregate(self, kind: str, node: exp.Expr, expression: Expression) -> exp.Expr:
        if kind not in ("sum", "average") or expression.kind != "float":
            return call(FUNCTIONS[kind], node)
        # The sum loses the digits that adding makes unsure, so that 0.1 + 0.2 - 0.3 is 0.
        size = binary(exp.Mul, call("SUM", call("ABS", node.copy())), call("COUNT", exp.Star()))
        sure = binary(exp.Sub, 15, call("LENGTH", self.cast(size, "integer")))
        total = call("ROUND", call("SUM", node.copy()), call("MAX", 2, sure))
        return total if kind == "sum" else self.divide(total, call("COUNT", node))

    def _matched(self, node: exp.Expr, expression: Expression) -> exp.Expr:
        return node

    def _bound(self, value: Any, expression: Expression, bind: Bind) -> exp.Expr | None:
        number = read_number(value) if expression.kind in NUMBERS else None
        if number is None:
            return bind(value)
        is_whole = number == number.to_integral_value() and abs(number) < 2**63
        return bind(int(number) if is_whole else float(number))

    def comparable(
        self, node: exp.Expr, expression: Expression, value: Any, bind: Bind
    ) -> tuple[exp.Expr, exp.Expr]:
        """Any text, such as the '' of an imported file, would rank above every number."""
        checked = self.as_number(node) if expression.kind in NUMBERS else node
        return super().comparable(checked, expression, value, bind)

    def as_time(self, expression: Expression) -> Expression:
        function = "date" if expression.kind == "date" else "datetime"
        return replace(expression, tree=self._read(function, expression.tree))

    def _read(self, function: str, node: exp.Expr) -> exp.Expr:
        """A row whose time cannot be read must not drop out of every period unnoticed."""
        unreadable = case(binary(exp.NEQ, node.copy(), ""), _failure(self.not_a_time))
        return call("COALESCE", call(function, node), unreadable)

    def _moment(self, value: Any, type: str, bind: Bind) -> exp.Expr:
        return bind(utc_text(value))

    def time_test(
        self, node: exp.Expr, expression: Expression, operator: str, moment: datetime, bind: Bind
    ) -> exp.Expr:
        bound = bind(utc_text(moment))
        if not self.calendar.is_utc:
            bound = case(_is_date(node), bind(str(moment.replace(tzinfo=None))), bound)
        return binary(BOUNDS[operator], self._read("datetime", node), bound)

    def day(self, node: exp.Expr, expression: Expression) -> exp.Expr:
        day = self._read("date", node.copy())
        if self.calendar.is_utc or _is_call_of_date(node):
            return day
        offset = binary(exp.DPipe, self._offset(call("datetime", node.copy())), " minutes")
        return case(_is_date(node), day, call("date", self._read("datetime", node), offset))

    def truncate(self, grain: str, day: exp.Expr) -> exp.Expr:
        if grain == "day":
            return day
        if grain == "week":
            return call("date", day, "-6 days", f"weekday {(self.calendar.first_weekday + 1) % 7}")
        if grain in ("month", "year"):
            return call("date", day, f"start of {grain}")
        month = binary(exp.Add, call("strftime", "%m", day.copy()), 12 - self.calendar.first_month(grain))
        back = binary(exp.Sub, 0, binary(exp.Mod, month, MONTHS_IN[grain]))
        return call("date", day, "start of month", binary(exp.DPipe, back, " months"))

    def add(self, day: exp.Expr, count: int, unit: str) -> exp.Expr:
        if unit == "day":
            return call("date", day, f"{count:+} days")
        # By itself, SQLite takes a month after January 31 to be in March.
        last = call("date", day.copy(), "start of month", f"{count + 1:+} months", "-1 day")
        return call("MIN", call("date", day, f"{count:+} months"), last)


def _is_date(node: exp.Expr) -> exp.Expr:
    """One column can hold both times, which are moved to the zone, and dates, which are not."""
    return binary(exp.LTE, call("LENGTH", node.copy()), len("2026-12-01"))


def _is_call_of_date(node: exp.Expr) -> bool:
    inner = node.unnest()
    return isinstance(inner, exp.Date) or (isinstance(inner, exp.Cast) and inner.is_type("date"))


class SQLite(FileWarehouse):
    name = "sqlite"
    example = "sqlite:///shop.db"
    driver = "sqlite3"
    dialect = SQLiteDialect()
    name_parts = range(1, 3)

    tables_sql = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
    unique_sql = """
        SELECT NULL, t.name, '', c.name, 1 FROM sqlite_master AS t, pragma_table_info(t.name) AS c
        WHERE t.type = 'table' AND t.rootpage AND c.pk
        UNION ALL
        SELECT NULL, t.name, i.name, c.name, 0
        FROM sqlite_master AS t, pragma_index_list(t.name) AS i, pragma_index_info(i.name) AS c
        WHERE t.type = 'table' AND i."unique" AND NOT i.partial"""
    references_sql = """
        SELECT t.name, k.id, k."from", k."table",
            COALESCE(k."to", (SELECT name FROM pragma_table_info(k."table") WHERE pk = k.seq + 1))
        FROM sqlite_master AS t, pragma_foreign_key_list(t.name) AS k WHERE t.type = 'table'"""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        if not self._location:
            raise self._bad_url()

    @contextmanager
    def _open(self, driver: Any, seconds: float) -> Iterator[Execute]:
        def execute(sql: str, parameters: Sequence[Any]) -> Result:
            deadline = time.monotonic() + seconds
            connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
            numbered = {str(at): value for at, value in enumerate(parameters, 1)}
            return fetched(connection.execute(sql, numbered), lambda _: "")

        uri = f"{self._path.as_uri()}?mode=ro"
        with closing(driver.connect(uri, timeout=seconds, uri=True)) as connection:
            connection.execute("SELECT 1 FROM sqlite_master LIMIT 1").close()  # fails if it is no database
            yield execute
