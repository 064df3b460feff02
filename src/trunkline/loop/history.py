"""Storing a conversation's messages, and fitting them to a budget."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import orjson

from trunkline.core.events import Json
from trunkline.core.text import well_formed
from trunkline.models.base import Message, ToolCall
from trunkline.models.fitting import turn_starts, without_oldest
from trunkline.models.tokens import estimate_messages, shortened_to_tokens
from trunkline.store.schema import encode


def shortened(text: str, limit: int) -> str:
    """Return the text, or its start and how much was left out."""
    return text if len(text) <= limit else f"{text[:limit]}\n[{len(text) - limit:,} more characters left out]"


def trimmed(messages: Sequence[Message], tokens: int) -> list[Message]:
    """Return the latest whole turns that fit. If the very last does not, cut its texts so that it does."""
    starts = turn_starts(messages)
    if not starts or tokens <= 0:
        return []
    kept = without_oldest(messages[starts[0] :], estimate_messages(messages[starts[0] :]) - tokens)
    if estimate_messages(kept) <= tokens or len(turn_starts(kept)) > 1:
        return list(kept)
    return [replace(message, text=shortened_to_tokens(message.text, tokens // len(kept))) for message in kept]


def _stored(message: Message) -> Json:
    parts = {name: getattr(message, name) for name in ("role", "text", "calls", "call_id", "failed", "extra")}
    parts["text"] = well_formed(message.text)
    return {name: value for name, value in parts.items() if value}


def dump_messages(messages: Iterable[Message]) -> str:
    return encode(list(map(_stored, messages)))


def load_messages(stored: str | None) -> list[Message]:
    items: list[dict[str, Any]] = orjson.loads(stored or "[]")
    for item in items:
        if "calls" in item:
            item["calls"] = [ToolCall(**call) for call in item["calls"]]
    return [Message(**item) for item in items]
