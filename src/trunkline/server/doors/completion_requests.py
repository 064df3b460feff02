"""Reading a Chat Completions request."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from trunkline.core.errors import BadInput
from trunkline.core.events import File, Json
from trunkline.hub.conversations import Line, check_length
from trunkline.server.doors.shared import attachment, joined_instructions, line_of, linked

_OWN_TOOLS = "the assistant calls its own agents, and no tools of the client"
_UNSUPPORTED: dict[str, tuple[tuple[Any, ...], str]] = {
    # For each parameter: the values besides empty ones that change nothing, and why others are refused.
    "tools": ((), _OWN_TOOLS),
    "functions": ((), _OWN_TOOLS),
    "tool_choice": (("none", "auto"), _OWN_TOOLS),
    "function_call": (("none", "auto"), _OWN_TOOLS),
    "n": ((1,), "there is one answer, since agents may act on the way to it"),
    "response_format": (({"type": "text"},), "answers are Markdown"),
    "stop": ((), "an answer is not cut at a sequence"),
    "logprobs": ((), "agents' answers have no token probabilities"),
    "top_logprobs": ((), "agents' answers have no token probabilities"),
    "logit_bias": ((), "agents' answers cannot be biased"),
    "modalities": ((["text"],), "answers are text"),
    "audio": ((), "answers are text"),
}


class Unsupported(BadInput):
    def __init__(self, parameter: str, reason: str) -> None:
        super().__init__(f"{parameter} is not supported: {reason}. Leave it out.")
        self.parameter = parameter


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[Json] | None = None


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class Completion(BaseModel):
    """Sampling parameters, such as `temperature`, are accepted and left to the hub's own settings."""

    model_config = ConfigDict(extra="allow")

    model: str = Field(max_length=200)
    messages: list[ChatMessage] = Field(min_length=1)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    user: str | None = None
    safety_identifier: str | None = None

    def check_parameters(self, is_chore: bool) -> None:
        given = self.model_extra or {}
        for name, value in given.items():
            if name == "web_search_options" and value is not None:
                raise Unsupported(name, "the assistant searches only through its agents")
            if not value or name not in _UNSUPPORTED or value in _UNSUPPORTED[name][0]:
                continue
            unused = name == "tools" and given.get("tool_choice") == "none"
            if not unused and not (is_chore and name == "stop"):
                raise Unsupported(name, _UNSUPPORTED[name][1])

    def conversation(self) -> tuple[str, list[Line]]:
        """The system messages as one text, and what the user and the assistant said."""
        check_length(self.messages)
        lines = [_line(message, at) for at, message in enumerate(self.messages)]
        said = [line for line in lines if line.role in ("user", "assistant")]
        if not said or said[-1].role != "user" or lines[-1].role in ("tool", "function"):
            raise BadInput("messages: the last one must be the user's.")
        system = [line.text for line in lines if line.role in ("system", "developer")]
        return joined_instructions(system), said


def _line(message: ChatMessage, at: int) -> Line:
    if not isinstance(message.content, list):
        return Line(message.role, message.content or "")
    return line_of(message.role, [_part(part, at, number) for number, part in enumerate(message.content, 1)])


def _part(part: Json, at: int, number: int) -> str | File:
    match part:
        case {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
            return text
        case {"type": "image_url", "image_url": {"url": str(url)} | str(url)}:
            return linked(url, None, number)
        case {"type": "input_audio", "input_audio": {"data": str(data), "format": str(kind)}}:
            return attachment(data, f"audio/{kind}", f"attachment-{number}.{kind}", number)
        case {"type": "file", "file": {"file_data": str(data)} as file}:
            name = str(file.get("filename") or "")
            return (
                linked(data, name, number) if data.startswith("data:") else attachment(data, "", name, number)
            )
    raise BadInput(
        f"messages[{at}].content[{number - 1}]: send text, image_url, input_audio, or a file with file_data."
    )
