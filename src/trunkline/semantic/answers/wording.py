"""A result in words: a sentence or a table, and what exactly was counted."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Any

from trunkline.models.local.markdown import cell
from trunkline.semantic.answers.figures import figure
from trunkline.semantic.engines.warehouse import SqlRow
from trunkline.semantic.layer import Layer, spoken
from trunkline.semantic.query import Condition, Query, Statement, label_of
from trunkline.semantic.time.calendar import MONTHS, WEEKDAYS, Calendar
from trunkline.semantic.time.periods import Period

SHOWN_ROWS = 50
SHOWN_CHARACTERS = 6000
UNORDERED = "it is stored as text that is neither a plain number nor a date such as 2026-12-01"
_LISTED_NAMES = 40


def as_text(value: Any) -> str:
    """Escape a value from the database, so that Markdown and a terminal show it as it is."""
    return cell("".join(letter if letter.isprintable() else " " for letter in label_of(value)[:200]))


def listed(values: Sequence[Any]) -> str:
    *others, last = map(as_text, values)
    return f"{', '.join(others)} and {last}" if others else last


def some_of(names: Collection[str]) -> str:
    """List a layer's names, or the first of them if they would crowd a prompt."""
    more = len(names) - _LISTED_NAMES
    return ", ".join(list(names)[:_LISTED_NAMES]) + (f" and {more:,} more" if more > 0 else "")


def _title(name: str) -> str:
    return name[:1].upper() + spoken(name[1:])


def _figure(value: Any, unit: str) -> str:
    if isinstance(value, int | float | Decimal):
        return figure(+value, unit)
    return "no data" if value is None else as_text(value)


def figures(query: Query, statement: Statement, rows: Sequence[SqlRow], whole: bool) -> tuple[str, int]:
    """Write a whole result, or as much as suits a prompt, and count the rows in it."""
    groups = len(query.by)
    names = statement.columns[groups:]
    units = [statement.units.get(name, "") for name in names]
    if not rows:
        return "No rows match.", 0
    if not groups:
        named = zip(names, map(_figure, rows[0], units), strict=True)
        return " ".join(f"{_title(name)}: **{figure}**." for name, figure in named), 1
    lines = [_line(list(map(_title, statement.columns))), _line(["---"] * groups + ["---:"] * len(units))]
    for row in rows:
        lines.append(_line([*map(as_text, row[:groups]), *map(_figure, row[groups:], units)]))
        if not whole and (len(lines) - 2 == SHOWN_ROWS or sum(map(len, lines)) > SHOWN_CHARACTERS):
            break
    return "\n".join(lines), len(lines) - 2


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def what_was_counted(
    layer: Layer, query: Query, statement: Statement, calendar: Calendar, period: Period
) -> str:
    sentences = [f"Counted: {', '.join(_clauses(layer, query, statement, calendar))}."]
    for term, (meaning, scope) in statement.definitions.items():
        opening = f"For {as_text(scope)}" if scope else "Here"
        sentences.append(f"{opening}, “{term}” means: {meaning.rstrip('.')}.")
    if statement.windowed and (query.start or query.end or _dated(layer, query, statement)):
        names = " and ".join(map(spoken, sorted(statement.windowed)))
        ending = f"on {last_moment(statement.window_end)}" if statement.window_end else "now"
        sentences.append(f"That sets the period of {names}, which ends {ending}.")
    if "week" in query.by and calendar.first_weekday:
        sentences.append(f"Weeks start on {WEEKDAYS[calendar.first_weekday].title()}.")
    if period.is_fiscal or any(grain.startswith("fiscal") for grain in query.grains):
        month = MONTHS[calendar.first_fiscal_month - 1].title()
        sentences.append(f"A fiscal year starts in {month}, and is named for the year in which it ends.")
    for attribute, values in statement.restrictions.items():
        sentences.append(f"You see only the rows for your {spoken(attribute)}, {listed(values)}.")
    return " ".join(sentences)


def _clauses(layer: Layer, query: Query, statement: Statement, calendar: Calendar) -> Iterator[str]:
    metrics = [(spoken(name), layer.spec.metrics[name].description.rstrip(".")) for name in query.metrics]
    yield " and ".join(f"{name} ({meaning})" if meaning else name for name, meaning in metrics)
    if query.by:
        yield f"by {' and '.join(map(spoken, query.by))}"
    if query.conditions:
        yield f"where {' and '.join(map(worded_condition, query.conditions))}"
    if dated := _dated(layer, query, statement):
        times = dict.fromkeys(layer.time_of(layer.spec.metrics[name]) or "" for name in dated)
        is_timed = query.start or query.end or (query.grains and not calendar.is_utc)
        basis = f" ({calendar.zone}, by {' and '.join(map(as_text, times))})" if is_timed else ""
        yield _period(query.start, query.end) + basis
    if query.earlier:
        yield f"compared with the figures {_period(query.earlier.start, query.earlier.end)}"
    if query.having:
        tests = (f"{spoken(each.metric)} {each.operator} {each.value:,}" for each in query.having)
        yield f"only where {' and '.join(tests)}"
    if query.top and query.by:
        yield f"the {'lowest' if query.lowest_first else 'highest'} {query.top:,} only"


def _dated(layer: Layer, query: Query, statement: Statement) -> list[str]:
    """List the plain metrics that the query's period applies to."""
    return [name for name in layer.parts_of(query.metrics) if name not in statement.windowed]


def worded_condition(condition: Condition) -> str:
    values = (moment_text(it) if isinstance(it, datetime) else as_text(it) for it in condition.values)
    return f"{spoken(condition.dimension)} {condition.operator} {' or '.join(values)}"


def moment_text(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d}" if moment.time() == time() else f"{moment:%Y-%m-%d %H:%M}"


def last_moment(end: datetime) -> str:
    """Name the last day of a period that ends at midnight, or else its end."""
    return moment_text(end - timedelta(days=1) if end.time() == time() else end)


def _period(start: datetime | None, end: datetime | None) -> str:
    if end is None:
        return f"since {moment_text(start)}" if start else "over all time"
    last = last_moment(end)
    if start is None:
        return f"up to {last}"
    return f"on {last}" if last == moment_text(start) else f"from {moment_text(start)} to {last}"
