"""What a reader could take wrongly in a result."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from trunkline.core.errors import ToolError
from trunkline.semantic.answers.arguments import Question
from trunkline.semantic.answers.values import Unseen
from trunkline.semantic.answers.wording import as_text, last_moment, listed, moment_text
from trunkline.semantic.engines.warehouse import SqlRow
from trunkline.semantic.layer import Layer, spoken
from trunkline.semantic.query import Namesake, Query, Statement
from trunkline.semantic.time.calendar import MONTHS_IN

EMPTY_LEFT_OUT = "Groups with no rows are left out, since they would not all fit."
MORE_AT_ZERO = "More groups than those shown are at zero."
_NAMED_THINGS = 5
_TAKEN = {
    "end": "taken on the last day",
    "first": "taken on the first day that has a value",
    "last": "taken on the last day that has a value",
    "average": "averaged over the days",
}


def _first_few(things: Sequence[object]) -> str:
    return listed([*things[:_NAMED_THINGS], *(["others"] if len(things) > _NAMED_THINGS else [])])


def shared_label(dimension: str, things: Sequence[Namesake]) -> str:
    named = _first_few(things)
    return f"More than one {spoken(dimension)} has that name, and the filter takes them together: {named}."


def maybe_shared_label(dimension: str) -> str:
    return f"If more than one {spoken(dimension)} has that name, the filter takes them together."


def merged_labels(dimension: str, key: str, counts: Sequence[SqlRow]) -> str:
    named = _first_few([f"{count:,} for {label}" for label, count in counts])
    return f"{maybe_merged_labels(dimension, key).removesuffix('.')}: {named}."


def maybe_merged_labels(dimension: str, key: str) -> str:
    return f"Where one {spoken(dimension)} has more than one {as_text(key)}, they are taken together."


def unmatched_attribute(attribute: str, values: Sequence[str], is_sure: bool) -> str:
    yours = f"your {spoken(attribute)}, {listed(values)}"
    if not is_sure:
        return f"Nothing was counted for {yours}. If that is odd, an admin should check how it is spelt."
    problem = f"No row at all has {yours}, so nothing was counted."
    return f"{problem} An admin should check how your account spells it."


def unseen_values(unseen: Sequence[Unseen], is_blank: bool) -> Iterator[str]:
    """A result with figures shows that a lone value is spelt rightly. A blank one is no sure zero."""
    for each in unseen:
        condition = each.condition
        value = f"the {spoken(condition.dimension)} “{as_text(each.given)}”"
        if is_blank and condition.operator == "is":
            problem = f"I found nothing to count for {value}, so it may be misspelt."
            raise ToolError(f"{problem} {each.suggestion}".strip())
        if condition.operator == "is not" or len(condition.values) > 1:
            yield f"The table is too large to check that any row has {value}."


def unfinished(question: Question, rows: Sequence[SqlRow]) -> Iterator[str]:
    """Say that the period, or one of its groups, is not yet over."""
    now = question.now
    start = question.period.start
    end = question.period.end
    query = question.query
    if start and start >= now + timedelta(seconds=1):
        yield "This period has not begun yet."
    elif end and end > now:
        yield f"This period is not over yet: it ends on {last_moment(end)}, and it is {moment_text(now)}."
        if query.earlier:
            yield "It is compared with the same part of the earlier period."
    else:
        for grain in query.grains:
            label = question.calendar.label(grain, question.calendar.first_day(grain, now.date()))
            if any(row[query.by.index(grain)] == label for row in rows):
                yield f"The {spoken(grain)} {label} is not over yet."
                return


def running_totals(layer: Layer, query: Query) -> Iterator[str]:
    """Say which day a running total is of, where a figure stands beside several days."""
    if "day" in query.by:
        return
    for name in layer.parts_of(query.metrics):
        running = layer.spec.metrics[name].cumulative
        if running and query.grains:
            unit = min(query.grains, key=lambda grain: MONTHS_IN.get(grain, 0))
            yield f"For each {spoken(unit)}, {spoken(name)} is {_TAKEN[running.take]}."
        elif running and (query.start or running.window or running.to_date):
            day = "on the period's last day, or today if that is sooner" if query.end else "today"
            yield f"{spoken(name).capitalize()} is taken {day}."


def counted_once(layer: Layer, query: Query) -> Iterator[str]:
    metrics = (layer.spec.metrics[name] for name in layer.parts_of(query.metrics))
    for one, many in dict.fromkeys((it.once_per, it.table or "") for it in metrics if it.once_per):
        condition = f"only if a counted row of {spoken(many)} refers to it"
        yield f"A row of {spoken(one)} counts once in a group, and {condition}."


def limitations(query: Query, statement: Statement, count: int, shown: int, truncated: bool) -> Iterator[str]:
    if truncated:
        yield f"The result was cut at its limit of {count:,} rows; there are more."
    if count > shown:
        yield f"The first {shown} of {count:,} rows are shown; all of them come with the answer."
    if statement.overlapping:
        names = " and ".join(map(spoken, statement.overlapping))
        groups = " or ".join(spoken(name) for name in query.dimensions)
        yield f"One of the {names} can fall under more than one {groups}, so the rows do not add up."
