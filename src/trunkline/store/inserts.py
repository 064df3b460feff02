"""Inserting a row whose key may be taken. Both databases have ON CONFLICT, each in its own dialect."""

from functools import cache
from importlib import import_module
from typing import cast

from sqlalchemy import Connection, Insert, Table

from trunkline.core.events import Json


def insert_new(connection: Connection, table: Table) -> Insert:
    """Return a statement that inserts a row and returns its key, or returns nothing if the key is taken."""
    return _insert(connection.dialect.name, table, ())


def upsert(connection: Connection, table: Table, fixed: Json, changing: Json) -> None:
    """Insert a row, or update the `changing` values of the one that has the primary key in `fixed`."""
    connection.execute(_insert(connection.dialect.name, table, tuple(changing)), fixed | changing)


@cache
def _insert(dialect: str, table: Table, updated: tuple[str, ...]) -> Insert:
    new = import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    if updated:
        values = {name: new.excluded[name] for name in updated}
        return cast(Insert, new.on_conflict_do_update(index_elements=table.primary_key, set_=values))
    return cast(Insert, new.on_conflict_do_nothing().returning(*table.primary_key))
