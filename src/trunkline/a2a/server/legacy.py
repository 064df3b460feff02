"""Where the SDK's A2A 0.3 departs from that specification, put right on the way in and out."""

from base64 import b64decode, b64encode
from collections.abc import Callable
from typing import Any

import orjson

_FILE_KEYS = ("fileWithBytes", "file_with_bytes")


def as_final(item: str | dict[str, str]) -> str:
    """The last update of a stream must say that it is, which the SDK omits for input-required."""
    event = orjson.loads(item if isinstance(item, str) else item["data"])
    (event.get("result") or event.get("statusUpdate") or {})["final"] = True
    return orjson.dumps(event).decode()


def files_for_sdk(body: bytes) -> bytes:
    """Over HTTP+JSON the SDK has a file's bytes in base64 twice, and would garble those sent once."""
    return _recoded(body, lambda text: b64encode(text.encode()).decode())


def files_from_sdk(body: bytes) -> bytes:
    return _recoded(body, lambda text: b64decode(text).decode())


def _recoded(body: bytes, recode: Callable[[str], str]) -> bytes:
    if not any(key.encode() in body for key in _FILE_KEYS):
        return body

    def visit(value: Any, key: str = "") -> Any:
        if isinstance(value, list):
            return list(map(visit, value))
        if isinstance(value, dict) and key not in ("data", "metadata"):
            return {name: visit(item, name) for name, item in value.items()}
        return recode(value) if key in _FILE_KEYS and isinstance(value, str) else value

    return orjson.dumps(visit(orjson.loads(body)))
