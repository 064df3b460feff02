"""What the tables share. Times are seconds since the epoch, and JSON is stored as text."""

from importlib import import_module
from typing import Any

import orjson
from sqlalchemy import Connection, MetaData, Table

from trunkline.core.events import Json

metadata = MetaData(naming_convention={"ix": "ix_%(table_name)s_%(column_0_N_name)s"})


def encode(value: Any) -> str:
    return orjson.dumps(value).decode()


def upsert(connection: Connection, table: Table, key: Json, values: Json) -> None:
    """Insert a row, or update `values` in the one that has this primary key."""
    insert = import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert
    statement = insert(table).values(key | values)
    connection.execute(statement.on_conflict_do_update(index_elements=list(key), set_=values))
