"""A question about metrics, and the SQL statement that answers it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from trunkline.semantic.joins import Column
from trunkline.semantic.layer import GRAINS

Operator = Literal["is", "is not", ">", ">=", "<", "<="]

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
class Query:
    metrics: Sequence[str]
    by: Sequence[str] = ()
    conditions: Sequence[Condition] = ()
    start: datetime | None = None
    end: datetime | None = None
    """In UTC, as `start` is, and not included."""
    top: int | None = None
    lowest_first: bool = False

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
    unique: set[Column] = field(default_factory=set)
    """Its numbers are right only if these columns hold no value twice."""
    keyed: list[str] = field(default_factory=list)
    """The dimensions whose keys follow the metrics in each row."""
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
