"""A stranger's JSON, read within limits and made safe to store and show."""

import json
import math
import re
from typing import Any

import orjson

from trunkline.core.errors import Failed
from trunkline.core.events import Failure, Json

MAX_VALUES = 200_000
MAX_DEPTH = 64

_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_BIDI_OVERRIDE = re.compile("[\u202a-\u202e\u2066-\u2069]")


def over_limit(what: str) -> Failed:
    return Failed(Failure("too_large", what))


def _count_values(data: bytes) -> int:
    return data.count(b",") + data.count(b"{") + data.count(b"[")


def loads(data: bytes) -> Any:
    """Raises `ValueError` for what is not JSON, and `Failed` past a limit."""
    # Parsed, a tiny value takes thirty times its size, so a limit on bytes is not enough.
    if (
        len(data) > MAX_VALUES
        and _count_values(data) > MAX_VALUES
        and _count_values(_STRING.sub(b"", data, count=MAX_VALUES)) > MAX_VALUES
    ):
        raise over_limit(f"it sent JSON of more than {MAX_VALUES:,} values")
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        pass
    try:
        # JavaScript writes half a surrogate pair, and Python NaN. orjson refuses both.
        return json.loads(data.decode("utf-8-sig", "replace"), strict=False, parse_int=_integer)
    except RecursionError:
        raise _too_deep() from None


def _integer(digits: str) -> int | float:
    return int(digits) if len(digits) < 19 else float(digits)


def _too_deep() -> Failed:
    return over_limit(f"it sent JSON nested more than {MAX_DEPTH} deep")


def clean(text: str) -> str:
    """Without control characters, and with no surrogate left alone."""
    if text.isprintable():
        return text
    if _SURROGATE.search(text):
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return _CONTROL.sub("", text)


def line(value: Any, limit: int) -> str:
    """One clean line of at most `limit` characters. Empty for anything but text."""
    if not isinstance(value, str):
        return ""
    text = " ".join(_BIDI_OVERRIDE.sub("", clean(value[: limit * 4])).split())
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def tidy(value: Any, depth: int = MAX_DEPTH) -> Any:
    """The same JSON, with clean text and finite numbers. Raises `Failed` if it nests too deep."""
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if not isinstance(value, dict | list):
        return value
    if not depth:
        raise _too_deep()
    if isinstance(value, list):
        return [tidy(item, depth - 1) for item in value]
    return {clean(key): tidy(item, depth - 1) for key, item in value.items()}


def as_dict(value: Any) -> Json:
    return value if type(value) is dict else {}


def as_list(value: Any) -> list[Any]:
    """A list as it is, nothing for null, and any other value as a list of one."""
    return value if type(value) is list else [] if value is None else [value]


def squashed(name: Any) -> str:
    """A name without its spelling: `HTTP+JSON`, `http_json` and `httpJson` are the same."""
    return re.sub(r"[^a-z0-9]", "", name[:100].lower()) if isinstance(name, str) else ""


def loosely(value: Any) -> Json:
    """An object under squashed keys, without its nulls."""
    return {squashed(key): item for key, item in as_dict(value).items() if item is not None}
