"""The one interface of whatever a model can call: an agent, a Python function or an MCP tool."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any

import orjson

from trunkline.core.askers import Asker
from trunkline.core.cards import Skill
from trunkline.core.events import Emit, File, Json, Notice, Progress, render_reply
from trunkline.core.masking import declares_secrets, masked
from trunkline.core.requests import Request


@dataclass(frozen=True, slots=True)
class Context:
    """What a tool knows of its call. A function gets it by taking a parameter of this type."""

    request: Request
    emit: Emit
    """Sends an event to the caller. A function may use it from its worker thread."""
    idempotency_key: str = ""
    """Names this call. For an approved action it is the approval's id."""
    sole: bool = False
    """Whether no other call has anything for the reply so far, so that this one could give all of it."""
    state: Any = None
    """What the specialist's `lifespan` yielded, such as a database."""

    @property
    def asker(self) -> Asker:
        return self.request.asker

    @property
    def approved(self) -> bool:
        """Whether this call is the very action that a person has just approved."""
        decision = self.request.decision
        return decision is not None and decision.approval_id == self.idempotency_key

    def progress(self, text: str) -> None:
        """Tell the user what is going on."""
        self.emit(Progress(text))

    def attach(self, name: str, content: bytes, media_type: str = "application/octet-stream") -> None:
        """Send the user a file."""
        self.emit(File(name, media_type, content))


@dataclass(slots=True)
class ToolResult:
    text: str
    """What a language model reads."""
    value: Any = None
    """The same as plain data, which is what gets rendered when there is no language model."""
    failed: bool = False
    notices: Sequence[Notice] = ()
    """The user is told these after the answer, whatever the model makes of the result."""
    later: str | None = None
    """What later turns read in place of `text`."""
    final: bool = False
    """The user already has this as the whole reply, so the model is not called again."""
    interim: bool = False
    """The reply needs nothing of it, so a later call's answer can still be the whole reply."""
    asks: bool = False
    """The result is a question for the user."""
    may_have_acted: bool = False
    """It failed in a way that leaves open whether it changed anything."""

    @property
    def for_user(self) -> str:
        """The whole result as text for a person."""
        return render_reply(self.value if isinstance(self.value, str) else self.text, self.notices)


@dataclass(frozen=True, slots=True)
class Confirm:
    """What a person is asked before an action runs."""

    summary: str
    role: str | None = None
    """A role that must approve it too, after the user has."""


@dataclass(frozen=True, slots=True)
class Option:
    """One value that an argument can take, and what people call it."""

    value: Any
    label: str
    aliases: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Lookup:
    """Marks an argument that names a thing: `product: Annotated[int, Lookup(products)]`.

    `options` gets the call's context and the words to look for, and may return more than what matches.
    """

    options: Callable[[Context, str], Iterable[Option] | Awaitable[Iterable[Option]]]
    newest_first: bool = False
    """The options come in that order, so "my last…" means the first."""


class Resolved(dict[str, Any]):
    """Arguments whose lookups already hold their options' values. No JSON from a model can be one."""

    understood: str | None = None
    """For a write that the user has not yet seen: the call in their words, which its approval must show."""
    labels: Mapping[str, str] = MappingProxyType({})
    """The labels of those options, by argument."""


@dataclass(kw_only=True, eq=False)
class Tool(ABC):
    name: str
    description: str
    parameters: Json
    """A JSON Schema of an object."""
    skills: Sequence[Skill] = ()
    """What local matching knows it by."""
    roles: Sequence[str] = ()
    """Who may use it; empty for everyone."""
    lookups: dict[str, Lookup] = field(default_factory=dict)
    writes: bool = False
    """It changes something, so a call that was matched locally is first shown to the user."""
    checks_wording: bool = False
    """It refuses a message that it has not wholly understood, so local matching need not."""
    delegates: bool = False
    """It passes a request in words to an agent, and reports its own start and end."""
    sees_history: bool = False
    """The agent that it delegates to is shown the earlier conversation."""
    is_fallback: bool = False
    """Local matching gives it a message that fits nothing else."""

    def allows(self, asker: Asker) -> bool:
        return not self.roles or asker.has_role(*self.roles)

    @cached_property
    def takes_secrets(self) -> bool:
        return declares_secrets(self.parameters)

    async def prepare(self, arguments: Json, context: Context) -> Json:
        """Settle a call's values, once. The methods below take the result. May raise `ToolError`."""
        return arguments

    def shown(self, arguments: Json) -> Json:
        """What the call will run with, as a person sees it: with its secrets masked."""
        shown: Json = masked(arguments, self.parameters)
        return shown

    def snapshot(self, arguments: Json) -> str:
        """What the call will run with, in a form to store while it waits for approval."""
        return orjson.dumps(arguments).decode()

    def restore(self, snapshot: str | None, shown: Json) -> Json:
        """The inverse of `snapshot`. The first release stored only `shown`. May raise `ToolError`."""
        return dict(orjson.loads(snapshot)) if snapshot else shown

    async def confirm(self, arguments: Json, context: Context) -> tuple[Confirm, Json] | None:
        """If this call needs approval: what to ask, and the exact arguments. May raise `ToolError`."""
        return None

    @abstractmethod
    async def run(self, arguments: Json, context: Context) -> ToolResult:
        """May raise `ToolError`. Any other exception is logged, and shown only as "it failed"."""
