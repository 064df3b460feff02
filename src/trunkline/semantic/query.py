"""A question about metrics, and the SQL statement that answers it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from typing import Any, Literal, TypeVar

from trunkline.semantic.joins import Key
from trunkline.semantic.layer import GRAINS
from trunkline.semantic.time.calendar import moved

Operator = Literal["is", "is not", ">", ">=", "<", "<="]
Days = tuple[date, date]
"""The first and the last day of a time series."""
Moment = TypeVar("Moment", date, datetime)

NONE = "(none)"
BLANK = "(blank)"


def label_of(value: Any) -> str:
    """What a dimension's value is called, in an answer and in a filter."""
    return NONE if value is None else str(value) if str(value).strip() else BLANK


@dataclass(frozen=True, slots=True)
class Namesake:
    """One of several things that share a label."""

    label: Any
    key_name: str
    key: Any

    def __str__(self) -> str:
        return f"{label_of(self.label)} ({self.key_name} {self.key})"


@dataclass(frozen=True, slots=True)
class Condition:
    dimension: str
    operator: Operator
    values: Sequence[Any]
    """For `is` and `is not`, these may include None and a `Namesake`."""


@dataclass(frozen=True, slots=True)
class Having:
    metric: str
    operator: Operator
    value: float


@dataclass(frozen=True, slots=True)
class Interval:
    count: int
    unit: Literal["day", "month"]

    @classmethod
    def read(cls, text: str) -> "Interval":
        """Read a length such as "2 weeks"."""
        count, unit = text.removesuffix("s").split()
        size = {"day": 1, "week": 7, "month": 1, "quarter": 3, "year": 12}[unit]
        return cls(int(count) * size, "day" if unit in ("day", "week") else "month")

    def before(self, moment: Moment) -> Moment:
        return moved(moment, self.unit, -self.count)

    def end_before(self, end: Moment) -> Moment:
        """Move the first moment after a period back. Of a month that is too short, all days count."""
        earlier = self.before(end)
        if self.unit == "day" or earlier.day == end.day:
            return earlier
        following = earlier + timedelta(days=1)
        return datetime.combine(following, time(), end.tzinfo) if isinstance(end, datetime) else following


@dataclass(frozen=True, slots=True)
class Earlier:
    """The period to compare with. Each of its days is shown beside the day that is `shift` later."""

    start: datetime
    end: datetime
    shift: Interval


@dataclass(frozen=True, slots=True)
class Query:
    metrics: Sequence[str]
    by: Sequence[str] = ()
    conditions: Sequence[Condition] = ()
    start: datetime | None = None
    end: datetime | None = None
    """In the layer's time zone, as `start` is, and not included."""
    top: int | None = None
    lowest_first: bool = False
    having: Sequence[Having] = ()
    earlier: Earlier | None = None
    share: bool = False
    """Add each metric's share of its total."""

    @property
    def grains(self) -> list[str]:
        return [name for name in self.by if name in GRAINS]

    @property
    def dimensions(self) -> list[str]:
        return [name for name in self.by if name not in GRAINS]


@dataclass(slots=True)
class Statement:
    sql: str = ""
    parameters: list[Any] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    """Every table that it reads."""
    columns: list[str] = field(default_factory=list)
    """The groups, the metrics, and then any comparisons and shares."""
    units: dict[str, str] = field(default_factory=dict)
    checked: list[Key] = field(default_factory=list)
    """The keys that must be unique. The cell after `columns` is 0, or the place here of one that is not."""
    keyed: list[str] = field(default_factory=list)
    """The dimensions whose keys end each row."""
    definitions: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Each term's meaning, and whose that is."""
    windowed: set[str] = field(default_factory=set)
    """Metrics whose period is set by their definition."""
    window_end: datetime | None = None
    """When that period ends, if not now."""
    restrictions: dict[str, list[str]] = field(default_factory=dict)
    """The asker's attributes that rows were filtered by."""
    overlapping: list[str] = field(default_factory=list)
    """Metrics that may count a thing in several groups."""
