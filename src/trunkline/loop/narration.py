"""Telling a language model what happened without it: calls that code made, and a job that goes on."""

from collections.abc import Sequence
from dataclasses import replace

from trunkline.models.base import Message

_NOT_YOURS = "(You made no call for this. It came to the hub directly.)"
_GO_ON = (
    "\n\n(That concerns the request below. Do whatever is left of it, but repeat no call, "
    "and skip what depends on something that was not done.)\n"
)


def with_notes_for_calls(messages: Sequence[Message]) -> list[Message]:
    """Replace each call that the model never made by a note of its result. Models copy what they see."""
    told: list[Message] = []
    is_note = False
    for message in messages:
        if message.role != "tool":
            is_note = bool(message.calls) and not message.calls[0].by_model
        if not is_note:
            told.append(message)
        elif message.role == "tool":
            before = told.pop() if told and told[-1].role == "user" else Message("user")
            text = f"{before.text}\n\n{_NOT_YOURS}\n{message.text}".lstrip()
            told.append(replace(before, text=text, call_id=message.call_id))
    return told


def going_on(event: str, request: str) -> str:
    """Word a message that says what has happened, and takes up an earlier request."""
    return f"{event}{_GO_ON}{request}"


def request_behind(history: Sequence[Message], tool: str) -> str:
    """Find the request that led to the latest call to a tool, or return an empty string."""
    was_called = False
    for message in reversed(history):
        was_called = was_called or any(call.name == tool for call in message.calls)
        if was_called and message.role == "user":
            return message.text.split(_GO_ON, 1)[-1]
    return ""
