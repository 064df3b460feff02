"""Threads that run a database's jobs, and the watch that keeps a silent database from holding up callers."""

import asyncio
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from trunkline.core.blocking import run_blocking
from trunkline.core.errors import Unavailable
from trunkline.core.periodic import to_next
from trunkline.store.engine.connection import Job, JobResult, OutOfRoom, WorkerConnection, no_answer
from trunkline.store.engine.factory import side_connection
from trunkline.store.engine.postgres import NO_FREE_CONNECTION, cut

log = logging.getLogger(__name__)

T = TypeVar("T")

# These count ticks of a second each, so that time for which this process was paused does not count.
SUSPECT_TICKS = 2
QUEUE_TICKS = 5
MAX_TICKS = 60
PROBE_SECONDS = 2
RECONNECT_SECONDS = 10

_IS_WORKING = """
    SELECT 1 FROM pg_stat_activity WHERE pid = %s
    AND (state = 'active' AND wait_event_type IS DISTINCT FROM 'Client'
         OR state_change > now() - interval '2s')
"""


class Workers:
    """Threads with a connection each. One takes up to `group` waiting jobs into a single transaction."""

    def __init__(self, engine: Engine, *, writes: bool, group: int = 1) -> None:
        self.out_of_room = False
        self._engine = engine
        self._writes = writes
        self._group = group
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._loop = asyncio.get_running_loop()
        self._workers: list[WorkerConnection] = []
        self._threads: list[threading.Thread] = []
        self._quiet_ticks = 0
        self._closing = threading.Event()
        self._queue_order = threading.Lock()
        self.grow_to(1)

    def grow_to(self, count: int) -> None:
        """Add threads. This has to come before `watch`."""
        while len(self._workers) < count:
            worker = WorkerConnection(self._engine, self._writes)
            self._workers.append(worker)
            self._threads.append(threading.Thread(target=self._work, args=[worker], daemon=True))
            self._threads[-1].start()

    def submit(self, work: Callable[[Connection], T]) -> "asyncio.Future[T]":
        future = self._loop.create_future()
        # A thread that woke now would only find the interpreter's lock taken, and have to wake again.
        self._loop.call_soon(self._jobs.put, (work, future))
        return future

    async def close(self) -> None:
        """Finish the jobs that were submitted, and end the threads."""
        self._loop.call_soon(self._end_queue)
        for thread in self._threads:
            await run_blocking(self, thread.join)

    def _end_queue(self) -> None:
        with self._queue_order:
            self._closing.set()
            self._jobs.put(None)

    async def watch(self) -> None:
        await asyncio.gather(self._watch_queue(), *map(self._watch_worker, self._workers))

    async def _watch_queue(self) -> None:
        """Refuse what is waiting, once nothing has got through for a while."""
        while True:
            await asyncio.sleep(to_next(1))
            self._quiet_ticks = self._quiet_ticks + 1 if any(worker.jobs for worker in self._workers) else 0
            if self._quiet_ticks >= QUEUE_TICKS:
                self._settle([(future, None, no_answer()) for _, future in self._waiting()])

    async def _watch_worker(self, worker: WorkerConnection) -> None:
        """Give up on a job that takes long, unless the server can be seen to work on it."""
        jobs = None
        ticks = 0
        while True:
            await asyncio.sleep(to_next(1))
            previous = jobs
            jobs = worker.jobs
            ticks = ticks + 1 if previous and jobs is previous else 0
            if not jobs or ticks < SUSPECT_TICKS or await self._is_working(worker, ticks):
                continue
            if worker.jobs is jobs:
                log.error("The database does not answer")
                self._settle([(future, None, no_answer()) for _, future in jobs])
                if held := worker.socket:
                    cut(held)

    async def _is_working(self, worker: WorkerConnection, ticks: int) -> bool:
        if ticks >= MAX_TICKS:
            return False
        if worker.waits_for_pooler:
            return ticks < QUEUE_TICKS
        if worker.backend is None:  # SQLite, or still connecting: both have time limits of their own
            return True
        try:
            async with asyncio.timeout(PROBE_SECONDS), side_connection(self._engine) as connection:
                return bool(await (await connection.execute(_IS_WORKING, [worker.backend])).fetchone())
        except (TimeoutError, self._engine.dialect.loaded_dbapi.Error) as error:
            return bool(NO_FREE_CONNECTION.search(str(error)))  # a server that says so is alive

    def _waiting(self, limit: int | None = None) -> list[Job]:
        jobs: list[Job] = []
        with suppress(Empty):
            while len(jobs) != limit and not self._jobs.empty():
                if (job := self._jobs.get_nowait()) is None:
                    self._jobs.put(None)
                    break
                jobs.append(job)
        return jobs

    def _work(self, worker: WorkerConnection) -> None:
        while job := self._jobs.get():
            if not worker.connection and self._leave_to_others(job):
                self._connect_or_rest(worker)
                continue
            worker.jobs = [job, *self._waiting(self._group - 1)]
            results = worker.run(worker.jobs)
            worker.jobs = None
            with suppress(RuntimeError):  # the loop is closed
                self._loop.call_soon_threadsafe(self._settle, results)
        self._jobs.put(None)
        worker.drop()

    def _leave_to_others(self, job: Job) -> bool:
        """Put the job back if another thread is connected, since the server may have no room for one more."""
        with self._queue_order:
            if self._closing.is_set() or not any(worker.connection for worker in self._workers):
                return False
            self._jobs.put(job)
            return True

    def _connect_or_rest(self, worker: WorkerConnection) -> None:
        try:
            worker.connect()
        except DBAPIError as error:
            log.info("Going on with fewer connections to the database: %r", str(error.orig))
            self._closing.wait(RECONNECT_SECONDS)

    def _settle(self, results: list[JobResult]) -> None:
        for future, result, error in results:
            if not isinstance(error, Unavailable):
                self._quiet_ticks = 0
            elif isinstance(error, OutOfRoom):
                self.out_of_room = True
            if future.done():
                continue
            if error is None:
                future.set_result(result)
            else:
                future.set_exception(error)
