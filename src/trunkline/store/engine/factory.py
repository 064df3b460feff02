"""Connecting to SQLite or PostgreSQL."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from sqlalchemy import Engine, create_engine, event
from sqlalchemy.exc import DBAPIError
from sqlalchemy.pool import NullPool

from trunkline.config.extras import missing_extra
from trunkline.core.errors import ConfigError
from trunkline.store.engine.postgres import detect_pooler
from trunkline.store.engine.urls import parse_url, shown_url

if TYPE_CHECKING:
    from psycopg import AsyncConnection

_SQLITE = (
    "journal_mode=WAL",
    f"journal_size_limit={2**26}",  # or the log would stay as large as it ever was
    "synchronous=FULL",
    "foreign_keys=ON",
    "secure_delete=ON",
)
# Unless the URL says otherwise. The keep-alives find a server that vanished without closing its connections.
_POSTGRES = {
    "connect_timeout": "3",
    "tcp_user_timeout": "10000",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "application_name": "trunkline",
    "client_encoding": "utf8",
}


def make_engine(url: str) -> Engine:
    parsed = parse_url(url)
    if parsed and parsed.drivername == "sqlite":
        engine = create_engine(
            parsed, poolclass=NullPool, hide_parameters=True, paramstyle="named", connect_args={"timeout": 5}
        )
        event.listen(engine, "connect", _prepare_sqlite)
        return engine
    if parsed and parsed.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        options = {name: value for name, value in _POSTGRES.items() if name not in parsed.query}
        try:
            engine = create_engine(
                parsed.set(drivername="postgresql+psycopg"),
                poolclass=NullPool,
                hide_parameters=True,
                isolation_level="READ COMMITTED",  # the queries rely on it, whatever the server's default
                connect_args=options,
            )
        except ImportError:
            raise missing_extra("postgres", "PostgreSQL") from None
        event.listen(engine, "connect", detect_pooler, insert=True)
        return engine
    raise ConfigError("database: write it as sqlite:///trunkline.db or postgresql://USER@HOST/NAME.")


def _prepare_sqlite(raw: Any, _: object) -> None:
    for pragma in _SQLITE:
        raw.execute(f"PRAGMA {pragma}")


def unusable(engine: Engine, error: DBAPIError) -> ConfigError:
    """Give the database's own reason, and its URL without any password."""
    reason = str(error.orig).strip().splitlines()[0]
    return ConfigError(f"Cannot use the database {shown_url(engine.url)}: {reason}")


@asynccontextmanager
async def side_connection(engine: Engine) -> AsyncIterator["AsyncConnection[Any]"]:
    """Connect to PostgreSQL on the event loop, depending on no worker thread."""
    from psycopg import AsyncConnection

    options: dict[str, Any] = _POSTGRES | dict(engine.dialect.create_connect_args(engine.url)[1])
    connection = await AsyncConnection.connect(autocommit=True, prepare_threshold=None, **options)
    try:
        yield connection
    finally:
        await connection.close()
