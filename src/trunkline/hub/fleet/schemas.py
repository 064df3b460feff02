"""Using a stranger's JSON Schema, without letting it stall the hub or reach out from it."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import orjson

from trunkline.core.errors import BadInput
from trunkline.core.events import Json

MAX_BYTES = 32 * 1024
MAX_VALUES = 1000
MAX_DEPTH = 20
BURST_SECONDS = 0.2
CPU_SHARE = 0.1

_DRAFTS = ("draft-07", "2019-09", "2020-12")
_ROOT_ONLY = ("$schema", "$id")
# Each of these can take any time within a single step, where no deadline is looked at.
_UNBOUNDED = (
    "patternProperties",
    "unevaluatedProperties",
    "unevaluatedItems",
    "$dynamicRef",
    "$recursiveRef",
)


def check_bounded(schema: Json, on_pattern: Callable[[str], object] | None = None) -> None:
    """Raise ValueError for a schema that could take unlimited time. A `$ref` can lead to any object in it.

    A caller that can match a `pattern` in bounded time gives `on_pattern`, to check each.
    """
    if not any(draft in str(schema.get("$schema", _DRAFTS[-1])) for draft in _DRAFTS):
        raise ValueError(f"$schema should be one of the drafts {', '.join(_DRAFTS)}")
    waiting: list[tuple[Any, int]] = [(schema, 0)]
    for value, depth in waiting:
        inside = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if len(waiting) + len(inside) > MAX_VALUES or depth > MAX_DEPTH:
            raise ValueError(f"a schema may hold {MAX_VALUES:,} values, nested {MAX_DEPTH} deep")
        waiting += [(item, depth + 1) for item in inside]
        if isinstance(value, dict):
            _check_keywords(value, not depth, on_pattern)
    if len(orjson.dumps(schema)) > MAX_BYTES:
        raise ValueError(f"the schema is over the limit of {MAX_BYTES // 1024} kB")


def _check_keywords(part: Json, is_root: bool, on_pattern: Callable[[str], object] | None) -> None:
    for key, value in part.items():
        if key == "pattern" and isinstance(value, str) and on_pattern:
            on_pattern(value)
        elif key in _UNBOUNDED or (key == "pattern" and isinstance(value, str)):
            raise ValueError(f"{key} can take unlimited time to check, so only the operator can use it")
        if isinstance(value, str):
            if key == "$ref" and not value.startswith("#"):
                raise ValueError("a $ref has to point within the schema, and so start with #")
            if key in _ROOT_ONLY and not is_root:
                raise ValueError(f"{key} can only be at the top of the schema")


class CpuAllowance:
    """The CPU time that one tenant's schemas may use. It is shared, so that many payloads cannot add up."""

    def __init__(self) -> None:
        self._left = BURST_SECONDS
        self._filled = time.monotonic()
        self._deadline = 0.0
        self._timed_drafts: dict[type, Any] = {}

    def first_error(self, validator: Any, payload: Any) -> Any:
        """Validate within the time that is left. Raises `BadInput` when that runs out."""
        from jsonschema.validators import extend
        from referencing import Registry

        if (draft := type(validator)) not in self._timed_drafts:
            keywords = validator.VALIDATORS | {"uniqueItems": _unique_items}
            timed = {name: partial(self._step, keyword) for name, keyword in keywords.items()}
            self._timed_drafts[draft] = extend(draft, timed)  # type: ignore[no-untyped-call]
        # On meeting `$schema`, jsonschema would go back to its own validator, which has no deadline.
        schema = {key: value for key, value in validator.schema.items() if key not in _ROOT_ONLY}
        now = time.monotonic()
        self._left = min(BURST_SECONDS, self._left + (now - self._filled) * CPU_SHARE)
        self._filled = now
        self._deadline = time.thread_time() + self._left
        try:
            return next(self._timed_drafts[draft](schema, registry=Registry()).iter_errors(payload), None)
        finally:
            self._left = self._deadline - time.thread_time()

    def _step(self, keyword: Callable[..., Any], *arguments: Any) -> Any:
        if time.thread_time() > self._deadline:
            raise BadInput("this tenant's schemas have taken too long to check")
        return keyword(*arguments)


def _unique_items(_validator: Any, wanted: Any, items: Any, _schema: Json) -> Iterator[Any]:
    """Check `uniqueItems` in linear time, where jsonschema's own compares every pair of objects."""
    from jsonschema import ValidationError

    if wanted and isinstance(items, list):
        different = {orjson.dumps(item, option=orjson.OPT_SORT_KEYS) for item in items}
        if len(different) < len(items):
            yield ValidationError("it has the same item twice")
