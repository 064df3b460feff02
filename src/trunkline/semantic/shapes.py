"""What a semantic layer's YAML file may hold."""

from typing import Annotated, Any, Literal, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BeforeValidator, Field

from trunkline.config.settings import Settings


def _listed(given: Any) -> Any:
    return given if isinstance(given, list) else [given]


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("write an IANA time zone, such as Europe/Berlin") from None
    return name


_LOWER = BeforeValidator(lambda given: given.lower() if isinstance(given, str) else given)

Grain = Literal["day", "week", "month", "quarter", "year", "fiscal_quarter", "fiscal_year"]
GRAINS: tuple[str, ...] = get_args(Grain)
Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
Month = Literal[
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
Aggregate = Literal["count", "count_distinct", "sum", "average", "min", "max", "median", "percentile"]
Duration = Annotated[str, Field(pattern=r"^[1-9]\d{0,3} (day|week|month|quarter|year)s?$")]
Strings = Annotated[list[str], BeforeValidator(_listed)]
Who = dict[str, Annotated[list[str | None], BeforeValidator(_listed)]]


class Freshness(Settings):
    query: str
    """A SELECT of the time when the table was last refreshed."""
    max_age_seconds: float = Field(ge=0)
    """The age beyond which it is overdue."""


class Table(Settings):
    table: str | None = None
    """Its name in the database, if that differs, such as `sales.orders`."""
    query: str | None = None
    """A SELECT that stands for the table."""
    columns: dict[str, str] = Field(default_factory=dict)
    """Expressions, by the names that joins, keys and row filters may use for them."""
    key: Strings = Field(default_factory=list)
    """The column or columns that are different in every row."""
    time: str | None = None
    """The column or expression that a period applies to."""
    freshness: Freshness | None = None
    """Without it, the table's freshness is unknown."""
    sampled: bool = False
    """It holds only a sample of the data."""


class Join(Settings):
    many: Strings = Field(min_length=1)
    """The column or columns that refer to another table, as `orders.user_id`."""
    one: Strings = Field(min_length=1)
    """The unique column or columns that they refer to, as `users.id`."""
    name: str = ""
    """What a dimension's `via` calls it."""


class Named(Settings):
    description: str = ""
    """What it means, for the model and the reader."""
    aliases: Strings = Field(default_factory=list)
    """What else people call it."""
    hidden: bool = False
    """Only other metrics may use it."""


class Dimension(Named):
    table: str
    """The table whose rows it describes."""
    sql: str | None = None
    """A column or an expression. By default, the column with the dimension's name."""
    key: str | None = None
    """A column that keeps things of one label apart. By default the table's key, if this names its rows."""
    via: Strings = Field(default_factory=list)
    """The names of the joins that lead to its table. By default, the shortest chain."""
    grain: Grain | None = None
    """The unit that a time is cut to."""


class Input(Settings):
    metric: str
    filters: Strings = Field(default_factory=list)
    """Conditions on dimensions, for this use of the metric."""
    offset: Duration | None = None
    """Take its value from this long before."""
    offset_to: Grain | None = None
    """Take its value from the first day of this unit."""


class Cumulative(Settings):
    window: Duration | None = None
    """How far back each value reaches. By default, to the first row."""
    to_date: Grain | None = None
    """Start again with each of these units."""
    take: Literal["end", "first", "last", "average"] = "end"
    """What stands for a week or a month: its end, or the first, last or average of the days with a value."""


class Snapshot(Settings):
    take: Literal["first", "last"] = "last"
    """Which day of each group of time counts, among those that have rows."""
    per: Strings = Field(default_factory=list)
    """Columns, such as an account's id, for each of which that day is chosen."""


class Metric(Named):
    table: str | None = None
    """The table whose rows it aggregates."""
    aggregate: Aggregate = "count"
    percentile: float = Field(0.5, ge=0, le=1)
    """For a percentile, the fraction of the values that lie below it."""
    discrete: bool = False
    """A percentile is one of the values, and never between two."""
    sql: str | None = None
    """The number to aggregate, or what to count distinct values of."""
    where: str | None = None
    """Which rows count."""
    filters: Strings = Field(default_factory=list)
    """Conditions on dimensions, such as `region = 'west'`, which all must hold."""
    time: str | None = None
    """In place of the table's `time`."""
    grain: Literal["day", "week", "month", "quarter", "year"] = "day"
    """The smallest unit of time that its rows tell apart."""
    once_per: str | None = None
    """A table that its own refers to. Each row of that table counts once in a group."""
    cumulative: Annotated[Cumulative | None, BeforeValidator(lambda it: {} if it is True else it)] = None
    """Each day's value takes in the days before it."""
    snapshot: Annotated[Snapshot | None, BeforeValidator(lambda it: {} if it is True else it)] = None
    """Its rows are balances, which do not add up over time."""
    fill: int | Literal["no data"] | None = None
    """Its value where there are no rows. By default 0 for a count or a sum."""
    every_period: bool = False
    """A series has all of its periods, even where `empty_groups` is off."""
    definition: str | None = None
    """A term under `definitions`, which also decides which rows count."""
    ratio: tuple[str, str] | None = None
    """Two other metrics, to divide the first by the second."""
    formula: str | None = None
    """An expression on other metrics, such as `revenue - cost` or `revenue / total(revenue)`."""
    inputs: dict[str, Input] = Field(default_factory=dict)
    """Names for the formula to use, for metrics that are filtered or taken from an earlier time."""
    unit: str = ""
    """A currency sign, `%` for a fraction shown as a percentage, or a word."""


class Definition(Settings):
    means: str
    """The definition in words."""
    when: Who = Field(default_factory=dict)
    """Whose definition it is; by default, everyone's."""
    where: str | None = None
    """Which rows count."""
    within_days: int | None = Field(None, ge=1, le=36_500)
    """Only rows of this many days count, up to now or to the end of the period that was asked for."""


class RowFilter(Settings):
    columns: Strings = Field(min_length=1)
    """Columns, as `users.region`. A table is filtered by the nearest of them that it refers to."""
    equals: str
    """The asker's attribute that the column must equal. With a list, any of its values will do."""
    unless: Annotated[list[Who], BeforeValidator(_listed)] = Field(default_factory=list)
    """Who sees every row."""
    open_tables: Strings = Field(default_factory=list)
    """Tables that everyone may see whole."""


class Limits(Settings):
    rows: int = Field(100_000, ge=1, le=1_000_000)
    """Rows in one result."""
    seconds: float = Field(10, gt=0, le=3600)
    """Time for one SQL statement."""


class LayerFile(Settings):
    name: str = "analytics"
    """The agent's name."""
    description: str = ""
    """What its card says. By default, a list of its metrics and dimensions."""
    examples: Strings = Field(default_factory=list)
    """Questions that it answers, by which a hub finds it."""
    roles: Strings = Field(default_factory=list)
    """Who may use it; by default, everyone."""
    extends: str | None = None
    """A dbt manifest or an Ossie document, which this file adds to."""
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"
    """Where days begin and end. By default, the asker's zone."""
    week_starts: Annotated[Weekday, _LOWER] = "monday"
    fiscal_year_starts: Annotated[Month, _LOWER] = "january"
    empty_groups: bool = True
    """A group with no rows is listed."""
    time_spine: Table | None = None
    """A table whose `time` holds every day. A series with no period runs over these days."""
    limits: Limits = Field(default_factory=Limits)
    tables: dict[str, Annotated[Table, BeforeValidator(lambda given: given or {})]] = Field(min_length=1)
    joins: list[Join] = Field(default_factory=list)
    dimensions: dict[str, Dimension] = Field(default_factory=dict)
    metrics: dict[str, Metric] = Field(min_length=1)
    definitions: dict[str, Annotated[list[Definition], BeforeValidator(_listed)]] = Field(
        default_factory=dict
    )
    row_filters: list[RowFilter] = Field(default_factory=list)
