"""What a PostgreSQL server allows, and whether a pooler such as PgBouncer stands in front of it."""

import re
import socket
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, text

from trunkline.core.errors import ConfigError

if TYPE_CHECKING:
    from psycopg import AsyncConnection

POOLER_WAIT_SECONDS = 5

_BACKEND = "SELECT pg_backend_pid()"
_CONNECTION_LIMIT = text("""
    SELECT least(nullif(rolconnlimit, -1), nullif(datconnlimit, -1), current_setting('max_connections')::int)
    FROM pg_roles, pg_database WHERE rolname = session_user AND datname = current_database()
""")
# The driver gives no code for an error that comes while connecting.
NO_FREE_CONNECTION = re.compile("too many (connections|clients)|connection slots|no more connections")


def socket_of(raw: Any) -> socket.socket:
    """Copy the connection's descriptor, since the driver's own may be closed and reused at any time."""
    return socket.socket(fileno=socket.dup(raw.fileno()))


def cut(held: socket.socket) -> None:
    """End another thread's wait for a server that does not answer."""
    with suppress(OSError):
        held.shutdown(socket.SHUT_RDWR)


def detect_pooler(raw: Any, record: Any) -> None:
    """Prepare a new connection. A pooler gives itself away by making up the process id in its handshake."""
    with socket_of(raw) as held:
        timer = threading.Timer(POOLER_WAIT_SECONDS, cut, [held])
        timer.start()
        try:
            [backend] = raw.execute(_BACKEND).fetchone()
            raw.rollback()
        except raw.Error:
            raw.close()
            if timer.finished.wait(0.1):
                raise raw.OperationalError(
                    f"it took the connection, but ran no query within {POOLER_WAIT_SECONDS} s. "
                    "If it is a pooler, raise its pool size: each process needs at least 2 connections."
                ) from None
            raise
        finally:
            timer.cancel()
    record.info["pooled"] = backend != raw.info.backend_pid
    if record.info["pooled"]:
        # The next transaction may run in another server process, which knows nothing prepared in this one.
        raw.prepare_threshold = None


async def is_pooled(connection: "AsyncConnection[Any]") -> bool:
    return await _backend_of(connection) != connection.info.backend_pid


async def keep_their_sessions(first: "AsyncConnection[Any]", second: "AsyncConnection[Any]") -> bool:
    """Return whether each keeps a server process to itself, as with a pooler in session mode."""
    turns = (first, first, second, second) * 4
    seen = {(connection, await _backend_of(connection)) for connection in turns}
    return len(seen) == len({backend for _, backend in seen}) == 2


async def _backend_of(connection: "AsyncConnection[Any]") -> int:
    [(backend,)] = await (await connection.execute(_BACKEND)).fetchall()
    return int(backend)


def connection_limit(connection: Connection) -> int:
    """Return the lowest of the server's, the database's and the role's limits."""
    return int(connection.scalar(_CONNECTION_LIMIT))


def check_encoding(connection: Connection) -> None:
    if (encoding := connection.scalar(text("SHOW server_encoding"))) != "UTF8":
        raise ConfigError(
            f"The database {connection.engine.url.database} has the encoding {encoding}, and storing every "
            "language takes UTF-8. Make one with: CREATE DATABASE name ENCODING 'UTF8' TEMPLATE template0"
        )
