"""SQLite or PostgreSQL behind one small async interface, on worker threads."""

import asyncio
import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError
from sqlalchemy.pool import NullPool

from trunkline.core.errors import ConfigError, Unavailable
from trunkline.store.prepared import Prepared
from trunkline.store.upgrade import upgrade

log = logging.getLogger(__name__)

T = TypeVar("T")
Job = tuple[Callable[[Connection], Any], "asyncio.Future[Any]"]
Ending = tuple["asyncio.Future[Any]", Any, BaseException | None]

IN_MEMORY = "sqlite://"
GROUP_SIZE = 64


def make_engine(url: str) -> Engine:
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        parsed = None
    if parsed and parsed.drivername == "sqlite":
        engine = create_engine(
            parsed, poolclass=NullPool, hide_parameters=True, paramstyle="named", connect_args={"timeout": 10}
        )
        event.listen(engine, "connect", _prepare_sqlite)
        return engine
    if parsed and parsed.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        options = {"connect_timeout": 5, "tcp_user_timeout": 10_000}
        try:
            engine = create_engine(
                parsed.set(drivername="postgresql+psycopg"),
                poolclass=NullPool,
                hide_parameters=True,
                connect_args=options,
            )
        except ImportError:
            raise ConfigError('PostgreSQL needs an extra. Run: pip install ".[postgres]"') from None
        event.listen(engine, "connect", _prepare_postgres)
        return engine
    raise ConfigError("database: write it as sqlite:///trunkline.db or postgresql://USER@HOST/NAME.")


def _prepare_sqlite(raw: Any, _: object) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        raw.execute(f"PRAGMA {pragma}")


def _prepare_postgres(raw: Any, _: object) -> None:
    # A process that is paused in mid-transaction must not hold its locks.
    raw.execute("SET idle_in_transaction_session_timeout = '5s'")
    raw.commit()


class _Workers:
    """Threads with a connection each. One takes up to `group` waiting jobs into a single transaction."""

    def __init__(self, engine: Engine, count: int, group: int, begin: Prepared | None) -> None:
        self._engine, self._group, self._begin = engine, group, begin
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._loop = asyncio.get_running_loop()
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(count)]
        for thread in self._threads:
            thread.start()

    def submit(self, work: Callable[[Connection], T]) -> "asyncio.Future[T]":
        future = self._loop.create_future()
        self._jobs.put((work, future))
        return future

    def close(self) -> None:
        self._jobs.put(None)
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        link = _Link(self._engine, self._begin)
        while job := self._jobs.get():
            jobs = [job]
            while len(jobs) < self._group and not self._jobs.empty():
                if (job := self._jobs.get()) is None:
                    self._jobs.put(None)
                    break
                jobs.append(job)
            endings = link.run(jobs)
            if not self._loop.is_closed():
                self._loop.call_soon_threadsafe(_settle, endings)
        self._jobs.put(None)
        link.drop()


class _Link:
    """One thread's connection, made again after it breaks."""

    def __init__(self, engine: Engine, begin: Prepared | None) -> None:
        self._engine, self._begin = engine, begin
        self._connection: Connection | None = None

    def run(self, jobs: list[Job], again: bool = True) -> list[Ending]:
        committing = False
        try:
            connection = self._connection = self._connection or self._engine.connect()
            with connection.begin():
                if self._begin:
                    self._begin(connection, {})
                results = [work(connection) for work, _ in jobs]
                committing = True
        except Exception as error:
            broken = isinstance(error, DBAPIError) and error.connection_invalidated
            if broken:
                self.drop()
            # One failed write must not fail its group. A failed commit may have happened: never repeat it.
            if not committing and again and (len(jobs) > 1 or broken):
                return [ending for job in jobs for ending in self.run([job], again=False)]
            return [(future, None, _translated(error)) for _, future in jobs]
        return [(future, result, None) for (_, future), result in zip(jobs, results, strict=True)]

    def drop(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None


def _translated(error: Exception) -> Exception:
    if isinstance(error, OperationalError | InterfaceError) or getattr(
        error, "connection_invalidated", False
    ):
        log.error("The database failed: %r", str(getattr(error, "orig", error)))
        failure = Unavailable("The database is unavailable. Try again shortly.")
        failure.__cause__ = error
        return failure
    return error


def _settle(endings: list[Ending]) -> None:
    for future, result, error in endings:
        if future.cancelled():
            continue
        if error is None:
            future.set_result(result)
        else:
            future.set_exception(error)


class Database:
    """`work` runs on another thread, and may run again after a rollback, so it must have no other effect."""

    _writers: _Workers
    _readers: _Workers

    def __init__(self, url: str = IN_MEMORY) -> None:
        self.engine = make_engine(url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        name = self.engine.url.database
        self.path = Path(name) if self.is_sqlite and name and name != ":memory:" else None
        """The SQLite file, if there is one."""

    async def __aenter__(self) -> "Database":
        """Connect, and bring the schema up to date."""
        self._create_private_file()
        if self.is_sqlite:
            self._writers = _Workers(self.engine, 1, GROUP_SIZE, Prepared(text("BEGIN IMMEDIATE")))
            self._readers = _Workers(self.engine, 2, 1, None) if self.path else self._writers
        else:
            # PostgreSQL groups commits itself, and jobs that shared a transaction could deadlock.
            self._writers, self._readers = (
                _Workers(self.engine, 4, 1, None),
                _Workers(self.engine, 2, 1, None),
            )
        try:
            await self._writers.submit(upgrade)
        except BaseException as error:
            await self.__aexit__()
            cause = error.__cause__ if isinstance(error, Unavailable) else error
            if isinstance(cause, DBAPIError):
                reason = str(cause.orig).strip().splitlines()[0]
                raise ConfigError(f"Cannot use the database {self.engine.url}: {reason}") from None
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        for workers in {self._writers, self._readers}:
            await asyncio.to_thread(workers.close)

    def write(self, work: Callable[[Connection], T]) -> "asyncio.Future[T]":
        """Run `work` in a transaction. The result comes once it is on disk; `Unavailable` if it is not."""
        return self._writers.submit(work)

    def read(self, work: Callable[[Connection], T]) -> "asyncio.Future[T]":
        return self._readers.submit(work)

    def _create_private_file(self) -> None:
        # Closing a file that SQLite has open would drop its locks, so an existing one is left alone.
        if self.path and not self.path.exists():
            try:
                os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
            except OSError as error:
                raise ConfigError(f"Cannot write the database {self.path}: {error.strerror}.") from None
