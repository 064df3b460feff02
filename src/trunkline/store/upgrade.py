"""Bringing a database's schema up to this release's."""

import pkgutil
from importlib import import_module
from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, String, Table, delete, insert, inspect, select, text

from trunkline.core.errors import ConfigError
from trunkline.store import tables
from trunkline.store.engine.postgres import check_encoding
from trunkline.store.replicas import live_leases
from trunkline.store.schema import metadata
from trunkline.store.tables.compatibility import compatibility

MIGRATIONS = Path(__file__).with_name("migrations")
OLDEST_COMPATIBLE = "0002"
"""The oldest schema whose release can run on this one. A migration that does more than add raises it."""
_UPGRADE_LOCK = 0x7472756E6B

version_table = Table("trunkline_version", MetaData(), Column("version_num", String(32), primary_key=True))


def revisions() -> list[str]:
    """List the revisions, oldest first. A migration's file is named after its revision."""
    return sorted(file.name.partition("_")[0] for file in MIGRATIONS.glob("versions/[0-9]*.py"))


def whole_schema() -> MetaData:
    for module in pkgutil.iter_modules(tables.__path__):
        import_module(f"{tables.__name__}.{module.name}")
    return metadata


def upgrade(connection: Connection) -> None:
    if connection.dialect.name == "postgresql":
        check_encoding(connection)
        # Replicas that start together take turns. The usual timeouts would cut a slow migration short.
        connection.execute(text("SET LOCAL lock_timeout = 0"))
        connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = '120s'"))
        connection.execute(text(f"SELECT pg_advisory_xact_lock({_UPGRADE_LOCK})"))
    latest = revisions()[-1]
    current = stored_revision(connection)
    if current is None:
        # Quicker than loading Alembic; a test holds the two ways to the same schema.
        whole_schema().create_all(connection, checkfirst=False)
        version_table.create(connection)
        connection.execute(insert(version_table).values(version_num=latest))
    elif current in revisions()[:-1]:
        migrate(connection)
    else:
        return
    connection.execute(delete(compatibility))
    connection.execute(insert(compatibility).values(oldest_revision=OLDEST_COMPATIBLE))


def incompatible_leases(connection: Connection) -> set[tuple[str, float]]:
    """Return the live leases of replicas that could not go on after `upgrade`."""
    current = stored_revision(connection)
    return live_leases(connection) if current and current < OLDEST_COMPATIBLE else set()


def stored_revision(connection: Connection) -> str | None:
    """Return None for a new database. Raises `ConfigError` for one that this release cannot use."""
    if not inspect(connection).has_table(version_table.name):
        if connection.dialect.name == "sqlite" and inspect(connection).get_table_names():
            raise ConfigError(
                f"The database {connection.engine.url.database} belongs to another program. Name a new file."
            )
        return None
    current: str | None = connection.scalar(select(version_table))
    if current not in revisions() and _oldest_compatible(connection) not in revisions():
        raise ConfigError(
            f"The database has schema {current}, which is newer than this release's {revisions()[-1]}. "
            "Upgrade Trunkline, or restore a backup."
        )
    return current


def _oldest_compatible(connection: Connection) -> str | None:
    return (
        connection.scalar(select(compatibility))
        if inspect(connection).has_table(compatibility.name)
        else None
    )


def migrate(connection: Connection, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)
