"""The data parts of one task's answer, as its artifacts grow and are replaced."""

from collections.abc import Sequence

import orjson

from trunkline.a2a.client.parts import JsonPart, Part
from trunkline.a2a.client.values import over_limit
from trunkline.core.events import AgentData
from trunkline.core.translation import lazy

MAX_DATA_BYTES = 8 * 2**20
_PART_BYTES = 100  # about what holding one part costs, however small it is


class DataParts:
    def __init__(self) -> None:
        self._parts: dict[str, list[JsonPart]] = {}
        self._earlier: dict[str, list[JsonPart]] = {}
        self._size = 0

    def __bool__(self) -> bool:
        return bool(self._parts)

    def add(self, key: str, parts: Sequence[Part], *, append: bool = False) -> None:
        """Note the data among the parts of the artifact or message `key`."""
        if parts and not append and key in self._parts:
            self._size -= _size_of(self._parts.pop(key))
        if found := [part for part in parts if isinstance(part, JsonPart)]:
            self._size += _size_of(found)
            if self._size > MAX_DATA_BYTES:
                raise over_limit(
                    lazy("it sent over {megabytes} MB of data parts", megabytes=MAX_DATA_BYTES >> 20)
                )
            self._parts.setdefault(key, []).extend(found)

    def close_with(self, parts: Sequence[Part]) -> None:
        """Add the data of a closing message, which often repeats that of the artifacts."""
        known = {part for kept in self._parts.values() for part in kept}
        self.add("\0closing", [part for part in parts if isinstance(part, JsonPart) and part not in known])

    def forget(self) -> None:
        """Leave out what there is so far, since an earlier turn gave it."""
        self._earlier = {key: list(parts) for key, parts in self._parts.items()}

    def events(self, unwrap: bool) -> list[AgentData]:
        events = []
        for key, parts in self._parts.items():
            earlier = self._earlier.get(key, [])
            for part in parts[len(earlier) :] if parts[: len(earlier)] == earlier else parts:
                value = orjson.loads(part.encoded)
                events.append(AgentData(value["data"] if unwrap and part.is_wrapped else value))
        return events


def _size_of(parts: list[JsonPart]) -> int:
    return sum(len(part.encoded) + _PART_BYTES for part in parts)
