"""The statements that a layer runs for an asker."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from sqlglot import exp

from trunkline.core.askers import Asker
from trunkline.semantic.catalog import Catalog
from trunkline.semantic.compiler.answer import Answer
from trunkline.semantic.compiler.draft import Draft, count_distinct, distinct, has_value, ordered, union
from trunkline.semantic.compiler.parts import parts_for
from trunkline.semantic.compiler.scan import Scan
from trunkline.semantic.compiler.terms import Term, Terms
from trunkline.semantic.engines.expressions import binary, call, literal
from trunkline.semantic.query import Condition, Days, Query, Statement


class Compiler:
    """A builder of one statement for one asker. It raises `ToolError` for what has no right answer."""

    def __init__(self, catalog: Catalog, asker: Asker, now: datetime) -> None:
        self._draft = Draft(catalog, asker, now)
        self._layer = catalog.layer

    def answer(self, query: Query, limit: int, empty_groups: bool, days: Days | None = None) -> Statement:
        """A query by time needs its `days` for `empty_groups`, and wherever `needs_days` says so."""
        select = Answer(self._draft, query, days).select(empty_groups)
        return self._draft.finish(select, limit if query.by else None)

    def needs_days(self, query: Query) -> bool:
        """Tell whether the query has values for days with no rows, or reads rows from before its period."""
        is_timed = query.grains or query.start or query.end
        return bool(is_timed) and any(map(self._looks_beyond_rows, self._metrics_of(query)))

    def days_of(self, query: Query) -> Statement:
        """Select the first and the last day on which the query has rows."""
        draft = self._draft
        terms = Terms(draft)
        for name in self._metrics_of(query):
            terms.value(Term(name))
        plain = dict.fromkeys(Term(term.metric, term.filters) for term in terms.columns)
        parts = [part.days() for part in parts_for(draft, replace(query, by=query.grains), plain)]
        first = call("MIN", draft.name("parts", "first_day"))
        last = call("MAX", draft.name("parts", "last_day"))
        return draft.finish(
            draft.select({"earliest": first, "latest": last}, draft.subquery(union(parts), "parts"))
        )

    def values_of(self, name: str, limit: int) -> Statement:
        """Select a dimension's values that the asker may see."""
        scan = self._scan(name)
        select = scan.select({"__label": scan.dimension(name)}, [has_value(scan.dimension(name))])
        return self._draft.finish(distinct(select), limit)

    def things_called(self, name: str, labels: Sequence[object], limit: int) -> Statement:
        """Select the label and key of each thing that has one of these labels and is visible."""
        draft = self._draft
        scan = self._scan(name)
        columns = {"__label": scan.dimension(name), "__key": scan.key(name)}
        things = distinct(scan.select(columns, [scan.condition(Condition(name, "is", labels))]))
        select = draft.select(draft.names("things", columns), draft.subquery(things, "things"))
        select.set("order", exp.Order(expressions=[ordered(draft.name("things", "__key"))]))
        return draft.finish(select, limit)

    def shared_labels(self, name: str, key: str, labels: Sequence[object]) -> Statement:
        """Select those of these labels that go with several values of `key`, and with how many."""
        scan = self._scan(name)
        columns = {"__label": scan.dimension(name), "__count": count_distinct(scan.key(name, key))}
        having = exp.Having(this=binary(exp.GT, columns["__count"].copy(), 1))
        select = scan.select(columns, [scan.condition(Condition(name, "is", labels))], groups=1)
        select.set("having", having)
        return self._draft.finish(select)

    def any_row(self, table: str) -> Statement:
        return self._draft.finish(Scan(self._draft, table).select({"found": literal(1)}), 1)

    def _scan(self, dimension: str) -> Scan:
        return Scan(self._draft, self._layer.spec.dimensions[dimension].table, lists_values=True)

    def _metrics_of(self, query: Query) -> list[str]:
        return [*query.metrics, *(test.metric for test in query.having)]

    def _looks_beyond_rows(self, name: str) -> bool:
        metric = self._layer.spec.metrics[name]
        inputs = self._layer.inputs_of(name).values()
        is_offset = any(it.offset or it.offset_to or self._looks_beyond_rows(it.metric) for it in inputs)
        return bool(metric.cumulative or metric.every_period or is_offset)
