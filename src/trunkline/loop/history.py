"""Storing a conversation's messages, and fitting them to a budget."""

from collections.abc import Iterable, Sequence
from typing import Any

import orjson

from trunkline.core.attachments import Attachment
from trunkline.core.events import Json
from trunkline.core.records import load_record
from trunkline.core.text import well_formed
from trunkline.models.base import Message, ToolCall
from trunkline.models.history import turn_starts
from trunkline.models.tokens import estimate_messages
from trunkline.store.schema import encode


def shortened(text: str, limit: int) -> str:
    """Return the text, or its start and how much was left out."""
    return text if len(text) <= limit else f"{text[:limit]}\n[{len(text) - limit:,} more characters left out]"


def latest_turns(messages: Sequence[Message], tokens: int) -> list[Message]:
    """Return the whole turns that hold the last tokens, for local matching, which reads no marks."""
    kept = len(messages)
    for start in reversed(turn_starts(messages)):
        if tokens <= 0:
            break
        tokens -= estimate_messages(messages[start:kept])
        kept = start
    return list(messages[kept:])


def _stored(message: Message) -> Json:
    parts = {name: getattr(message, name) for name in ("role", "text", "calls", "call_id", "failed", "extra")}
    parts["attachments"] = message.attachments
    parts["text"] = well_formed(message.text)
    return {name: value for name, value in parts.items() if value}


def dump_messages(messages: Iterable[Message]) -> str:
    return encode(list(map(_stored, messages)))


def load_messages(stored: str | None) -> list[Message]:
    items: list[dict[str, Any]] = orjson.loads(stored or "[]")
    for item in items:
        if "calls" in item:
            item["calls"] = [load_record(ToolCall, call) for call in item["calls"]]
        if "attachments" in item:
            item["attachments"] = list(map(Attachment.load, item["attachments"]))
    return [load_record(Message, item) for item in items]
