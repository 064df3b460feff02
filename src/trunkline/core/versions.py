"""Entity tags, by which a write says what it was based on, so that it cannot undo a newer one."""

import hashlib
from typing import Any

import orjson

from trunkline.core.errors import Stale


def etag_of(value: Any) -> str:
    written = orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    return f'"{hashlib.sha256(written).hexdigest()[:32]}"'


def check_current(if_match: str | None, value: Any) -> None:
    """Refuse a write unless its `If-Match` header, if it has one, names this value."""
    if if_match is None:
        return
    # A proxy that compresses a reply marks its tag as weak.
    tags = {tag.strip().removeprefix("W/") for tag in if_match.split(",")}
    if tags.isdisjoint({"*", etag_of(value)}):
        raise Stale(
            "Nothing was saved, because someone else has changed this in the meantime. Look at it again."
        )
