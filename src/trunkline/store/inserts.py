"""Inserting a row that another request may have inserted first."""

from functools import cache
from importlib import import_module

from sqlalchemy import Connection, Executable, Table


def insert_new(connection: Connection, table: Table) -> Executable:
    """A statement that inserts a row and returns its key, or returns nothing if the key is taken."""
    return _statement(connection.dialect.name, table)


@cache
def _statement(dialect: str, table: Table) -> Executable:
    insert = import_module(f"sqlalchemy.dialects.{dialect}").insert
    statement: Executable = insert(table).on_conflict_do_nothing().returning(*table.primary_key)
    return statement
