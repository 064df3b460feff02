"""Storing validated values exactly, so that no validator or default factory has to run a second time.

The format is pickle, confined to a table of data classes: loading imports nothing, and calls no function.
"""

import base64
import collections
import datetime
import io
import ipaddress
import pickle
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import Path, PurePath
from types import BuiltinFunctionType, FunctionType
from typing import Any, get_args, get_origin, get_type_hints
from uuid import UUID, SafeUUID
from zoneinfo import ZoneInfo

from pydantic import AnyUrl, BaseModel
from pydantic_core import MultiHostUrl, TzInfo, Url

from trunkline.tools.display import SECRET_TYPES

_COMMON: tuple[type, ...] = (
    *(int, float, str, list, dict, set, complex, Decimal, Fraction, UUID, SafeUUID),
    *(datetime.date, datetime.datetime, datetime.time, datetime.timedelta),
    *(datetime.timezone, TzInfo, ZoneInfo),
    *(collections.deque, collections.OrderedDict, collections.defaultdict, collections.Counter),
    *(ipaddress.IPv4Address, ipaddress.IPv4Network, ipaddress.IPv6Address, ipaddress.IPv6Network),
    *(type(Path()), type(PurePath()), AnyUrl, Url, MultiHostUrl, *SECRET_TYPES),
)


def classes_in(hint: Any) -> list[type]:
    """Return the classes that an annotation names, at any depth."""
    found: list[type] = []

    def visit(part: Any) -> None:
        part_class = get_origin(part) or part
        if isinstance(part_class, type) and part_class not in found:
            found.append(part_class)
            for field_hint in _field_hints(part_class):
                visit(field_hint)
        for inner in get_args(part):
            visit(inner)
        if hasattr(part, "__value__"):  # an alias made by a `type` statement
            visit(part.__value__)

    visit(hint)
    return found


def _field_hints(owner: type) -> Iterator[Any]:
    if issubclass(owner, BaseModel):
        yield from (field.annotation for field in owner.model_fields.values())
    else:
        with suppress(NameError):
            yield from get_type_hints(owner).values()


class Snapshots:
    """A serializer for values that are made of common data types and the given classes."""

    def __init__(self, classes: Iterable[type]) -> None:
        self._classes = {each.__qualname__: each for each in (*_COMMON, *classes)}

    def dump(self, value: Any) -> str | None:
        """Return None if the value holds any other object, such as a record that a validator has fetched."""
        written = io.BytesIO()
        try:
            _Pickler(written, self._classes).dump(value)
        except (pickle.PicklingError, TypeError):
            return None
        return base64.b64encode(written.getvalue()).decode()

    def load(self, snapshot: str) -> Any:
        return _Unpickler(io.BytesIO(base64.b64decode(snapshot)), self._classes).load()


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, classes: dict[str, type]) -> None:
        super().__init__(file, protocol=5)
        self._classes = classes

    def persistent_id(self, value: Any) -> str | None:
        if not isinstance(value, type | FunctionType | BuiltinFunctionType):
            return None
        if self._classes.get(value.__qualname__) is not value:
            raise pickle.PicklingError(value.__qualname__)
        return value.__qualname__

    def reducer_override(self, value: Any) -> Any:
        # The recipes of these two call `getattr`.
        if isinstance(value, Enum):
            return type(value), (value.value,)
        return (ZoneInfo, (value.key,)) if isinstance(value, ZoneInfo) else NotImplemented


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, classes: dict[str, type]) -> None:
        super().__init__(file)
        self._classes = classes

    def persistent_load(self, name: str) -> type:
        return self._classes[name]

    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError(f"A snapshot may not import {module}.{name}.")
