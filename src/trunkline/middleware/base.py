"""The class that middleware extends, and what its hooks are given."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from trunkline.core.answers import Answer
from trunkline.core.askers import Asker
from trunkline.core.events import File
from trunkline.core.requests import HistoryMessage
from trunkline.models.base import ModelReply, ModelRequest


@dataclass(slots=True)
class IncomingMessage:
    """Something that a client sent, before the hub has stored it or passed it on."""

    text: str
    user: Asker
    role: Literal["user", "assistant", "system"] = "user"
    """A client's instructions are "system", and the earlier replies that it sends are "assistant"."""
    files: Sequence[File] = ()
    file_name: str = ""
    """If the text was read from an attached file, the name of that file."""


@dataclass(slots=True)
class AgentCall:
    """A request that is about to go to an agent."""

    agent: str
    text: str
    user: Asker
    files: Sequence[File] = ()
    history: Sequence[HistoryMessage] = ()
    """The earlier conversation, for an agent that is allowed to see it."""
    was_sent: bool = False
    """The request went out earlier, as before a restart, and `proceed` only waits for its answer."""


@dataclass(slots=True)
class ToolOutput:
    """What a tool in the hub's process returned, before it is stored or shown to a model."""

    text: str
    user: Asker
    tool: str
    kind: Literal["result", "approval"] = "result"
    """An approval's summary, and each label of its arguments, is "approval". The tool has not run then."""


@dataclass(slots=True)
class OutgoingAnswer:
    """A text that is about to be shown to the user."""

    text: str
    user: Asker
    kind: str = "answer"
    """It is "answer" for the turn's prose. docs/extending.md lists the other kinds."""


CallAgent = Callable[[AgentCall], Awaitable[Answer]]
CallModel = Callable[[ModelRequest], Awaitable[ModelReply]]


class Middleware:
    """Inspects, changes or refuses what passes through a hub. Override the hooks that you need.

    A hook refuses by raising `Refused`. Any other exception also stops what the hook was given.
    """

    observes_only = False
    """Set this if no hook changes or refuses an answer. Answers then stream, instead of being held back."""
    hook_seconds: float = 30
    """How long each of `on_message`, `on_result` and `on_answer` may take."""

    async def on_message(self, message: IncomingMessage) -> IncomingMessage:
        """Return the message that the hub should store and answer."""
        return message

    async def call_agent(self, call: AgentCall, proceed: CallAgent) -> Answer:
        """Return the agent's answer. `proceed` sends the call."""
        return await proceed(call)

    async def call_model(self, request: ModelRequest, proceed: CallModel) -> ModelReply:
        """Return the model's reply. `proceed` sends the request."""
        return await proceed(request)

    async def on_result(self, result: ToolOutput) -> ToolOutput:
        """Return what the model should read of a tool's result, and the hub should store."""
        return result

    async def on_answer(self, answer: OutgoingAnswer) -> OutgoingAnswer:
        """Return what the user should be shown."""
        return answer
