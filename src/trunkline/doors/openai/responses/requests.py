"""Reading a request for a response."""

from typing import Annotated

from pydantic import BaseModel, Field, field_validator

from trunkline.core.errors import BadInput
from trunkline.core.events import File, Json
from trunkline.doors.common.messages import check_length, linked, message_of
from trunkline.doors.openai.requests import OpenAiRequest, inline_file, split_conversation
from trunkline.hub.external_threads import ClientMessage

_ROLES = ("system", "developer", "user", "assistant")

# These are OpenAI's limits.
Metadata = Annotated[
    dict[Annotated[str, Field(max_length=64)], Annotated[str, Field(max_length=512)]], Field(max_length=16)
]


class TextOptions(BaseModel):
    format: Json | None = None

    @field_validator("format")
    @classmethod
    def _json_only(cls, wanted: Json | None) -> Json | None:
        return wanted if wanted and wanted.get("type") != "text" else None


class ResponseRequest(OpenAiRequest):
    input: str | list[object] = Field(default_factory=list)
    instructions: str | None = None
    previous_response_id: str | None = None
    store: bool | None = None
    background: bool | None = None
    max_output_tokens: int | None = None
    text: TextOptions | None = None
    metadata: Metadata | None = None

    @property
    def token_limit(self) -> int:
        return max(0, self.max_output_tokens or 0)

    @property
    def json_format(self) -> Json | None:
        wanted = self.text.format if self.text else None
        if not wanted or wanted.get("type") != "json_schema":
            return wanted
        described = {name: value for name, value in wanted.items() if name != "type"}
        return {"type": "json_schema", "json_schema": described}

    @property
    def items(self) -> list[object]:
        if isinstance(self.input, str):
            return [{"role": "user", "content": self.input}]
        check_length(self.input)
        return self.input

    def conversation_of(self, items: list[object]) -> tuple[str, list[ClientMessage]]:
        """Return the instructions and the messages. Other items, such as calls to tools, are left out."""
        messages = [_read_item(item, at) for at, item in enumerate(items)]
        if not messages:
            raise BadInput("input: give a text, or a list of messages.")
        given = [ClientMessage("system", self.instructions)] if self.instructions else []
        system, said = split_conversation([*given, *messages], "input")
        if said[-1].role != "user":
            raise BadInput("input: the last message must be the user's.")
        return system, said


def _read_item(item: object, at: int) -> ClientMessage:
    match item:
        case {"role": role, "content": str(text)} if role in _ROLES:
            return ClientMessage(role, text)
        case {"role": role, "content": list(parts)} if role in _ROLES:
            return message_of(role, [_part(part, at, number) for number, part in enumerate(parts, 1)])
        case {"type": str(kind)} if kind != "message":
            return ClientMessage("tool" if kind.endswith("_output") else "other", "")
    raise BadInput(f"input[{at}]: a message has `content`, and a `role` out of {', '.join(_ROLES)}.")


def _part(part: object, at: int, number: int) -> str | File:
    match part:
        case {"type": "input_text" | "output_text", "text": str(text)}:
            return text
        case {"type": "refusal", "refusal": str(text)}:
            return text
        case {"type": "input_image", "image_url": str(url)} | {"type": "input_file", "file_url": str(url)}:
            return linked(url, None, number)
        case {"type": "input_file", "file_data": str(data), **file}:
            return inline_file(data, file.get("filename"), number)
    raise BadInput(
        f"input[{at}].content[{number - 1}]: send input_text, input_image with an image_url, "
        "or input_file with file_data."
    )
