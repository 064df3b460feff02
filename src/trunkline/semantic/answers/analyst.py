"""Answering a query: checking its values, running it, and saying what was counted."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from trunkline.core.askers import Asker
from trunkline.core.errors import ToolError
from trunkline.core.events import Json
from trunkline.semantic.access import check_role
from trunkline.semantic.answers import caveats, wording
from trunkline.semantic.answers.arguments import calendar_of, read_question
from trunkline.semantic.answers.execution import Execution, QueryResult
from trunkline.semantic.answers.filters import check_consistent
from trunkline.semantic.answers.values import ValueCache, Values
from trunkline.semantic.engines.warehouse import Connection, QueryFailed, QueryTimedOut, Warehouse
from trunkline.semantic.layer import Layer
from trunkline.semantic.query import Namesake, Query
from trunkline.semantic.startup.checks import check_against_database

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class QueryAnswer:
    query: Query
    result: QueryResult
    figures: str
    """A sentence, or a table of the first `shown` rows."""
    shown: int
    counted: str
    caveats: list[str]

    @property
    def basis(self) -> str:
        """What was counted, and what not to read into it."""
        return " ".join([self.counted, *self.caveats])


class Analyst:
    """A layer on its database. Every method blocks, so use it on a worker thread."""

    def __init__(self, layer: Layer, warehouse: Warehouse) -> None:
        self.layer = layer
        self.warehouse = warehouse
        self._catalog = check_against_database(layer, warehouse)
        self._cache: ValueCache = {}

    def values(self, asker: Asker) -> dict[str, list[Any]]:
        """List the values of each dimension that has few."""
        with self._connect() as connection:
            values = Values(self._catalog, connection, asker, self._cache)
            return {name: values.listed(name) for name in self.layer.dimensions}

    def answer(self, arguments: Json, asker: Asker, now: datetime, whole: bool = False) -> QueryAnswer:
        """Raises `ToolError` when there is no right answer to give. With `whole`, all rows are shown."""
        layer = self.layer
        check_role(layer, asker)
        question = read_question(arguments, layer, calendar_of(layer), now)
        catalog = self._catalog.in_calendar(question.calendar)
        with self._connect() as connection:
            values = Values(catalog, connection, asker, self._cache)
            conditions = [values.resolved(each, question.calendar.zone) for each in question.query.conditions]
            check_consistent(conditions)
            query = replace(question.query, conditions=conditions)
            question = replace(question, query=query)
            notes = list(self._shared_labels(query, values))
            result = Execution(catalog, connection, asker, question).result()
        notes += caveats.unseen_values(values.unseen, result.is_blank)
        notes += [*result.notes, *caveats.unfinished(question, result.rows)]
        notes += [*caveats.running_totals(layer, query), *caveats.counted_once(layer, query)]
        figures, shown = wording.figures(query, result.statement, result.rows, whole)
        notes += caveats.limitations(query, result.statement, len(result.rows), shown, result.truncated)
        counted = wording.what_was_counted(layer, query, result.statement, question.calendar, question.period)
        return QueryAnswer(query, result, figures, shown, counted, notes)

    def _shared_labels(self, query: Query, values: Values) -> Iterator[str]:
        for condition in query.conditions:
            name = condition.dimension
            lumps = condition.operator == "is not" or (condition.operator == "is" and name not in query.by)
            has_labels = any(it is not None and not isinstance(it, Namesake) for it in condition.values)
            if not (lumps and has_labels and name in self._catalog.keys):
                continue
            if things := values.namesakes(name, condition.values):
                yield caveats.shared_label(name, things)
            elif self._catalog.dimension(name).sampled:
                yield caveats.maybe_shared_label(name)

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        seconds = self.layer.spec.limits.seconds
        dialect = self._catalog.dialect
        try:
            with self.warehouse.connect(seconds) as connection:
                yield connection
        except QueryTimedOut:
            limit = f"{seconds:g} s"
            raise ToolError(f"The query was stopped at its limit of {limit}. Try a shorter period.") from None
        except QueryFailed as error:
            log.error("A query of the semantic layer failed: %r", str(error))
            if re.search(dialect.not_a_number, str(error)):
                raise ToolError(
                    "I gave no figure, since a row holds other text in place of a number."
                ) from None
            if re.search(dialect.not_a_time, str(error)):
                raise ToolError(
                    "I gave no figure, since a row holds other text in place of a time."
                ) from None
            raise ToolError("The database could not answer that. The cause is in the agent's log.") from None
