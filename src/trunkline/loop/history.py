"""Storing a conversation's messages, and fitting them to a budget."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import orjson

from trunkline.core.events import Json
from trunkline.models.base import CHARACTERS_PER_TOKEN, Message, ToolCall
from trunkline.store.schema import encode

_FRAMING = 30  # characters that a message or a call costs beyond its content


def shortened(text: str, limit: int) -> str:
    """The text, or its start and how much was left out."""
    return text if len(text) <= limit else f"{text[:limit]}\n[{len(text) - limit:,} more characters left out]"


def size_of(messages: Iterable[Message]) -> int:
    """Roughly how many characters these add to a prompt."""
    size = 0
    for message in messages:
        size += len(message.text) + _FRAMING
        for call in message.calls:
            size += len(orjson.dumps(call.arguments)) + _FRAMING
    return size


def trimmed(messages: Sequence[Message], tokens: int) -> list[Message]:
    """The latest whole turns that fit. If the very last does not, its texts are cut so that it does."""
    budget = tokens * CHARACTERS_PER_TOKEN
    starts = [at for at, message in enumerate(messages) if message.role == "user"]
    kept, room = len(messages), budget
    for start in reversed(starts):
        room -= size_of(messages[start:kept])
        if room < 0:
            break
        kept = start
    if kept < len(messages) or not starts or budget <= 0:
        return list(messages[kept:])
    last = messages[starts[-1] :]
    return [replace(message, text=shortened(message.text, budget // len(last))) for message in last]


def _stored(message: Message) -> Json:
    parts = {name: getattr(message, name) for name in ("role", "text", "calls", "call_id", "failed", "extra")}
    return {name: value for name, value in parts.items() if value}


def dump_messages(messages: Iterable[Message]) -> str:
    return encode(list(map(_stored, messages)))


def load_messages(stored: str | None) -> list[Message]:
    items: list[dict[str, Any]] = orjson.loads(stored or "[]")
    for item in items:
        if "calls" in item:
            item["calls"] = [ToolCall(**call) for call in item["calls"]]
    return [Message(**item) for item in items]
