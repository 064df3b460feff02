"""Putting the aggregates of a query's terms side by side, and working out its metrics from them."""

from dataclasses import replace
from functools import partial
from itertools import zip_longest

from sqlglot import exp

from trunkline.core.errors import ToolError
from trunkline.semantic.compiler.draft import Columns, Draft, all_of, any_of, has_value, ordered, union
from trunkline.semantic.compiler.groups import Groups
from trunkline.semantic.compiler.parts import group_columns, parts_for
from trunkline.semantic.compiler.scan import COMPARISONS
from trunkline.semantic.compiler.terms import ADDING_UP, Term, Terms, divided, other_type
from trunkline.semantic.compiler.uniqueness import repeated_key
from trunkline.semantic.engines.expressions import binary, call, literal
from trunkline.semantic.formulas import is_linear
from trunkline.semantic.layer import spoken
from trunkline.semantic.query import Days, Query

_REPEATED = "repeated_key"


class Answer:
    def __init__(self, draft: Draft, query: Query, days: Days | None) -> None:
        self._draft = draft
        self._layer = draft.layer
        self._query = query
        self._days = days
        self._groups = group_columns(draft, query)
        self._terms = Terms(draft)

    def select(self, empty_groups: bool) -> exp.Select:
        draft = self._draft
        query = self._query
        names = dict.fromkeys([*query.metrics, *(test.metric for test in query.having)])
        self._check_added_names({*names, *query.by})
        values = {name: self._terms.value(Term(name)) for name in names}
        for name in query.metrics if query.earlier else ():
            values[f"{name}_previous"] = self._terms.value(Term(name, earlier=True))
        for name in self._shared():
            total = self._terms.value(Term(name, total=True))
            values[f"{name}_share"] = divided(draft, self._terms.value(Term(name)), total)
        figures = self._figures(values, empty_groups)

        columns = self._shown()
        where = [self._holds(at) for at in range(len(query.having))]
        counted = draft.name("figures", _REPEATED) if draft.statement.checked else None
        if repeated := repeated_key(draft, counted):
            columns[_REPEATED] = repeated
            # Rows that count double could fail the test, and leave no row to tell of it.
            where = where and [any_of([all_of(where), binary(exp.GT, repeated.copy(), 0)])]
        columns |= draft.names("figures", self._groups[len(query.by) :])
        select = draft.select(columns, draft.subquery(figures, "figures"), where=where)
        if query.by:
            select.set("order", exp.Order(expressions=self._order()))
        return select

    def _check_added_names(self, taken: set[str]) -> None:
        endings = ("previous", "change", "change_percent") if self._query.earlier else ()
        added = [f"{name}_{ending}" for name in self._query.metrics for ending in endings]
        added += (f"{name}_share" for name in self._shared())
        if clash := next((name for name in added if name in taken), None):
            raise ToolError(
                f"{clash} is the name of a column that `compare` or `share` adds. Ask for it by itself."
            )

    def _shown(self) -> dict[str, exp.Expr]:
        """Write the columns of the result, and tell the statement their names and units."""
        draft = self._draft
        query = self._query
        units = {name: self._layer.spec.metrics[name].unit for name in query.metrics}
        columns = draft.names("figures", [*query.by, *query.metrics])
        for name in query.metrics if query.earlier else ():
            previous = draft.name("figures", f"{name}_previous")
            columns[f"{name}_previous"] = previous
            units[f"{name}_previous"] = units[name]
            if not other_type(draft, name):
                change = binary(exp.Sub, draft.name("figures", name), previous.copy())
                columns[f"{name}_change"] = change
                columns[f"{name}_change_percent"] = divided(
                    draft, change.copy(), call("ABS", previous.copy())
                )
                units |= {f"{name}_change": units[name], f"{name}_change_percent": "%"}
        for name in self._shared():
            columns[f"{name}_share"] = draft.name("figures", f"{name}_share")
            units[f"{name}_share"] = "%"
        draft.statement.columns = list(columns)
        draft.statement.units = units
        draft.statement.keyed = [name for name in query.by if name in draft.catalog.keys]
        return columns

    def _shared(self) -> list[str]:
        """List the metrics to give a share of."""
        if not self._query.share:
            return []
        if not self._query.by:
            raise ToolError("A share needs groups. Say what to group by.")
        names = list(filter(self._has_a_total, self._query.metrics))
        if not names:
            listed = " or ".join(map(spoken, self._query.metrics))
            raise ToolError(f"I cannot give a share of {listed}, since only counts and sums have a total.")
        return names

    def _has_a_total(self, name: str) -> bool:
        if name in self._layer.formulas:
            inputs = self._layer.inputs_of(name).values()
            return is_linear(self._layer.formulas[name]) and all(
                self._has_a_total(it.metric) for it in inputs
            )
        metric = self._layer.spec.metrics[name]
        is_of_one_day = metric.cumulative or metric.snapshot
        return metric.aggregate in ADDING_UP and not (is_of_one_day and not self._query.dimensions)

    def _holds(self, at: int) -> exp.Expr:
        test = self._query.having[at]
        if other_type(self._draft, test.metric):
            raise ToolError(f"I cannot compare {spoken(test.metric)} with a number.")
        figure = self._draft.name("figures", test.metric)
        return binary(COMPARISONS[test.operator], figure, self._draft.bind(test.value))

    def _order(self) -> list[exp.Expr]:
        query = self._query
        descending = dict.fromkeys([] if query.top else query.grains, False)
        descending[query.metrics[0]] = not query.lowest_first
        descending |= dict.fromkeys(self._groups, False)
        return [ordered(self._draft.name("figures", name), way) for name, way in descending.items()]

    def _figures(self, values: Columns, empty_groups: bool) -> exp.Select:
        """Select the groups, with these expressions on terms."""
        draft = self._draft
        terms = [term for term in self._terms.columns if not term.total]
        padded = partial(self._padded, terms)
        sources = parts_for(draft, self._query, terms)
        parts = [source.select(self._days, padded) for source in sources]
        if not parts:
            raise ToolError("A total alone has no groups. Ask for the metric that it is the total of.")
        if self._lists_groups(empty_groups, terms):
            listed = draft.subquery(Groups(draft, self._query).select(self._days), "all_groups")
            parts.append(draft.select({**draft.names("all_groups", self._groups), **padded({})}, listed))
        merges = len(parts) > 1
        totals = {term: f"total_{at}" for at, term in enumerate(self._terms.columns) if term.total}
        for term, place in self._terms.places:
            column = draft.name(totals.get(term, "parts"), self._terms.columns[term])
            place.set("this", f"MAX({column.name})" if merges else column.name)
        columns = {**draft.names("parts", self._groups), **values}
        if draft.statement.checked:
            for part, check in zip_longest(parts, (source.repeated for source in sources)):
                part.append("expressions", exp.Alias(this=check or literal(0), alias=draft.name(_REPEATED)))
            # Every row tells of it, since `top` may keep any of them.
            found = draft.name("parts", _REPEATED)
            columns[_REPEATED] = exp.Window(this=call("MAX", call("MAX", found))) if merges else found
        joins = [self._total(term, alias) for term, alias in totals.items()]
        source = draft.subquery(union(parts), "parts")
        select = draft.select(columns, source, joins, groups=len(self._groups) if merges else 0)
        if (
            self._query.earlier
            and self._query.by
            and not empty_groups
            and (self._query.top or self._query.having)
        ):
            # A group that only the earlier period has is not one of this period's lowest.
            current = (draft.name("parts", self._terms.columns[term]) for term in terms if not term.earlier)
            select.set("having", exp.Having(this=any_of(has_value(call("MAX", it)) for it in current)))
        return select

    def _padded(self, terms: list[Term], values: dict[Term, exp.Expr]) -> Columns:
        null = self._draft.dialect.null
        columns = self._terms.columns
        return {columns[it]: values.get(it) or null(other_type(self._draft, it.metric)) for it in terms}

    def _lists_groups(self, empty_groups: bool, terms: list[Term]) -> bool:
        query = self._query
        spec = self._layer.spec
        if not query.by or (query.grains and not self._days):
            return False
        if query.dimensions:
            return empty_groups and not any(spec.dimensions[name].via for name in query.dimensions)
        return empty_groups or any(spec.metrics[term.metric].every_period for term in terms)

    def _total(self, term: Term, alias: str) -> exp.Join:
        """Beside dimensions, each group of time has a total of its own."""
        draft = self._draft
        grains = self._query.grains if self._query.dimensions else []
        [part] = parts_for(draft, replace(self._query, by=grains), [term])
        source = draft.subquery(part.select(self._days, partial(self._padded, [term])), alias)
        if not grains:
            return exp.Join(this=source, kind="CROSS")
        on = all_of(binary(exp.EQ, draft.name(alias, it), draft.name("parts", it)) for it in grains)
        return exp.Join(this=source, side="LEFT", on=on)
