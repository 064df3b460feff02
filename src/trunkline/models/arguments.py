"""A tool call, from the text that a model wrote for its arguments."""

import orjson

from trunkline.core.events import Json
from trunkline.models.base import ToolCall

# Leaves room, under the encoder's limit of 255, for what a stored message wraps around the arguments.
_MAX_DEPTH = 64


def read_call(id: str, name: str, text: str, *, cut_off: bool, extra: Json | None = None) -> ToolCall:
    """Broken arguments are stored as an empty object, since some servers refuse a history that holds them."""
    try:
        # No text means no arguments, unless the model was stopped before it could write them.
        arguments = orjson.loads(text if text.strip() or cut_off else "{}")
    except orjson.JSONDecodeError:
        problem = "its arguments were cut off" if cut_off else "its arguments were not valid JSON"
    else:
        if not isinstance(arguments, dict):
            problem = "its arguments were not a JSON object"
        elif is_too_deep(arguments):
            problem = f"its arguments were nested more than {_MAX_DEPTH} deep"
        else:
            return ToolCall(id, name, arguments, extra=extra)
    return ToolCall(id, name, {}, problem, extra)


def is_too_deep(value: object, depth: int = _MAX_DEPTH) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(is_too_deep(item, depth - 1) for item in items)
