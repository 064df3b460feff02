"""One request, from sending it to the end of its task. What may have arrived is never sent again."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from trunkline.a2a.client import interrupts
from trunkline.a2a.client.assembly import TaskAssembly
from trunkline.a2a.client.failures import ErrorReply, lost_context, protocol_error
from trunkline.a2a.client.parts import Block, FilePart
from trunkline.a2a.client.peer import A2aPeer
from trunkline.a2a.client.replies import state_of
from trunkline.a2a.client.values import line
from trunkline.core.agents import Events
from trunkline.core.errors import Failed
from trunkline.core.events import Effect, Event, File, Replace, SignIn, Text
from trunkline.core.failures import Failure
from trunkline.core.requests import Request
from trunkline.core.translation import _, lazy
from trunkline.net.http import Response, SignInNeeded

FILE_SECONDS = 60
MIN_PATIENCE_SECONDS = 10
RESUME_SECONDS = 3
_NOT_WAITING = lazy("it is no longer waiting for that approval")

Steps = AsyncGenerator[Response | None, None]
"""Yields whenever the assembly may have news, with the stream that brought it."""


def _poll_pause(elapsed: float) -> float:
    """A quick task is seen to end quickly, and one of hours is asked about twice a minute."""
    return min(0.02 + elapsed / 4, max(2, elapsed / 30), 30)


class Exchange:
    def __init__(self, peer: A2aPeer, request: Request) -> None:
        self._peer = peer
        self._request = request
        self._assembly = TaskAssembly(request)
        self._began = time.monotonic()
        self._reply: list[interrupts.DataPart] = []
        """What the task's interrupts are sent, in place of the request's words."""

    async def events(self, *, send: bool) -> Events:
        texts = 0
        ending: list[Event]
        try:
            async with aclosing(self._ask() if send else self._watch()) as steps:
                async for stream in steps:
                    for item in self._assembly.take():
                        event = await self._fetch(item) if isinstance(item, FilePart) else item
                        if event:
                            yield event
                        if isinstance(item, Text | Replace):
                            texts += 1
                            if texts > 2 and stream and not self._assembly.settled:
                                stream.rest()
            self._assembly.conclude()
            ending = self._assembly.ending
        except Failed as error:
            ending = [error.failure]
        except SignInNeeded as needed:
            ending = [SignIn(_("Link your account to use this agent."), needed.url)]
        while items := self._assembly.take(final=True):
            for item in items:
                event = await self._fetch(item) if isinstance(item, FilePart) else item
                if event:
                    yield event
        if self._assembly.data:
            for data in self._assembly.data.events(unwrap=self._peer.dialects[0].name == "0.3 HTTP+JSON"):
                yield data
        if effect := self._effect():
            yield effect
        self._assembly.release()
        for last in ending:
            if isinstance(last, Failure) and send:
                last = lost_context(last, self._request.context_id, refused=False)
            yield last

    def _effect(self) -> Effect | None:
        """Return what came of a confirmed tool, if the agent showed its result."""
        decision = self._request.decision
        result = self._assembly.extras.results.get(self._reply[0].call_id) if self._reply else None
        if decision is None or result is None:
            return None
        if result.failed:
            return Effect("refused", decision.approval_id, lazy("the tool reported an error"))
        return Effect("done", decision.approval_id)

    async def _ask(self) -> Steps:
        if self._request.task_id:
            await self._prepare_to_resume(self._request.task_id)
        if self._request.decision and interrupts.is_for_interrupt(self._request.decision) and not self._reply:
            raise Failed(Failure("rejected", _NOT_WAITING))
        interruption: Failure | None = None
        try:
            async with aclosing(self._send()) as steps:
                async for step in steps:
                    yield step
        except Failed as error:
            if self._assembly.settled and isinstance(error, ErrorReply):
                return  # the task has said how it ended
            interruption = self._interruption(error)
        assembly = self._assembly
        if assembly.state == "working" and assembly.ends_on_message and not interruption:
            assembly.state = "completed"  # SDKs end a stream at a Message, and leave its task as it is
        is_bare = assembly.bare_messages and assembly.state is None
        if assembly.settled or (is_bare and (not interruption or assembly.bare_messages == 1)):
            return
        assembly.task_id = assembly.task_id or self._request.task_id
        if not assembly.task_id:
            if interruption and interruption.kind == "timeout":
                raise Failed(interruption)
            raise _outcome_unknown(
                interruption or Failure("disconnected", lazy("its reply ended before any answer"))
            )
        moved_by = time.monotonic() + RESUME_SECONDS
        async with aclosing(self._follow(assembly.task_id, MIN_PATIENCE_SECONDS)) as steps:
            async for step in steps:
                yield step
                if assembly.stale_status and time.monotonic() > moved_by:
                    if interruption:
                        raise _outcome_unknown(interruption)
                    assembly.stale_status = None  # it has asked the same again

    def _interruption(self, error: Failed) -> Failure:
        """Return the failure of a send whose task may still go on, and raise any other."""
        assembly = self._assembly
        failure = error.failure
        if assembly.replies:
            failure = replace(failure, resendable=False)
        elif isinstance(error, ErrorReply):
            failure = lost_context(failure, self._request.context_id, refused=error.blames_request)
        # An event that was cut short or garbled says nothing of the task, which goes on.
        is_garbled = failure.kind == "protocol" and assembly.task_id and not assembly.settled
        if isinstance(error, ErrorReply) or not (failure.was_cut_off or is_garbled):
            raise Failed(failure) from None
        return failure

    async def _prepare_to_resume(self, task_id: str) -> None:
        """A task repeats all that it has ever produced, so learn what is old."""
        decision = self._request.decision
        is_for_interrupt = decision and interrupts.is_for_interrupt(decision)
        try:
            kind, task = await self._peer.about_task("get", self._request, task_id)
        except Failed as error:
            is_gone = isinstance(error, ErrorReply) and error.stale_task
            if is_for_interrupt and not is_gone:
                raise Failed(_not_sent(error.failure)) from None
            return
        state = state_of(task.get("status"))
        waits = kind == "task" and state in ("input", "auth")
        if decision and is_for_interrupt:
            # ADK ends a task on the first of its decisions, and takes the others in the same context.
            part = interrupts.decision_part(task, task_id, decision, waits) if state != "canceled" else None
            self._reply = [part] if part else []
            resumes = waits
        elif decision:
            resumes = True
        elif waits and (asked := interrupts.unanswered(task)):
            self._reply = interrupts.answer_parts(asked[-1], self._request.text)
            resumes = any(not interrupt.tool for interrupt in asked[-1])
        else:
            resumes = waits or state == "working"
        if not resumes:
            self._request = replace(self._request, task_id=None)
        elif waits:
            self._assembly.resume_from(task)

    async def _send(self) -> Steps:
        """Try each way of calling until one is understood. A call that may have run is not repeated."""
        peer = self._peer
        ways = peer.ways_to_send()
        first: ErrorReply | None = None
        while ways:
            dialect, stream = ways[0]
            request = self._request
            assembly = self._assembly
            if dialect.binding == "plain" and request.files:
                raise first or Failed(
                    Failure("rejected", lazy("it takes only text, so no file can be sent to it"))
                )
            wait = bool(request.task_id) or not peer.keeps_tasks
            call = dialect.send(
                request, stream=stream, wait=wait, signals=peer.reads_signals, reply=self._reply
            )
            try:
                async with aclosing(peer.read(dialect, call, request, assembly)) as steps:
                    async for step in steps:
                        peer.prefer(dialect)
                        peer.streaming = stream
                        yield step
                return
            except ErrorReply as refusal:
                if assembly.replies:
                    raise
                if request.task_id and refusal.stale_task:
                    if request.decision:
                        detail = refusal.failure.detail
                        raise Failed(Failure("rejected", _NOT_WAITING, detail=detail)) from None
                    self._reply = []
                    self._request = replace(request, task_id=None)
                    self._assembly = TaskAssembly(self._request)
                elif refusal.wrong_dialect or (stream and refusal.unsupported):
                    first = first or refusal
                    del ways[0]
                else:
                    raise
        raise first or protocol_error(lazy("it speaks no known dialect"))

    async def _watch(self) -> Steps:
        task_id = self._assembly.task_id = self._request.task_id or ""
        announced = False
        while True:
            async with aclosing(self._follow(task_id, self._peer.access.idle_timeout)) as steps:
                async for step in steps:
                    yield step
            if self._assembly.state != "auth":
                return
            if not announced:
                self._assembly.announce_sign_in()
                announced = True
                yield None
            await asyncio.sleep(_poll_pause(time.monotonic() - self._began))

    async def _follow(self, task_id: str, patience: float) -> Steps:
        """Ask for the task until it settles, and between times listen to it if that can be done."""
        peer = self._peer
        assembly = self._assembly
        request = self._request
        subscribe = peer.streaming
        last_heard = time.monotonic()
        while True:
            try:
                assembly.add(await peer.about_task("get", request, task_id))
                last_heard = time.monotonic()
                yield None
                if assembly.settled:
                    return
            except Failed as error:
                if assembly.settled and assembly.in_sync and assembly.state != "auth":
                    return
                cannot_poll = isinstance(error, ErrorReply) and error.unsupported
                if not (subscribe and cannot_poll and not assembly.settled):
                    self._tolerate_failed_poll(error, last_heard, patience)
            if subscribe and not assembly.settled and not assembly.stale_status:
                dialect = peer.dialects[0]
                assembly.in_sync = False
                try:
                    call = dialect.about_task("subscribe", task_id)
                    async with aclosing(peer.read(dialect, call, request, assembly)) as steps:
                        async for step in steps:
                            last_heard = time.monotonic()
                            yield step
                except Failed as error:
                    if error.failure.kind == "too_large":
                        raise
                    subscribe = error.failure.is_transient
                if assembly.settled:
                    subscribe = False
                    continue
            await asyncio.sleep(_poll_pause(time.monotonic() - self._began))

    def _tolerate_failed_poll(self, error: Failed, last_heard: float, patience: float) -> None:
        """Put up with a failed poll for a while: the longer a task has run, the more it is worth waiting."""
        failure = error.failure
        now = time.monotonic()
        if failure.kind == "too_large":
            raise error
        limit = min(max(patience, last_heard - self._began), self._peer.access.idle_timeout)
        if isinstance(error, ErrorReply) and (error.stale_task or error.unsupported):
            # A task may be stored a moment after its id is given out.
            limit = min(limit, 1)
            if now - last_heard >= limit:
                self._peer.keeps_tasks = False
        elif failure.kind == "denied":
            limit = 0
        if now - last_heard >= limit:
            text = lazy("its task could not be followed to the end: {cause}", cause=failure.text)
            raise _outcome_unknown(replace(failure, text=text))

    async def _fetch(self, file: FilePart) -> File | None:
        """Fetch the file. If it cannot be had, the answer says so instead."""
        if isinstance(file.content, bytes):
            return File(file.name, file.media_type, file.content)
        try:
            download = self._peer.open(file.content, self._request)
            async with asyncio.timeout(FILE_SECONDS), download as response:
                if response.status == 200:
                    content = await response.read(self._assembly.extras.file_room, "it")
                    self._assembly.extras.file_room -= len(content)
                    return File(file.name, file.media_type, content)
                why = f"HTTP {response.status}"
        except Failed as error:
            why = error.failure.text
        except TimeoutError:
            why = lazy("it timed out")
        except SignInNeeded:
            why = lazy("it needs you to sign in")
        name = line(file.name, 200).replace("`", "'")
        self._assembly.remarks.append(
            Block(_("The file `{name}` could not be fetched: {why}.", name=name, why=why))
        )
        return None


def _not_sent(cause: Failure) -> Failure:
    """The task could not be read, so the decision on it never left, and can be made again."""
    if cause.was_turned_away:
        return cause
    return Failure(
        "unreachable",
        lazy("its task could not be read: {cause}", cause=cause.text),
        True,
        detail=cause.detail,
    )


def _outcome_unknown(cause: Failure) -> Failed:
    text = lazy(
        "{cause}, so the outcome is unknown: the request may or may not have been acted on", cause=cause.text
    )
    return Failed(Failure("disconnected", text, detail=cause.detail))
