"""Loading a protocol's SDK when its door is first used, since that takes seconds."""

from importlib import import_module
from types import ModuleType
from typing import Any

from trunkline.core.blocking import compute

_loaded: dict[str, ModuleType] = {}


async def load(name: str) -> Any:
    """Import a heavy module without holding up other requests."""
    if name not in _loaded:
        _loaded[name] = await compute(import_module, name)
    return _loaded[name]
