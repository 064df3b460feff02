"""Backing a hub's database up, and copying it into another, whatever tables it has."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import Connection, Engine, MetaData, Row, Table, insert, inspect, select, text
from sqlalchemy.exc import DBAPIError

from trunkline.core.errors import ConfigError
from trunkline.store.engine.factory import make_engine, unusable
from trunkline.store.engine.urls import escaped
from trunkline.store.replicas import live_leases
from trunkline.store.restores import void_unfinished
from trunkline.store.tables.threads import replicas
from trunkline.store.upgrade import migrate, revisions, version_table, whole_schema

BATCH_ROWS = 1000
FILE_ROWS = 8  # of a table that holds whole files


def back_up(url: str, file: Path) -> None:
    """Write one moment of a database, which may be in use, to a SQLite file: whole or not at all."""
    if file.exists():
        raise ConfigError(f"{file} already exists, and is left alone. Choose another name.")
    try:
        with _snapshot(url) as source, TemporaryDirectory(dir=file.parent, prefix=".backup-") as folder:
            draft = Path(folder, file.name)
            draft.touch(0o600)
            if source.dialect.name == "sqlite":
                _copy_pages(source.connection.driver_connection, draft)
            else:
                _copy_rows(source, make_engine(f"sqlite:///{escaped(draft)}"))
            with closing(sqlite3.connect(draft)) as written:
                with written:
                    written.execute("DELETE FROM replicas")
                    void_unfinished(written.execute)
                written.execute("PRAGMA journal_mode=DELETE")  # one file, which can be read where it is kept
                if (verdict := written.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
                    raise ConfigError(f"The database is damaged: {verdict}")
            draft.rename(file)
        if os.name == "posix":
            folder_handle = os.open(file.parent, os.O_RDONLY)
            os.fsync(folder_handle)
            os.close(folder_handle)
    except (OSError, sqlite3.Error) as error:
        raise ConfigError(f"Cannot write {file}: {getattr(error, 'strerror', error)}.") from None


def copy_database(source_url: str, target_url: str) -> dict[str, int]:
    """Copy into an empty database, committing only what is verified. Return each table's row count."""
    target = make_engine(target_url)
    if target.dialect.name != "postgresql":
        raise ConfigError(
            "Copy into postgresql://USER@HOST/NAME. For a SQLite file, use: trunkline db backup"
        )
    with _snapshot(source_url) as source:
        if live_leases(source):
            raise ConfigError(
                "A hub is running on that database, and its next turns would be lost. Stop it first."
            )
        return _copy_rows(source, target)


def restore_backup(file: Path, target_url: str) -> dict[str, int]:
    """Copy a backup into an empty database, as `copy_database` does. The file is only read."""
    if not file.is_file():
        raise ConfigError(f"There is no database at {file}.")
    with TemporaryDirectory() as folder:
        draft = Path(folder, file.name)
        try:
            with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as saved:
                _copy_pages(saved, draft)
        except sqlite3.Error as error:
            raise ConfigError(f"Cannot read {file}: {error}.") from None
        mark_restored(f"sqlite:///{escaped(draft)}")
        return copy_database(f"sqlite:///{escaped(draft)}", target_url)


def mark_restored(url: str) -> None:
    """Void the approvals and stop the turns that were under way, since they may have run already."""
    with _snapshot(url) as database:
        if live_leases(database):
            raise ConfigError("A hub is running on that database. Stop it first.")
    with make_engine(url).begin() as database:
        void_unfinished(database.exec_driver_sql)


@contextmanager
def _snapshot(url: str) -> Iterator[Connection]:
    engine = make_engine(url)
    if engine.dialect.name == "sqlite" and not Path(engine.url.database or "").is_file():
        raise ConfigError(f"There is no database at {engine.url.database or url}.")
    try:
        with engine.connect() as connection:
            if engine.dialect.name == "sqlite":
                connection.execute(text("BEGIN"))
            else:
                connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
            if not inspect(connection).has_table(version_table.name):
                raise ConfigError("That database is not a hub's: it has no tables of Trunkline.")
            yield connection
    except DBAPIError as error:
        raise unusable(engine, error) from None


def _copy_pages(sqlite_connection: Any, file: Path) -> None:
    """It needs no knowledge of the schema, so a new release can back up an old one's database."""
    with closing(sqlite3.connect(file)) as written:
        sqlite_connection.backup(written)


def _copy_rows(source: Connection, engine: Engine) -> dict[str, int]:
    """The target gets the source's schema, so this holds for an older release's database too."""
    if (found := source.scalar(select(version_table))) not in revisions():
        raise ConfigError(
            f"That database has schema {found}, which is newer than this release's {revisions()[-1]}. "
            "Use the release that last ran on it."
        )
    try:
        with engine.begin() as target:
            if engine.dialect.name == "postgresql":
                target.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
            tables = _empty_tables(target, str(found))
            counts = {table.name: _copy_table(source, target, table) for table in tables}
            target.execute(text("ANALYZE"))
            return counts
    except DBAPIError as error:
        raise ConfigError(f"Nothing was copied. {unusable(engine, error)}") from None


def _empty_tables(target: Connection, revision: str) -> list[Table]:
    """Give the target that schema, and return its tables in an order that their foreign keys allow."""
    migrate(target, revision)
    if target.scalar(select(version_table)) != revision:
        raise ConfigError("The target is not empty: a newer release has run on it. Nothing was copied.")
    schema = MetaData()
    ours = whole_schema().tables.keys() - {replicas.name}
    schema.reflect(target, only=lambda name, _: name in ours)
    for table in schema.sorted_tables:
        if target.execute(select(table).limit(1)).first():
            raise ConfigError(f"The target is not empty: it has rows in {table.name}. Nothing was copied.")
    return schema.sorted_tables


def _copy_table(source: Connection, target: Connection, table: Table) -> int:
    count = digest = 0
    for rows in _batches(source, table):
        target.execute(insert(table), [row._asdict() for row in rows])
        count += len(rows)
        digest += _digest(rows)
    if digest != sum(map(_digest, _batches(target, table))):
        raise ConfigError(f"The copy of {table.name} differs from the original. Nothing was copied.")
    return count


def _batches(connection: Connection, table: Table) -> Iterator[Sequence[Row[Any]]]:
    size = FILE_ROWS if table.name == "files" else BATCH_ROWS
    return connection.execute(select(table).execution_options(yield_per=size)).partitions()


def _digest(rows: Sequence[Row[Any]]) -> int:
    """Add up the rows' hashes, since the two databases do not sort alike."""
    return sum(int.from_bytes(hashlib.sha256(ascii(tuple(row)).encode()).digest()) for row in rows)
