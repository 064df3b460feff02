"""Looking at a database that a hub may be using, without creating, upgrading or writing it."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import Connection, create_engine, inspect, select, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.pool import NullPool

from trunkline.core.errors import ConfigError
from trunkline.store.database import Database
from trunkline.store.engine.factory import unusable
from trunkline.store.engine.postgres import check_encoding
from trunkline.store.tables.agents import agents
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
    engine = database.engine
    if path := database.path:
        _check_writable(path.parent, path)
        if not path.exists():
            return Contents()
        _check_writable(path, path)
        engine = create_engine(engine.url, poolclass=NullPool)  # The hub's would set the journal mode.
    try:
        with engine.connect() as connection:
            if not database.is_sqlite:
                _check_postgres(connection)
            return _contents(connection)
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
