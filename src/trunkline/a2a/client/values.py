"""A stranger's JSON, read within limits and made safe to store and show."""

import json
import math
import re
from collections.abc import Callable
from itertools import islice
from typing import Any

import orjson

from trunkline.core.errors import Failed
from trunkline.core.events import Json
from trunkline.core.failures import Failure
from trunkline.core.requests import whole_numbers
from trunkline.core.text import clipped, well_formed
from trunkline.core.translation import lazy

# With one emoji in it, each copy of an answer takes four bytes a character, and a turn makes about ten.
MAX_ANSWER_CHARS = 1_100_000
MAX_VALUES = 100_000
MAX_DEPTH = 64
MAX_WIDE_BYTES = 2 * 2**20
MAX_METADATA_BYTES = 2 * 2**20
MAX_BRACKETS = 1_000_000
OVERSIZED = {"dropped": "over the size limit"}
"""This stands in for metadata that was too large or too deep to parse."""

_QUOTED = rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?'
_STRING = re.compile(_QUOTED, re.DOTALL)
_WIDE = re.compile(rb"[\xf0-\xf4]|\\u[dD][89abAB]")
_METADATA = re.compile(rb'"metadata":\s*+(?=[\[{])')
_NEXT_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|%b)*+(.?)' % _QUOTED, re.DOTALL)
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_BIDI_OVERRIDE = re.compile("[\u202a-\u202e\u2066-\u2069]")


def over_limit(what: str) -> Failed:
    return Failed(Failure("too_large", what))


def check_answer_size(characters: int) -> None:
    if characters > MAX_ANSWER_CHARS:
        raise over_limit(
            lazy("its answer was over the limit of {limit:,} characters", limit=MAX_ANSWER_CHARS)
        )


def _has_too_many_values(data: bytes) -> bool:
    """Parsed, a tiny value takes thirty times its size, so a limit on bytes is not enough."""

    def marks(text: bytes) -> int:
        return text.count(b",") + text.count(b"{") + text.count(b"[")

    return marks(data) > MAX_VALUES and marks(_STRING.sub(b"", data, count=MAX_VALUES)) > MAX_VALUES


def _wide_bytes(data: bytes) -> int:
    """One emoji makes Python keep four bytes for every character of its string."""
    spans = (found.span() for found in islice(_STRING.finditer(data), 2 * MAX_VALUES))
    return sum(end - start for start, end in spans if _WIDE.search(data, start, end))


def _without_large_metadata(data: bytes) -> bytes:
    """What rides beside an answer must never cost the answer."""
    kept = []
    copied = end = 0
    budget = MAX_BRACKETS
    while budget > 0 and (found := _METADATA.search(data, end)):
        start = found.end()
        depth = deepest = 0
        for step in islice(_NEXT_BRACKET.finditer(data, start), budget):
            depth += 1 if step[1] in b"[{" else -1
            deepest = max(deepest, depth)
            budget -= 1
            if not depth:
                break
        if depth:
            break
        end = step.end()
        is_too_large = end - start > MAX_METADATA_BYTES or deepest > 2 * MAX_DEPTH
        if is_too_large or _has_too_many_values(data[start:end]):
            kept += [data[copied:start], orjson.dumps(OVERSIZED)]
            copied = end
    return b"".join([*kept, data[copied:]])


def loads(data: bytes) -> Any:
    """Parse JSON. Raises `ValueError` for what is not JSON, and `Failed` past a limit."""
    if len(data) > MAX_METADATA_BYTES or (len(data) > MAX_VALUES and _has_too_many_values(data)):
        data = _without_large_metadata(data)
        if _has_too_many_values(data):
            raise over_limit(lazy("it sent JSON of more than {limit:,} values", limit=MAX_VALUES))
        if len(data) > MAX_WIDE_BYTES and _wide_bytes(data) > MAX_WIDE_BYTES:
            raise over_limit(
                lazy("it sent over {megabytes} MB of text at once", megabytes=MAX_WIDE_BYTES >> 20)
            )
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        if len(data) > MAX_WIDE_BYTES:
            raise
    try:
        # JavaScript writes half a surrogate pair, and Python NaN. orjson refuses both.
        text = _without_large_metadata(data).decode("utf-8-sig", "replace")
        return json.loads(text, strict=False, parse_int=_integer)
    except RecursionError:
        raise _too_deep() from None


def _integer(digits: str) -> int | float:
    return int(digits) if len(digits) < 19 else float(digits)


def _too_deep() -> Failed:
    return over_limit(lazy("it sent JSON nested more than {limit} deep", limit=MAX_DEPTH))


def clean(text: str) -> str:
    """Remove control characters, and replace lone surrogates."""
    if text.isprintable():
        return text
    return _CONTROL.sub("", well_formed(text) if _SURROGATE.search(text) else text)


def line(value: Any, limit: int) -> str:
    """Return one clean line of at most `limit` characters, or "" for anything but text."""
    if not isinstance(value, str):
        return ""
    return clipped(" ".join(_BIDI_OVERRIDE.sub("", clean(value[: limit * 4])).split()), limit)


def clean_json(value: Any, clean: Callable[[str], str] = clean, depth: int = MAX_DEPTH) -> Any:
    """Copy JSON with clean text, finite numbers, and 2.0 as 2. Raises `Failed` if it nests too deep."""
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, float):
        return whole_numbers(value) if math.isfinite(value) else None
    if not isinstance(value, dict | list):
        return value
    if not depth:
        raise _too_deep()
    if isinstance(value, list):
        return [clean_json(item, clean, depth - 1) for item in value]
    return {clean(key): clean_json(item, clean, depth - 1) for key, item in value.items()}


def as_dict(value: Any) -> Json:
    return value if type(value) is dict else {}


def is_from_user(message: Json) -> bool:
    return message.get("role") in ("user", "ROLE_USER")


def as_list(value: Any) -> list[Any]:
    """Return a list as it is, nothing for null, and any other value as a list of one."""
    return value if type(value) is list else [] if value is None else [value]


def normalized(name: Any) -> str:
    """Normalize a name, so that `HTTP+JSON`, `http_json` and `httpJson` are the same."""
    return re.sub(r"[^a-z0-9]", "", name[:100].lower()) if isinstance(name, str) else ""


def loose_dict(value: Any) -> Json:
    """Return an object with its keys normalized, without its nulls."""
    return {normalized(key): item for key, item in as_dict(value).items() if item is not None}
