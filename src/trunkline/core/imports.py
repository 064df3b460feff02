"""Finding the object that an operator names."""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from trunkline.core.errors import ConfigError
from trunkline.core.settings import suggestion


def import_object(reference: str, folder: Path | None = None) -> Any:
    """`package.module:name` or `path/file.py:name`, looked for in `folder` (or the current one) first."""
    source, _, name = reference.rpartition(":")
    if not source or not name:
        raise ConfigError(f"Write {reference!r} as MODULE:NAME, such as myshop.reviews:agent.")
    folder = (folder or Path.cwd()).resolve()
    file = folder / (source if source.endswith(".py") else f"{source}.py")
    if source.endswith(".py"):
        if not file.is_file():
            raise ConfigError(f"Cannot import {reference}: there is no file {file}.")
        folder = file.parent
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        module = _import_file(file.resolve()) if file.is_file() else import_module(source)
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"Cannot import {reference}: {error}, in {folder} or among installed packages."
        ) from None
    if not hasattr(module, name):
        public = [known for known in vars(module) if not known.startswith("_")]
        raise ConfigError(f"{source} has nothing named {name!r}. {suggestion(name, public)}")
    return getattr(module, name)


def _import_file(file: Path) -> ModuleType:
    """Under its own name, unless that means another module, as with a second agent.py or a calendar.py."""
    known = find_spec(file.stem) if file.stem.isidentifier() else None
    if known and known.origin and Path(known.origin).resolve() == file:
        return import_module(file.stem)
    name = str(file).replace(".", "_")
    if name not in sys.modules:
        spec = spec_from_file_location(name, file)
        assert spec and spec.loader
        sys.modules[name] = module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
