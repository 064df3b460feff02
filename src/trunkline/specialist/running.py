"""A specialist at work in one host."""

import asyncio
import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from sqlalchemy import Connection

from trunkline.core.agents import Agent, Events, streamed
from trunkline.core.cards import Card
from trunkline.core.errors import ToolError, Unavailable
from trunkline.core.events import Accepted, Approval, CallStarted, Emit, Event, File, Progress, Text
from trunkline.core.failures import Failure
from trunkline.core.requests import Request, new_id
from trunkline.core.tools import Tool
from trunkline.core.translation import _, lazy, speaking
from trunkline.files.showing import TurnFiles, with_few_readings
from trunkline.loop.approvals import Approvals
from trunkline.loop.history import dump_messages, latest_turns, load_messages
from trunkline.loop.reply import ReplyWriter
from trunkline.loop.run import MATCHING_HISTORY_TOKENS, ToolLoop, TurnLimits
from trunkline.loop.tool_runner import ToolRunner
from trunkline.models.base import Message, ToolCall
from trunkline.models.history import fitted_history
from trunkline.specialist.hand_back import hand_back
from trunkline.specialist.host import Host
from trunkline.specialist.prompts import (
    FactProvider,
    Prompts,
    background,
    briefing,
    shared_instructions,
    today_for,
)
from trunkline.store import actions
from trunkline.store.tables.specialists import KEPT_SECONDS, SWEEP_SECONDS
from trunkline.tools.mcp.servers import McpTools, with_mcp_tools

log = logging.getLogger(__name__)


class _ResendGuard:
    """A filter on a turn's events, which lets a failure invite a resend only while nothing has happened."""

    def __init__(self, emit: Emit, request: Request) -> None:
        self._emit = emit
        self._acted = request.decision is not None
        self.invited_resend = False

    def __call__(self, event: Event) -> None:
        if isinstance(event, Text | CallStarted):
            self._acted = True
        elif isinstance(event, Failure):
            if self._acted:
                # A caller resends on these two kinds by themselves.
                kind = "failed" if event.kind in ("busy", "context_full") else event.kind
                event = replace(event, kind=kind, resendable=False)
            elif event.kind == "busy":
                event = replace(event, resendable=True, retryable=True)
            self.invited_resend = event.invites_resend
        self._emit(event)


class _WatchedFiles(list[File]):
    """A request's files, which note whether a tool has opened them. If so, the model need not read them."""

    opened: Sequence[str] = ()

    def __iter__(self) -> Iterator[File]:
        self.opened = [file.name for file in super().__iter__()]
        return super().__iter__()

    def __getitem__(self, index: Any) -> Any:
        return list(iter(self))[index]


