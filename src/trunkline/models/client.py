"""What a client of one model API is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from trunkline.core.events import Json
from trunkline.models.base import Message, ModelReply, OnText
from trunkline.models.declarations import Declaration
from trunkline.models.quirks import Quirks


@dataclass(slots=True)
class Prompt:
    """A request that has been prepared for one server, and needs only to be encoded."""

    instructions: str
    messages: Sequence[Message]
    tools: Sequence[Declaration]
    may_call: bool
    fields: Json
    quirks: Quirks


class Client(ABC):
    @abstractmethod
    async def send(self, prompt: Prompt, on_text: OnText) -> ModelReply:
        """Make one request. Raises `Failed`, which is a `Refusal` when the server gave a reason.

        A count of tokens is 0 when the server reported none.
        """
