"""What a database says of its own tables and keys, which reads none of their rows."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from trunkline.semantic.engines.warehouse import Connection, QueryFailed, SqlRow


@dataclass(frozen=True, slots=True)
class UniqueKey:
    table: str
    """With its schema, unless that is the default one."""
    columns: tuple[str, ...]
    is_primary: bool


@dataclass(frozen=True, slots=True)
class ForeignKey:
    table: str
    columns: tuple[str, ...]
    target: str
    target_columns: tuple[str, ...]


def table_names(connection: Connection) -> list[str]:
    return sorted(name for (name,) in connection.rows(connection.warehouse.tables_sql))


def unique_keys(connection: Connection) -> list[UniqueKey]:
    keys = defaultdict(list)
    for schema, table, name, column, is_primary in _rows(connection, connection.warehouse.unique_sql):
        keys[f"{schema}.{table}" if schema else table, name, bool(is_primary)].append(column)
    # A key on an expression has a part with no column.
    return [UniqueKey(table, tuple(it), primary) for (table, _, primary), it in keys.items() if all(it)]


def foreign_keys(connection: Connection) -> list[ForeignKey]:
    keys = defaultdict(list)
    for table, name, column, target, target_column in _rows(connection, connection.warehouse.references_sql):
        keys[table, name, target].append((column, target_column))
    return [
        ForeignKey(table, tuple(own for own, _ in pairs), target, tuple(theirs for _, theirs in pairs))
        for (table, _, target), pairs in keys.items()
    ]


def _rows(connection: Connection, sql: str) -> list[SqlRow]:
    """A database that will not list its keys is treated as one that has none."""
    with suppress(QueryFailed):
        return connection.rows(sql) if sql else []
    return []
