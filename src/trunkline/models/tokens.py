"""Estimating sizes in tokens, for text in any script, without a tokenizer."""

import math
import re
import string
from collections.abc import Sequence

import orjson

from trunkline.core.caching import cached_on_subject
from trunkline.core.tools import Tool
from trunkline.models.base import Message, ModelRequest

IMAGE_TOKENS = 1000
_CHARACTERS_PER_TOKEN_AT_MOST = 4
_FRAMING_TOKENS = 8  # what a message, a call or a tool costs beyond its content
# Quotation marks merge with their neighbours. From 0xE0 up, a byte starts a character such as 好 or 😀.
_COSTLY = {*f"{string.digits}{string.punctuation}\n".replace('"', "").encode(), *range(0xE0, 0x100)}
_CHEAP_BYTES = bytes(set(range(256)) - _COSTLY)
_QUARTER_TOKENS = bytes(3 if byte in _COSTLY else 1 for byte in range(256))
_LONGEST_TAG = 100
_FENCE = re.compile(r"^<(/?)(\w+)(?: |>$)", re.M)


def estimate_tokens(text: str) -> int:
    return math.ceil(fractional_tokens(text))


def fractional_tokens(text: str) -> float:
    """An ASCII letter is 1/4 of a token, a Cyrillic one 1/2, a digit 3/4, and a Chinese character 5/4."""
    encoded = text.encode(errors="replace")
    return len(encoded) / 4 + len(encoded.translate(None, _CHEAP_BYTES)) / 2


def estimate_json(value: object) -> int:
    try:
        return estimate_tokens(orjson.dumps(value).decode())
    except orjson.JSONEncodeError:  # such as an integer over 64 bits in someone else's schema
        return estimate_tokens(str(value))


def estimate_messages(messages: Sequence[Message]) -> int:
    texts = [message.text for message in messages]
    arguments = [call.arguments for message in messages for call in message.calls]
    framing = _FRAMING_TOKENS * (len(texts) + len(arguments))
    framing += IMAGE_TOKENS * sum(len(message.images) for message in messages)
    return estimate_tokens("".join(texts)) + (estimate_json(arguments) if arguments else 0) + framing


@cached_on_subject
def estimate_tool(tool: Tool) -> int:
    return estimate_json([tool.name, tool.description, tool.parameters]) + _FRAMING_TOKENS


def prompt_tokens(request: ModelRequest) -> int:
    """Estimate the size of the request without its tools."""
    return estimate_tokens(request.instructions) + estimate_messages(request.messages)


def estimate_request(request: ModelRequest) -> int:
    return prompt_tokens(request) + sum(map(estimate_tool, request.tools))


def first_tokens(text: str, tokens: float) -> str:
    """Return as much of the text's start as fits in that many tokens."""
    start = text[: max(0, int(tokens * _CHARACTERS_PER_TOKEN_AT_MOST))]
    if fractional_tokens(start) <= tokens:
        return start
    encoded = start.encode(errors="replace")
    quarters = encoded.translate(_QUARTER_TOKENS)
    size = len(quarters)
    excess = sum(quarters) - 4 * tokens
    while excess > 0 and size:
        end = size
        size = max(0, size - math.ceil(excess / 3))  # No fewer bytes could make up the excess.
        excess -= sum(quarters[size:end])
    return start[: len(encoded[:size].decode(errors="ignore"))]


def shortened_to_tokens(text: str, tokens: int, hint: str = "") -> str:
    """Return the text, or its start and how much was left out. A fence around data is closed again."""
    start = first_tokens(text, tokens)
    if not (left_out := len(text) - len(start)):
        return text
    fence = None
    for found in _FENCE.finditer(text, 0, len(start) + _LONGEST_TAG):
        if found.start() >= len(start):
            break
        if not found[1] and not fence and f"\n</{found[2]}>" in text:
            fence = found[2]
        elif found[1] and found[2] == fence and found.end() <= len(start):
            fence = None
    closing = f"\n</{fence}>" if fence else ""
    return f"{start}{closing}\n[{left_out:,} more characters left out{hint}]"
