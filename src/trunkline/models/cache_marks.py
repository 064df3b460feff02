"""Marking where a prompt's reusable parts end, for providers that cache only up to a mark."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from trunkline.core.events import Json
from trunkline.models.base import Message
from trunkline.models.history import turn_starts
from trunkline.models.providers import Endpoint

MARKS: dict[str, Json] = {
    "cache_control": {"type": "ephemeral"},
    "prompt_cache_breakpoint": {"mode": "explicit"},
}
_NEWER_GPT = r"gpt-(?:5\.[6-9]|[6-9])"


def mark_field(endpoint: Endpoint) -> str | None:
    """Name the field that marks a part of a message. Most providers find a repeated prefix by themselves."""
    host = f".{urlsplit(endpoint.url).hostname}"
    if re.match(r"~?anthropic/", endpoint.name):  # As OpenRouter and gateways like it name Claude.
        return "cache_control"
    if host.endswith(".openrouter.ai") and re.match(f"openai/{_NEWER_GPT}", endpoint.name):
        return "cache_control"
    is_openai = endpoint.provider in ("openai", "openai-responses", "azure") or host == ".api.openai.com"
    return "prompt_cache_breakpoint" if is_openai and re.match(_NEWER_GPT, endpoint.name) else None


def marked_messages(messages: Sequence[Message]) -> set[int]:
    """Choose the end of the history, which the next turn repeats, and the end, which the next call does."""
    turn_start = max(turn_starts(messages), default=0)
    end = next((at for at, message in enumerate(messages) if message.is_transient), turn_start)
    # OpenAI takes no mark on the model's own words.
    history = [at for at in range(end) if messages[at].role != "assistant"]
    return {*history[-1:], len(messages) - 1}


def marked(content: str | list[Json], field: str, text_type: str) -> list[Json]:
    """Return a message's content as parts, with a mark on the last."""
    *parts, last = [{"type": text_type, "text": content}] if isinstance(content, str) else content
    return [*parts, last | {field: MARKS[field]}]
