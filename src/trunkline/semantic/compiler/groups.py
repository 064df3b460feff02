"""The groups that exist whether or not a metric has rows in them, so that an empty one shows as zero."""

from collections.abc import Sequence

from sqlglot import exp

from trunkline.semantic.access import restrictions_on
from trunkline.semantic.compiler.draft import (
    Draft,
    any_of,
    count_distinct,
    count_rows,
    distinct,
    has_value,
    key_column,
)
from trunkline.semantic.compiler.scan import Scan
from trunkline.semantic.engines.expressions import binary, call, case, literal
from trunkline.semantic.joins import fans_out
from trunkline.semantic.query import Condition, Days, Query

MAX_COMBINATIONS = 100_000


class Groups:
    def __init__(self, draft: Draft, query: Query) -> None:
        self._draft = draft
        self._layer = layer = draft.layer
        self._query = query
        self._counted = {layer.spec.metrics[name].table or "" for name in layer.parts_of(query.metrics)}

    def select(self, days: Days | None) -> exp.Select:
        """Select the query's groups and their keys, by name. `days` is needed to group by time."""
        lists = [self._times(days)] if days and self._query.grains else []
        lists += (self._values(table, names) for table, names in self._related().items())
        if len(lists) == 1:
            return lists[0]
        first, *others = (self._draft.subquery(each, f"list_{at}") for at, each in enumerate(lists, 1))
        joins = [exp.Join(this=other, kind="CROSS") for other in others]
        limit = exp.Limit(expression=literal(MAX_COMBINATIONS))
        return exp.Select(expressions=[exp.Star()], from_=exp.From(this=first), joins=joins, limit=limit)

    def _times(self, days: Days) -> exp.Select:
        draft = self._draft
        columns = {it: draft.dialect.truncate(it, draft.name("calendar", "day")) for it in self._query.grains}
        return distinct(draft.select(columns, draft.subquery(draft.dialect.days(*days), "calendar")))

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
            for restriction in restrictions_on(self._layer, self._draft.asker, counted):
                for _, column in restriction.guard.deciding[counted]:
                    if table in restriction.guard.deciding or not self._layer.refers_to(column.table, table):
                        continue
                    route = self._layer.routes[column.table][table] or ()
                    holds_events = column.table in self._counted or self._layer.spec.tables[column.table].time
                    if column in route[0].start.columns or not holds_events:
                        return column.table
        return table

    def _values(self, table: str, names: Sequence[str]) -> exp.Select:
        scan = Scan(self._draft, table)
        where = [any_of(map(has_value, self._columns(scan, names).values()))]
        for condition in self._query.conditions:
            route = self._layer.route_to(table, condition.dimension)
            if route is not None and not fans_out(route):
                test = scan.condition(condition)
                if table in self._counted and condition.dimension not in names:
                    test = any_of([test, self._varies(table, names, condition)])
                where.append(test)
        return distinct(scan.select(self._columns(scan, names), where))

    def _varies(self, table: str, names: Sequence[str], condition: Condition) -> exp.Expr:
        """Test whether a filter picks rows within groups, as a status does in a region, or whole groups."""
        scan = Scan(self._draft, table)
        groups = self._columns(scan, names)
        filtered = scan.dimension(condition.dimension)
        has_none = case(binary(exp.LT, call("COUNT", filtered.copy()), count_rows()), literal(1), literal(0))
        select = scan.select(groups, [has_value(node.copy()) for node in groups.values()], len(groups))
        values = binary(exp.Add, count_distinct(filtered), has_none)
        select.set("having", exp.Having(this=binary(exp.GT, values, 1)))
        return exp.Exists(this=select)

    def _columns(self, scan: Scan, names: Sequence[str]) -> dict[str, exp.Expr]:
        keys = {key_column(name): scan.key(name) for name in names if name in self._draft.catalog.keys}
        return {name: scan.dimension(name) for name in names} | keys

    def _table_of(self, dimension: str) -> str:
        return self._layer.spec.dimensions[dimension].table