@dataclass(eq=False)
class RunningSpecialist(Agent):
    card: Card
    host: Host
    prompts: str | Prompts
    facts: Sequence[FactProvider]
    tools: Sequence[Tool]
    sources: Sequence[McpTools]
    limits: TurnLimits
    state: Any
    _next_sweep: float = field(default=0.0, init=False)

    @cached_property
    def _approvals(self) -> Approvals:
        return Approvals(self.host.database, self.card.name, self.host.vault)

    def ask(self, request: Request) -> Events:
        return streamed(partial(self.work, request))

    async def cancel(self, request: Request) -> None:
        await self._approvals.withdraw(request)

    async def work(
        self, request: Request, emit: Emit, more_tools: Sequence[Tool] = (), first: Sequence[ToolCall] = ()
    ) -> None:
        """`more_tools` are for this request alone, and `first` holds calls to make without the model."""
        guard = _ResendGuard(emit, request)
        try:
            with speaking(request.asker.locale):
                await self._work(request, guard, more_tools, first)
        except ToolError as error:
            guard(Failure("rejected", str(error)))
        except Unavailable:
            guard(Failure("storage", lazy("its database is unavailable"), retryable=True))
        except Exception as error:
            log.exception("The specialist %r raised an exception", self.card.name)
            guard(Failure("internal", lazy("it failed with an internal error"), detail=repr(error)))

    async def _work(
        self, given: Request, emit: _ResendGuard, more_tools: Sequence[Tool], first: Sequence[ToolCall]
    ) -> None:
        request = replace(given, context_id=given.context_id or new_id(), task_id=given.task_id or new_id())
        emit(Accepted(request.context_id, request.task_id))
        waiting: list[Approval] = []
        if given.task_id and not (request.decision or first):
            waiting = await self._approvals.waiting(request)
        # Words never resume a task that waits for approval.
        if not waiting:
            await self._turn(request, emit, more_tools, first, is_first=not given.context_id)
            waiting = await self._approvals.waiting(request) if request.decision else []
        for approval in waiting:
            emit(approval)

    async def _turn(
        self,
        request: Request,
        emit: _ResendGuard,
        more_tools: Sequence[Tool],
        first: Sequence[ToolCall],
        is_first: bool,
    ) -> None:
        database = self.host.database
        model = self.host.model
        memory_key = {"agent": self.card.name, "asker": request.asker.id, "context_id": request.context_id}
        stored = None if is_first else await database.read(lambda db: actions.recall(db, memory_key))
        history = load_messages(stored)
        facts: Sequence[FactProvider] = ()
        notes: list[Message] = []
        if model.is_language_model:
            facts = self.facts
            notes = background(request, history)
        instructions = await briefing(self.prompts, facts, request.asker)
        for problem in (source.problem for source in self.sources if source.problem and not source.tools):
            missing = _(
                "Some tools are missing, since their server cannot be used: {problem}.", problem=problem
            )
            emit(Progress(missing))
            instructions += f"\n\n{missing} Say so if the request needs them."
        reply = ReplyWriter(emit)
        tools = with_mcp_tools([*self.tools, *more_tools], self.sources)
        if request.route and model.is_language_model and all(tool.name != hand_back.name for tool in tools):
            tools = [*tools, hand_back]  # Only a hub has others to ask.
        tokens = self.limits.file_tokens if self.host.reads_files else 0
        files = TurnFiles(request, model, self.host.middleware, tokens)
        for_tools = _WatchedFiles(request.files)
        request = replace(request, files=for_tools) if request.files else request
        loop = ToolLoop(
            model=model,
            middleware=self.host.middleware,
            instructions=f"{instructions}\n\n{today_for(request.asker)}".lstrip(),
            runner=ToolRunner(
                tools, request, reply.emit, self._approvals, self.host.middleware, state=self.state
            ),
            reply=reply,
            limits=self.limits,
            shared_instructions=shared_instructions(self.prompts),
            background=notes,
            files=files,
        )
        try:
            await loop.run(history, first)
        finally:
            # A2A has no place for notices but the text. One would make a failure look like begun work.
            missed = [] if emit.invited_resend else files.notices(for_tools.opened)
            for notice in (*loop.notices, *missed):
                reply.add_paragraph(notice.text)
            # Even a stopped turn is remembered, since its tools may have run.
            if not emit.invited_resend:
                # The caller's copy of the conversation may hold a secret that the transcript has masked.
                takes_secrets = any(tool.takes_secrets for tool in tools)
                kept = [] if takes_secrets else notes
                await asyncio.shield(self._remember(memory_key, kept + loop.transcript()))

    def _remember(self, memory_key: dict[str, Any], turn: list[Message]) -> "asyncio.Future[None]":
        thread_id = self.host.database.current_thread.get()

        def extended(stored: str | None) -> str:
            messages = with_few_readings(load_messages(stored) + turn)
            room = self.limits.history_tokens
            if self.host.model.is_language_model:
                return dump_messages(fitted_history(messages, room))
            return dump_messages(latest_turns(messages, min(room, MATCHING_HISTORY_TOKENS)))

        def store(connection: Connection) -> None:
            actions.remember(connection, memory_key, extended, thread_id)
            # Each turn deletes a batch until none is left.
            is_due = time.monotonic() >= self._next_sweep
            if is_due and not actions.forget_before(connection, time.time() - KEPT_SECONDS):
                self._next_sweep = time.monotonic() + SWEEP_SECONDS

        return self.host.database.write(store)
