"""Running one query for one asker, with the few other statements that its answer depends on."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from trunkline.core.askers import Asker
from trunkline.core.errors import ToolError
from trunkline.core.provenance import without_noise
from trunkline.semantic import wording
from trunkline.semantic.catalog import Catalog
from trunkline.semantic.checks import repeats_a_value
from trunkline.semantic.compiler import Compiler
from trunkline.semantic.groups import Days
from trunkline.semantic.labels import told_apart
from trunkline.semantic.periods import this_moment
from trunkline.semantic.query import Query, Statement
from trunkline.semantic.warehouse import QueryFailed, Run, SqlRow
from trunkline.specialist.provenance import SourceAge

log = logging.getLogger(__name__)

# A placeholder such as 9999-12-31 must not stretch a series over millions of empty days.
_FIRST_DAY = date(1900, 1, 1)
_LAST_DAY = date(2099, 12, 31)


@dataclass(frozen=True, slots=True)
class QueryResult:
    statement: Statement
    rows: list[SqlRow]
    truncated: bool
    freshness: dict[str, SourceAge]
    notes: list[str]


class Execution:
    def __init__(self, catalog: Catalog, run: Run, asker: Asker, query: Query) -> None:
        self._catalog = catalog
        self._layer = catalog.layer
        self._run = run
        self._asker = asker
        self._query = query
        self._now = this_moment()

    def result(self) -> QueryResult:
        query = self._query
        limit = self._layer.spec.limits.rows
        fetched = query.top if query.top and query.top <= limit else limit + 1
        statement = plain = self._compiler().answer(query, fetched, empty_groups=False)
        days = self._days() if query.grains else None
        fills = bool(days or (query.by and not query.grains))
        if fills:
            statement = self._compiler().answer(query, fetched, True, days)
        self._check_keys(statement)
        # Read first, so that the rows are at least as new as it says.
        freshness = {self._layer.source_of(name): self._freshness(name) for name in statement.tables}
        rows = self._rows(statement)
        notes = []
        if fills and len(rows) > limit and self._crowded_by_empty_groups(rows):
            plain_rows = self._rows(plain)
            if query.dimensions or len(plain_rows) <= limit:
                statement = plain
                rows = plain_rows
                notes.append(wording.EMPTY_LEFT_OUT)
        elif fills and len(rows) == query.top and self._figure(rows[-1]) == 0:
            more = self._rows(self._compiler().answer(query, fetched + 1, True, days))[fetched:]
            if more and self._figure(more[0]) == 0:
                notes.append(wording.MORE_AT_ZERO)
        if not any(any(row[len(query.by) :][: len(query.metrics)]) for row in rows):
            notes += self._unmatched_attributes(statement)
        notes += self._merged_labels(rows[:limit])
        named = told_apart(self._catalog, query, statement.keyed, rows)
        cleaned = [tuple(map(without_noise, row)) for row in named[:limit]]
        return QueryResult(statement, cleaned, len(rows) > limit, freshness, notes)

    def _figure(self, row: SqlRow) -> object:
        return row[len(self._query.by)]

    def _crowded_by_empty_groups(self, rows: Sequence[SqlRow]) -> bool:
        """Tell whether empty groups fill a result that was cut, without being what was asked for."""
        asked_for = self._query.lowest_first and not self._query.grains
        return not asked_for and not all(map(self._figure, rows))

    def _days(self) -> Days | None:
        """Find the period's days. Where it is open, or not yet over, the rows say how far it goes."""
        start = self._query.start
        end = self._query.end
        first = start and self._first_day(start)
        last = (min(end or self._now, self._now) - timedelta(seconds=1)).date() if start or end else None
        if not (start and end and end <= self._now):
            [(earliest, latest)] = self._rows(self._compiler().days_of(self._query))
            if earliest:
                first = first or date.fromisoformat(max(earliest, str(_FIRST_DAY)))
                last = max(last or _FIRST_DAY, date.fromisoformat(min(latest, str(_LAST_DAY))))
        return (max(first, _FIRST_DAY), last) if first and last and first <= last else None

    def _first_day(self, start: datetime) -> date:
        """A period that starts at noon holds none of that day's rows, where rows have only a date."""
        metrics = (self._layer.spec.metrics[name] for name in self._layer.parts_of(self._query.metrics))
        times = (self._catalog.expression(self._layer.time_of(it) or "", it.table or "") for it in metrics)
        skipped = start.time() != time() and all(each.kind == "date" for each in times)
        return start.date() + timedelta(days=skipped)

    def _unmatched_attributes(self, statement: Statement) -> Iterator[str]:
        """A misspelt attribute hides every row, which must not pass for a real zero."""
        for guard in self._layer.guards:
            deciding = (guard.deciding.get(table, ()) for table in statement.tables)
            tables = {column.table for columns in deciding for _, column in columns}
            values = statement.restrictions.get(guard.rule.equals)
            if values and tables and not any(self._rows(self._compiler().any_row(name)) for name in tables):
                yield wording.unmatched_attribute(guard.rule.equals, values)

    def _merged_labels(self, rows: Sequence[SqlRow]) -> Iterator[str]:
        """Nothing tells for sure whether two rows with one label are one thing, so the reader is told."""
        query = self._query
        for name, key in self._catalog.doubtful_keys.items():
            labels = [row[query.by.index(name)] for row in rows] if name in query.by else []
            labels += (value for each in query.conditions if each.dimension == name for value in each.values)
            labels = [label for label in dict.fromkeys(labels) if label]
            if labels:
                shared = self._rows(self._compiler().shared_labels(name, key, labels))
                if ranked := [row for label in labels for row in shared if row[0] == label]:
                    yield wording.merged_labels(name, key, ranked)

    def _check_keys(self, statement: Statement) -> None:
        for column in statement.unique & self._catalog.unenforced:
            if repeats_a_value(self._layer, self._run, column):
                problem = f"{column.table}.{column.name} now holds a value twice"
                raise ToolError(f"I gave no number, since rows would count double: {problem}.")

    def _freshness(self, table: str) -> SourceAge:
        rule = self._layer.spec.tables[table].freshness
        if rule is None:
            return None, None
        try:
            rows = self._run(rule.query)
        except QueryFailed as error:
            log.warning("The freshness of %r is unknown, since its query failed: %r", table, str(error))
            rows = []
        return rows[0][0] if rows else None, rule.max_age_seconds

    def _compiler(self) -> Compiler:
        return Compiler(self._catalog, self._asker, self._now)

    def _rows(self, statement: Statement) -> list[SqlRow]:
        return self._run(statement.sql, statement.parameters)
