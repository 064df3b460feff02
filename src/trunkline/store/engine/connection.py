"""One worker thread's connection: running jobs on it, and what its errors mean."""

import asyncio
import logging
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError

from trunkline.core.errors import Unavailable
from trunkline.core.translation import lazy
from trunkline.store.engine import postgres
from trunkline.store.engine.prepared import Prepared

log = logging.getLogger(__name__)

Job = tuple[Callable[[Connection], Any], "asyncio.Future[Any]"]
JobResult = tuple["asyncio.Future[Any]", Any, BaseException | None]

_BEGIN_WRITING = Prepared(text("BEGIN IMMEDIATE"))
# A process that is paused in mid-transaction must not hold its locks, and others outwait that.
_SET_LIMITS = Prepared(
    text("""SELECT pg_backend_pid(), set_config('lock_timeout', '7s', :local),
        set_config('idle_in_transaction_session_timeout', '5s', :local)""")
)
_DEADLOCK = "40P01"
_READ_ONLY = "25006"
_DISK_FULL = "53100"


class OutOfRoom(Unavailable):
    """The database's disk refused a write."""


class WorkerConnection:
    """A connection that one worker thread uses. It is made again after it breaks."""

    def __init__(self, engine: Engine, writes: bool) -> None:
        self.jobs: list[Job] | None = None
        """What it is working on."""
        self.backend: int | None = None
        """Its process on a PostgreSQL server."""
        self.waits_for_pooler = False
        self._is_pooled = False
        self._engine = engine
        self._writes = writes
        self._is_sqlite = engine.dialect.name == "sqlite"
        self.connection: Connection | None = None
        self.socket: socket.socket | None = None

    def run(self, jobs: list[Job], again: bool = True) -> list[JobResult]:
        begun = committing = False
        try:
            _check_wanted(jobs)
            connection = self.connection or self.connect()
            with connection.begin():
                if self._is_sqlite and self._writes:
                    _BEGIN_WRITING(connection, {})
                begun = True
                if self._is_pooled:
                    self._set_limits(connection)
                results = [work(connection) for work, _ in jobs]
                _check_wanted(jobs)
                committing = True
        except Exception as error:
            # A server that has become a standby is left, in the hope that its name now leads to the primary.
            code = _error_code(error)
            broken = getattr(error, "connection_invalidated", False) or code == _READ_ONLY
            if broken:
                self.drop()
            # One failed write must not fail its group. A failed commit may have happened: never repeat it.
            if again and begun and not committing and (len(jobs) > 1 or broken or code == _DEADLOCK):
                return [result for job in jobs for result in self.run([job], again=False)]
            if broken or isinstance(error, OperationalError | InterfaceError):
                log.error("The database failed: %r", str(getattr(error, "orig", error)))
                return [(future, None, _unavailable(error)) for _, future in jobs]
            return [(future, None, error) for _, future in jobs]
        return [(future, result, None) for (_, future), result in zip(jobs, results, strict=True)]

    def drop(self) -> None:
        for opened in (self.connection, self.socket):
            if opened is not None:
                with suppress(DBAPIError):
                    opened.close()
        self.connection = self.socket = self.backend = None

    def connect(self) -> Connection:
        connection = self.connection = self._engine.connect()
        if not self._is_sqlite:
            self.socket = postgres.socket_of(connection.connection.driver_connection)
            self._is_pooled = connection.info["pooled"]
        if not (self._is_sqlite or self._is_pooled):
            try:
                if not self._writes:
                    connection.execution_options(isolation_level="AUTOCOMMIT")  # saves two round trips
                with connection.begin():
                    self._set_limits(connection)
            except DBAPIError:
                self.drop()
                raise
        return connection

    def _set_limits(self, connection: Connection) -> None:
        """Behind a pooler, the server process and its settings are ours for one transaction only."""
        self.waits_for_pooler = True
        try:
            self.backend = _SET_LIMITS(connection, {"local": self._is_pooled}).fetchone()[0]
        finally:
            self.waits_for_pooler = False


def no_answer() -> Unavailable:
    return Unavailable(lazy("The database does not answer. Try again shortly."))


def _check_wanted(jobs: list[Job]) -> None:
    """A caller who was told that a write failed must not find that it happened later."""
    for _, future in jobs:
        if future.done() and not future.cancelled():
            raise no_answer()


def _error_code(error: Exception) -> str:
    original = getattr(error, "orig", None)
    return getattr(original, "sqlstate", None) or getattr(original, "sqlite_errorname", "")


def _unavailable(error: Exception) -> Unavailable:
    if _error_code(error).startswith((_DISK_FULL, "SQLITE_FULL", "SQLITE_IOERR")):
        failure: Unavailable = OutOfRoom(lazy("The database cannot write: its disk is full or failing."))
    else:
        failure = Unavailable(lazy("The database is unavailable. Try again shortly."))
    failure.__cause__ = error
    return failure
