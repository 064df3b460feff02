"""Answering a query: checking its values, running it, and citing it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from trunkline.core.askers import Asker
from trunkline.core.errors import ToolError
from trunkline.core.tools import Context
from trunkline.semantic import wording
from trunkline.semantic.checks import check_against_database
from trunkline.semantic.execution import Execution
from trunkline.semantic.filters import check_consistent
from trunkline.semantic.layer import Layer, spoken
from trunkline.semantic.query import Query, Statement
from trunkline.semantic.sql import NOT_A_NUMBER
from trunkline.semantic.values import Values
from trunkline.semantic.warehouse import QueryFailed, QueryTimedOut, Warehouse
from trunkline.specialist.provenance import cite

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class QueryAnswer:
    figures: str
    basis: str
    """What was counted, and what not to read into it."""


class Analyst:
    """A layer on its database. Every method blocks, so use it on a worker thread."""

    def __init__(self, layer: Layer, warehouse: Warehouse) -> None:
        self.layer = layer
        self._warehouse = warehouse
        self._catalog = check_against_database(layer, warehouse)
        self._values = Values(self._catalog, warehouse)

    def values_of(self, dimension: str, asker: Asker) -> list[Any]:
        with self._explaining_failures():
            return self._values.of(dimension, asker)

    def answer(self, asked: Query, context: Context) -> QueryAnswer:
        """Raises `ToolError` when there is no right answer to give."""
        layer = self.layer
        asker = context.asker
        with self._explaining_failures():
            conditions = [self._values.resolved(each, asker) for each in asked.conditions]
            query = replace(asked, conditions=conditions)
            check_consistent(query.conditions)
            notes = list(self._shared_labels(query, asker))
            with self._warehouse.connect() as run:
                result = Execution(self._catalog, run, asker, query).result()
        statement = result.statement
        notes += [*result.notes, *wording.limitations(query, statement, len(result.rows), result.truncated)]
        cite(
            context,
            statement.sql,
            parameters=statement.parameters,
            dialect=self._warehouse.dialect,
            columns=[*query.by, *query.metrics],
            rows=result.rows,
            units={name: layer.spec.metrics[name].unit for name in query.metrics},
            definitions=self._definitions(query, statement),
            freshness=result.freshness,
            sampled=any(layer.spec.tables[table].sampled for table in statement.tables),
            truncated=result.truncated,
            caveats=notes,
            flags=["row-filtered"] if statement.restrictions else [],
        )
        basis = " ".join([wording.what_was_counted(layer, query, statement), *notes])
        return QueryAnswer(wording.figures(layer, query, result.rows), basis)

    def _shared_labels(self, query: Query, asker: Asker) -> Iterator[str]:
        for condition in query.conditions:
            name = condition.dimension
            lumps = condition.operator == "is not" or (condition.operator == "is" and name not in query.by)
            if lumps and (things := self._values.namesakes(name, condition.values, asker)):
                yield wording.shared_label(name, things)

    def _definitions(self, query: Query, statement: Statement) -> dict[str, str | tuple[str, str]]:
        names = (*query.metrics, *self.layer.parts_of(query.metrics))
        described = {spoken(name): self.layer.spec.metrics[name].description for name in names}
        terms = statement.definitions
        defined = {term: (means, scope) if scope else means for term, (means, scope) in terms.items()}
        return defined | {name: text for name, text in described.items() if text and name not in terms}

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except QueryTimedOut:
            limit = f"{self._warehouse.seconds:g} s"
            raise ToolError(f"The query was stopped at its limit of {limit}. Try a shorter period.") from None
        except QueryFailed as error:
            log.error("A query of the semantic layer failed: %r", str(error))
            if NOT_A_NUMBER[self._warehouse.dialect] in str(error):
                problem = "a row holds other text in place of a number"
                raise ToolError(f"I gave no figure, since {problem}.") from None
            raise ToolError("The database could not answer that. The cause is in the agent's log.") from None
