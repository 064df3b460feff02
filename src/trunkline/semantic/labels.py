"""Telling apart the things that share a label, such as two customers of one name."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from trunkline.semantic.catalog import SAMPLE_ROWS, Catalog
from trunkline.semantic.layer import Layer
from trunkline.semantic.query import Namesake, Query
from trunkline.semantic.sql import table_sql
from trunkline.semantic.warehouse import Row, Run

_NAMES = {"name", "fullname", "displayname", "lastname", "surname", "nickname", "username"}


def default_key(catalog: Catalog, run: Run, name: str, columns: Collection[str]) -> str | None:
    """The table's key, for a dimension that names the table's own rows. `columns` are the table's."""
    layer = catalog.layer
    table = layer.spec.dimensions[name].table
    referred_to = [step.end.name for step in layer.joins if step.end.table == table]
    key = layer.spec.tables[table].key or next(iter(referred_to), None)
    holds_events = layer.spec.tables[table].time and not referred_to
    if not key or holds_events or not _names_rows(layer, name, columns):
        return None
    # Where most rows share their label, it is a category after all.
    sample = (
        f"SELECT {catalog.dimension(name).sql} AS label FROM {table_sql(layer, table)} LIMIT {SAMPLE_ROWS}"
    )
    [(distinct, rows)] = run(f"SELECT COUNT(DISTINCT label), COUNT(label) FROM ({sample}) AS sample")
    return key if 2 * distinct >= rows else None


def _folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _names_rows(layer: Layer, name: str, columns: Collection[str]) -> bool:
    dimension = layer.spec.dimensions[name]
    sql = _folded((dimension.sql or name).removeprefix(f"{dimension.table}."))
    source = layer.source_of(dimension.table).rpartition(".")[2]
    tables = {_folded(text).removeprefix("dim") for text in (dimension.table, source)}
    for word in (_folded(name), sql):
        noun = re.sub(r"(?<=.)(name|title|label)$", "", word)
        if tables & {noun, f"{noun}s", f"{noun}es", f"{noun[:-1]}ies"}:
            return True
    if sql == "title":  # a person's title is their job
        return _NAMES.isdisjoint(map(_folded, columns))
    return sql in _NAMES or ("firstname" in sql and "lastname" in sql)


def told_apart(catalog: Catalog, query: Query, keyed: Sequence[str], rows: Sequence[Row]) -> list[Row]:
    """The rows without their keys, which are added to those labels that several things have."""
    width = len(query.by) + len(query.metrics)
    table = [list(row[:width]) for row in rows]
    for key_at, name in enumerate(keyed, width):
        at = query.by.index(name)
        things = Counter(label for label, _ in {(row[at], row[key_at]) for row in rows})
        for cells, row in zip(table, rows, strict=True):
            if things[row[at]] > 1 and row[key_at] is not None:
                cells[at] = str(Namesake(row[at], catalog.keys[name], row[key_at]))
    return list(map(tuple, table))
