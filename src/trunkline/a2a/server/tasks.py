"""The life of served tasks, across replicas and restarts.

A task is stored when it begins and before it is said to have ended, and in between once a second if it
changed. The run that works on it holds a lease, and every write of the run checks that it still does.
"""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator
from dataclasses import dataclass, replace

from a2a.types import Message, Task, TaskState, TaskStatus
from a2a.utils import errors
from a2a.utils.constants import TERMINAL_TASK_STATES
from sqlalchemy import Connection

from trunkline.a2a.server.calls import InboundCall
from trunkline.a2a.server.inbound import checked_id, digest_of, for_history, read_message
from trunkline.a2a.server.outbound import Update, changes, final_status, new_status
from trunkline.a2a.server.runs import TaskRun, cancel_quietly, status_columns, stored_task
from trunkline.core.agents import OUTCOME_UNKNOWN
from trunkline.core.answers import Answer
from trunkline.core.errors import Unavailable
from trunkline.core.events import Json
from trunkline.core.failures import Failure
from trunkline.core.requests import Request, new_id
from trunkline.core.tracing import mark_failed
from trunkline.store import served_tasks as store
from trunkline.store.database import Database
from trunkline.store.served_tasks import TaskRow
from trunkline.store.tables.specialists import KEPT_SECONDS, SWEEP_SECONDS
from trunkline.store.threads import keep_thread

log = logging.getLogger(__name__)

BEAT_SECONDS = 1.0
LEASE_SECONDS = 15.0
POLL_SECONDS = 0.25

_CANCELED = Failure("canceled", "the task was canceled; what it had already done is not undone")
_INTERRUPTED = Failure("disconnected", OUTCOME_UNKNOWN)
_NOT_STORED = Failure("storage", "its database is unavailable, so the answer was not stored")
_RELEASED = {"run": None, "lease": None}


