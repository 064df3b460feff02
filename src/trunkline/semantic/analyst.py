"""Answering a query: checking its values, running it, and citing it."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from trunkline.core.askers import Asker
from trunkline.core.errors import ToolError
from trunkline.core.requests import whole_numbers
from trunkline.core.settings import suggestion
from trunkline.core.tools import Context
from trunkline.semantic import wording
from trunkline.semantic.access import check_role
from trunkline.semantic.checks import check_against_database, repeats_a_value
from trunkline.semantic.compiler import Compiler, Condition, Query, Statement
from trunkline.semantic.layer import Layer, spoken
from trunkline.semantic.periods import this_moment
from trunkline.semantic.warehouse import QueryFailed, QueryTimedOut, Row, Run, Warehouse
from trunkline.specialist.provenance import Freshness, cite

log = logging.getLogger(__name__)

LISTED_VALUES = 500
_LIST_SECONDS, _LISTS_KEPT = 300, 512


@dataclass(frozen=True, slots=True)
class Report:
    figures: str
    basis: str
    """What was counted, and what not to read into it."""


class Analyst:
    """A layer on its database. Every method blocks, so use it on a worker thread."""

    def __init__(self, layer: Layer, warehouse: Warehouse) -> None:
        self.layer, self._warehouse = layer, warehouse
        self._unenforced = check_against_database(layer, warehouse)
        self._listed: dict[tuple[Any, ...], tuple[float, list[Any]]] = {}

    def values_of(self, dimension: str, asker: Asker) -> list[Any]:
        """Those that the asker may see, as of lately. Empty where they are too many or too slow to list."""
        try:
            check_role(self.layer, asker)
            statement = self._compiler(asker).values_of(dimension, LISTED_VALUES + 1)
        except ToolError:
            return []  # the query itself will say why
        key = (statement.sql, *statement.parameters)
        expires, values = self._listed.get(key, (0, []))
        if expires <= time.monotonic():
            values = []
            with self._connected() as run, suppress(QueryTimedOut):
                values = [value for (value,) in run(statement.sql, statement.parameters)]
            values = values if len(values) <= LISTED_VALUES else []
            if len(self._listed) >= _LISTS_KEPT:
                self._listed.clear()
            self._listed[key] = (time.monotonic() + _LIST_SECONDS, values)
        return values

    def answer(self, asked: Query, context: Context) -> Report:
        """Raises `ToolError` when there is no right answer to give."""
        layer, limit = self.layer, self.layer.spec.limits.rows
        query = replace(asked, conditions=[self._resolved(each, context.asker) for each in asked.conditions])
        fetched = query.top if query.top and query.top <= limit else limit + 1
        statement = self._compiler(context.asker).answer(query, fetched)
        freshness, rows = self._run(statement)
        rows, truncated = rows[:limit], len(rows) > limit
        notes = wording.limitations(query, statement, len(rows), truncated)
        cite(
            context,
            statement.sql,
            parameters=statement.parameters,
            dialect=self._warehouse.dialect,
            columns=[*query.by, *query.metrics],
            rows=rows,
            definitions=self._definitions(query, statement),
            freshness=freshness,
            sampled=any(layer.spec.tables[table].sampled for table in statement.tables),
            truncated=truncated,
            caveats=notes,
            flags=["row-filtered"] if statement.restrictions else [],
        )
        basis = " ".join([wording.what_was_counted(layer, query, statement), *notes])
        return Report(wording.figures(layer, query, rows), basis)

    def _compiler(self, asker: Asker) -> Compiler:
        return Compiler(self.layer, self._warehouse.dialect, asker, this_moment())

    def _definitions(self, query: Query, statement: Statement) -> dict[str, str | tuple[str, str]]:
        names = (*query.metrics, *self.layer.parts_of(query.metrics))
        described = {spoken(name): self.layer.spec.metrics[name].description for name in names}
        return {
            **{
                term: (means, scope) if scope else means
                for term, (means, scope) in statement.definitions.items()
            },
            **{name: text for name, text in described.items() if text and name not in statement.definitions},
        }

    def _resolved(self, condition: Condition, asker: Asker) -> Condition:
        """With its values as the database spells them, since a misspelt one would count nothing."""
        name = condition.dimension
        if condition.operator not in ("is", "is not"):
            return replace(condition, values=list(map(_as_number, condition.values)))
        known = self.values_of(name, asker)
        if not all(any(_same(value, given) for value in known) for given in condition.values):
            statement = self._compiler(asker).values_of(name, LISTED_VALUES, condition.values)
            with self._connected() as run:
                known = [*known, *(value for (value,) in run(statement.sql, statement.parameters))]
        for given in condition.values:
            if not any(_same(value, given) for value in known):
                fix = suggestion(given, map(wording.as_text, known[:50])) if known else ""
                problem = f"No row that you may see has the {spoken(name)} “{wording.as_text(given)}”."
                raise ToolError(f"{problem} {fix}".strip())
        found = (value for given in condition.values for value in known if _same(value, given))
        return replace(condition, values=list(dict.fromkeys(found)))

    def _run(self, statement: Statement) -> tuple[dict[str, Freshness], list[Row]]:
        with self._connected() as run:
            for column in statement.unique & self._unenforced:
                if repeats_a_value(self.layer, run, column):
                    problem = f"{column.table}.{column.name} now holds a value twice"
                    raise ToolError(f"I gave no number, since rows would count double: {problem}.")
            # Read first, so that the rows are at least as new as it says.
            freshness = {self.layer.source_of(name): self._freshness(run, name) for name in statement.tables}
            return freshness, run(statement.sql, statement.parameters)

    @contextmanager
    def _connected(self) -> Iterator[Run]:
        try:
            with self._warehouse.connect() as run:
                yield run
        except QueryTimedOut:
            limit = f"{self._warehouse.seconds:g} s"
            raise ToolError(f"The query was stopped at its limit of {limit}. Try a shorter period.") from None
        except QueryFailed as error:
            log.error("A query of the semantic layer failed: %r", str(error))
            raise ToolError("The database could not answer that. The cause is in the agent's log.") from None

    def _freshness(self, run: Run, table: str) -> Freshness:
        rule = self.layer.spec.tables[table].freshness
        if rule is None:
            return None, None
        try:
            rows = run(rule.query)
        except QueryFailed as error:
            log.warning("The freshness of %r is unknown, since its query failed: %r", table, str(error))
            rows = []
        return rows[0][0] if rows else None, rule.max_age_seconds


def _as_number(value: Any) -> Any:
    """SQLite ranks any text above any number, so "5" must be compared as 5."""
    with suppress(ValueError):
        return whole_numbers(float(value))
    return value


def _same(known: Any, given: str) -> bool:
    if isinstance(known, float | Decimal):
        return bool(float(known) == _as_number(given))
    if isinstance(known, int):  # SQLite has no other true and false
        truth = {"true": "1", "yes": "1", "false": "0", "no": "0"}
        return str(int(known)) == truth.get(given.casefold(), given.strip())
    return spoken(str(known)).casefold().strip() == spoken(str(given)).casefold().strip()
