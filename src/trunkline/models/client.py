"""What a client of one model API is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from trunkline.core.events import Json
from trunkline.models.base import Message, ModelReply, OnText
from trunkline.models.declarations import Declaration
from trunkline.models.quirks import Quirks


@dataclass(slots=True)
class ApiRequest:
    """A request that has been prepared for one server, and needs only to be encoded."""

    instructions: str
    messages: Sequence[Message]
    tools: Sequence[Declaration]
    may_call: bool
    fields: Json
    quirks: Quirks

    def tool_fields(self, encoded: Sequence[object]) -> Json:
        """Return the fields that offer the encoded tools, which are alike in both of OpenAI's APIs."""
        if not encoded:
            return {}
        return {"tools": encoded} if self.may_call else {"tools": encoded, "tool_choice": "none"}


class ApiClient(ABC):
    @abstractmethod
    async def send(self, prompt: ApiRequest, on_text: OnText) -> ModelReply:
        """Make one request. Raises `Failed`, which is a `Refusal` when the server gave a reason.

        A count of tokens is 0 when the server reported none.
        """
