"""A specialist: instructions and tools behind the `Agent` interface."""

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from trunkline.core.agents import Agent, Events, streamed
from trunkline.core.cards import Card, Extension
from trunkline.core.errors import ConfigError
from trunkline.core.events import Accepted, Emit
from trunkline.core.extensions import OWN_EXTENSIONS
from trunkline.core.requests import Request, new_id
from trunkline.core.tools import Tool
from trunkline.loop.approvals import Approvals
from trunkline.loop.history import dump_messages, load_messages, trimmed
from trunkline.loop.run import ToolLoop, TurnLimits
from trunkline.models.base import Model
from trunkline.net.http import Http
from trunkline.specialist.functions import Function, as_tool
from trunkline.store import actions
from trunkline.store.database import Database


@dataclass(frozen=True, slots=True)
class Host:
    """What the process that runs a specialist lends it."""

    database: Database
    http: Http
    model: Model


class Specialist(Agent):
    """An agent made of instructions and tools. It runs in a hub's process, or is served over A2A."""

    def __init__(
        self,
        name: str,
        description: str,
        *,
        instructions: str = "",
        tools: Iterable[Tool | Function] = (),
        model: Model | None = None,
        lifespan: Callable[[], AbstractAsyncContextManager[Any]] | None = None,
        limits: TurnLimits | None = None,
        version: str = "1.0.0",
    ) -> None:
        self.tools = [as_tool(given) for given in tools]
        skills = tuple(skill for tool in self.tools for skill in tool.skills)
        self.card = Card(name, description, skills, version, tuple(map(Extension, OWN_EXTENSIONS)))
        self._instructions, self._model, self._lifespan = instructions, model, lifespan
        self._limits = limits or TurnLimits()
        self._host: Host | None = None

    @asynccontextmanager
    async def running(self, host: Host) -> AsyncIterator[Agent]:
        """Run the start-up hook, yield the agent to ask, and run the shutdown hook."""
        async with AsyncExitStack() as stack:
            if self._lifespan:
                await stack.enter_async_context(self._lifespan())
            self._host = host
            yield self

    def ask(self, request: Request) -> Events:
        if self._host is None:
            raise ConfigError(f"{self.card.name} is not running. Give it to a Hub, or serve it.")
        return streamed(partial(self._work, self._host, request))

    async def _work(self, host: Host, given: Request, emit: Emit) -> None:
        context_id = given.context_id or new_id()
        request = replace(given, context_id=context_id, task_id=given.task_id or new_id())
        emit(Accepted(context_id, request.task_id))
        approvals = Approvals(host.database, self.card.name)
        # Words never resume a task that waits for approval.
        waiting = await approvals.waiting(request) if given.task_id and not request.decision else []
        if not waiting:
            whose = (self.card.name, request.asker.id, context_id)
            stored = (
                await host.database.read(lambda db: actions.recall(db, *whose)) if given.context_id else None
            )
            history = load_messages(stored)
            loop = ToolLoop(
                model=self._model or host.model,
                instructions=self._instructions,
                tools=self.tools,
                request=request,
                emit=emit,
                limits=self._limits,
                approvals=approvals,
            )
            await loop.run(history)
            kept = dump_messages(trimmed(history + loop.transcript(), self._limits.history_tokens))
            await host.database.write(lambda db: actions.remember(db, *whose, kept))
            waiting = await approvals.waiting(request) if request.decision else []
        for approval in waiting:
            emit(approval)
