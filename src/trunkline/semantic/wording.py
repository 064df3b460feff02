"""A result in words: a sentence or a table, and what exactly was counted."""

from collections.abc import Sequence
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Any

from trunkline.models.local.markdown import cell
from trunkline.semantic.figures import figure
from trunkline.semantic.layer import Layer, spoken
from trunkline.semantic.query import Condition, Namesake, Query, Statement, label_of
from trunkline.semantic.warehouse import SqlRow

SHOWN_ROWS = 50
EMPTY_LEFT_OUT = "Groups with no rows are left out, since they would not all fit."
MORE_AT_ZERO = "More groups than those shown are at zero."
UNORDERED = "it is stored as text that is neither a plain number nor a date such as 2026-12-01"
_NAMED_THINGS = 5


def as_text(value: Any) -> str:
    """Escape a value from the database, so that Markdown and a terminal show it as it is."""
    return cell("".join(letter if letter.isprintable() else " " for letter in label_of(value)[:200]))


def _title(name: str) -> str:
    return name[:1].upper() + spoken(name[1:])


def _figure(value: Any, unit: str) -> str:
    if isinstance(value, int | float | Decimal):
        return figure(value, unit)
    return "no data" if value is None else as_text(value)


def figures(layer: Layer, query: Query, rows: Sequence[SqlRow]) -> str:
    units = [layer.spec.metrics[name].unit for name in query.metrics]
    groups = len(query.by)
    if not groups:
        named = zip(query.metrics, map(_figure, rows[0], units), strict=True)
        return " ".join(f"{_title(name)}: **{figure}**." for name, figure in named)
    if not rows:
        return "No rows match."
    table = [list(map(_title, (*query.by, *query.metrics))), ["---"] * groups + ["---:"] * len(units)]
    for row in rows[:SHOWN_ROWS]:
        table.append([*map(as_text, row[:groups]), *map(_figure, row[groups:], units)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in table)


def what_was_counted(layer: Layer, query: Query, statement: Statement) -> str:
    metrics = [(spoken(name), layer.spec.metrics[name].description.rstrip(".")) for name in query.metrics]
    clauses = [" and ".join(f"{name} ({meaning})" if meaning else name for name, meaning in metrics)]
    if query.by:
        clauses.append(f"by {' and '.join(map(spoken, query.by))}")
    if query.conditions:
        clauses.append(f"where {' and '.join(map(worded_condition, query.conditions))}")
    windowed = statement.windowed.issuperset(layer.parts_of(query.metrics))
    if not windowed:
        parts = (name for name in layer.parts_of(query.metrics) if name not in statement.windowed)
        times = dict.fromkeys(layer.time_of(layer.spec.metrics[name]) or "" for name in parts)
        dated = f" (UTC, by {' and '.join(map(as_text, times))})" if query.start or query.end else ""
        clauses.append(_period(query.start, query.end) + dated)
    if query.top and query.by:
        clauses.append(f"the {'lowest' if query.lowest_first else 'highest'} {query.top:,} only")
    sentences = [f"Counted: {', '.join(clauses)}."]
    for term, (meaning, scope) in statement.definitions.items():
        opening = f"For {as_text(scope)}" if scope else "Here"
        sentences.append(f"{opening}, “{term}” means: {meaning.rstrip('.')}.")
    if statement.windowed and (query.start or query.end or not windowed):
        names = " and ".join(map(spoken, sorted(statement.windowed)))
        sentences.append(f"That sets the period of {names}, which ends {_ending(statement.window_end)}.")
    for attribute, values in statement.restrictions.items():
        sentences.append(f"You see only the rows for your {spoken(attribute)}, {_listed(values)}.")
    return " ".join(sentences)


def worded_condition(condition: Condition) -> str:
    values = " or ".join(map(as_text, condition.values))
    return f"{spoken(condition.dimension)} {condition.operator} {values}"


def _listed(values: Sequence[Any]) -> str:
    *others, last = map(as_text, values)
    return f"{', '.join(others)} and {last}" if others else last


def shared_label(dimension: str, things: Sequence[Namesake]) -> str:
    named = _listed([*things[:_NAMED_THINGS], *(["others"] if len(things) > _NAMED_THINGS else [])])
    return f"More than one {spoken(dimension)} has that name, and the filter takes them together: {named}."


def merged_labels(dimension: str, key: str, counts: Sequence[SqlRow]) -> str:
    named = [f"{count:,} for {label}" for label, count in counts[:_NAMED_THINGS]]
    listed = _listed([*named, *(["others"] if len(counts) > _NAMED_THINGS else [])])
    problem = f"Where one {spoken(dimension)} has more than one {as_text(key)}"
    return f"{problem}, they are taken together: {listed}."


def unmatched_attribute(attribute: str, values: Sequence[str]) -> str:
    problem = f"No row at all has your {spoken(attribute)}, {_listed(values)}, so nothing was counted."
    return f"{problem} An admin should check how your account spells it."


def _moment(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d}" if moment.time() == time() else f"{moment:%Y-%m-%d %H:%M}"


def _ending(end: datetime | None) -> str:
    if end is None:
        return "now"
    return f"on {_moment(end - timedelta(days=1) if end.time() == time() else end)}"


def _period(start: datetime | None, end: datetime | None) -> str:
    if end is None:
        return f"since {_moment(start)}" if start else "over all time"
    last = _ending(end).removeprefix("on ")
    if start is None:
        return f"up to {last}"
    return f"on {last}" if last == _moment(start) else f"from {_moment(start)} to {last}"


def limitations(query: Query, statement: Statement, count: int, truncated: bool) -> list[str]:
    """List what a reader could take wrongly."""
    notes = []
    if truncated:
        notes.append(f"The result was cut at its limit of {count:,} rows; there are more.")
    if count > SHOWN_ROWS:
        notes.append(f"The first {SHOWN_ROWS} of {count:,} rows are shown; the rest are with the sources.")
    if statement.overlapping:
        names = " and ".join(map(spoken, statement.overlapping))
        groups = " or ".join(spoken(name) for name in query.dimensions)
        notes.append(f"One of the {names} can fall under more than one {groups}, so the rows do not add up.")
    return notes
