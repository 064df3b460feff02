"""A function's validated arguments as a person sees them before approving the call."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

from pydantic import AnyUrl, BaseModel, RootModel, Secret, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

from trunkline.core.masking import MASK

SECRET_TYPES = (Secret, SecretStr, SecretBytes)


def displayed(value: Any) -> Any:
    """Return the value as JSON, past any model's serializers and exclusions, as the tool sees it.

    Raises `ValueError` for a value that has no such form.
    """
    match value:
        case _ if isinstance(value, SECRET_TYPES):
            return MASK
        case Enum():
            return displayed(value.value)
        case int() if not -(2**63) <= value < 2**64:
            return str(value)  # too long for the JSON that is stored
        case bytes() | bytearray():
            return value.decode(errors="backslashreplace")
        case AnyUrl() if value.password:
            return str(value).replace(f":{value.password}@", f":{MASK}@", 1)
        case RootModel():
            return displayed(value.root)
        case BaseModel():
            declared = type(value).model_fields
            named = {field.alias or name: getattr(value, name) for name, field in declared.items()}
            return displayed((value.model_extra or {}) | named)
        case _ if is_dataclass(value):
            return {field.name: displayed(getattr(value, field.name)) for field in fields(value)}
        case Mapping():
            return {str(displayed(key)): displayed(item) for key, item in value.items()}
        case set() | frozenset():
            return sorted(map(displayed, value), key=repr)  # a set's own order differs between processes
        case list() | tuple() | deque():
            return list(map(displayed, value))
        case Iterable() if iter(value) is value:
            raise ValueError("An iterator can be read only once.")
    return to_jsonable_python(value, inf_nan_mode="strings")
