"""The work on one message, which goes on whether or not anybody is listening."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from a2a.types import Task, TaskStatus

from trunkline.a2a.server.calls import InboundCall
from trunkline.a2a.server.inbound import is_from_adk
from trunkline.a2a.server.outbound import TaskWriter, Update, final_status
from trunkline.core.errors import RateLimited, TrunklineError
from trunkline.core.events import AgentData, Json, Text
from trunkline.core.failures import Failure
from trunkline.core.requests import Request, new_id
from trunkline.store.served_tasks import TaskRow

log = logging.getLogger(__name__)

GATHER_SECONDS = 0.05
"""Text after the first chunk may wait this long for more, since each update has a fixed cost."""
CANCEL_SECONDS = 5

INTERNAL = Failure("internal", "it failed with an internal error")


class TaskRun:
    def __init__(self, call: InboundCall, request: Request, task: Task, digest: str) -> None:
        self.id = new_id()
        self.task = task
        self.digest = digest
        self.call = call
        self.request = request
        self.writer = TaskWriter(task, for_adk=any(map(is_from_adk, task.history)))
        self.snapshot = self.writer.snapshot
        self.ended = asyncio.Event()
        self._stop: asyncio.Future[Failure] = asyncio.get_running_loop().create_future()
        self._changed = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._saved: tuple[int, str | None, str | None] = (0, None, None)

    def inner_request(self) -> Request:
        """Return the request, with the agent's own names for its context and task."""
        context_id = self.writer.answer.context_id or self.request.context_id
        task_id = self.writer.answer.task_id or self.request.task_id
        return replace(self.request, context_id=context_id, task_id=task_id)

    def columns(self, status: TaskStatus | None = None) -> Json:
        task = self.writer.snapshot()
        request = self.inner_request()
        task.ClearField("status")
        inner = {"inner_context_id": request.context_id, "inner_task_id": request.task_id}
        return status_columns(status or self.writer.status) | inner | {"body": task.SerializeToString()}

    def tick(self) -> Json | None:
        """Return what to store, if anything has changed. It is called now and then during the run."""
        self.writer.announce_sign_in()
        progress = (len(self.writer), self.writer.answer.context_id, self.writer.answer.task_id)
        if progress == self._saved:
            return None
        self._saved = progress
        self._wake()
        return self.columns()

    def stop(self, reason: Failure) -> None:
        if not self._stop.done():
            self._stop.set_result(reason)

    async def work(self) -> TaskStatus:
        """Ask the agent, until it ends or is stopped. Returns the status to store, and then to `end` with."""
        listening = asyncio.create_task(self._listen())
        either: list[asyncio.Future[Any]] = [listening, self._stop]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not listening.done():
            listening.cancel()
            await asyncio.wait([listening], timeout=CANCEL_SECONDS)
            reason = self._stop.result()
            self.writer.add(reason)
            if reason.kind == "canceled":
                await cancel_quietly(self.call, self.inner_request())
        elif listening.cancelled():
            self.writer.add(INTERNAL)
        self.writer.close_text()
        try:
            return final_status(self.task, self.writer.answer, self.request.extensions)
        except (TypeError, ValueError):
            log.exception("The answer of %r is not plain JSON", self.call.agent.card.name)
            self.writer.answer.sources = []
            self.writer.answer.approvals = []
            self.writer.add(INTERNAL)
            return final_status(self.task, self.writer.answer, self.request.extensions)

    def end(self, status: TaskStatus) -> None:
        self.writer.announce(status)
        self.ended.set()
        self._wake()

    async def updates(self) -> AsyncGenerator[Update, None]:
        """Yield the task as it is now, and then all that happens to it."""
        seen = len(self.writer)
        yield self.writer.snapshot()
        while seen < len(self.writer) or not self.ended.is_set():
            if seen == len(self.writer):
                await self._changed.wait()
            start = seen
            seen = len(self.writer)
            for update in self.writer.updates(start, seen):
                yield update

    async def _listen(self) -> None:
        writer = self.writer
        streaming = False
        try:
            async with aclosing(self.call.agent.ask(self.request)) as events:
                async for event in events:
                    if type(event) is AgentData and self.call.is_from_agent_framework:
                        continue  # It joins all parts into one text, which would give the data twice.
                    before = len(writer)
                    writer.add(event)
                    if len(writer) == before:
                        continue
                    if type(event) is not Text or not streaming:
                        self._wake()
                    elif self._timer is None:
                        self._timer = asyncio.get_running_loop().call_later(GATHER_SECONDS, self._wake)
                    streaming = streaming or type(event) is Text
        except RateLimited as error:
            untouched = not len(writer)
            writer.add(Failure("busy", str(error), True, error.retry_after, resendable=untouched))
        except TrunklineError as error:
            writer.add(Failure("rejected" if error.status < 500 else "failed", str(error)))
        except Exception:
            log.exception("The agent %r raised an exception", self.call.agent.card.name)
            writer.add(INTERNAL)

    def _wake(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        self._changed.set()
        self._changed = asyncio.Event()


async def cancel_quietly(call: InboundCall, request: Request) -> None:
    try:
        async with asyncio.timeout(CANCEL_SECONDS):
            await call.agent.cancel(request)
    except Exception:
        log.exception("The agent %r could not be told to stop", call.agent.card.name)


def status_columns(status: TaskStatus) -> Json:
    return {
        "state": status.state,
        "status": status.SerializeToString(),
        "status_at": status.timestamp.ToMicroseconds() / 1e6,
        "saved": time.time(),
    }


def stored_task(row: TaskRow) -> Task:
    task: Task = Task.FromString(row.body)
    task.status.ParseFromString(row.status)
    return task
