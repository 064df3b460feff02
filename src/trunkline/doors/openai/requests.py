"""Reading a Chat Completions request, and what it has in common with one for a response."""

import re
from abc import abstractmethod
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from trunkline.core.errors import BadInput
from trunkline.core.events import File, Json
from trunkline.doors.common.messages import attachment, check_length, check_size, linked, message_of
from trunkline.doors.openai.errors import Unsupported
from trunkline.doors.openai.templates import split_template
from trunkline.doors.openai.title_requests import is_side_request
from trunkline.hub.external_threads import ClientMessage

_OWN_TOOLS = "the assistant calls its own agents, and cannot be made to call a tool of the client"
_UNSUPPORTED: dict[str, tuple[tuple[Any, ...], str]] = {
    # For each parameter: the values besides empty ones that change nothing, and why others are refused.
    "tool_choice": (("none", "auto"), _OWN_TOOLS),
    "function_call": (("none", "auto"), _OWN_TOOLS),
    "n": ((1,), "there is one answer, since agents may act on the way to it"),
    "logprobs": ((), "agents' answers have no token probabilities"),
    "top_logprobs": ((), "agents' answers have no token probabilities"),
    "logit_bias": ((), "agents' answers cannot be biased"),
    "modalities": ((["text"],), "answers are text"),
    "audio": ((), "answers are text"),
    "conversation": ((), "a conversation goes on by previous_response_id, or with its history"),
    "prompt": ((), "the hub keeps no prompt templates"),
}
# Open WebUI lists a message's files for tools of its own, which the assistant does not call.
_FILE_LIST = re.compile(r"<attached_files>\n(?:<file [^\n]*/>\n)+</attached_files>\n\n(?=\s*\S)")

StopSequence = Annotated[str, Field(max_length=1000)]


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[Json] | None = None


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class OpenAiRequest(BaseModel):
    """Sampling parameters, such as `temperature`, are accepted and left to the hub's own settings."""

    model_config = ConfigDict(extra="allow")

    model: str = Field(max_length=200)
    stream: bool | None = None
    user: str | None = None
    safety_identifier: str | None = None
    metadata: Json | None = None

    @property
    def stop_sequences(self) -> list[str]:
        return []

    @property
    @abstractmethod
    def token_limit(self) -> int:
        """Zero means that there is none."""

    @property
    @abstractmethod
    def json_format(self) -> Json | None:
        """The JSON that the client wants, if any, in the shape of a `response_format`."""

    @property
    def wants_json(self) -> bool:
        return self.json_format is not None

    def check_parameters(self) -> None:
        """Refuse what the client insists on and cannot get. What it only offers is left unused."""
        for name, value in (self.model_extra or {}).items():
            match name, value:
                case "web_search_options", dict():
                    raise Unsupported(name, "the assistant searches only through its agents")
                case "tool_choice", {"allowed_tools": {"mode": "auto"}} | {"mode": "auto"} | {"type": "auto"}:
                    continue
            if value and name in _UNSUPPORTED and value not in _UNSUPPORTED[name][0]:
                raise Unsupported(name, _UNSUPPORTED[name][1])


class Completion(OpenAiRequest):
    messages: list[ChatMessage] = Field(min_length=1)
    stream_options: StreamOptions | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    stop: StopSequence | Annotated[list[StopSequence], Field(max_length=64)] | None = None
    response_format: Json | None = None

    @property
    def stop_sequences(self) -> list[str]:
        return list(filter(None, [self.stop] if isinstance(self.stop, str) else self.stop or ()))

    @property
    def token_limit(self) -> int:
        return max(0, self.max_completion_tokens or self.max_tokens or 0)

    @property
    def json_format(self) -> Json | None:
        wanted = self.response_format
        return wanted if wanted and wanted.get("type") != "text" else None

    def conversation(self) -> tuple[str, list[ClientMessage]]:
        check_length(self.messages)
        messages = [_read_message(message, at) for at, message in enumerate(self.messages)]
        return split_conversation(messages, "messages")


def split_conversation(messages: list[ClientMessage], parameter: str) -> tuple[str, list[ClientMessage]]:
    """Return the system messages as one text, and what the user and the assistant said."""
    system = "\n\n".join(each.text for each in messages if each.role in ("system", "developer"))
    check_size(messages, system)
    if messages[-1].role in ("tool", "function"):
        raise BadInput(
            f"{parameter}: the last one is a tool's result, but the assistant called no tool of yours."
        )
    said: list[ClientMessage] = []
    for each in messages:
        # A reply that was continued may come back in several messages.
        if each.role == "assistant" and said and said[-1].role == "assistant":
            said[-1] = ClientMessage("assistant", f"{said[-1].text}\n{each.text}")
        elif each.role in ("user", "assistant"):
            said.append(each)
    if len(said) > 2 and said[-2].role == "assistant" and not said[-1].files:
        words, template = split_template(said[-1].text)
        if template and not words:
            said.pop()  # With a file in the chat, Open WebUI adds one when it asks to continue a reply.
    if not any(each.role == "user" for each in said):
        # Some clients ask for a title in a system message alone.
        if said or not is_side_request("", [ClientMessage("user", system)]):
            raise BadInput(f"{parameter}: one of them must be the user's.")
        return "", [ClientMessage("user", system)]
    return system, said


def inline_file(data: str, name: object, number: int) -> str | File:
    """Read `file_data`, which is a data URL or bare base64."""
    name = str(name or "")
    return linked(data, name, number) if data.startswith("data:") else attachment(data, "", name, number)


def _read_message(message: ChatMessage, at: int) -> ClientMessage:
    if not isinstance(message.content, list):
        return ClientMessage(message.role, _FILE_LIST.sub("", message.content or ""))
    parts = [
        _part(part, at, number)
        for number, part in enumerate(message.content, 1)
        if part.get("type") not in ("thinking", "reasoning")
    ]
    # The list has a part of its own, which holds a second copy of any template.
    kept = [part for part in parts if not (isinstance(part, str) and part.endswith("</attached_files>\n\n"))]
    return message_of(message.role, kept)


def _part(part: Json, at: int, number: int) -> str | File:
    match part:
        case {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
            return text
        case {"type": "image_url", "image_url": {"url": str(url)} | str(url)}:
            return linked(url, None, number)
        case {"type": "input_audio", "input_audio": {"data": str(data), "format": str(kind)}}:
            return attachment(data, f"audio/{kind}", f"attachment-{number}.{kind}", number)
        case {"type": "file", "file": {"file_data": str(data)} as file}:
            return inline_file(data, file.get("filename"), number)
    raise BadInput(
        f"messages[{at}].content[{number - 1}]: send text, image_url, input_audio, or a file with file_data."
    )
