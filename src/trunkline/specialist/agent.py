"""A specialist: instructions and tools, which become an `Agent` once they run somewhere."""

import asyncio
import re
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from trunkline.core.agents import Agent
from trunkline.core.cards import Card, Extension, Skill
from trunkline.core.errors import ConfigError
from trunkline.core.extensions import APPROVAL, DATA_CONTEXT, IDENTITY, SIGNALS
from trunkline.core.tools import Tool
from trunkline.loop.run import TurnLimits
from trunkline.specialist.host import Host, ModelChoice, built_model, checked_model, own_host
from trunkline.specialist.prompts import FactProvider, Prompts
from trunkline.specialist.running import RunningSpecialist
from trunkline.tools.functions import as_tool
from trunkline.tools.mcp.servers import open_mcp_tools, with_mcp_tools
from trunkline.tools.mcp.settings import McpServer
from trunkline.tools.signatures import Function

if TYPE_CHECKING:
    from starlette.applications import Starlette

    from trunkline.identity.gate import Trust


MCP_START_SECONDS = 10


class Specialist:
    """An agent made of instructions and tools. It runs in a hub's process, or is served over A2A.

    Args:
        name: What hubs and users call it.
        description: What it can do. Hubs route by this, and by its tools' descriptions and examples.
        instructions: For its language model: a string, or `Prompts` that depend on the user's role.
        tools: Typed functions, and MCP servers.
        examples: Things people ask it, beyond its tools' examples.
        skills: For its card, beyond the one that each tool gives.
        facts: Functions from the asker to what the model should know of them.
        model: A short name such as `ollama:llama3.2`, settings, or a `Model`. By default, its host's.
        lifespan: An async context manager that is held while it runs. What it yields is `Context.state`.
        limits: For one request.
        version: For its card.
    """

    def __init__(
        self,
        name: str,
        description: str,
        *,
        instructions: str | Prompts = "",
        tools: Iterable[Tool | Function | McpServer] = (),
        examples: Sequence[str] = (),
        skills: Iterable[Skill] = (),
        facts: Iterable[FactProvider] = (),
        model: ModelChoice | None = None,
        lifespan: Callable[[], AbstractAsyncContextManager[Any]] | None = None,
        limits: TurnLimits | None = None,
        version: str = "1.0.0",
    ) -> None:
        if not name.strip() or not description.strip():
            raise ConfigError("A specialist needs a name and a description: hubs route by them.")
        if isinstance(examples, str):
            raise ConfigError(f"The examples of {name} must be a list of strings, not one string.")
        given = list(tools)
        self.tools = [as_tool(each) for each in given if not isinstance(each, McpServer)]
        self._servers = [each for each in given if isinstance(each, McpServer)]
        self._instructions = instructions or f"You are the agent {name}. {description}"
        self._facts = tuple(facts)
        self._model = checked_model(model)
        self._lifespan = lifespan
        self._limits = limits or TurnLimits()
        general = [Skill(name, description, tuple(examples))] if examples else []
        self._bare_card = Card(name, description, (*general, *skills), version)
        self.card = with_tools(self._bare_card, self.tools, bool(self._servers))
        """An MCP server's tools are on the running agent's card only."""

    @asynccontextmanager
    async def running(
        self, host: Host | None = None, *, model: ModelChoice | None = None
    ) -> AsyncIterator[Agent]:
        """Start up, yield the agent to ask, and shut down. It may run in several places at once.

        With no host it keeps its memory in RAM, which suits a test. `model` takes the place of its own.
        """
        choice = checked_model(model) or self._model
        async with AsyncExitStack() as stack:
            if host is None:
                host = await stack.enter_async_context(own_host(choice))
            elif choice:
                host = replace(host, model=built_model(choice, host.http))
            state = await stack.enter_async_context(self._lifespan()) if self._lifespan else None
            sources = [
                await stack.enter_async_context(open_mcp_tools(server, host.http, trusted=True))
                for server in self._servers
            ]
            # A card cannot list tools that are not known yet.
            await asyncio.gather(*(source.settled(MCP_START_SECONDS) for source in sources))
            card = with_tools(self._bare_card, with_mcp_tools(self.tools, sources), bool(sources))
            yield RunningSpecialist(
                card, host, self._instructions, self._facts, self.tools, sources, self._limits, state
            )

    def app(
        self,
        *,
        url: str | None = None,
        hub: str | None = None,
        trust: "Trust | Mapping[str, Any] | None" = None,
        database: str | None = None,
        model: ModelChoice | None = None,
        plain: bool = False,
    ) -> "Starlette":
        """Build an ASGI app that serves it over A2A. Until told whom to trust, it refuses every call.

        Args:
            url: Where callers reach it. It goes on the card, and identity tokens must be made out to it.
            hub: The hub whose identity tokens it accepts. Short for `trust={"hub": ...}`.
            trust: Whose calls it accepts.
            database: For its tasks, memories and approvals. By default, `./NAME.tasks.db`.
            model: In place of its own. With neither, it picks tools by their examples.
            plain: Also answer `POST /message:send` in the plain dialect.
        """
        from trunkline.specialist.standalone import standalone_app

        choice = checked_model(model) or self._model
        name = "-".join(_words(self.card.name)).lower() or "specialist"
        # Not NAME.db, which is likely to be the very data that its tools read.
        stored = database or f"sqlite:///{name}.tasks.db"

        @asynccontextmanager
        async def started() -> AsyncIterator[tuple[Host, Agent]]:
            async with own_host(choice, stored) as host, self.running(host, model=host.model) as agent:
                yield host, agent

        return standalone_app(started, url=url, hub=hub, trust=trust, plain=plain)


def with_tools(card: Card, tools: Sequence[Tool], has_servers: bool) -> Card:
    if twice := [name for name, count in Counter(tool.name for tool in tools).items() if count > 1]:
        raise ConfigError(f"{card.name} has two tools named {twice[0]}. Rename one.")
    skills = [
        replace(skill, name=_readable(skill.name)) if skill.name == tool.name else skill
        for tool in tools
        for skill in tool.skills
    ]
    extensions = [
        Extension(IDENTITY, description="Learns who is asking from a token that the hub signs."),
        Extension(SIGNALS, description="Says which tools it used, and whether a failure is transient."),
    ]
    if tools:
        extensions.append(Extension(DATA_CONTEXT, description="May say where its figures came from."))
    if has_servers or any(tool.writes for tool in tools):
        extensions.append(Extension(APPROVAL, description="May hold an action until a person approves it."))
    return replace(card, skills=(*card.skills, *skills), extensions=tuple(extensions))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name)


def _readable(name: str) -> str:
    words = " ".join(_words(name)) or name
    return words[:1].upper() + words[1:]
