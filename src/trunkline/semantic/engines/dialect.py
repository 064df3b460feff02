"""The SQL that differs between databases. The defaults are what most of them accept.

Methods take sqlglot nodes and return new ones, of which their arguments become a part.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from functools import cache
from typing import Any, ClassVar

import sqlglot
from sqlglot import exp

from trunkline.semantic.engines.expressions import (
    NUMBERS,
    TRUTH,
    AnyCase,
    Expression,
    binary,
    call,
    case,
    grouped,
    literal,
    read_number,
)
from trunkline.semantic.time.calendar import Calendar, first_whole_day
from trunkline.semantic.time.offsets import Change, offset_changes

Bind = Callable[[Any], exp.Expr]
"""Makes a value a parameter of the statement, and returns its placeholder."""

BOUNDS = {">=": exp.GTE, "<": exp.LT}
FUNCTIONS = {"sum": "SUM", "average": "AVG", "min": "MIN", "max": "MAX"}

_PARAMETER = re.compile(r"\0(\d+)\0")
_FIRST_TIME = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_TIME = datetime(2050, 1, 1, tzinfo=UTC)


def parameter(place: int) -> exp.Expr:
    """Stand for one of the values that `render` is given, counting from 1."""
    return exp.Var(this=f"\0{place}\0")


@cache
def _grammar(name: str) -> sqlglot.Dialect:
    return sqlglot.Dialect.get_or_raise(name)


@dataclass(frozen=True)
class Dialect:
    calendar: Calendar = field(default_factory=Calendar)
    span: tuple[datetime | None, datetime | None] = (None, None)
    """The times that a statement takes the day of, where that is known."""

    name: ClassVar[str]
    """As sqlglot calls it."""
    marker: ClassVar[str] = "${}"
    """How a parameter is written."""
    types: ClassVar[dict[str, str]] = {}
    """Its names for the common types, where they differ."""
    not_a_number: ClassVar[str] = "$^"
    """A pattern for what the database says when `as_number` meets other text."""
    not_a_time: ClassVar[str] = "$^"
    series: ClassVar[str]
    """A SELECT of `day`, for the {count} days from {first} to {last}."""

    def render(
        self, tree: exp.Expr, values: Sequence[Any] = (), pretty: bool = False
    ) -> tuple[str, list[Any]]:
        """Write a statement, and list its parameters in order. This may change the tree."""
        parameters: list[Any] = []
        written: dict[str, str] = {}

        def placeholder(found: re.Match[str]) -> str:
            if self.marker == "?" or found[1] not in written:
                parameters.append(values[int(found[1]) - 1])
                written[found[1]] = self._placeholder(len(parameters), parameters[-1])
            return written[found[1]]

        sql = _grammar(self.name).generate(tree, copy=False, comments=False, pretty=pretty)
        return _PARAMETER.sub(placeholder, sql), parameters

    def _placeholder(self, place: int, value: Any) -> str:
        return self.marker.format(place)

    def cast(self, node: exp.Expr, type: str) -> exp.Expr:
        name = self.types.get(type, type if '"' in type else type.upper())
        return exp.Cast(this=node, to=exp.DataType(this=exp.DType.USERDEFINED, kind=name))

    def null(self, expression: Expression | None) -> exp.Expr:
        """Write the NULL that stands for an expression, or for a number, in a UNION."""
        return exp.Null()

    def as_text(self, node: exp.Expr) -> exp.Expr:
        return self.cast(node, "text")

    def distinguished(self, expression: Expression) -> Expression:
        """Make texts that differ only in case or accents unequal."""
        return expression

    # Numbers

    def number(self, node: exp.Expr) -> exp.Expr:
        """Convert a number so that arithmetic keeps its fractions."""
        return self.cast(node, "double")

    def divide(self, left: exp.Expr, right: exp.Expr) -> exp.Expr:
        grammar = _grammar(self.name)
        # With other flags, sqlglot would add casts of its own.
        flags = {"typed": grammar.TYPED_DIVISION, "safe": grammar.SAFE_DIVISION}
        return exp.Div(this=self.number(left), expression=grouped(right), **flags)

    def exact(self, expression: Expression) -> Expression:
        """Read a 32-bit float as the decimal that it shows, since none of them equals 0.15."""
        if expression.type != "real":
            return expression
        return replace(expression, tree=self.number(self.as_text(expression.tree)), type="double")

    def as_number(self, node: exp.Expr, keep_text: bool = False) -> exp.Expr:
        """Read the number that a text spells, or NULL for a blank. Other text is an error.

        With `keep_text`, other text stays as it is, on a database where one column can hold both.
        """
        return self._parsed(call("NULLIF", call("TRIM", node), ""), "numeric")

    def _parsed(self, text: exp.Expr, type: str) -> exp.Expr:
        """Convert text to a `numeric`, a `date` or a `timestamptz`, or else fail."""
        return self.number(text) if type == "numeric" else self.cast(text, type)

    def aggregate(self, kind: str, node: exp.Expr, expression: Expression) -> exp.Expr:
        """Write a sum, average, min or max, which is NULL for no rows."""
        if kind not in ("sum", "average") or expression.kind != "float" or expression.sampled:
            return self._aggregate(kind, node, expression)
        # Floats that cancel, as 0.1 + 0.2 - 0.3, leave only noise. On a large table the test is slow.
        noise = binary(exp.Mul, 1e-14, call("MAX", call("ABS", node.copy())))
        cancels = binary(exp.LT, call("ABS", call("SUM", node.copy())), noise)
        return case(cancels, literal(0), self._aggregate(kind, node, expression))

    def _aggregate(self, kind: str, node: exp.Expr, expression: Expression) -> exp.Expr:
        # Some databases round an average to the decimals of its column.
        rounds = kind == "average" and expression.kind == "decimal"
        return call(FUNCTIONS[kind], self.number(node) if rounds else node)

    def percentile(self, node: exp.Expr, fraction: float, discrete: bool) -> exp.Expr | None:
        """Write an exact percentile, or return None if the database has no such aggregate."""
        return None

    def _within_group(self, node: exp.Expr, fraction: float, discrete: bool) -> exp.Expr:
        function = call("PERCENTILE_DISC" if discrete else "PERCENTILE_CONT", fraction)
        order = exp.Order(expressions=[node if discrete else self.number(node)])
        return exp.WithinGroup(this=function, expression=order)

    # Filters

    def one_of(self, node: exp.Expr, expression: Expression, values: Sequence[Any], bind: Bind) -> exp.Expr:
        """Test for any of these values. One that the expression's type cannot hold matches nothing."""
        tests: list[exp.Expr] = []
        if loose := [call("LOWER", bind(str(value))) for value in values if isinstance(value, AnyCase)]:
            lowered = replace(expression, tree=call("LOWER", self.as_text(node.copy())))
            tests.append(exp.In(this=self.distinguished(lowered).tree, expressions=loose))
        known = (value for value in values if not isinstance(value, AnyCase))
        bound = [it for value in known if (it := self._bound(value, expression, bind)) is not None]
        if bound:
            tests.append(exp.In(this=self._matched(node, expression), expressions=bound))
        if len(tests) == 2:
            return grouped(binary(exp.Or, *tests))
        return tests[0] if tests else binary(exp.EQ, 1, 0)

    def _matched(self, node: exp.Expr, expression: Expression) -> exp.Expr:
        if expression.kind == "other":
            return self.as_text(node)
        return self.distinguished(replace(expression, tree=node)).tree

    def _bound(self, value: Any, expression: Expression, bind: Bind) -> exp.Expr | None:
        if expression.kind in NUMBERS:
            number = read_number(value)
            if number is None:
                return None
            if number == number.to_integral_value() and abs(number) < 2**63:
                return bind(int(number))
            return bind(float(number) if expression.kind == "float" else number)
        if expression.kind == "boolean":
            truth = TRUTH.get(str(value).casefold())
            return None if truth is None else bind(truth)
        if expression.type in ("date", "timestamp", "timestamptz"):
            return self._moment(value, expression.type, bind)
        return bind(str(value))

    def comparable(
        self, node: exp.Expr, expression: Expression, value: Any, bind: Bind
    ) -> tuple[exp.Expr, exp.Expr]:
        """Return the two sides of a comparison, such as >, of a dimension with a value."""
        if expression.kind in ("date", "time"):
            time = self.as_time(replace(expression, tree=node))
            return time.tree, self._moment(value, time.type, bind)
        if isinstance(value, str):
            return node, bind(value)
        if expression.kind in NUMBERS:
            return node, self._bound(value, expression, bind) or exp.Null()
        return self.as_number(node), bind(value)

    # Times

    def as_time(self, expression: Expression) -> Expression:
        """Give a date or a time a form that compares rightly, also if it is stored as text."""
        if expression.type != "text":
            return expression
        text = call("NULLIF", call("TRIM", expression.tree), "")
        if expression.kind == "date":
            return replace(expression, tree=self._parsed(text, "date"), type="date")
        return replace(expression, tree=self._parsed(text, "timestamptz"), kind="time", type="timestamptz")

    def _moment(self, value: Any, type: str, bind: Bind) -> exp.Expr:
        return self.cast(bind(utc_text(value)), type)

    def time_test(
        self, node: exp.Expr, expression: Expression, operator: str, moment: datetime, bind: Bind
    ) -> exp.Expr:
        """Compare a time with a moment. A date has no zone, and stands for its local midnight."""
        bound = first_whole_day(moment) if expression.kind == "date" else moment
        time = self.as_time(replace(expression, tree=node))
        return binary(BOUNDS[operator], time.tree, self._moment(bound, time.type, bind))

    def day(self, node: exp.Expr, expression: Expression) -> exp.Expr:
        """Write the local date of a time. One that is stored with no zone is in UTC."""
        time = self.as_time(replace(expression, tree=node))
        if time.kind == "date":
            return time.tree
        return self.cast(time.tree if self.calendar.is_utc else self._local(time), "date")

    def _local(self, time: Expression) -> exp.Expr:
        """Every session is in UTC, so the cast reads a time with no zone rightly."""
        return call("timezone", str(self.calendar.zone), self.cast(time.tree, "timestamptz"))

    def _offset(self, utc_time: exp.Expr) -> exp.Expr:
        """Write the zone's offset in minutes at a time, for a database that may know no zones."""

        def chosen(changes: Sequence[Change]) -> exp.Expr:
            if len(changes) == 1:
                return literal(changes[0][1])
            half = len(changes) // 2
            is_before = binary(exp.LT, utc_time.copy(), utc_text(changes[half][0]))
            return case(is_before, chosen(changes[:half]), chosen(changes[half:]))

        start = (self.span[0] or _FIRST_TIME).astimezone(UTC)
        end = (self.span[1] or _LAST_TIME).astimezone(UTC)
        return chosen(offset_changes(self.calendar.zone, start, end))

    def truncate(self, grain: str, day: exp.Expr) -> exp.Expr:
        """Write the first day of the week, month or other unit that holds a day."""
        if grain == "day":
            return day
        unit = grain.removeprefix("fiscal_")
        step = "day" if unit == "week" else "month"
        lag = self.calendar.first_weekday if unit == "week" else self.calendar.first_month(grain) - 1
        return self.add(self._first_day(unit, self.add(day, -lag, step)), lag, step)

    def _first_day(self, unit: str, day: exp.Expr) -> exp.Expr:
        """Here a week starts on Monday, and a year in January."""
        return self.cast(call("DATE_TRUNC", unit, day), "date")

    def add(self, day: exp.Expr, count: int, unit: str) -> exp.Expr:
        """Add days or months. A day that the new month lacks becomes its last."""
        if not count:
            return day
        interval = exp.Interval(this=literal(str(abs(count))), unit=exp.Var(this=unit.upper()))
        return self.cast(binary(exp.Add if count > 0 else exp.Sub, day, interval), "date")

    def days(self, first: date, last: date) -> exp.Select:
        """Select a column `day`, with both of these days and all between them."""
        series = self.series.format(first=first, last=last, count=(last - first).days + 1)
        source = exp.From(this=exp.Var(this=f"({series}) AS days"))
        return exp.Select(expressions=[exp.column("day")], from_=source)


def utc_text(value: Any) -> str:
    """Write a time as every database reads it."""
    if isinstance(value, datetime) and value.tzinfo:
        return str(value.astimezone(UTC).replace(tzinfo=None))
    return str(value)
