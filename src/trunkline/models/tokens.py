"""Estimating sizes in tokens, for text in any script, without a tokenizer."""

import string

import orjson

from trunkline.models.base import Message, ModelRequest

_FRAMING_TOKENS = 8  # what a message, a call or a tool costs beyond its content
_ALL_BUT_SYMBOLS = bytes(set(range(256)) - set(f"{string.digits}{string.punctuation}\n".encode()))


def estimate_tokens(text: str) -> int:
    """Four ASCII letters make a token. Digits and signs cost more, and so do characters of several bytes."""
    encoded = text.encode(errors="replace")
    symbols = len(encoded.translate(None, _ALL_BUT_SYMBOLS))
    continuation_bytes = len(encoded) - len(text)
    quarters = len(text) + 2 * symbols + 2 * continuation_bytes
    return (quarters + 3) // 4


def estimate_message(message: Message) -> int:
    tokens = estimate_tokens(message.text) + _FRAMING_TOKENS
    for call in message.calls:
        tokens += _estimate_json(call.arguments) + _FRAMING_TOKENS
    return tokens


def estimate_request(request: ModelRequest) -> int:
    tokens = estimate_tokens(request.instructions) + sum(map(estimate_message, request.messages))
    for tool in request.tools:
        tokens += estimate_tokens(tool.description) + _estimate_json(tool.parameters) + _FRAMING_TOKENS
    return tokens


def _estimate_json(value: object) -> int:
    try:
        return estimate_tokens(orjson.dumps(value).decode())
    except orjson.JSONEncodeError:  # such as an integer over 64 bits in someone else's schema
        return estimate_tokens(str(value))
