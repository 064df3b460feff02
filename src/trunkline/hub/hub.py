"""The hub, as a program uses it. The server and the terminal are built on this."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

from trunkline.a2a.server.server import A2aServer
from trunkline.config.settings import checked
from trunkline.core.askers import LOCAL_USER, Asker, in_tenant
from trunkline.core.errors import BadInput, Conflict
from trunkline.core.events import Event, File, Json, Turn
from trunkline.core.tools import Tool
from trunkline.core.translation import _
from trunkline.files.screening import screened_file
from trunkline.hub.accounts.service import Accounts
from trunkline.hub.approvals.decisions import Decisions
from trunkline.hub.bookmarks import Bookmarks
from trunkline.hub.config import Config, load_config
from trunkline.hub.external_threads import (
    ClientMessage,
    ExternalThreads,
    screened_history,
    with_files_to_keep,
)
from trunkline.hub.feedback import Feedback
from trunkline.hub.file_links import FileLinks, open_signed_file
from trunkline.hub.fleet.outages import Outages
from trunkline.hub.fleet.registry import AgentSpec, Registry, as_registration
from trunkline.hub.fleet.rosters import Roster
from trunkline.hub.messaging.service import Messaging
from trunkline.hub.notifications.service import Notifications
from trunkline.hub.prompt_replies import PromptReplies
from trunkline.hub.reloading import watch_config
from trunkline.hub.saved_responses import SavedResponses
from trunkline.hub.services import Services, open_services
from trunkline.hub.side_replies import SideReplies
from trunkline.hub.threads import Threads
from trunkline.hub.turns.agent_tools import find_agents
from trunkline.hub.turns.assistant import open_assistant
from trunkline.hub.turns.intake import Intake
from trunkline.hub.turns.live import TurnStream
from trunkline.hub.turns.replica import Replica
from trunkline.hub.turns.requests import TurnRequest, check_message, check_text
from trunkline.hub.turns.service import Turns
from trunkline.hub.unstored_threads import UnstoredThreads
from trunkline.middleware.base import IncomingMessage, Middleware
from trunkline.models.base import Model
from trunkline.models.settings import ModelSettings
from trunkline.net.http import Http
from trunkline.net.policy import AddressPolicy
from trunkline.specialist.prompts import FactProvider, Prompts
from trunkline.store.database import IN_MEMORY
from trunkline.tools.signatures import Function

MAX_HOPS = 8
MATCHER_WAIT = 10


class Hub:
    """One assistant in front of some agents. Use it with `async with`; the first question starts it too.

    Args:
        config: A config file or its content. Without one, threads are kept in memory.
        model: A `Model`, or a name such as "ollama:llama3.2". Without one, local matching picks the agents.
        agents: Agents besides those of the config.
        instructions: For the assistant, in place of the config's.
        tools: Functions for the assistant's own use.
        facts: Functions that add facts about the user.
        middleware: What may inspect, change or refuse messages, calls and answers, after the config's.
        takes_over: Whether it picks up the unfinished turns of processes that have ended.
    """

    # Doors use these, and the methods below.
    threads: Threads
    external_threads: ExternalThreads
    decisions: Decisions
    feedback: Feedback
    prompt_replies: PromptReplies
    side_replies: SideReplies
    notifications: Notifications
    messaging: Messaging
    http: Http
    """This client keeps to the hub's address policy."""

    # These are the hub's own workings, which only its admin routes reach into.
    services: Services
    registry: Registry
    turns: Turns
    replica: Replica

    def __init__(
        self,
        config: Config | Mapping[str, Any] | Path | str | None = None,
        *,
        model: Model | str | None = None,
        agents: Iterable[AgentSpec] = (),
        instructions: str | Prompts | None = None,
        tools: Iterable[Tool | Function] = (),
        facts: Iterable[FactProvider] = (),
        middleware: Iterable[Middleware | type[Middleware]] = (),
        takes_over: bool = True,
    ) -> None:
        if isinstance(config, Path | str):
            config = load_config(config)
        elif not isinstance(config, Config):
            config = checked(Config, {"database": IN_MEMORY, **(config or {})}, "config")
        if isinstance(model, str):
            config = config.model_copy(update={"model": checked(ModelSettings, model, "model")})
            model = None
        self.config = config
        self.public_url = (config.public_url or "http://127.0.0.1:8000").rstrip("/")
        self._takes_over = takes_over
        self._agents = list(map(as_registration, agents))
        self._open_services = partial(open_services, model=model, middleware=list(middleware))
        self._open_assistant = partial(open_assistant, instructions, list(tools), list(facts))
        self.accounts = Accounts()
        self._life: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_error: object) -> None:
        await self.close()

    async def start(self) -> None:
        if self._life is None:
            self._started: asyncio.Future[None] = asyncio.get_running_loop().create_future()
            self._closing = asyncio.Event()
            self._life = asyncio.create_task(self._live())
        await (self._started if self._started.done() else asyncio.shield(self._started))

    async def close(self) -> None:
        """Let running turns end, for up to `drain_seconds`, and release everything."""
        if life := self._life:
            self._closing.set()
            await life
            self._life = None

    async def ask(
        self, message: str, *, thread_id: str | None = None, user: Asker = LOCAL_USER, **options: Any
    ) -> Turn:
        """Ask, and wait for the whole reply. This takes the options of `submit`."""
        return await (await self.submit(message, thread_id=thread_id, user=user, **options)).result()

    async def stream(
        self, message: str, *, thread_id: str | None = None, user: Asker = LOCAL_USER, **options: Any
    ) -> AsyncIterator[Event]:
        """Ask, and give the reply's events as they happen. The last is the `Turn`."""
        async for event in await self.submit(message, thread_id=thread_id, user=user, **options):
            yield event

    async def decide(self, approval_id: str, approve: bool, *, user: Asker = LOCAL_USER) -> Turn:
        """Pass on a person's decision about one of a turn's `pending` approvals."""
        await self.start()
        return await (await self.decisions.decide(in_tenant(user), approval_id, approve)).result()

    async def withdraw(self, approval_id: str, *, user: Asker = LOCAL_USER) -> Turn:
        """Take back one of the user's own `pending` approvals, even one that waits for someone else."""
        await self.start()
        return await (await self.decisions.withdraw(in_tenant(user), approval_id)).result()

    async def submit(
        self,
        message: str,
        *,
        thread_id: str | None = None,
        user: Asker = LOCAL_USER,
        agent: str | None = None,
        files: Sequence[File] = (),
        idempotency_key: str | None = None,
        from_person: bool = True,
        route: Sequence[str] = (),
        instructions: str = "",
        response_format: Json | None = None,
        timezone: str | None = None,
        locale: str | None = None,
    ) -> TurnStream:
        """Store a message and start on it. The turn goes on whether or not anyone reads it.

        Args:
            agent: Talk to this agent alone, with no routing.
            idempotency_key: Sending the same key again gives the same turn.
            from_person: False if a model may have written the message, which then cannot approve anything.
            route: The hubs that the message has already passed through.
            instructions: What the user's client adds, such as a system message.
            response_format: Passed to the model, where a client wants JSON. The reply is not checked here.
            timezone: The user's, as an IANA name. By default, `assistant.timezone`.
            locale: The user's, as a BCP 47 tag. By default, the language that they write in.
        """
        await self.start()
        check_message(message, files)
        check_text(f"{thread_id}{idempotency_key}{agent}", "thread id, key or agent name")
        if thread_id == "":
            raise BadInput("The thread id is empty. Leave it out to start a new thread.")
        if self.services.hub_id in route or len(route) >= MAX_HOPS:
            raise Conflict("This request has gone round a loop of hubs, so it is refused.")
        user = in_tenant(user).localized(timezone, locale)
        if from_person and (decided := await self.decisions.typed(user, message, idempotency_key)):
            return decided
        if self.services.middleware.message_hooks:
            allowed = await self.services.middleware.on_message(IncomingMessage(message, user, files=files))
            message = allowed.text
            files = [await screened_file(self.services.middleware, user, file) for file in allowed.files]
            check_message(message, files)
            instructions = await self.services.middleware.on_instructions(instructions, user)
        request = TurnRequest(user, message, agent, files, route, instructions, response_format)
        return await self._intake.begin(request, thread_id, idempotency_key)

    async def submit_conversation(
        self, messages: Sequence[ClientMessage], *, thread_id: str | None, user: Asker, **options: Any
    ) -> TurnStream:
        """Submit the last message. With no `thread_id`, a new thread gets the others as its history."""
        *earlier, last = messages
        text = last.text if last.text.strip() or not last.files else "See the attached file."
        if thread_id is not None or not earlier:
            return await self.submit(text, thread_id=thread_id, user=user, files=last.files, **options)
        user = in_tenant(user)
        earlier = await screened_history(self.services.middleware, user, earlier)
        earlier = await with_files_to_keep(self.services.middleware, user, earlier)
        async with self.external_threads.starting_from(user, earlier) as new_thread:
            return await self.submit(text, thread_id=new_thread, user=user, files=last.files, **options)

    async def attach(self, user: Asker, turn_id: str) -> TurnStream:
        """Read a turn from its start, whether it runs here, runs elsewhere, or is over."""
        check_text(turn_id, "turn id")
        return await self.turns.attach(in_tenant(user), turn_id)

    async def stop(self, user: Asker, thread_id: str, turn_id: str | None = None) -> int:
        """Stop the thread's unfinished turns, or one of them, and return how many there were."""
        return await self.turns.stop(in_tenant(user), thread_id, turn_id)

    async def agents(self, user: Asker) -> Roster:
        """Get the agents that the user may ask."""
        return await self.registry.roster(in_tenant(user))

    async def find_agents(self, user: Asker, query: str) -> str:
        """Search the user's agents, and describe the best for a model to read."""
        return await find_agents(self.services, await self.agents(user), query)

    async def check_limits(self, user: Asker) -> None:
        """Raise `RateLimited` if a message from the user would be refused. Nothing is counted."""
        await self.accounts.budgets.check(user)
        self.services.rates.room_for(user)

    async def count_request(self, user: Asker) -> None:
        """Count a request that begins no turn against the user's rate limits."""
        await self.services.rates.check(user)

    def bookmarks(
        self, user: Asker, messages: Sequence[ClientMessage], end_user: str, chat_id: str
    ) -> Bookmarks:
        """Find threads for a client that has no conversation id, and sends its whole history each time."""
        return Bookmarks(self.services.database, user, messages, end_user, chat_id)

    def saved_responses(self, user: Asker) -> SavedResponses:
        """Keep turns for a client that names the one which its next message follows."""
        return SavedResponses(self.services, self.threads, user)

    def file_links(self, thread_id: str) -> FileLinks:
        """Make links to the thread's files that open with no sign-in."""
        return FileLinks(self.services, thread_id)

    async def open_file_link(self, file_id: str, signature: str) -> File:
        return await open_signed_file(self.services, file_id, signature)

    def a2a_server(self, **callbacks: Any) -> A2aServer:
        """Make an A2A server whose tasks are stored, and erased, with this hub's threads."""
        return A2aServer(self.services.database, contexts_are_threads=True, **callbacks)

    def spawn(self, work: Coroutine[Any, Any, Any]) -> None:
        """Run something in the background, until the hub closes at the latest."""
        self.services.spawn(work)

    @property
    def is_closing(self) -> bool:
        return self.turns.closing

    @property
    def has_language_model(self) -> bool:
        return self.services.model.is_language_model

    @property
    def screens_messages(self) -> bool:
        """Whether middleware may change a message, so that a door must keep no copy of its own."""
        return bool(self.services.middleware.message_hooks)

    @property
    def mode(self) -> str:
        """A sentence on what picks the agents."""
        if self.has_language_model:
            return f"Using the language model {self.services.model.name}."
        notice = self.services.matcher.notice or ""
        local = _("No language model is in use: local matching picks the agents.")
        return f"{local} {notice}".strip()

    async def _live(self) -> None:
        """One task opens and closes everything, as hooks that use task groups need."""
        try:
            async with AsyncExitStack() as stack:
                await self._open(stack)
                self._started.set_result(None)
                await self._closing.wait()
                await self.turns.drain(self.config.drain_seconds)
        except Exception as error:
            if self._started.done():
                raise
            self._started.set_exception(error)

    async def _open(self, stack: AsyncExitStack) -> None:
        config = self.config
        services = await self._open_services(stack, config, self.public_url)
        assistant = await self._open_assistant(stack, services)
        self.services = services
        self.http = services.http
        self.notifications = services.notifications
        self.registry = Registry(services)
        self.turns = Turns(services, self.registry, assistant)
        self._intake = Intake(self.turns)
        self.threads = Threads(self.turns)
        self.external_threads = ExternalThreads(services.database)
        services.outbox.register(UnstoredThreads(services.database))
        self.decisions = Decisions(self._intake, self.turns)
        self.feedback = Feedback(services.database)
        self.messaging = Messaging(self.turns)
        self.prompt_replies = PromptReplies(self.turns)
        self.side_replies = SideReplies(services)
        self.replica = Replica(self.turns, self._takes_over)
        await self.replica.renew()
        stack.push_async_callback(self.replica.leave)
        self.accounts.open(self.turns)
        stack.push_async_callback(self.accounts.share)  # after the tasks have ended, and counted their tokens
        stack.push_async_callback(services.end_tasks)
        await self._apply(config)
        if not self.has_language_model:
            # A slow first download must not keep /health from answering. Turns still wait for it.
            with suppress(TimeoutError):
                await asyncio.wait_for(services.matcher.prepare(), MATCHER_WAIT)
        elif config.routing.shortcut or len(config.agents) > config.routing.max_agents:
            services.matcher.start()
        services.spawn(self.replica.keep())
        services.spawn(Outages(services, self.registry).watch())
        if config.file:
            services.spawn(watch_config(config.file, self._apply))

    async def _apply(self, config: Config) -> None:
        """Apply the part of a config that can change while the hub runs."""
        policy = AddressPolicy(config.network.allow)
        await self.registry.configure([*((entry, None) for entry in config.agents), *self._agents])
        self.services.http.policy = policy
