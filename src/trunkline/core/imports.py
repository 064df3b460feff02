"""Finding the object that an operator names."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from trunkline.core.errors import ConfigError
from trunkline.core.settings import suggestion


def import_object(reference: str, folder: Path | None = None) -> Any:
    """`package.module:name` or `path/file.py:name`, looked for in `folder` (or the current one) first."""
    source, _, name = reference.rpartition(":")
    if not source or not name:
        raise ConfigError(f"Write {reference!r} as MODULE:NAME, such as myshop.reviews:agent.")
    folder = (folder or Path.cwd()).resolve()
    if source.endswith(".py"):
        folder, source = (folder / source).parent, Path(source).stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        module = import_module(source)
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"Cannot import {reference}: {error}, in {folder} or among installed packages."
        ) from None
    if not hasattr(module, name):
        public = [known for known in vars(module) if not known.startswith("_")]
        raise ConfigError(f"{source} has nothing named {name!r}. {suggestion(name, public)}")
    return getattr(module, name)