class Tasks:
    def __init__(self, database: Database, contexts_are_threads: bool = False) -> None:
        self.database = database
        self._contexts_are_threads = contexts_are_threads
        self._runs: dict[str, TaskRun] = {}
        self._workers: set[asyncio.Task[None]] = set()
        self._heartbeat: asyncio.Task[None] | None = None
        self.draining = False
        self._next_sweep = 0.0

    async def send(self, call: InboundCall, message: Message) -> "Feed":
        """Start work on a message, or join the work that it started when it was sent before."""
        if self.draining:
            raise Unavailable("The agent is shutting down. Try again shortly.")
        request = read_message(call, message)
        digest = digest_of(call, message, request)
        start = self._resume if message.task_id else self._begin
        if run := await start(call, message, request, digest):
            self._launch(run, may_be_second=bool(message.context_id) and not message.task_id)
            return run
        first = await self.database.read(lambda db: store.task_of_message(db, digest))
        if first is None:
            raise errors.UnsupportedOperationError("The task takes a message only while it waits for one.")
        row = await self._row(call, first)
        return self._run_here(call, first) or StoredFeed(self, call, row, through_pause=False)

    async def get(self, call: InboundCall, task_id: str) -> Task:
        run = self._run_here(call, task_id)
        return run.snapshot() if run else stored_task(await self._row(call, task_id))

    async def subscribe(self, call: InboundCall, task_id: str) -> "Feed":
        row = await self._row(call, task_id)
        if row.state in TERMINAL_TASK_STATES:
            raise errors.UnsupportedOperationError("The task has ended. Get it instead.")
        return self._run_here(call, task_id) or StoredFeed(self, call, row, through_pause=True)

    async def cancel(self, call: InboundCall, task_id: str) -> Task:
        if run := self._run_here(call, task_id):
            run.stop(_CANCELED)
            await run.ended.wait()
            if run.writer.status.state == TaskState.TASK_STATE_CANCELED:
                return run.snapshot()
        while (row := await self._row(call, task_id)).state not in TERMINAL_TASK_STATES:
            # A run in another process learns of this with its next beat, and tells the agent itself.
            if await self._fail(row, _CANCELED):
                if row.run is None:
                    inner_request = Request("", call.caller.asker, row.inner_context_id, row.inner_task_id)
                    await cancel_quietly(call, inner_request)
                return await self.get(call, task_id)
        raise errors.TaskNotCancelableError("The task has already ended.")

    async def current(self, call: InboundCall, row: TaskRow) -> TaskRow:
        """Return the row, after ending its task if the process that worked on it is gone."""
        now = time.time()
        if row.run is None or row.id in self._runs or now < row.lease <= now + 2 * LEASE_SECONDS:
            return row
        if row.lease > now:
            # The clock was set back. The task gets one more lease, which a dead process will not renew.
            await self.database.write(lambda db: store.change_task(db, row, {"lease": now + LEASE_SECONDS}))
        else:
            await self._fail(row, _INTERRUPTED)
        return await self._row(call, row.id)

    async def drain(self, seconds: float) -> None:
        self.draining = True
        if self._workers:
            await asyncio.wait(self._workers, timeout=seconds)
        for run in self._runs.values():
            run.stop(_INTERRUPTED)
        await asyncio.gather(*self._workers)
        if self._heartbeat:
            self._heartbeat.cancel()

    def _run_here(self, call: InboundCall, task_id: str) -> TaskRun | None:
        run = self._runs.get(task_id)
        return run if run and run.call.owner == call.owner else None

    async def _row(self, call: InboundCall, task_id: str) -> TaskRow:
        checked_id(task_id)
        row = await self.database.read(lambda db: store.find_task(db, call.owner, task_id))
        if row is None:
            raise errors.TaskNotFoundError
        return await self.current(call, row)

    async def _fail(self, row: TaskRow, failure: Failure) -> bool:
        values = status_columns(final_status(stored_task(row), Answer(failure=failure))) | _RELEASED
        return await self.database.write(lambda db: store.change_task(db, row, values))

    async def _begin(
        self, call: InboundCall, message: Message, request: Request, digest: str
    ) -> TaskRun | None:
        task = Task(id=new_id(), context_id=message.context_id or new_id())
        run = _new_run(call, request, task, message, digest)
        row = run.columns() | _lease_for(run) | call.owner | {"id": task.id, "context_id": task.context_id}

        def begin(db: Connection) -> tuple[bool, str | None]:
            if not store.claim_message(db, digest, task.id):
                return False, None
            inner = store.inner_context(db, call.owner, task.context_id) if message.context_id else None
            store.add_task(db, row | {"inner_context_id": inner})
            return True, inner

        begun, inner = await self.database.write(begin)
        run.request = replace(request, context_id=inner)
        return run if begun else None

    async def _resume(
        self, call: InboundCall, message: Message, request: Request, digest: str
    ) -> TaskRun | None:
        row = await self._row(call, message.task_id)
        if message.context_id not in ("", row.context_id):
            raise errors.InvalidParamsError("The contextId is not that of the task.")
        if row.run or row.state in TERMINAL_TASK_STATES:
            return None
        task = stored_task(row)
        if task.status.HasField("message"):
            task.history.append(task.status.message)
        inner_request = replace(request, context_id=row.inner_context_id, task_id=row.inner_task_id)
        run = _new_run(call, inner_request, task, message, digest)
        values = run.columns() | _lease_for(run)

        def resume(db: Connection) -> bool:
            if not store.claim_message(db, digest, task.id):
                return False
            if not (changed := store.change_task(db, row, values)):
                store.release_message(db, digest)
            return changed

        return run if await self.database.write(resume) else None

    def _launch(self, run: TaskRun, may_be_second: bool) -> None:
        self._runs[run.task.id] = run
        worker = asyncio.create_task(self._work(run, may_be_second))
        self._workers.add(worker)
        worker.add_done_callback(self._workers.discard)
        if self._heartbeat is None or self._heartbeat.done():
            self._heartbeat = asyncio.create_task(self._send_heartbeats())

    async def _work(self, run: TaskRun, may_be_second: bool) -> None:
        with run.call.span() as current:
            try:
                if may_be_second and run.request.context_id is None:
                    run.request = replace(run.request, context_id=await self._context_of_first(run))
                status = await self._store_end(run, await run.work())
            except Exception:
                log.exception("A task of %r could not be stored", run.call.agent.card.name)
                status = final_status(run.task, Answer(failure=_NOT_STORED))
            if failure := run.writer.answer.failure:
                mark_failed(current, failure.kind)
        if self._runs.get(run.task.id) is run:
            del self._runs[run.task.id]
        run.end(status)

    async def _context_of_first(self, run: TaskRun) -> str | None:
        """If another message has just begun this context, wait for the agent's name for it to be stored."""

        def look(db: Connection) -> tuple[bool, str | None]:
            waiting = store.has_earlier_run(db, run.call.owner, run.task.context_id, run.task.id)
            return waiting, store.inner_context(db, run.call.owner, run.task.context_id)

        for _ in range(round(3 * BEAT_SECONDS / POLL_SECONDS)):
            waiting, inner = await self.database.read(look)
            if inner or not waiting:
                return inner
            await asyncio.sleep(POLL_SECONDS)
        return None

    async def _store_end(self, run: TaskRun, status: TaskStatus) -> TaskStatus:
        """Return the status that is stored, which is another's if the task was taken from this run."""
        values = run.columns(status) | _RELEASED
        failure = run.writer.answer.failure

        def end(db: Connection) -> TaskRow | None:
            if not self._save(db, run, values):
                return store.find_task(db, run.call.owner, run.task.id)
            if failure and failure.invites_resend:
                store.release_message(db, run.digest)
            return None

        taken = await self.database.write(end)
        return stored_task(taken).status if taken else status

    def _save(self, db: Connection, run: TaskRun, values: Json) -> bool:
        """A thread may have been deleted before its task was stored with its name. The task then goes too."""
        thread_id = values["inner_context_id"] if self._contexts_are_threads else None
        if thread_id and not keep_thread(db, thread_id):
            store.drop_task(db, run.task.id)
            return False
        return store.save_run(db, run.task.id, run.id, values)

    async def _send_heartbeats(self) -> None:
        while self._runs:
            await asyncio.sleep(BEAT_SECONDS)
            try:
                await self._renew(list(self._runs.values()))
            except Exception as error:
                log.warning("The running tasks could not be stored: %r", error)

    async def _renew(self, runs: list[TaskRun]) -> None:
        changed = [(run, values) for run in runs if (values := run.tick())]
        sweep = time.monotonic() >= self._next_sweep

        def renew(db: Connection) -> set[str]:
            if sweep and not store.forget_before(db, time.time() - KEPT_SECONDS):
                self._next_sweep = time.monotonic() + SWEEP_SECONDS
            for run, values in changed:
                self._save(db, run, values)
            return store.renew_runs(db, {run.task.id: run.id for run in runs}, time.time() + LEASE_SECONDS)

        held = await self.database.write(renew) if runs or sweep else set()
        for run in runs:
            if run.id not in held:
                run.stop(_CANCELED)


