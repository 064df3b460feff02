"""Threads that run a database's jobs, and the watch that keeps a silent database from holding up callers."""

import asyncio
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

from sqlalchemy import Connection, Engine

from trunkline.core.beats import to_next
from trunkline.core.errors import Unavailable
from trunkline.store.engines import side_connection
from trunkline.store.links import Ending, Job, Link, OutOfRoom, no_answer

log = logging.getLogger(__name__)

T = TypeVar("T")

# In looks of a second each, so that time for which this process was paused does not count.
SUSPECT_LOOKS = 2
QUEUE_LOOKS = 5
LONGEST_LOOKS = 60
PROBE_SECONDS = 2

_IS_WORKING = """
    SELECT 1 FROM pg_stat_activity WHERE pid = %s
    AND (state = 'active' AND wait_event_type IS DISTINCT FROM 'Client'
         OR state_change > now() - interval '2s')
"""


class Workers:
    """Threads with a connection each. One takes up to `group` waiting jobs into a single transaction."""

    def __init__(self, engine: Engine, count: int, *, writes: bool, group: int = 1) -> None:
        self.out_of_room = False
        self._engine, self._group = engine, group
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._loop = asyncio.get_running_loop()
        self._links = [Link(engine, writes) for _ in range(count)]
        self._threads = [threading.Thread(target=self._work, args=[it], daemon=True) for it in self._links]
        self._quiet_looks = 0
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

    async def watch(self) -> None:
        await asyncio.gather(self._watch_queue(), *map(self._watch_link, self._links))

    async def _watch_queue(self) -> None:
        """Refuse what is waiting, once nothing has got through for a while."""
        while True:
            await asyncio.sleep(to_next(1))
            self._quiet_looks = self._quiet_looks + 1 if any(link.jobs for link in self._links) else 0
            if self._quiet_looks >= QUEUE_LOOKS:
                self._settle([(future, None, no_answer()) for _, future in self._waiting()])

    async def _watch_link(self, link: Link) -> None:
        """Give up on a job that takes long, unless the server can be seen to work on it."""
        jobs, looks = None, 0
        while True:
            await asyncio.sleep(to_next(1))
            jobs, looks = link.jobs, looks + 1 if jobs and link.jobs is jobs else 0
            if not jobs or looks < SUSPECT_LOOKS or (looks < LONGEST_LOOKS and await self._is_working(link)):
                continue
            if link.jobs is jobs:
                log.error("The database does not answer")
                self._settle([(future, None, no_answer()) for _, future in jobs])
                link.cut()

    async def _is_working(self, link: Link) -> bool:
        if link.backend is None:  # SQLite, or still connecting: both have time limits of their own
            return True
        with suppress(TimeoutError, self._engine.dialect.loaded_dbapi.Error):
            async with asyncio.timeout(PROBE_SECONDS), side_connection(self._engine) as connection:
                return bool(await (await connection.execute(_IS_WORKING, [link.backend])).fetchone())
        return False

    def _waiting(self, most: int | None = None) -> list[Job]:
        jobs: list[Job] = []
        with suppress(Empty):
            while len(jobs) != most and not self._jobs.empty():
                if (job := self._jobs.get_nowait()) is None:
                    self._jobs.put(None)
                    break
                jobs.append(job)
        return jobs

    def _work(self, link: Link) -> None:
        while job := self._jobs.get():
            link.jobs = [job, *self._waiting(self._group - 1)]
            endings = link.run(link.jobs)
            link.jobs = None
            with suppress(RuntimeError):  # the loop is closed
                self._loop.call_soon_threadsafe(self._settle, endings)
        self._jobs.put(None)
        link.drop()

    def _settle(self, endings: list[Ending]) -> None:
        for future, result, error in endings:
            if not isinstance(error, Unavailable):
                self._quiet_looks = 0
            elif isinstance(error, OutOfRoom):
                self.out_of_room = True
            if future.done():
                continue
            if error is None:
                future.set_result(result)
            else:
                future.set_exception(error)
