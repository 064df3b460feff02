"""What start-up learnt of a layer in its database, for the compiler to build on."""

from dataclasses import dataclass, field, replace
from datetime import date, datetime

from sqlglot import exp

from trunkline.semantic.engines.dialect import Dialect
from trunkline.semantic.engines.expressions import Expression, literal
from trunkline.semantic.joins import Column, Key
from trunkline.semantic.layer import Layer
from trunkline.semantic.time.calendar import Calendar

SMALL_ROWS = 10_000
"""A check reads no more rows of a table than this."""


@dataclass(slots=True)
class Catalog:
    layer: Layer
    dialect: Dialect
    sources: dict[str, exp.Expr] = field(default_factory=dict)
    """Each table as the database names it, or its query."""
    large: set[str] = field(default_factory=set)
    """The tables of more than `SMALL_ROWS` rows."""
    unsampled: set[str] = field(default_factory=set)
    """The large tables whose first rows are slow or costly to read."""
    unenforced: set[Key] = field(default_factory=set)
    """The keys whose uniqueness the database does not enforce."""
    keys: dict[str, str] = field(default_factory=dict)
    """For each dimension that labels things, the column that tells them apart."""
    doubtful_keys: dict[str, str] = field(default_factory=dict)
    """The keys of dimensions that may be categories. Their equal labels are merged, with a remark."""
    values: dict[str, Expression] = field(default_factory=dict)
    """What each metric aggregates."""
    dimensions: dict[str, Expression] = field(default_factory=dict)
    expressions: dict[tuple[str, str], Expression] = field(default_factory=dict)
    """Conditions and times, by their text and table."""
    columns: dict[Column, Expression] = field(default_factory=dict)
    """The columns of joins, keys and row filters."""
    spine: tuple[date, date] | None = None
    """The first and the last day of dbt's time spine."""

    def source(self, table: str) -> exp.Expr:
        return self.sources[table].copy()

    def expression(self, text: str, table: str) -> Expression:
        return self.expressions[text, table]

    def dimension(self, name: str) -> Expression:
        return self.dimensions[name]

    def column(self, column: Column) -> Expression:
        return self.columns[column]

    def in_calendar(
        self, calendar: Calendar, start: datetime | None = None, end: datetime | None = None
    ) -> "Catalog":
        """Return the catalog for statements that take the days of times from `start` to `end`."""
        return replace(self, dialect=replace(self.dialect, calendar=calendar, span=(start, end)))

    def first_rows(self, count: int = SMALL_ROWS) -> "Catalog":
        """Return a catalog whose statements read only the first rows of a large table, or none of any."""
        cut = {table: self._first_rows(table, count) for table in (self.large if count else self.sources)}
        return replace(self, sources=self.sources | cut)

    def _first_rows(self, table: str, count: int) -> exp.Expr:
        limit = exp.Limit(expression=literal(0 if table in self.unsampled else count))
        source = exp.From(this=self.named(table))
        return exp.Subquery(this=exp.Select(expressions=[exp.Star()], from_=source, limit=limit))

    def named(self, table: str) -> exp.Expr:
        """Return a table's source under the name that its expressions use."""
        source = self.source(table)
        source.set("alias", exp.TableAlias(this=exp.to_identifier(table, quoted=True)))
        return source
