"""Telling apart the things that share a label, such as two customers of one name."""

import re
from collections.abc import Collection

from sqlglot import exp

from trunkline.semantic.catalog import Catalog
from trunkline.semantic.startup.samples import Sampler

_NAMES = {"name", "fullname", "displayname", "lastname", "surname", "nickname", "username"}
_NAME_ENDING = re.compile(r"(name|title|label)$")


class Labels:
    """What a table's columns and first rows tell of whether a dimension names things or sorts them."""

    def __init__(self, catalog: Catalog, sampler: Sampler, name: str, columns: Collection[str]) -> None:
        layer = catalog.layer
        dimension = layer.spec.dimensions[name]
        table = layer.spec.tables[dimension.table]
        self._sampler = sampler
        self._name = _folded(name)
        self._expression = catalog.expression(dimension.sql or name, dimension.table)
        self._column = _folded((dimension.sql or name).removeprefix(f"{dimension.table}."))
        self._noun = _NAME_ENDING.sub("", self._column)
        self._is_full_name = "firstname" in self._column and "lastname" in self._column
        self._columns = {_folded(column): column for column in columns}
        self._table = dimension.table
        names = (dimension.table, layer.source_of(dimension.table).rpartition(".")[2])
        self._table_names = {_folded(text).removeprefix("dim") for text in names}
        ends = [step.end.names for step in layer.joins if step.end.table == dimension.table]
        self._referred_to = [names[0] for names in ends if len(names) == 1]
        self._holds_events = bool(table.time) and not ends
        keys = [*(table.key if len(table.key) == 1 else ()), *self._referred_to]
        self._key = None if self._holds_events else next(iter(keys), None)

    def default_key(self) -> str | None:
        is_name = self._noun != self._column
        if is_name and (beside := self._id_beside()):
            return beside
        key = self._key or (self._columns.get(f"{self._noun}id") if is_name else None)
        if not key or self._holds_events or not self._names_rows():
            return None
        is_own_id = key in self._referred_to and self._is_own(_folded(key).removesuffix("id"))
        is_own_name = (is_name and self._is_own(self._noun)) or self._is_full_name
        return key if (is_own_id and is_own_name) or self._mostly_differ(key) else None

    def doubtful_key(self) -> str | None:
        """Find the key of labels that may be names or categories, such as a contact or a city."""
        if self._expression.kind not in ("text", "formatted text", "unknown"):
            return None
        uses_a_name = self._column not in self._columns and "name" in self._column
        if self._key and (uses_a_name or self._names_rows() or self._mostly_differ(self._key)):
            return self._key
        return self._id_beside()

    def _id_beside(self) -> str | None:
        """Find an id column, as a flat table of sales has customer_id beside customer_name."""
        key = self._columns.get(f"{self._noun}id")
        return key if key and not self._is_own(self._noun) and self._mostly_differ(key) else None

    def _is_table(self, noun: str) -> bool:
        return bool(self._table_names & {noun, f"{noun}s", f"{noun}es", f"{noun[:-1]}ies"})

    def _is_own(self, noun: str) -> bool:
        """Tell whether a column with this before "id" or "name" is of the table's own rows."""
        return not noun or self._is_table(noun)

    def _names_rows(self) -> bool:
        column = self._column
        if any(map(self._is_table, (self._name, _NAME_ENDING.sub("", self._name), self._noun))):
            return True
        if column == "title":  # a person's title is their job
            return _NAMES.isdisjoint(self._columns)
        if column in _NAMES or self._is_full_name:
            return True
        # As customers begins with customer_id and company_name.
        leads = list(self._columns)[:2] == [_folded(self._key or ""), column]
        has_other_name = any(it in _NAMES or self._is_table(_NAME_ENDING.sub("", it)) for it in self._columns)
        return leads and column.endswith("name") and not has_other_name

    def _mostly_differ(self, key: str) -> bool:
        """Where most things share their label, it is a category."""
        columns = [self._expression.tree, exp.column(key, self._table, quoted=True)]
        rows = [row for row in self._sampler.first_rows(columns, self._table) if row[0] is not None]
        return 2 * len({str(label) for label, _ in rows}) >= len(
            {str(it) for _, it in rows if it is not None}
        )


def _folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
