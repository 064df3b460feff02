"""What a kind of agent has to do. Credentials, the address policy, health and redaction are done for it."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from trunkline.a2a.client.fetch import Fetched
from trunkline.a2a.client.peer import Identify
from trunkline.connectors.settings import ConnectorSettings
from trunkline.core.agents import Agent
from trunkline.core.askers import Asker
from trunkline.core.cards import Card
from trunkline.core.errors import Failed
from trunkline.core.failures import Failure
from trunkline.net.http import Access, Http
from trunkline.net.schemes import Scheme
from trunkline.specialist.host import Host


@dataclass(frozen=True, slots=True)
class OfferedTool:
    name: str
    description: str = ""
    read_only: bool = False
    target: str = ""
    """What it calls, such as `GET /orders`. A tool whose target has changed counts as new."""


@dataclass(slots=True)
class AgentReport:
    """What a connector has read about one agent."""

    card: Card
    endpoint: str
    """Where requests and credentials go. A change to it, or to `auth`, waits for approval."""
    dialect: str
    streaming: bool = True
    auth: list[Scheme] = field(default_factory=list)
    tools: Sequence[OfferedTool] = ()
    """One that is new, or has become read-only, waits for approval."""
    models: Sequence[str] = ()
    """The values that the entry's `model` can have."""
    lacks: str = ""
    """What the entry has yet to choose. Until it does, the agent can only be previewed."""
    is_guess: bool = False
    """Little showed that it is of this kind, so the other kinds are tried too."""
    warnings: list[str] = field(default_factory=list)
    parsed: Any = None
    """Whatever else the connector needs in order to connect."""
    lists_per_user: bool = False
    """Only users who have signed in are told the tools, so they come through `Link.review`."""

    @property
    def awaits_tools(self) -> bool:
        return self.lists_per_user and not self.tools


async def _no_tools(raw: bytes, as_first: bytes) -> Sequence[OfferedTool]:
    return ()


@dataclass(frozen=True, slots=True)
class Link:
    """What the hub lends to one agent."""

    key: str
    """It is unique in the hub, and stays the same through edits."""
    settings: ConnectorSettings
    host: Host
    access: Access
    """Every request has to go through `host.http` with this, and with the request's `user`."""
    identify: Identify
    spawn: Callable[[Coroutine[Any, Any, None]], asyncio.Future[None]]
    """It runs work that outlasts a call, until the hub stops at the latest."""
    redact: Callable[[str, Asker | None], str] = lambda text, _: text
    """It masks the credentials that were sent for a user, in what the hub's model is about to read."""
    review: Callable[[bytes, bytes], Awaitable[Sequence[OfferedTool]]] = _no_tools
    """It takes the agent's document with the tools that a user was told, and returns the approved ones.

    The second document holds as much of that as counts as approved if no tools are known yet.
    """


class Connector:
    """One kind of agent."""

    kind: ClassVar[str]
    label: ClassVar[str]
    """What people are told was found, such as "an A2A agent"."""
    keys: ClassVar[tuple[str, ...]] = ()
    """The keys of an entry that this kind takes, of those that not every kind does."""
    has_card: ClassVar[bool] = False
    """It says what it can do, so nobody has to write a description."""
    runs_here: ClassVar[bool] = False
    """It works in the hub's process, on the hub's model."""
    has_tasks: ClassVar[bool] = False
    """It works on when its reader leaves, so a stop has to be sent to it."""
    is_stateless: ClassVar[bool] = False
    """It remembers nothing, so each request's `history` holds its earlier exchanges in the thread."""
    takes_any_question: ClassVar[bool] = False
    """Until its entry describes it, local matching gives it what fits no other agent."""


class UrlConnector(Connector, ABC):
    """A kind that is found at a URL."""

    schemes: ClassVar[Sequence[Scheme]] = ()
    """How credentials are sent, unless a report says otherwise."""

    def is_suggested_by(self, url: str) -> bool:
        """Say whether the URL's spelling points to this kind, which is then tried first."""
        return False

    @abstractmethod
    async def fetch(
        self, settings: ConnectorSettings, http: Http, access: Access, etag: str | None
    ) -> Fetched:
        """Get the document that describes the agent, by harmless requests of bounded time and size.

        Raises `Failed`, and `unusable(...)` if something else is there. The hub stores the document.
        """

    @abstractmethod
    def read(self, raw: bytes, source: str, settings: ConnectorSettings) -> AgentReport:
        """Read a fetched or stored document, quickly and without I/O. Raises `Failed`."""

    @abstractmethod
    def connect(self, report: AgentReport, link: Link) -> Agent:
        """Build the agent, without I/O. The report has only the tools that are chosen and approved."""


def unusable(reason: str) -> Failed:
    return Failed(Failure("protocol", reason))
