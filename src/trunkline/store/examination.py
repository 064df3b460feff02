"""Looking at a database that a hub may be using, without creating, upgrading or writing it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Table, create_engine, inspect, select, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.pool import NullPool

from trunkline.core.errors import ConfigError
from trunkline.store.database import Database
from trunkline.store.engine.factory import unusable
from trunkline.store.engine.postgres import check_encoding
from trunkline.store.tables.agents import agents, cards, fleets
from trunkline.store.tables.secrets import hub_keys
from trunkline.store.upgrade import stored_revision


@dataclass(slots=True)
class Contents:
    revision: str | None = None
    """None if no hub has opened the database yet."""
    sealed_data_key: str | None = None
    sealed_agents: list[tuple[str, str]] = field(default_factory=list)
    """The tenant and the entry of each agent that a tenant added."""


def examine(database: Database) -> Contents:
    """Read a database that has not been opened. Raises `ConfigError` if a hub could not use it."""
    if path := database.path:
        _check_writable(path.parent, path)
        if not path.exists():
            return Contents()
        _check_writable(path, path)
    with _connected(database) as connection:
        if not database.is_sqlite:
            _check_postgres(connection)
        return _contents(connection)


def read_fleets(database: Database) -> tuple[dict[str, str], dict[Table, list[dict[str, Any]]]]:
    """Read the hub's sealed keys, and the rows that describe its tenants' agents and settings."""
    if database.is_sqlite and not (database.path and database.path.exists()):
        return {}, {}
    with _connected(database) as connection:
        if stored_revision(connection) is None:
            return {}, {}
        keys = {row.name: row.sealed for row in connection.execute(select(hub_keys))}
        # An older schema lacks some columns.
        rows = {
            table: list(map(dict, connection.execute(select(text("*")).select_from(table)).mappings()))
            for table in (fleets, agents, cards)
        }
        added = {row["id"] for row in rows[agents]}
        rows[cards] = [row for row in rows[cards] if row["agent_key"] in added]
        return keys, rows


@contextmanager
def _connected(database: Database) -> Iterator[Connection]:
    engine = database.engine
    if database.path:
        engine = create_engine(engine.url, poolclass=NullPool)  # The hub's would set the journal mode.
    try:
        with engine.connect() as connection:
            yield connection
    except DBAPIError as error:
        raise unusable(engine, error) from None


def _check_writable(place: Path, database: Path) -> None:
    if not os.access(place, os.W_OK):
        cause = "is read-only for this user" if os.access(place, os.F_OK) else "does not exist"
        raise ConfigError(f"Cannot write the database {database}: {place} {cause}.")


def _check_postgres(connection: Connection) -> None:
    connection.execute(text("SET LOCAL statement_timeout = '10s'"))
    check_encoding(connection)
    if connection.scalar(text("SHOW transaction_read_only")) == "on":
        raise ConfigError("The database is read-only, as a standby is. Name the primary.")
    may_create = text("SELECT has_schema_privilege(current_schema(), 'CREATE')")
    if not inspect(connection).has_table(hub_keys.name) and not connection.scalar(may_create):
        raise ConfigError("The database's user may not create tables. Make it the owner of the database.")


def _contents(connection: Connection) -> Contents:
    if (revision := stored_revision(connection)) is None:
        return Contents()
    data_key = connection.scalar(select(hub_keys.c.sealed).where(hub_keys.c.name == "data"))
    added = select(agents.c.tenant, agents.c.entry).order_by(agents.c.tenant, agents.c.name)
    return Contents(revision, data_key, [(row.tenant, row.entry) for row in connection.execute(added)])
