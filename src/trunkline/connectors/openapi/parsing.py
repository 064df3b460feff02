"""Parsing a stranger's JSON or YAML, within limits."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import orjson
import yaml

from trunkline.core.errors import Failed
from trunkline.core.failures import Failure

MAX_VALUES = 2_000_000
MAX_YAML_DEPTH = 100

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# OpenAPI asks for YAML 1.2, in which `no`, `12:30` and `2024-01-31` are text.
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def refusal(reason: str) -> Failed:
    """The document is surely meant as OpenAPI, so no other kind of agent is tried."""
    return Failed(Failure("rejected", f"its OpenAPI document {reason}"))


def parse(raw: bytes) -> Any:
    """Raises `Failed`."""
    text = raw.removeprefix(b"\xef\xbb\xbf").lstrip()
    if not text.startswith((b"{", b"[")):
        return _parse_yaml(raw)
    # Parsed, a tiny value takes thirty times its size, so a limit on bytes is not enough.
    if sum(map(text.count, b",[{")) > MAX_VALUES:
        raise refusal(f"has more than {MAX_VALUES:,} values")
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise refusal(f"is not valid JSON: {error}") from None


def _parse_yaml(raw: bytes) -> Any:
    builder = _Builder()
    try:
        for event in yaml.parse(raw, _LOADER):
            builder.add(event)
    except yaml.MarkedYAMLError as error:
        place = f", on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise refusal(f"is not valid YAML: {error.problem}{place}") from None
    except yaml.YAMLError:
        raise refusal("is not UTF-8 text, or holds a control character") from None
    return next(iter(builder.open[0].items), None)


@dataclass(slots=True)
class _Collection:
    items: list[Any]
    """A mapping's keys and values take turns."""
    is_mapping: bool = False
    anchor: str | None = None
    values_before: int = 0


class _Builder:
    """Builds JSON from YAML's events. PyYAML's own loader reads YAML 1.1, and lets aliases multiply."""

    def __init__(self) -> None:
        self.open = [_Collection([])]
        self._anchors: dict[str | None, tuple[Any, int]] = {}
        """Each value, with how many values it holds once its aliases are written out."""
        self._values = 0

    def add(self, event: yaml.Event) -> None:
        parent = self.open[-1]
        if isinstance(event, yaml.ScalarEvent):
            is_key = parent.is_mapping and len(parent.items) % 2 == 0
            value = _typed(event.value) if event.implicit[0] and not is_key else event.value
            parent.items.append(value)
            self._anchors[event.anchor] = value, 1
            self._values += 1
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(self.open) > MAX_YAML_DEPTH:
                raise refusal(f"is nested more than {MAX_YAML_DEPTH} deep")
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            self.open.append(_Collection([], is_mapping, event.anchor, self._values))
            self._values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            self.open.pop()
            value = _mapping(parent.items) if parent.is_mapping else parent.items
            self.open[-1].items.append(value)
            self._anchors[parent.anchor] = value, self._values - parent.values_before
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise refusal(f"has a YAML alias that is circular or undefined: *{event.anchor:.60}")
            value, count = self._anchors[event.anchor]
            parent.items.append(value)
            self._values += count
        if self._values > MAX_VALUES:
            raise refusal(f"has more than {MAX_VALUES:,} values, with its YAML aliases written out")


def _typed(text: str) -> Any:
    if len(text) <= len("false") and text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _NUMBER.fullmatch(text):
        with suppress(ValueError):
            return orjson.loads(text)
    return text


def _mapping(items: list[Any]) -> dict[str, Any]:
    mapping = {key: value for key, value in zip(items[::2], items[1::2], strict=True) if isinstance(key, str)}
    merged = mapping.pop("<<", [])
    for other in merged if isinstance(merged, list) else [merged]:
        for key, value in other.items() if isinstance(other, dict) else ():
            mapping.setdefault(key, value)
    return mapping
