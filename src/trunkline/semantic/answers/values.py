"""The values of dimensions that an asker may see, and a query's filters checked against them.

Of a large table only the first rows are read, so a value that they lack may still be right.
"""

import logging
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any

from trunkline.config.settings import suggestion
from trunkline.core.askers import Asker
from trunkline.core.errors import ToolError
from trunkline.semantic.access import check_role, restrictions_on
from trunkline.semantic.answers.filters import as_given, comparison, is_spelt
from trunkline.semantic.answers.wording import as_text
from trunkline.semantic.catalog import SMALL_ROWS, Catalog
from trunkline.semantic.compiler import Compiler
from trunkline.semantic.engines.warehouse import CannotConnect, Connection, QueryFailed, SqlRow
from trunkline.semantic.layer import spoken
from trunkline.semantic.query import NONE, Condition, Namesake, Statement
from trunkline.semantic.time.periods import this_moment

log = logging.getLogger(__name__)

LISTED_VALUES = 500
_LIST_SECONDS = 300
_LISTS_KEPT = 4096

ValueCache = dict[tuple[str, ...], tuple[float, list[Any]]]
"""Lists of values with the time when each expires, by dimension and row filter."""


@dataclass(frozen=True, slots=True)
class Unseen:
    """A filter's value that the first rows of a large table do not have."""

    condition: Condition
    given: str
    suggestion: str


class Values:
    """The values that one asker may see. Every method blocks."""

    def __init__(self, catalog: Catalog, connection: Connection, asker: Asker, cache: ValueCache) -> None:
        self._catalog = catalog
        self._first_rows = catalog.first_rows()
        self._layer = catalog.layer
        self._connection = connection
        self._asker = asker
        self._cache = cache
        self.unseen: list[Unseen] = []

    def listed(self, name: str) -> list[Any]:
        """List a dimension's values from the cache, unless they are too many or too slow."""
        try:
            check_role(self._layer, self._asker)
            restrictions = restrictions_on(self._layer, self._asker, self._layer.spec.dimensions[name].table)
            key = (name, *(repr((it.guard.rule, it.values)) for it in restrictions))
            expires, values = self._cache.get(key, (0, []))
            if expires > time.monotonic():
                return values
            values, _ = self._read(name, LISTED_VALUES)
        except ToolError:
            return []  # the query itself will say why
        if len(self._cache) >= _LISTS_KEPT:
            self._cache.clear()
        values = values if len(values) <= LISTED_VALUES else []
        self._cache[key] = (time.monotonic() + _LIST_SECONDS, values)
        return values

    def resolved(self, condition: Condition, zone: tzinfo) -> Condition:
        """Spell a condition's values as the database does, since a misspelt one would count nothing."""
        name = condition.dimension
        kind = self._catalog.dimension(name).kind
        if condition.operator not in ("is", "is not"):
            return comparison(condition, kind, zone)
        known = [*self.listed(name), None]
        is_complete = True
        if not all(self._matches(known, given) for given in condition.values):
            values, is_complete = self._read(name, SMALL_ROWS)
            known = [*values, None]
        found: list[Any] = []
        for given in condition.values:
            matches = self._matches(known, given) or self._namesake(name, given)
            if not matches:
                offered = [*map(as_text, known[:50]), NONE]
                fix = suggestion(given, dict.fromkeys(offered)) if len(known) > 1 else ""
                matches = [] if is_complete else as_given(given, kind)
                if not matches:
                    problem = f"No row that you may see has the {spoken(name)} “{as_text(given)}”."
                    raise ToolError(f"{problem} {fix}".strip())
                self.unseen.append(Unseen(condition, given, fix))
            found += matches
        return replace(condition, values=list(dict.fromkeys(found)))

    def namesakes(self, name: str, values: Sequence[Any]) -> list[Namesake]:
        """List the things behind those of these labels that several things have."""
        things = self._things(self._first_rows, name, values)
        labels = [thing.label for thing in things]
        return [thing for thing in things if labels.count(thing.label) > 1]

    def _matches(self, known: Sequence[Any], given: str) -> list[Any]:
        if self._layer.imported and given in known:  # dbt tells "north" from "North"
            return [given]
        return [value for value in known if is_spelt(value, given)]

    def _read(self, name: str, limit: int) -> tuple[list[Any], bool]:
        """Return up to one more than `limit` of the values, and whether those are all."""
        statement = Compiler(self._first_rows, self._asker, this_moment()).values_of(name, limit + 1)
        try:
            values = [value for (value,) in self._rows(statement)]
        except CannotConnect:
            raise
        except QueryFailed as error:
            log.warning("The values of %r could not be listed: %r", name, str(error))
            return [], False
        return values, len(values) <= limit and self._catalog.large.isdisjoint(statement.tables)

    def _namesake(self, name: str, given: str) -> list[Namesake]:
        """Find the one thing that an answer called "Ann Lee (id 7)"."""
        key = self._catalog.keys.get(name)
        if not key or not (written := re.fullmatch(rf"(.*) \({re.escape(key)} (.+)\)", given)):
            return []
        labels = as_given(written[1], self._catalog.dimension(name).kind)
        return [thing for thing in self._things(self._catalog, name, labels) if str(thing.key) == written[2]]

    def _things(self, catalog: Catalog, name: str, values: Sequence[Any]) -> list[Namesake]:
        labels = [value for value in values if value is not None and not isinstance(value, Namesake)]
        if not labels or name not in catalog.keys:
            return []
        statement = Compiler(catalog, self._asker, this_moment()).things_called(name, labels, LISTED_VALUES)
        return [Namesake(label, catalog.keys[name], key) for label, key in self._rows(statement)]

    def _rows(self, statement: Statement) -> list[SqlRow]:
        return self._connection.rows(statement.sql, statement.parameters)
