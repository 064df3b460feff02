"""What a client of one model API is given, and what it must do."""

from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass

from trunkline.core.events import File, Json
from trunkline.models.base import Message, ModelReply, OnText
from trunkline.models.cache_marks import marked
from trunkline.models.declarations import Declaration
from trunkline.models.quirks import Quirks


@dataclass(slots=True)
class ApiRequest:
    """A request that has been prepared for one server, and needs only to be encoded."""

    instructions: str
    shared_length: int
    """How much of the instructions is the same for every user."""
    messages: Sequence[Message]
    tools: Sequence[Declaration]
    may_call: bool
    fields: Json
    quirks: Quirks

    def split_instructions(self) -> list[str]:
        """Return the part that users share and then the rest, or the whole if there is only one part."""
        parts = (self.instructions[: self.shared_length], self.instructions[self.shared_length :])
        return [part for part in parts if part.strip()]

    def marked_instructions(self, field: str, text_type: str) -> list[Json]:
        shared, *personal = self.split_instructions()
        return marked(shared, field, text_type) + [{"type": text_type, "text": text} for text in personal]

    def tool_fields(self, encoded: Sequence[object]) -> Json:
        """Return the fields that offer the encoded tools, which are alike in both of OpenAI's APIs."""
        if not encoded:
            return {}
        return {"tools": encoded} if self.may_call else {"tools": encoded, "tool_choice": "none"}


def data_url(image: File) -> str:
    return f"data:{image.media_type};base64,{b64encode(image.content).decode()}"


class ApiClient(ABC):
    @abstractmethod
    async def send(self, prompt: ApiRequest, on_text: OnText) -> ModelReply:
        """Make one request. Raises `Failed`, which is a `Refusal` when the server gave a reason.

        A count of tokens is 0 when the server reported none.
        """
