"""Rebuilding a record from the fields that were stored as JSON."""

from collections.abc import Callable, Mapping
from functools import cache
from inspect import signature
from typing import Any, TypeVar

T = TypeVar("T")


def load_record(kind: Callable[..., T], stored: Mapping[str, Any]) -> T:
    """Leave out unknown fields, since a later release may write them during a rolling upgrade."""
    known = _field_names(kind)
    if not known.issuperset(stored):
        stored = {name: value for name, value in stored.items() if name in known}
    return kind(**stored)


@cache
def _field_names(kind: Callable[..., Any]) -> frozenset[str]:
    return frozenset(signature(kind).parameters)
