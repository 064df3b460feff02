"""What the tool loop needs of a model, be it a language model or local matching."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from trunkline.core.attachments import Attachment
from trunkline.core.events import File, Json
from trunkline.core.tools import Context, Tool

OnText = Callable[[str], None]


@dataclass(slots=True)
class ToolCall:
    id: str
    name: str
    arguments: Json
    problem: str | None = None
    """Why the model's arguments could not be read. Such a call is not run, and `arguments` is empty."""
    extra: Json | None = None
    """Opaque fields that the provider wants back, such as a thought signature."""
    by_model: bool = True
    """False for a call that code made. A language model is told only of its result."""


@dataclass(slots=True)
class Message:
    role: Literal["user", "assistant", "tool"]
    text: str = ""
    calls: Sequence[ToolCall] = ()
    call_id: str = ""
    """For a tool's result, the call that it answers."""
    value: Any = None
    """For a tool's result in this turn, its plain data. It is not stored."""
    failed: bool = False
    extra: Json | None = None
    """Whatever the model wants back with this message of its own, in storage too."""
    has_notices: bool = False
    """Whether the user is told of this tool's result beside the answer. It is not stored."""
    number: int = 0
    """The number by which the model can read this earlier message again, if it can. It is not stored."""
    is_transient: bool = False
    """Whether this is a note for the current turn only, which no later prompt repeats."""
    attachments: Sequence[Attachment] = ()
    """The files that came with a user's message. A model gets what they hold in `text` and `images`."""
    images: Sequence[File] = ()
    """PNG and JPEG images for the model to see. They are not stored."""


@dataclass(slots=True)
class ModelRequest:
    instructions: str
    messages: Sequence[Message]
    tools: Sequence[Tool]
    context: Context
    may_call: bool = True
    """False when the turn's budget has room only for an answer."""
    response_format: Json | None = None
    """The caller wants the reply as JSON, and gave this in the form that Chat Completions uses."""
    shared_instructions: str = ""
    """The start of `instructions`, which is the same for every user."""

    @property
    def tool_results(self) -> list[Message]:
        """The results of the model's calls, and the notes that tell it of calls made by code."""
        return [message for message in self.messages if message.role == "tool" or message.call_id]


@dataclass(slots=True)
class ModelReply:
    message: Message
    model: str = ""
    """The model that answered, which may be a fallback."""
    input_tokens: int = 0
    output_tokens: int = 0
    cut_off: bool = False
    """The model stopped before its end, at a length limit or a content filter."""
    asks: bool = False
    """The text is a question, and the task cannot go on without its answer."""
    cached_tokens: int = 0
    """The part of `input_tokens` that the provider read from its cache."""
    provider: str = ""
    """The provider of the model that answered."""
    replaces_text: bool = False
    """Text that was passed on turned out to be reasoning, so the message's text takes its place."""
    missed_images: bool = False
    """The request's images were left out, since the model would not take them."""


class Model(ABC):
    name: str
    provider = "trunkline"
    """Its `gen_ai.provider.name`, for traces."""
    is_language_model = True
    takes_images = False
    """Whether it may be given messages with `images`."""
    window: int | None = None
    """How many tokens a request may hold, where that is known."""

    async def prepare(self) -> None:
        """Bring `window` up to date, where the server can tell it."""
        return

    @abstractmethod
    async def reply(self, request: ModelRequest, on_text: OnText) -> ModelReply:
        """Pass all of the reply's text to `on_text` as it comes. Raises `Failed` when there is no reply."""
