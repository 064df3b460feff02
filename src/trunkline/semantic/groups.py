"""The groups that exist whether or not a metric has rows in them, so that an empty one shows as zero."""

from collections.abc import Iterator, Sequence
from datetime import date

from trunkline.core.askers import Asker
from trunkline.semantic.access import restrictions_on
from trunkline.semantic.catalog import Catalog
from trunkline.semantic.clauses import Select, key_column
from trunkline.semantic.query import Condition, Query, Statement
from trunkline.semantic.sql import days_between, truncated_to
from trunkline.semantic.warehouse import quoted

Days = tuple[date, date]
"""The first and the last day of a time series."""

MAX_COMBINATIONS = 100_000


class Groups:
    def __init__(self, catalog: Catalog, asker: Asker, statement: Statement, query: Query) -> None:
        self._catalog = catalog
        self._layer = layer = catalog.layer
        self._asker = asker
        self._statement = statement
        self._query = query
        self._counted = {layer.spec.metrics[name].table or "" for name in layer.parts_of(query.metrics)}

    def sql(self, days: Days | None) -> str:
        """A SELECT of the query's groups and their keys, by name. `days` is needed to group by time."""
        lists = [self._times(days)] if days else []
        lists += (self._values(table, names) for table, names in self._related().items())
        if len(lists) == 1:
            return lists[0]
        crossed = "\nCROSS JOIN ".join(f"({sql}) AS list_{at}" for at, sql in enumerate(lists, 1))
        return f"SELECT * FROM {crossed}\nLIMIT {MAX_COMBINATIONS}"

    def _times(self, days: Days) -> str:
        dialect = self._catalog.dialect
        grains = self._query.grains
        columns = (f"{truncated_to(grain, 'day', dialect)} AS {quoted(grain)}" for grain in grains)
        return f"SELECT DISTINCT {', '.join(columns)} FROM {days_between(*days, dialect)}"

    def _related(self) -> dict[str, list[str]]:
        """The dimensions, by the table that lists their real combinations, as a product has one category."""
        listing = {name: self._listing(self._table_of(name)) for name in self._query.dimensions}
        related: dict[str, list[str]] = {}
        for name, own in listing.items():
            referring = [table for table in listing.values() if self._layer.refers_to(table, own)]
            farthest = max(referring, key=lambda table: len(self._layer.routes[table][own] or ()))
            table = farthest if self._layer.refers_to(farthest, self._table_of(name)) else own
            related.setdefault(table, []).append(name)
        return related

    def _listing(self, table: str) -> str:
        """Where a table's groups are listed from. An open table must not show hidden regions as zero."""
        for counted in sorted(self._counted):
            for restriction in restrictions_on(self._layer, self._asker, counted):
                for _, column in restriction.guard.deciding[counted]:
                    if table in restriction.guard.deciding or not self._layer.refers_to(column.table, table):
                        continue
                    route = self._layer.routes[column.table][table] or ()
                    holds_events = column.table in self._counted or self._layer.spec.tables[column.table].time
                    if route[0].start == column or not holds_events:
                        return column.table
        return table

    def _values(self, table: str, names: Sequence[str]) -> str:
        select = self._select(table)
        columns = dict(self._columns(select, names))
        where = [f"({' OR '.join(f'{sql} IS NOT NULL' for sql in columns.values())})"]
        for condition in self._query.conditions:
            if self._layer.refers_to(table, self._table_of(condition.dimension)):
                test = select.condition(condition)
                if table in self._counted and condition.dimension not in names:
                    test = f"({test} OR {self._varies(table, names, condition)})"
                where.append(test)
        listed = ", ".join(f"{sql} AS {name}" for name, sql in columns.items())
        return f"SELECT DISTINCT {listed}\n{select.source(where)}"

    def _varies(self, table: str, names: Sequence[str], condition: Condition) -> str:
        """Test whether a filter picks rows within groups, as a status does in a region, or whole groups."""
        select = self._select(table)
        groups = [sql for _, sql in self._columns(select, names)]
        filtered = select.dimension(condition.dimension)
        source = select.source(f"{sql} IS NOT NULL" for sql in groups)
        values = f"COUNT(DISTINCT {filtered}) + CASE WHEN COUNT({filtered}) < COUNT(*) THEN 1 ELSE 0 END"
        return f"EXISTS (SELECT 1 {source} GROUP BY {', '.join(groups)} HAVING {values} > 1)"

    def _columns(self, select: Select, names: Sequence[str]) -> Iterator[tuple[str, str]]:
        for name in names:
            yield quoted(name), select.dimension(name)
            if name in self._catalog.keys:
                yield key_column(name), select.key(name)

    def _select(self, table: str) -> Select:
        return Select(self._catalog, self._asker, self._statement, table)

    def _table_of(self, dimension: str) -> str:
        return self._layer.spec.dimensions[dimension].table
