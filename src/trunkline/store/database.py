"""SQLite or PostgreSQL behind one small async interface, on worker threads."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from trunkline.core.errors import ConfigError, Unavailable
from trunkline.store.engine.factory import make_engine, unusable
from trunkline.store.engine.notices import Notices
from trunkline.store.engine.postgres import connection_limit
from trunkline.store.engine.workers import Workers
from trunkline.store.replicas import try_out_room
from trunkline.store.restores import void_first_schemas_backup
from trunkline.store.upgrade import incompatible_leases, upgrade

T = TypeVar("T")

IN_MEMORY = "sqlite://"
GROUP_SIZE = 64
MAX_WRITERS = 4
MAX_READERS = 2
RENEWAL_WAIT_SECONDS = 5


class Database:
    """`work` runs on another thread, and may run again after a rollback, so it must have no other effect."""

    _writers: Workers
    _readers: Workers

    def __init__(self, url: str = IN_MEMORY) -> None:
        self.engine = make_engine(url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        name = self.engine.url.database
        self.path = Path(name) if self.is_sqlite and name and name != ":memory:" else None
        """The SQLite file, if there is one."""
        self.notices = Notices(self.engine)
        self.current_thread: ContextVar[str | None] = ContextVar("current_thread", default=None)
        """The thread whose turn this task works for. What a specialist stores here is erased with it."""
        self._watches: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> "Database":
        """Connect, and bring the schema up to date."""
        self._create_private_file()
        if self.path:
            void_first_schemas_backup(self.path)
        # PostgreSQL groups commits itself, and jobs that shared a transaction could deadlock there.
        self._writers = Workers(self.engine, writes=True, group=GROUP_SIZE if self.is_sqlite else 1)
        in_memory = self.is_sqlite and not self.path
        self._readers = self._writers if in_memory else Workers(self.engine, writes=False)
        try:
            await self._check_for_earlier_release()
            await self._writers.submit(upgrade)
            if not self.is_sqlite:
                self._share_connections(await self.read(connection_limit))
            elif not in_memory:
                self._readers.grow_to(MAX_READERS)
        except BaseException as error:
            await self.__aexit__()
            cause = error.__cause__ if isinstance(error, Unavailable) else error
            if isinstance(cause, DBAPIError):
                raise unusable(self.engine, cause) from None
            raise
        self._watches = [asyncio.create_task(workers.watch()) for workers in {self._writers, self._readers}]
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            for workers in {self._writers, self._readers}:
                await workers.close()
        finally:
            for watch in self._watches:
                watch.cancel()
        await asyncio.gather(*self._watches, return_exceptions=True)

    def write(self, work: Callable[[Connection], T]) -> "asyncio.Future[T]":
        """Run `work` in a transaction. The result comes once it is on disk.

        After `Unavailable` nothing was written, unless the database was lost during the commit itself.
        """
        return self._writers.submit(work)

    def read(self, work: Callable[[Connection], T]) -> "asyncio.Future[T]":
        return self._readers.submit(work)

    async def check_room(self) -> None:
        """A small write can still fit on a full disk, so after that only a large one shows recovery."""
        if self._writers.out_of_room:
            await self.write(try_out_room)
            self._writers.out_of_room = False

    async def _check_for_earlier_release(self) -> None:
        """A killed replica leaves a lease too, so only a lease that is renewed shows a running one."""
        if leases := await self.write(incompatible_leases):
            await asyncio.sleep(RENEWAL_WAIT_SECONDS)
            if await self.write(incompatible_leases) - leases:
                raise ConfigError(
                    "An earlier release is running on this database, and the upgrade would break it. "
                    "Stop every hub that uses the database, and start again. Nothing was changed."
                )

    def _share_connections(self, limit: int) -> None:
        """Take about half of a low limit, which leaves some for a command or another replica."""
        self.notices.may_listen = limit >= 5
        for_workers = limit // 2 - 1
        readers = MAX_READERS if for_workers > MAX_WRITERS else 1
        self._readers.grow_to(readers)
        self._writers.grow_to(min(for_workers - readers, MAX_WRITERS))

    def _create_private_file(self) -> None:
        # Closing a file that SQLite has open would drop its locks, so an existing one is left alone.
        if self.path and not self.path.exists():
            try:
                self.path.touch(0o600)
            except OSError as error:
                raise ConfigError(f"Cannot write the database {self.path}: {error.strerror}.") from None
