"""Reading the query tool's arguments, and refusing those that the layer has no name for."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from trunkline.config.settings import explain
from trunkline.core.errors import ToolError
from trunkline.core.events import Json
from trunkline.semantic.answers.wording import as_text, some_of
from trunkline.semantic.engines.warehouse import DATABASE_SAYS
from trunkline.semantic.layer import GRAINS, Layer, spoken
from trunkline.semantic.query import NONE, Condition, Having, Operator, Query
from trunkline.semantic.time.calendar import MONTHS, WEEKDAYS, Calendar
from trunkline.semantic.time.comparison import Compare, earlier_period
from trunkline.semantic.time.periods import FORMS, Period, find_period

_NEAREST = 3
_OPERATORS = {"=": "is", "==": "is", "!=": "is not", "<>": "is not"}


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    @field_validator("operator", mode="before", check_fields=False)
    @classmethod
    def _in_words(cls, given: Any) -> Any:
        return _OPERATORS.get(str(given), given)


class _Filter(_Part):
    dimension: str
    operator: Operator = "is"
    values: list[str] = Field(min_length=1, max_length=100)

    @field_validator("values", mode="before")
    @classmethod
    def _spelt(cls, given: Any) -> Any:
        values = given if isinstance(given, list) else [given]
        spelt = (NONE if value is None else value for value in values)
        return [str(value).lower() if isinstance(value, bool) else value for value in spelt]


class _Having(_Part):
    metric: str
    operator: Operator
    value: float = Field(allow_inf_nan=False)


class _Arguments(_Part):
    metrics: list[str] = Field(default_factory=list, max_length=12)
    by: list[str] = Field(default_factory=list, max_length=6)
    filters: list[_Filter] = Field(default_factory=list, max_length=20)
    having: list[_Having] = Field(default_factory=list, max_length=12)
    period: str = Field("", max_length=100)
    compare: Compare | Literal[""] = ""
    share: bool = False
    top: int | None = Field(None, ge=1)
    lowest_first: bool = False

    @field_validator("compare", mode="before")
    @classmethod
    def _spoken(cls, given: Any) -> Any:
        return _folded(given) if isinstance(given, str) else given


@dataclass(frozen=True, slots=True)
class Question:
    query: Query
    period: Period
    """As it was asked for. The query may take only the part of it that has passed."""
    calendar: Calendar
    now: datetime


def calendar_of(layer: Layer) -> Calendar:
    spec = layer.spec
    zone = ZoneInfo(spec.timezone)
    return Calendar(zone, WEEKDAYS.index(spec.week_starts), MONTHS.index(spec.fiscal_year_starts) + 1)


def read_question(given: Json, layer: Layer, calendar: Calendar, now: datetime) -> Question:
    """Raises `ToolError`, with what to write instead."""
    try:
        # Models send null or "" for what they mean to leave out.
        arguments = _Arguments.model_validate({key: value for key, value in given.items() if value})
    except ValidationError as error:
        raise ToolError(f"query cannot take that. {explain(error)}") from None
    if not arguments.metrics:
        raise ToolError(f"Name at least one of the metrics: {some_of(layer.metrics)}.")
    now = now.astimezone(calendar.zone)
    period = _period(arguments.period, now, calendar)
    metrics = [_known(layer, name, layer.metrics, "metric") for name in arguments.metrics]
    by = [_known(layer, name, [*layer.dimensions, *GRAINS], "dimension") for name in arguments.by]
    query = Query(
        metrics=list(dict.fromkeys(metrics)),
        by=list(dict.fromkeys(by)),
        conditions=[_condition(layer, each) for each in arguments.filters],
        having=[_having(layer, each) for each in arguments.having],
        start=period.start,
        end=period.end,
        share=arguments.share,
        top=arguments.top,
        lowest_first=arguments.lowest_first,
    )
    if period.is_to_date and period.end:
        query = replace(query, end=min(period.end, calendar.midnight(now.date() + timedelta(days=1))))
    if arguments.compare:
        query = _compared(query, period, arguments.compare, now)
    return Question(query, period, calendar, now)


def _period(text: str, now: datetime, calendar: Calendar) -> Period:
    words = " ".join(text.replace("_", " ").split())
    period = find_period(words, now, calendar) if words else Period("", None, None)
    if period is None or period.words != words:
        raise ToolError(f"I cannot read the period “{as_text(words)}”. Write it like {FORMS}.")
    return period


def _compared(query: Query, period: Period, compare: Compare, now: datetime) -> Query:
    """Of a period that is not over, the part that has passed is compared with as much of the earlier one."""
    if not period.start or period.start >= now:
        raise ToolError("To compare, give a period that has a start and has begun, such as “last month”.")
    query = replace(query, end=min(period.end or now, now))
    return replace(query, earlier=earlier_period(query, period.end or now, compare))


def _condition(layer: Layer, given: _Filter) -> Condition:
    name = _known(layer, given.dimension, layer.dimensions, "dimension")
    if len(given.values) > 1 and given.operator not in ("is", "is not"):
        raise ToolError(f"Compare {name} {given.operator} one value only.")
    return Condition(name, given.operator, given.values)


def _having(layer: Layer, given: _Having) -> Having:
    is_whole = given.value.is_integer() and abs(given.value) < 2**53
    value = int(given.value) if is_whole else given.value
    return Having(_known(layer, given.metric, layer.metrics, "metric"), given.operator, value)


def nearest(words: str, known: Collection[str]) -> str:
    from rapidfuzz import fuzz, process  # only a mistake needs it

    found = process.extract(words[:100], list(known), scorer=fuzz.WRatio, processor=_folded, limit=_NEAREST)
    return ", ".join(name for name, _, _ in found)


def _folded(name: str) -> str:
    return spoken(name).casefold()


def _known(layer: Layer, name: str, known: Collection[str], kind: str) -> str:
    if name in known:
        return name
    if found := next((other for other in known if _folded(other) == _folded(name)), None):
        return found
    table, _, field = name.replace("__", ".").rpartition(".")
    if field in known and field in layer.spec.dimensions and layer.spec.dimensions[field].table == table:
        return field  # as Ossie writes it, with its dataset
    if name in layer.left_out:
        reason, quotes, _ = layer.left_out[name].partition(DATABASE_SAYS)  # its words are for the operator
        reason += "the database does not accept it, as the agent's log explains" if quotes else ""
        raise ToolError(f"I cannot give {name}, which was left out: {reason.rstrip('.')}.")
    raise ToolError(
        f"There is no {kind} “{as_text(name)}”. The nearest are: {nearest(name, known) or 'none'}."
    )
