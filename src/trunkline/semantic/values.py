"""The values of dimensions that an asker may see, and a query's filters checked against them."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from trunkline.config.settings import suggestion
from trunkline.core.askers import Asker
from trunkline.core.errors import ToolError
from trunkline.semantic.access import check_role
from trunkline.semantic.catalog import Catalog
from trunkline.semantic.compiler import Compiler
from trunkline.semantic.filters import comparison, is_spelt
from trunkline.semantic.layer import spoken
from trunkline.semantic.periods import this_moment
from trunkline.semantic.query import NONE, Condition, Namesake, Statement
from trunkline.semantic.warehouse import QueryTimedOut, SqlRow, Warehouse
from trunkline.semantic.wording import as_text

LISTED_VALUES = 500
_LIST_SECONDS = 300
_LISTS_KEPT = 512


class Values:
    """The values of a layer's dimensions. Every method blocks, and may raise `QueryFailed`."""

    def __init__(self, catalog: Catalog, warehouse: Warehouse) -> None:
        self._catalog = catalog
        self._warehouse = warehouse
        self._listed: dict[tuple[Any, ...], tuple[float, list[Any]]] = {}

    def of(self, dimension: str, asker: Asker) -> list[Any]:
        """List the values that the asker may see, from a cache, unless they are too many or too slow."""
        try:
            check_role(self._catalog.layer, asker)
            statement = self._compiler(asker).values_of(dimension, LISTED_VALUES + 1)
        except ToolError:
            return []  # the query itself will say why
        key = (statement.sql, *statement.parameters)
        expires, values = self._listed.get(key, (0, []))
        if expires <= time.monotonic():
            values = []
            with suppress(QueryTimedOut):
                values = [value for (value,) in self._rows(statement)]
            values = values if len(values) <= LISTED_VALUES else []
            if len(self._listed) >= _LISTS_KEPT:
                self._listed.clear()
            self._listed[key] = (time.monotonic() + _LIST_SECONDS, values)
        return values

    def resolved(self, condition: Condition, asker: Asker) -> Condition:
        """Spell a condition's values as the database does, since a misspelt one would count nothing."""
        name = condition.dimension
        if condition.operator not in ("is", "is not"):
            return comparison(condition, self._catalog.dimension(name).kind)
        known = self._known(name, condition.values, asker)
        found: list[Any] = []
        for given in condition.values:
            matches = [value for value in known if is_spelt(value, given)]
            matches = matches or self._namesake(name, given, asker)
            if not matches:
                offered = [*map(as_text, known[:50]), NONE]
                fix = suggestion(given, dict.fromkeys(offered)) if len(known) > 1 else ""
                problem = f"No row that you may see has the {spoken(name)} “{as_text(given)}”."
                raise ToolError(f"{problem} {fix}".strip())
            found += matches
        return replace(condition, values=list(dict.fromkeys(found)))

    def namesakes(self, name: str, values: Sequence[Any], asker: Asker) -> list[Namesake]:
        """List the things behind those of these labels that several things have."""
        things = self._things(name, values, asker)
        labels = [thing.label for thing in things]
        return [thing for thing in things if labels.count(thing.label) > 1]

    def _known(self, name: str, spelt: Sequence[str], asker: Asker) -> list[Any]:
        known = [*self.of(name, asker), None]
        if not all(any(is_spelt(value, given) for value in known) for given in spelt):
            statement = self._compiler(asker).values_of(name, LISTED_VALUES, spelt)
            known += (value for (value,) in self._rows(statement))
        return known

    def _namesake(self, name: str, given: str, asker: Asker) -> list[Namesake]:
        """Find the one thing that an answer called "Ann Lee (id 7)"."""
        key = self._catalog.keys.get(name)
        if not key or not (written := re.fullmatch(rf"(.*) \({re.escape(key)} (.+)\)", given)):
            return []
        labels = [value for value in self._known(name, [written[1]], asker) if is_spelt(value, written[1])]
        return [thing for thing in self._things(name, labels, asker) if str(thing.key) == written[2]]

    def _things(self, name: str, values: Sequence[Any], asker: Asker) -> list[Namesake]:
        labels = [value for value in values if value is not None and not isinstance(value, Namesake)]
        if not labels or name not in self._catalog.keys:
            return []
        rows = self._rows(self._compiler(asker).things_called(name, labels, LISTED_VALUES))
        return [Namesake(label, self._catalog.keys[name], key) for label, key in rows]

    def _compiler(self, asker: Asker) -> Compiler:
        return Compiler(self._catalog, asker, this_moment())

    def _rows(self, statement: Statement) -> list[SqlRow]:
        with self._warehouse.connect() as run:
            return run(statement.sql, statement.parameters)