@dataclass(slots=True)
class StoredFeed:
    """A task that does not run in this process, as the database shows it."""

    tasks: Tasks
    call: InboundCall
    row: TaskRow
    through_pause: bool
    """Whether to go on watching a task that waits for its user now."""

    def snapshot(self) -> Task:
        return stored_task(self.row)

    async def updates(self) -> AsyncGenerator[Update, None]:
        yield self.snapshot()
        while (self.row.run or self.through_pause) and not self.tasks.draining:
            await asyncio.sleep(POLL_SECONDS)
            if found := await self.tasks.database.read(
                lambda db: store.find_changed(db, self.call.owner, self.row, 2 * LEASE_SECONDS)
            ):
                before = self.snapshot()
                self.row = await self.tasks.current(self.call, found)
                self.through_pause = False
                for update in changes(before, self.snapshot()):
                    yield update


Feed = TaskRun | StoredFeed


def _new_run(call: InboundCall, request: Request, task: Task, message: Message, digest: str) -> TaskRun:
    kept = for_history(message, task.id, task.context_id)
    if call.agent.screens_messages:
        for part in kept.parts:
            part.text = "[Kept in the thread]"
            part.filename = ""
    task.history.append(kept)
    task.status.CopyFrom(new_status(task, TaskState.TASK_STATE_WORKING))
    return TaskRun(call, request, task, digest)


def _lease_for(run: TaskRun) -> Json:
    return {"run": run.id, "lease": time.time() + LEASE_SECONDS}
