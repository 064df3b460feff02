"""Running one query for one asker, with the few other statements that its answer depends on."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from trunkline.core.askers import Asker
from trunkline.core.errors import ToolError
from trunkline.core.provenance import without_noise
from trunkline.semantic.answers import caveats
from trunkline.semantic.answers.arguments import Question
from trunkline.semantic.catalog import Catalog
from trunkline.semantic.compiler import Compiler
from trunkline.semantic.engines.warehouse import Connection, QueryFailed, SqlRow
from trunkline.semantic.query import Days, Namesake, Query, Statement
from trunkline.semantic.time.calendar import as_date, first_whole_day

log = logging.getLogger(__name__)

# A placeholder such as 9999-12-31 must not stretch a series over millions of empty days.
_FIRST_DAY = date(1900, 1, 1)
_LAST_DAY = date(2099, 12, 31)
_ROWS_WITH_EMPTY_GROUPS = 10_000
_LABELS_CHECKED = 200


@dataclass(frozen=True, slots=True)
class QueryResult:
    statement: Statement
    rows: list[SqlRow]
    truncated: bool
    is_blank: bool
    """Every figure is zero or missing."""
    freshness: dict[str, tuple[Any, float | None]]
    """When each table was refreshed, and how old it may get."""
    notes: list[str]


class Execution:
    def __init__(self, catalog: Catalog, connection: Connection, asker: Asker, question: Question) -> None:
        self._catalog = catalog
        self._layer = catalog.layer
        self._connection = connection
        self._asker = asker
        self._query = question.query
        self._calendar = question.calendar
        self._now = question.now
        self._notes: list[str] = []

    def result(self) -> QueryResult:
        query = self._query
        limit = self._layer.spec.limits.rows
        fetched = query.top if query.top and query.top <= limit else limit + 1
        days = self._find_days()
        fills = self._layer.spec.empty_groups and bool(days if query.grains else query.by)
        statement = self._compiler().answer(query, fetched, fills, days)
        # Read first, so that the rows are at least as new as it says.
        freshness = {self._layer.source_of(name): self._freshness(name) for name in statement.tables}
        rows = self._answer(statement)
        if fills and len(rows) > min(limit, _ROWS_WITH_EMPTY_GROUPS) and self._is_crowded(rows):
            plain = self._compiler().answer(query, fetched, False, days)
            plain_rows = self._answer(plain)
            if query.dimensions or len(plain_rows) <= limit:
                statement = plain
                rows = plain_rows
                self._notes.append(caveats.EMPTY_LEFT_OUT)
        elif fills and len(rows) == query.top and self._figure(rows[-1]) == 0:
            more = self._answer(self._compiler().answer(query, fetched + 1, True, days))[fetched:]
            if more and self._figure(more[0]) == 0:
                self._notes.append(caveats.MORE_AT_ZERO)
        is_blank = not any(any(row[len(query.by) : len(statement.columns)]) for row in rows)
        if is_blank:
            self._notes += self._unmatched_attributes(statement)
        self._notes += self._merged_labels(rows)
        named = _told_apart(self._catalog, query, statement, rows)
        cleaned = list(map(self._cleaned, named[:limit]))
        return QueryResult(statement, cleaned, len(rows) > limit, is_blank, freshness, self._notes)

    def _answer(self, statement: Statement) -> list[SqlRow]:
        """Run a query, and take out the column in which it reports a key that is not unique."""
        rows = self._rows(statement)
        if not statement.checked:
            return rows
        at = len(statement.columns)
        if place := next((row[at] for row in rows if row[at]), None):
            problem = f"{statement.checked[int(place) - 1]} now holds a value twice"
            raise ToolError(f"I gave no number, since rows would count double: {problem}.")
        return [(*row[:at], *row[at + 1 :]) for row in rows]

    def _cleaned(self, row: SqlRow) -> SqlRow:
        cells = list(map(without_noise, row))
        for grain in self._query.grains:
            at = self._query.by.index(grain)
            cells[at] = cells[at] and self._calendar.label(grain, as_date(cells[at]))
        return tuple(cells)

    def _figure(self, row: SqlRow) -> object:
        return row[len(self._query.by)]

    def _is_crowded(self, rows: Sequence[SqlRow]) -> bool:
        """Tell whether empty groups fill a long result, without being what was asked for."""
        asked_for = self._query.lowest_first and not self._query.grains
        return not asked_for and not all(map(self._figure, rows))

    def _find_days(self) -> Days | None:
        """Find the days of a series, if the query needs them, and tell the dialect which times matter."""
        query = self._query
        if self._compiler().needs_days(query):
            return self._days(self._catalog.spine)
        self._narrow(query.start, query.end)
        days = self._days(None) if query.grains and self._layer.spec.empty_groups else None
        if days and days[0] > _FIRST_DAY and days[1] < _LAST_DAY:
            first, last = map(self._calendar.midnight, days)
            self._narrow(query.start or first, query.end or last + timedelta(days=1))
        return days

    def _narrow(self, start: datetime | None, end: datetime | None) -> None:
        earlier = self._query.earlier
        self._catalog = self._catalog.in_calendar(self._calendar, earlier.start if earlier else start, end)

    def _days(self, spine: Days | None) -> Days | None:
        """Find the period's days. Where it is open, or not yet over, the rows say how far it goes."""
        start = self._query.start
        end = self._query.end
        first = start and self._first_day(start)
        last = (min(end or self._now, self._now) - timedelta(seconds=1)).date() if start or end else None
        if start and end and end <= self._now:
            pass
        elif spine:
            first = first or spine[0]
            last = last or min(spine[1], self._now.date())
        else:
            [(earliest, latest)] = self._rows(self._compiler().days_of(self._query))
            if earliest:
                first = first or max(as_date(earliest), _FIRST_DAY)
                last = max(last or _FIRST_DAY, min(as_date(latest), _LAST_DAY))
        return (max(first, _FIRST_DAY), last) if first and last and first <= last else None

    def _first_day(self, start: datetime) -> date:
        """A period that starts at noon holds none of that day's rows, where rows have only a date."""
        metrics = (self._layer.spec.metrics[name] for name in self._layer.parts_of(self._query.metrics))
        times = (
            self._catalog.expressions.get((self._layer.time_of(it) or "", it.table or "")) for it in metrics
        )
        return first_whole_day(start) if all(each and each.kind == "date" for each in times) else start.date()

    def _unmatched_attributes(self, statement: Statement) -> Iterator[str]:
        """A misspelt attribute hides every row, which must not pass for a real zero."""
        for guard in self._layer.guards:
            deciding = (guard.deciding.get(table, ()) for table in statement.tables)
            tables = {column.table for columns in deciding for _, column in columns}
            values = statement.restrictions.get(guard.rule.equals)
            if values and tables and not any(self._rows(self._sampler().any_row(name)) for name in tables):
                is_sure = self._catalog.large.isdisjoint(tables)
                yield caveats.unmatched_attribute(guard.rule.equals, values, is_sure)

    def _merged_labels(self, rows: Sequence[SqlRow]) -> Iterator[str]:
        """Nothing tells for sure whether two rows with one label are one thing, so the reader is told."""
        query = self._query
        for name, key in self._catalog.doubtful_keys.items():
            labels = [row[query.by.index(name)] for row in rows] if name in query.by else []
            labels += (value for each in query.conditions if each.dimension == name for value in each.values)
            labels = [label for label in dict.fromkeys(labels) if label][:_LABELS_CHECKED]
            if labels and self._catalog.dimension(name).sampled:
                yield caveats.maybe_merged_labels(name, key)
            elif labels:
                shared = self._rows(self._compiler().shared_labels(name, key, labels))
                if ranked := [row for label in labels for row in shared if row[0] == label]:
                    yield caveats.merged_labels(name, key, ranked)

    def _freshness(self, table: str) -> tuple[Any, float | None]:
        rule = self._layer.spec.tables[table].freshness
        if rule is None:
            return None, None
        try:
            rows = self._connection.rows(rule.query)
        except QueryFailed as error:
            log.warning("The freshness of %r is unknown, since its query failed: %r", table, str(error))
            rows = []
        return rows[0][0] if rows else None, rule.max_age_seconds

    def _compiler(self) -> Compiler:
        return Compiler(self._catalog, self._asker, self._now)

    def _sampler(self) -> Compiler:
        return Compiler(self._catalog.first_rows(), self._asker, self._now)

    def _rows(self, statement: Statement) -> list[SqlRow]:
        return self._connection.rows(statement.sql, statement.parameters)


def _told_apart(catalog: Catalog, query: Query, statement: Statement, rows: Sequence[SqlRow]) -> list[SqlRow]:
    """Take the keys out of the rows, and add them to those labels that several things have."""
    width = len(statement.columns)
    table = [list(row[:width]) for row in rows]
    for key_at, name in enumerate(statement.keyed, width):
        at = query.by.index(name)
        things = Counter(label for label, _ in {(row[at], row[key_at]) for row in rows})
        for cells, row in zip(table, rows, strict=True):
            if things[row[at]] > 1 and row[key_at] is not None:
                cells[at] = str(Namesake(row[at], catalog.keys[name], row[key_at]))
    return list(map(tuple, table))
