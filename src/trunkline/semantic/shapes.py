"""What a semantic layer's YAML file may hold."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from trunkline.config.settings import Settings


def _listed(given: Any) -> Any:
    return given if isinstance(given, list) else [given]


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
    key: str | None = None
    """A column that is different in every row."""
    time: str | None = None
    """The column or expression that a period applies to."""
    freshness: Freshness | None = None
    """Without it, the table's freshness is unknown."""
    sampled: bool = False
    """It holds only a sample of the data."""


class Join(Settings):
    many: str
    """The column that refers to another table, as `orders.user_id`."""
    one: str
    """The unique column that it refers to, as `users.id`."""


class Named(Settings):
    description: str = ""
    """What it means, for the model and the reader."""
    aliases: Strings = Field(default_factory=list)
    """What else people call it."""


class Dimension(Named):
    table: str
    """The table whose rows it describes."""
    sql: str | None = None
    """A column or an expression. By default, the column with the dimension's name."""
    key: str | None = None
    """A column that keeps things of one label apart. By default the table's key, if this names its rows."""


class Metric(Named):
    table: str | None = None
    """The table whose rows it aggregates."""
    aggregate: Literal["count", "count_distinct", "sum", "average", "min", "max"] = "count"
    sql: str | None = None
    """The number to aggregate, or what to count distinct values of."""
    where: str | None = None
    """Which rows count."""
    time: str | None = None
    """In place of the table's `time`."""
    definition: str | None = None
    """A term under `definitions`, which also decides which rows count."""
    ratio: tuple[str, str] | None = None
    """Two other metrics, to divide the first by the second."""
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
    rows: int = Field(200, ge=1, le=10_000)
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
    limits: Limits = Field(default_factory=Limits)
    tables: dict[str, Annotated[Table, BeforeValidator(lambda given: given or {})]] = Field(min_length=1)
    joins: list[Join] = Field(default_factory=list)
    dimensions: dict[str, Dimension] = Field(default_factory=dict)
    metrics: dict[str, Metric] = Field(min_length=1)
    definitions: dict[str, Annotated[list[Definition], BeforeValidator(_listed)]] = Field(
        default_factory=dict
    )
    row_filters: list[RowFilter] = Field(default_factory=list)
